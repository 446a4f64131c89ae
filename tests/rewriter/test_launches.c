// Every launch that was valid stays valid: versions and their entry tests, and the resources that all share.
#include "base/text.h"
#include "program/read.h"
#include "program/transfer.h"
#include "rewriter/target/occupancy.h"
#include "support/fixtures.h"
#include "support/passes.h"
#include "support/sass.h"
#include "support/testing.h"

static const int old_architectures[] = {30, 35, 50};

// It runs `extra`, and then writes and reads a private array of 64 bytes by index.
static Cubin *array_kernel(int sm, const char *extra) {
    return sass_cubin(
        sm, arena_printf(
                test_arena(),
                ".frame 64; .parameters 8; MOV R1, c[0x0][%#x]; IADD32I R1, R1, -0x40; S2R R0, SR_TID.X;"
                "ISCADD R2.CC, R0, c[0x0][0x140], 0x4; IADD.X R3, RZ, c[0x0][0x144]; LD.E.128 R4, [R2]; %s"
                "LOP32I.AND R8, R4, 0x3c; IADD R8, R1, R8; STL [R8], R5; LDL R4, [R8]; ST.E [R2], R4; EXIT;",
                arch_find(sm)->stack_constant, extra));
}

static RewritePlan to_shared(LaunchContract contract) {
    return (RewritePlan){.passes = 1 << PASS_SHARED, .forced = 1 << PASS_SHARED, .contract = contract};
}

static RewriteReport rewrite_first(const Cubin *cubin, RewritePlan plan) {
    FunctionUpdate update;
    RewriteReport report;
    plan.verifies_ir = true;
    rewrite_function(test_arena(), cubin, cubin->functions.items, &plan, &update, &report);
    return report;
}

static void assert_stays(const Cubin *cubin, LaunchContract contract, const char *reason) {
    RewriteReport report = rewrite_first(cubin, to_shared(contract));
    assert_false(report.changed);
    assert_outcome(&report, reason);
}

// The fixture, with both kernels rewritten and written back.
typedef struct {
    const Cubin *before, *after;
    RewriteReport reports[2];
} Versions;

static Versions versions_of(int sm, LaunchContract contract) {
    Versions versions = {
        opened_cubin(fixture_bytes(arena_printf(test_arena(), CUBIN_FIXTURE("versions.sm_%d.cubin"), sm))),
        .after = NULL};
    RewritePlan plan = {ALL_PASSES, 1 << PASS_SHARED | 1 << PASS_MERGE, contract, 0.01, .verifies_ir = true};
    FunctionUpdate updates[2];
    for (size_t i = 0; i < 2; i++) {
        rewrite_function(test_arena(), versions.before, &versions.before->functions.items[i], &plan,
                         &updates[i], &versions.reports[i]);
        assert_true(versions.reports[i].changed);
        assert_int_equal(versions.reports[i].after.local_accesses, 0);
    }
    Bytes image;
    Error error;
    assert_true(cubin_write(test_arena(), versions.before, updates, &image, &error));
    versions.after = opened_cubin(image);
    return versions;
}

static void any_block_and_any_pointer_give_the_same_results(void **state) {
    (void)state;
    static const LaunchContract hints[] = {{.block = {64}}, {.block = {16, 2, 2}}};
    static const char *const blocks[] = {"64",         "[16, 2, 2]", "[16, 4, 1]", "[16, 2, 3]", "[17, 2, 2]",
                                         "[1, 65, 1]", "[2, 1, 33]", "7",          "256"};
    for (const int *sm = (const int[]){35, 50, 90, 0}; *sm; sm++)
        for (size_t hint = 0; hint < COUNT_OF(hints); hint++) {
            Versions versions = versions_of(*sm, hints[hint]);
            for (size_t i = 0; i < 3 * COUNT_OF(blocks); i++)
                assert_same_launch(versions.before, versions.after,
                                   arena_printf(test_arena(),
                                                "{\"kernel\": \"%s\", \"grid\": 1, \"block\": %s, "
                                                "\"allocations\": [{\"name\": \"out\", "
                                                "\"buffer\": \"f32\", \"count\": 1028, \"fill\": "
                                                "\"output\"}], \"args\": [{\"pointer\": \"out\", "
                                                "\"offset\": %d}, {\"buffer\": \"u32\", \"count\": 1024, "
                                                "\"fill\": \"random\"}, {\"f32\": 1e-39}]}",
                                                i % 3 ? "both" : "divides", blocks[i / 3],
                                                i % 3 == 2 ? 4 : 0));
        }
}

static void the_original_follows_unchanged_and_no_bound_is_added(void **state) {
    (void)state;
    for (const int *sm = (const int[]){35, 50, 90, 0}; *sm; sm++) {
        Versions versions = versions_of(*sm, (LaunchContract){.block = {64}});
        for (size_t i = 0; i < 2; i++) {
            const CubinFunction *before = &versions.before->functions.items[i],
                                *after = &versions.after->functions.items[i];
            assert_string_equal(
                versions.reports[i].entry_test,
                strcmp(after->name, "both")
                    ? "blockDim has at most 64 threads"
                    : "blockDim has at most 64 threads and parameter 1 is aligned to 16 bytes");
            assert_int_equal(declared_threads(&after->resources), 0);
            assert_int_equal(after->resources.stack_bytes, before->resources.stack_bytes);
            Kernel old, new;
            Error error;
            assert_true(kernel_read(test_arena(), arch_find(*sm), before, &old, &error));
            assert_true(kernel_read(test_arena(), arch_find(*sm), after, &new, &error));
            assert_in_range(versions.reports[i].after.instructions, 1, new.code.count - old.code.count);
            // NVIDIA's disassembler rejects a branch over a named subroutine.
            const Instruction *fallback = new.code.items + new.code.count - old.code.count;
            assert_true(after->subroutines.items[0].offset > fallback->origin);
            VEC_EACH (instruction, &old.code) {
                assert_ptr_equal(fallback->form, instruction->form);
                assert_memory_equal(&fallback->control, &instruction->control, sizeof(Control));
                fallback++;
            }
        }
    }
}

static void every_version_has_its_lines(void **state) {
    (void)state;
    for (const int *sm = (const int[]){35, 50, 90, 0}; *sm; sm++) {
        Versions versions = versions_of(*sm, (LaunchContract){.block = {64}});
        const SourceLines *old = cubin_source_lines(test_arena(), versions.before),
                          *new = cubin_source_lines(test_arena(), versions.after);
        for (size_t i = 0; i < 2; i++) {
            const Kernel *kernel = &versions.reports[i].kernel;
            Kernel written;
            Error error;
            assert_true(kernel_read(test_arena(), kernel->arch, &versions.after->functions.items[i], &written,
                                    &error));
            size_t exits = 0;
            for (size_t index = 0; index < kernel->code.count; index++) {
                const Instruction *instruction = &kernel->code.items[index];
                if (instruction->opcode != OP_EXIT && instruction->opcode != OP_STL)
                    continue;
                const SourceLine *line = source_line_at(&new[i], written.code.items[index].origin);
                assert_non_null(line);
                assert_int_equal(line->line, source_line_at(&old[i], instruction->origin)->line);
                exits += instruction->opcode == OP_EXIT;
            }
            assert_int_equal(exits, 1 + kernel->fallbacks.count);
            assert_int_equal(kernel->fallbacks.count, strcmp(kernel->function->name, "both") ? 1 : 2);
        }
    }
}

static void declared_bounds_need_no_test(void **state) {
    (void)state;
    static const LaunchContract hints[] = {{.declared_block = true}, {.block = {96}}, {.block = {256}}};
    for (size_t i = 0; i < COUNT_OF(hints); i++) {
        Cubin *cubin = array_kernel(old_architectures[i], "");
        memcpy(cubin->functions.items->resources.max_threads, (uint32_t[]){96, 1, 1}, 3 * sizeof(uint32_t));
        RewriteReport report = rewrite_first(cubin, to_shared(hints[i]));
        assert_null(report.entry_test);
        assert_int_equal(report.after.resources.shared_bytes, 96 * 64);
        assert_int_equal(report.after.resources.stack_bytes, 0);
        assert_same_results(cubin, &report.kernel, 0);
        report = rewrite_first(cubin, to_shared((LaunchContract){.block = {32, 2, 1}}));
        assert_string_equal(report.entry_test, "blockDim is 32x2x1");
        assert_int_equal(report.after.resources.max_threads[0], 96);
    }
    assert_stays(array_kernel(50, ""), (LaunchContract){.declared_block = true}, "--block");
}

static void each_version_has_its_own_jump_table(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(old_architectures); i++) {
        Cubin *cubin = array_kernel(old_architectures[i],
                                    "LOP32I.AND R9, R4, 0x1; SHL R9, R9, 0x2; LDC R9, c[0x2][R9]; BRX R9;"
                                    ".targets one, two; one: MOV R5, RZ; two:");
        assert_stays(cubin, (LaunchContract){.block = {64}}, "second version");
        CubinFunction *kernel = cubin->functions.items;
        kernel->spare_constants.bank = COMPILER_BANK;
        kernel->spare_constants.offset = 16;
        kernel->spare_constants.room = 4;
        assert_non_null(
            strstr(rewrite_first(cubin, to_shared((LaunchContract){.block = {64}})).refusal, "no room"));
        kernel->spare_constants.room = 8;
        RewriteReport report = rewrite_first(cubin, to_shared((LaunchContract){.block = {64}}));
        assert_int_equal(report.kernel.jump_tables.count, 2);
        for (unsigned threads = 64; threads <= 65; threads++)
            assert_same_launch(
                cubin, sass_cubin_of(&report.kernel),
                arena_printf(test_arena(),
                             "{\"kernel\": \"kernel\", \"grid\": 1, \"block\": %u, "
                             "\"args\": [{\"buffer\": \"u32\", \"count\": 1024, \"fill\": \"random\"}]}",
                             threads));
    }
}

static void a_second_jump_table_goes_to_the_kernels_own_bank(void **state) {
    (void)state;
    Cubin *cubin = array_kernel(50, "LOP32I.AND R9, R4, 0x1; SHL R9, R9, 0x2; LDC R9, c[0x2][R9]; BRX R9;"
                                    ".targets one, two; one: MOV R5, RZ; two:");
    CubinFunction *kernel = cubin->functions.items;
    kernel->spare_constants.bank = 4;
    kernel->spare_constants.room = 8;
    RewriteReport report = rewrite_first(cubin, to_shared((LaunchContract){.block = {64}}));
    assert_int_equal(report.kernel.jump_tables.count, 2);
    const JumpTable *copy = &report.kernel.jump_tables.items[1];
    const Operand *entry = &report.kernel.code.items[copy->branch - 1].operands[1];
    assert_true(copy->bank == 4 && entry->bank == 4 && entry->value == copy->offset);
}

// Each call's return address must be the instruction after it, in its own version.
static void assert_calls_return_to_themselves(const CubinFunction *function, const Kernel *kernel) {
    VEC_EACH (relocation, &function->relocations) {
        if (!relocation->into_own_code)
            continue;
        const Instruction *call = kernel->code.items;
        while (call->origin < relocation->offset || !is_call(call))
            call++;
        assert_int_equal(relocation->addend, call[1].origin);
    }
}

static void kernels_with_calls_to_other_sections_have_versions(void **state) {
    (void)state;
    static const char *const fixtures[] = {"calls.sm_35", "calls.sm_50",  "calls.sm_70",
                                           "calls.sm_90", "linked.sm_50", "linked.sm_90"};
    for (size_t i = 0; i < COUNT_OF(fixtures); i++) {
        const Cubin *before = opened_cubin(
            fixture_bytes(arena_printf(test_arena(), CUBIN_FIXTURE("versions_%s.cubin"), fixtures[i])));
        size_t index = before->functions.items->is_kernel ? 0 : 1;
        const CubinFunction *old = &before->functions.items[index];
        RewritePlan plan = {.passes = ALL_PASSES, .forced = 1 << PASS_MERGE, .verifies_ir = true};
        FunctionUpdate updates[2] = {0};
        RewriteReport report;
        rewrite_function(test_arena(), before, old, &plan, &updates[index], &report);
        assert_non_null(report.entry_test);
        Bytes image;
        Kernel written;
        Error error;
        assert_true(cubin_write(test_arena(), before, updates, &image, &error));
        const Cubin *after = opened_cubin(image);
        const CubinFunction *new = &after->functions.items[index];
        assert_true(kernel_read(test_arena(), report.kernel.arch, new, &written, &error));
        assert_int_equal(written.jump_tables.count, 2);
        assert_int_equal(new->relocations.count, 2 * old->relocations.count);
        assert_int_equal(new->pinned.count, 2 * old->pinned.count);
        assert_calls_return_to_themselves(new, &written);
        const SourceLines *lines = &cubin_source_lines(test_arena(), after)[index];
        uint32_t branch = report.kernel.code.items[report.kernel.jump_tables.items->branch].origin;
        const SourceLine *line = source_line_at(&cubin_source_lines(test_arena(), before)[index], branch);
        VEC_EACH (table, &written.jump_tables)
            assert_int_equal(source_line_at(lines, written.code.items[table->branch].origin)->line,
                             line->line);
        for (int offset = 0; offset <= 4; offset += 4)
            assert_same_launch(
                before, after,
                arena_printf(
                    test_arena(),
                    "{\"kernel\": \"calls\", \"grid\": 1, \"block\": 256, \"allocations\": "
                    "[{\"name\": \"in\", \"buffer\": \"u32\", \"count\": 1028, \"fill\": \"random\"}], "
                    "\"args\": [{\"buffer\": \"u32\", \"count\": 1024, \"fill\": \"output\"}, "
                    "{\"pointer\": \"in\", \"offset\": %d}, {\"i32\": 1}]}",
                    offset));
    }
}

static void static_shared_memory_needs_no_promise(void **state) {
    (void)state;
    for (const int *sm = (const int[]){35, 50, 90, 0}; *sm; sm++) {
        const Cubin *dynamic = opened_cubin(
            fixture_bytes(arena_printf(test_arena(), SAMPLE_CUBIN("shared_dynamic.sm_%d"), *sm)));
        const Cubin *fixed = opened_cubin(
            fixture_bytes(arena_printf(test_arena(), SAMPLE_CUBIN("spill_static_shared.sm_%d"), *sm)));
        assert_false(dynamic->functions.items->has_only_static_shared);
        assert_true(fixed->functions.items->has_only_static_shared);
        if (*sm == 35) // its spills all fit in registers
            continue;
        RewriteReport report = rewrite_first(fixed, to_shared((LaunchContract){.block = {256}}));
        assert_true(report.after.resources.shared_bytes > report.before.resources.shared_bytes);
    }
}

static void dynamic_shared_memory_needs_a_promise(void **state) {
    (void)state;
    static const struct {
        int sm;
        const char *use;
    } cases[] = {{35, "STS [R0], R0;"},
                 {50, "LDS R5, [R0];"},
                 {50, "ATOMS.ADD R5, [R0], R0;"},
                 {35, "IADD R10, R0, c[0x0][0x20]; MOV R11, RZ; ST.E [R10], R0;"},
                 {50, "IADD R10, R0, c[0x0][0x0]; MOV R11, RZ; ST.E [R10], R0;"}};
    LaunchContract hint = {.block = {64}}, promise = {.block = {64}, .promises_dynamic_shared = true};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_stays(array_kernel(cases[i].sm, cases[i].use), hint, "--dynamic-shared");
        assert_true(rewrite_first(array_kernel(cases[i].sm, cases[i].use), to_shared(promise)).changed);
    }
    for (size_t i = 0; i < COUNT_OF(old_architectures); i++) {
        const Cubin *cubin = array_kernel(old_architectures[i], "RED.E.ADD [R2+0x4], R0;");
        assert_true(rewrite_first(cubin, to_shared(hint)).changed);
        assert_stays(cubin, (LaunchContract){.block = {64}, .has_dynamic_shared = true}, "--dynamic-shared");
    }
}

static void static_and_promised_memory_stay_within_48_kib(void **state) {
    (void)state;
    LaunchContract contract = {.block = {256}, .promises_dynamic_shared = true, .has_dynamic_shared = true};
    for (const int *sm = (const int[]){35, 50, 90, 0}; *sm; sm++) {
        const Cubin *cubin =
            opened_cubin(fixture_bytes(arena_printf(test_arena(), SAMPLE_CUBIN("hist16.sm_%d"), *sm)));
        contract.dynamic_shared_bytes = 32 << 10;
        assert_int_equal(rewrite_first(cubin, to_shared(contract)).after.resources.shared_bytes,
                         cubin->functions.items->shared_start + (16 << 10));
        for (const uint32_t *more = (const uint32_t[]){(32 << 10) + 4, 96 << 10, 0}; *more; more++) {
            contract.dynamic_shared_bytes = *more;
            assert_false(rewrite_first(cubin, to_shared(contract)).changed);
        }
    }
}

static void kernel_that_may_wait_for_other_blocks_gains_no_shared_memory(void **state) {
    (void)state;
    static const char *const polls[] = {"LD.E.CV R9, [R2];", "LD.E.CG R9, [R2];", "ATOM.E.EXCH R9, [R2], R0;",
                                        "MEMBAR.GL; LD.E R9, [R2];"};
    LaunchContract hint = {.block = {64}};
    for (size_t i = 0; i < COUNT_OF(old_architectures) * COUNT_OF(polls); i++) {
        int sm = old_architectures[i / COUNT_OF(polls)];
        const char *poll = polls[i % COUNT_OF(polls)];
        assert_stays(
            array_kernel(sm, arena_printf(test_arena(),
                                          "top: %s ISETP.EQ.AND P0, PT, R9, RZ, PT; @P0 BRA top;", poll)),
            hint, "wait for other blocks");
        assert_true(rewrite_first(array_kernel(sm, poll), to_shared(hint)).changed);
    }
    Cubin *cubin = opened_cubin(fixture_bytes(SAMPLE_CUBIN("hist16.sm_90")));
    cubin->functions.items->cluster[0] = 2;
    assert_stays(cubin, hint, "wait for other blocks");
}

static void registers_suit_every_gpu_that_runs_the_code(void **state) {
    (void)state;
    static const struct {
        int sm;
        uint32_t registers, bound, largest_block, occupancy;
    } cases[] = {{30, 20, 0, 32, 32},    {35, 20, 0, 64, 32},   {37, 20, 0, 64, 64}, {50, 20, 0, 32, 32},
                 {52, 33, 0, 40, 40},    {53, 32, 0, 32, 32},   {60, 20, 0, 32, 32}, {61, 20, 512, 64, 32},
                 {70, 20, 0, 64, 32},    {75, 20, 0, 64, 64},   {80, 65, 0, 72, 72}, {86, 20, 0, 64, 40},
                 {90, 20, 256, 255, 32}, {90, 129, 0, 168, 168}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Resources resources = {.registers = cases[i].registers, .max_threads = {cases[i].bound}};
        assert_int_equal(registers_keeping_largest_block(arch_find(cases[i].sm), &resources),
                         cases[i].largest_block);
        assert_int_equal(registers_keeping_occupancy(arch_find(cases[i].sm), &resources), cases[i].occupancy);
    }
}

// Blocks of one warp leave room for any number of registers, and the array needs some more than 32.
static void hint_buys_registers_only_within_the_limits(void **state) {
    (void)state;
    const char *body =
        "LOP32I.AND R8, R4, 0x7c; IADD R8, R1, R8; STL [R8], R5; LOP32I.AND R8, R6, 0x7c; IADD R8, R1, R8;"
        "STL [R8], R7; LOP32I.AND R8, R5, 0x7c; IADD R8, R1, R8; LDL R4, [R8]; ST.E [R2], R4; EXIT;";
    static const struct {
        int sm;
        uint32_t limit;
        bool cooperative, moves;
    } cases[] = {{35, 255, false, true},
                 {35, 34, false, false},
                 {35, 255, true, false},
                 {30, 63, false, false},
                 {50, 255, false, false}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Cubin *cubin = sass_cubin(cases[i].sm, arena_printf(test_arena(),
                                                            ".frame 128; .parameters 8; MOV R1, c[0x0][%#x]; "
                                                            "IADD32I R1, R1, -0x80; MOV R2, c[0x0][0x140];"
                                                            "MOV R3, c[0x0][0x144]; LD.E.128 R4, [R2]; %s",
                                                            arch_find(cases[i].sm)->stack_constant, body));
        cubin->functions.items->resources.register_limit = cases[i].limit;
        RewritePlan plan = {1 << PASS_ARRAYS, 1 << PASS_ARRAYS,
                            .contract = {.block = {32}, .cooperative = cases[i].cooperative}};
        RewriteReport report = rewrite_first(cubin, plan);
        assert_int_equal(report.changed, cases[i].moves);
        assert_null(report.entry_test);
    }
}

static void kernel_at_its_register_limit_moves_its_whole_frame(void **state) {
    (void)state;
    RewritePlan plan = {.passes = ALL_PASSES, .min_gain = 0.01};
    plan.contract =
        (LaunchContract){.block = {128}, .dynamic_shared_bytes = 120, .promises_dynamic_shared = true};
    for (const int *sm = (const int[]){50, 90, 0}; *sm; sm++) {
        const char *path = arena_printf(test_arena(), SAMPLE_CUBIN("spill_dynamic_shared.sm_%d"), *sm);
        RewriteReport report = rewrite_first(opened_cubin(fixture_bytes(path)), plan);
        assert_int_equal(report.after.local_accesses, 0);
        assert_int_equal(report.after.resources.registers, report.before.resources.register_limit);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_block_and_any_pointer_give_the_same_results),
        cmocka_unit_test(the_original_follows_unchanged_and_no_bound_is_added),
        cmocka_unit_test(every_version_has_its_lines),
        cmocka_unit_test(declared_bounds_need_no_test),
        cmocka_unit_test(each_version_has_its_own_jump_table),
        cmocka_unit_test(a_second_jump_table_goes_to_the_kernels_own_bank),
        cmocka_unit_test(kernels_with_calls_to_other_sections_have_versions),
        cmocka_unit_test(static_shared_memory_needs_no_promise),
        cmocka_unit_test(dynamic_shared_memory_needs_a_promise),
        cmocka_unit_test(static_and_promised_memory_stay_within_48_kib),
        cmocka_unit_test(kernel_that_may_wait_for_other_blocks_gains_no_shared_memory),
        cmocka_unit_test(registers_suit_every_gpu_that_runs_the_code),
        cmocka_unit_test(kernel_at_its_register_limit_moves_its_whole_frame),
        cmocka_unit_test(hint_buys_registers_only_within_the_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
