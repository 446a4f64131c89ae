// An instruction that comes from a cached shape must be what it would have been on its own.
#include <glob.h>

#include "base/random.h"
#include "decoder/section.h"
#include "flow/edit.h"
#include "flow/lift.h"
#include "rewriter/analysis/summary.h"
#include "rewriter/rewrite.h"
#include "support/fixtures.h"
#include "support/sass.h"
#include "support/testing.h"

static void for_each_sample(void (*check)(const Cubin *cubin, ShapeCache *cache), uint32_t capacity) {
    ShapeCache cache = {.capacity = capacity};
    glob_t paths;
    assert_int_equal(glob(SAMPLE_CUBIN("*.sm_*"), 0, NULL, &paths), 0);
    // One architecture at a time, as another empties the cache.
    for (const int *sm = (const int[]){35, 50, 90, 0}; *sm; sm++)
        for (size_t i = 0; i < paths.gl_pathc; i++) {
            ArenaMark mark = arena_mark(test_arena());
            const Cubin *cubin = opened_cubin(fixture_bytes(paths.gl_pathv[i]));
            if (cubin->sm == *sm)
                check(cubin, &cache);
            arena_rewind(test_arena(), mark);
        }
    globfree(&paths);
    arena_free(&cache.arena);
}

static void assert_memos_equal(const Memo *a, const Memo *b) {
    assert_int_equal(a->read_count, b->read_count);
    assert_int_equal(a->write_count, b->write_count);
    assert_int_equal(a->register_end, b->register_end);
    assert_int_equal(a->ties_registers, b->ties_registers);
    assert_int_equal(a->has_odd_tuple, b->has_odd_tuple);
    assert_int_equal(a->reads_bank, b->reads_bank);
    assert_memory_equal(a->accesses, b->accesses, PADDED_ACCESSES * sizeof(Access));
}

static void assert_summaries_equal(const Summary *a, const Summary *b) {
    assert_int_equal(a->flags, b->flags);
    assert_int_equal(a->operation.kind, b->operation.kind);
    assert_int_equal(a->operation.input_count, b->operation.input_count);
    assert_memory_equal(a->reads, b->reads, sizeof a->reads);
    assert_memory_equal(a->demands, b->demands, sizeof a->demands);
}

// Moves one register of each instruction, in a kernel without shapes and in one with them.
static void assert_renames_alike(Kernel *alone, Kernel *cached) {
    Random random = {cached->code.items->word.low};
    Edit first = edit_begin(test_arena(), alone), second = edit_begin(test_arena(), cached);
    for (int32_t i = 0; i < (int32_t)alone->code.count; i++) {
        const Instruction *a = &alone->code.items[i], *b = &cached->code.items[i];
        unsigned number = random_below(&random, a->operand_count);
        if (!a->form || !a->operand_count || !register_field(a->form->operands[number]) ||
            a->operands[number].reg == RZ || a->form->unit == UNIT_FLOW)
            continue;
        int distances[MAX_OPERANDS] = {0};
        distances[number] = (int)random_below(&random, RZ) - a->operands[number].reg;
        assert_int_equal(edit_rename(&first, i, distances), edit_rename(&second, i, distances));
        assert_ptr_equal(a->form, b->form);
        assert_memory_equal(a->modifiers, b->modifiers, a->modifier_count * sizeof *a->modifiers);
        assert_memory_equal(a->operands, b->operands, a->operand_count * sizeof *a->operands);
        assert_memos_equal(memo_of(alone, i), memo_of(cached, i));
    }
}

static void assert_decodes_alike(const Arch *arch, Bytes code, ShapeCache *cache) {
    Instructions alone, cached;
    assert_int_equal(decode_section(test_arena(), arch, code, &alone),
                     decode_section_cached(test_arena(), cache, arch, code, &cached));
    assert_int_equal(alone.count, cached.count);
    for (size_t i = 0; i < alone.count; i++) {
        const Instruction *a = &alone.items[i], *b = &cached.items[i];
        assert_ptr_equal(a->form, b->form);
        assert_int_equal(a->origin, b->origin);
        assert_int_equal(a->guard, b->guard);
        assert_int_equal(control_pack(a->control), control_pack(b->control));
        assert_int_equal(a->control.kepler, b->control.kepler);
        assert_memory_equal(&a->word, &b->word, sizeof a->word);
        assert_memory_equal(a->modifiers, b->modifiers, MAX_MODIFIERS * sizeof *a->modifiers);
        assert_memory_equal(a->operands, b->operands,
                            MAX(a->operand_count, PADDED_OPERANDS) * sizeof *a->operands);
    }
    Kernel first = {test_arena(), arch, &(CubinFunction){0}, .code = alone}, second = first;
    second.code = cached;
    second.shapes = cache;
    for (int32_t i = 0; i < (int32_t)alone.count; i++)
        if (cached.items[i].memo) {
            assert_memos_equal(memo_of(&first, i), memo_of(&second, i));
            assert_summaries_equal(summary_of(&first, i), summary_of(&second, i));
        }
    assert_renames_alike(&first, &second);
}

static void check_decoding(const Cubin *cubin, ShapeCache *cache) {
    Random random = {1};
    VEC_EACH (function, &cubin->functions) {
        uint8_t *code = arena_copy(test_arena(), function->code.data, function->code.size);
        for (int round = 0; round < 3; round++) {
            assert_decodes_alike(arch_find(cubin->sm), (Bytes){code, function->code.size}, cache);
            // From sm_70 these are the bits of the control code.
            for (size_t at = 0; at + 16 <= function->code.size; at += 16) {
                uint32_t bit = CONTROL_START + random_below(&random, 21);
                code[at + bit / 8] ^= 1U << bit % 8;
            }
        }
    }
}

static void cached_words_decode_alike(void **state) {
    (void)state;
    for_each_sample(check_decoding, 16);
    for_each_sample(check_decoding, 4096);
}

// Most fields have invalid entries, and fewer of those lie near zero.
static uint64_t sparse_bits(Random *random) {
    uint64_t bits = random_next(random);
    return bits & random_next(random);
}

// A random word of the row, with one register after another renumbered.
static void check_row(const Arch *arch, const Form *form, Random *random, ShapeCache *cache) {
    enum { WORDS = 14 };
    uint8_t code[WORDS * 16] = {0};
    Word word = {form->value.low | (sparse_bits(random) & ~form->mask.low),
                 form->value.high | (sparse_bits(random) & ~form->mask.high)};
    for (size_t at = 0; at < WORDS * arch->word_bytes; at += arch->word_bytes) {
        const Field *field = form->operand_count
                                 ? register_field(form->operands[random_below(random, form->operand_count)])
                                 : NULL;
        uint32_t number = random_below(random, 2) ? random_below(random, 256) : RZ - random_below(random, 10);
        if (field && field->part_count)
            word_set_bits(&word, field->parts[0].start, field->parts[0].length, number);
        store_bytes(code + at, 8, is_control_slot(arch, at) ? empty_control_word(arch) : word.low);
        if (!arch->bundle_bytes)
            store_bytes(code + at + 8, 8, word.high);
    }
    assert_decodes_alike(arch, (Bytes){code, WORDS * arch->word_bytes}, cache);
}

static void every_row_decodes_alike_with_any_registers(void **state) {
    (void)state;
    Random random = {2};
    ShapeCache cache = {.capacity = 1024};
    for (const int *sm = (const int[]){30, 35, 50, 61, 70, 75, 80, 86, 90, 0}; *sm; sm++) {
        const Arch *arch = arch_find(*sm);
        for (unsigned i = 0; i < 4 * arch->table->form_count; i++) {
            ArenaMark mark = arena_mark(test_arena());
            if (form_exists_on(&arch->table->forms[i / 4], *sm))
                check_row(arch, &arch->table->forms[i / 4], &random, &cache);
            arena_rewind(test_arena(), mark);
        }
    }
    arena_free(&cache.arena);
}

// The cache's key leaves the rest out, and the yield flag too where no reuse bit is set.
static void no_row_fixes_a_control_bit_but_yield_and_reuse(void **state) {
    (void)state;
    for (unsigned i = 0; i < isa_table_volta.form_count; i++)
        assert_int_equal(
            word_bits(isa_table_volta.forms[i].mask, CONTROL_START, REUSE_START - CONTROL_START) & ~16U, 0);
}

static void check_rewriting(const Cubin *cubin, ShapeCache *cache) {
    RewritePlan plan = {ALL_PASSES, .contract.block = {128}};
    VEC_EACH (function, &cubin->functions) {
        FunctionUpdate alone, cached;
        RewriteReport report;
        rewrite_function(test_arena(), cubin, function, &plan, &alone, &report);
        rewrite_function_cached(test_arena(), cache, cubin, function, &plan, &cached, &report);
        assert_true(bytes_equal(alone.code, cached.code));
    }
}

static void cached_words_are_rewritten_alike(void **state) {
    (void)state;
    for_each_sample(check_rewriting, 4096);
}

// Here the mask is idle in one kernel and needed in the other.
static void a_literal_is_read_from_each_kernels_own_bank(void **state) {
    (void)state;
    ShapeCache cache = {.capacity = 64};
    static const uint32_t masks[] = {UINT32_MAX, 0x12345678};
    for (size_t i = 0; i < COUNT_OF(masks); i++) {
        Cubin *cubin = sass_cubin(50, "LDG.E R0, [R2]; LOP.AND R0, R0, c[0x2][0x0]; STG.E [R2], R0; EXIT");
        cubin->functions.items->constant_banks[COMPILER_BANK] = (Bytes){(const uint8_t *)&masks[i], 4};
        FunctionUpdate update;
        RewriteReport report;
        rewrite_function_cached(test_arena(), &cache, cubin, cubin->functions.items,
                                &(RewritePlan){.passes = ALL_PASSES}, &update, &report);
        assert_int_equal(report.changed, masks[i] == UINT32_MAX);
    }
    arena_free(&cache.arena);
}

static void an_instruction_that_its_word_belies_takes_no_shape(void **state) {
    (void)state;
    ShapeCache cache = {.capacity = 64};
    Kernel kernel;
    assert_true(kernel_lift_cached(test_arena(), &cache, arch_find(90),
                                   sass_cubin(90, "FADD R0, R2, R3; EXIT")->functions.items, &kernel,
                                   &(Error){0}));
    Instruction changed = kernel.code.items[0];
    assert_true(adopt_shape(&kernel, &changed));
    own_parts(&changed, test_parts())->operands[1].reg = 4;
    assert_false(adopt_shape(&kernel, &changed));
    arena_free(&cache.arena);
}

// Every mix of the yield flag and the reuse bits, on every row.
static void yield_and_reuse_bits_decode_alike(void **state) {
    (void)state;
    enum { MIXES = 32 };
    ShapeCache cache = {.capacity = 1024};
    for (const int *sm = (const int[]){70, 75, 80, 90, 0}; *sm; sm++)
        for (unsigned i = 0; i < isa_table_volta.form_count; i++) {
            const Form *form = &isa_table_volta.forms[i];
            uint8_t code[MIXES][16];
            for (unsigned mix = 0; mix < MIXES; mix++) {
                Word word = form->value;
                word_set_bits(&word, CONTROL_START, 21,
                              control_pack((Control){.no_yield = mix & 1, .reuse = mix >> 1}));
                store_bytes(code[mix], 8, word.low);
                store_bytes(code[mix] + 8, 8, word.high);
            }
            ArenaMark mark = arena_mark(test_arena());
            if (form_exists_on(form, *sm))
                assert_decodes_alike(arch_find(*sm), (Bytes){(const uint8_t *)code, sizeof code}, &cache);
            arena_rewind(test_arena(), mark);
        }
    arena_free(&cache.arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cached_words_decode_alike),
        cmocka_unit_test(every_row_decodes_alike_with_any_registers),
        cmocka_unit_test(yield_and_reuse_bits_decode_alike),
        cmocka_unit_test(no_row_fixes_a_control_bit_but_yield_and_reuse),
        cmocka_unit_test(cached_words_are_rewritten_alike),
        cmocka_unit_test(an_instruction_that_its_word_belies_takes_no_shape),
        cmocka_unit_test(a_literal_is_read_from_each_kernels_own_bank),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
