// Holds what the analyses believe of each instruction against the emulator, which was written apart from
// them.
#include "base/random.h"
#include "base/text.h"
#include "decoder/decode.h"
#include "decoder/print.h"
#include "emulator/emulator.h"
#include "encoder/encode.h"
#include "isa/effects.h"
#include "rewriter/analysis/analysis.h"
#include "support/round_trip.h"
#include "support/sass.h"
#include "support/testing.h"

enum { TRIALS_PER_FORM = 60, USED_REGISTERS = 8 };

typedef struct {
    const Arch *arch;
    Random random;
    Analysis analysis;
    int32_t index; // of the instruction on trial
    const char *text;
} Trial;

// Sparse bits keep immediates small and most modifiers off.
static uint64_t sparse(Random *random) {
    uint64_t bits = random_next(random);
    for (unsigned thinning = random_below(random, 3); thinning; thinning--)
        bits &= random_next(random);
    return bits;
}

static bool make_instruction(Trial *trial, const Form *form, Instruction *instruction) {
    Word word = with_fixed_bits(form, (Word){sparse(&trial->random), sparse(&trial->random)});
    Parts *parts = test_parts();
    if (!decode_instruction(trial->arch, word, 0, parts, instruction) || instruction->form != form)
        return false;
    instruction->guard = PT;
    instruction->guard_negated = false;
    instruction->control.reuse = 0;
    bool writes_register = false;
    for (Operand *operand = parts->operands; operand < parts->operands + instruction->operand_count;
         operand++) {
        if (operand->kind == OPERAND_CONSTANT || operand->kind == OPERAND_UNIFORM || operand->width > 2)
            return false;
        if (operand->kind == OPERAND_INTEGER && random_below(&trial->random, 2))
            operand->value &= random_below(&trial->random, 2) ? 0x1f : 0x1818;
        if (operand->kind == OPERAND_REGISTER && operand->reg != RZ)
            operand->reg = (uint8_t)(operand->reg % USED_REGISTERS & -operand->width);
        writes_register |=
            operand->kind == OPERAND_REGISTER && operand->flags & OPERAND_WRITTEN && operand->reg != RZ;
    }
    return writes_register && !has_unknown_effects(instruction) &&
           reselect_form(trial->arch, parts, instruction) && !has_modifier(instruction, MOD_S);
}

// Some inputs are constants or have zero bits, and only some bits of the result are stored.
static const char *surround(Trial *trial, const Instruction *instruction) {
    static const char *const sizes[] = {".U8", ".U16", ""};
    bool is_volta = trial->arch->family == FAMILY_VOLTA;
    Text text = {.arena = test_arena()};
    trial->index = 0;
    for (unsigned reg = 0; reg < USED_REGISTERS; reg++) {
        uint32_t kind = random_below(&trial->random, 4), number = (uint32_t)sparse(&trial->random);
        if (kind == 0)
            text_printf(&text, "MOV%s R%u, %#x;", is_volta ? "" : "32I", reg,
                        number & (number & 1 ? 0x1f1f : 0x1f));
        else if (kind == 1)
            text_printf(&text,
                        is_volta ? "LOP3.LUT R%u, R%u, %#x, RZ, 0xc0, !PT;" : "LOP32I.AND R%u, R%u, %#x;",
                        reg, reg, number);
        trial->index += kind < 2;
    }
    char line[MAX_INSTRUCTION_TEXT];
    print_instruction(trial->arch, instruction, &(PrintOptions){.show_hidden = true}, line);
    const Operand *result = instruction->operands;
    while (result->kind != OPERAND_REGISTER)
        result++;
    text_printf(&text, "%s; STS%s [RZ], R%u; EXIT;", line, sizes[random_below(&trial->random, 3)],
                result->reg);
    return text.data;
}

static bool run(const Trial *trial, int32_t first, int32_t end, WarpRegisters *registers) {
    for (int32_t index = first; index < end; index++)
        if (!emulator_evaluate(trial->arch, &trial->analysis.kernel->code.items[index], registers))
            return false;
    return true;
}

// The states at entry, before the instruction and after it.
static uint32_t value_in(const Trial *trial, const WarpRegisters states[3], ValueId id, unsigned lane) {
    const Value *value = value_of(&trial->analysis, id);
    return states[value->kind == VALUE_ENTRY   ? 0
                  : value->site < trial->index ? 1
                                               : 2]
        .registers[value->location][lane];
}

static void check_lane(const Trial *trial, const WarpRegisters states[3], ValueId result, unsigned lane) {
    const Operation *operation = trial->analysis.operations[trial->index];
    uint32_t actual = value_in(trial, states, result, lane), traced = 0, inputs[MAX_INPUTS] = {0};
    Bits bits;
    bits_of(&trial->analysis, result, &bits);
    for (unsigned at = 0; at < 32; at++)
        traced |=
            (bits.at[at] <= BIT_ONE ? bits.at[at]
                                    : value_in(trial, states, bits.at[at] / 32, lane) >> bits.at[at] % 32 & 1)
            << at;
    if (traced != actual)
        fail_msg("provenance gives %#x, the emulator %#x: %s", traced, actual, trial->text);
    if (operation->kind == OPERATION_OTHER || operation->kind == OPERATION_SELECT ||
        operation->kind == OPERATION_PAIR)
        return;
    for (unsigned i = 0; i < operation->input_count; i++) {
        const Input *input = &operation->inputs[i];
        inputs[i] = input->is_constant ? input->constant
                                       : apply_view(input, value_in(trial, states, input->value, lane)) *
                                             (input->negated ? UINT32_MAX : 1);
    }
    if ((apply_operation(operation, inputs) ^ actual) & low_mask(operation->result_width))
        fail_msg("the operation gives %#x, the emulator %#x: %s", apply_operation(operation, inputs), actual,
                 trial->text);
}

static void check_demand(Trial *trial, const WarpRegisters states[3], WarpRegisters *flipped,
                         ValueId result) {
    const Analysis *analysis = &trial->analysis;
    *flipped = states[1];
    for (unsigned reg = 0; reg < USED_REGISTERS; reg++)
        for (unsigned lane = 0; lane < WARP_LANES; lane++)
            flipped->registers[reg][lane] ^=
                (uint32_t)random_next(&trial->random) &
                ~analysis->demanded[value_before(&analysis->values, trial->index, reg)];
    assert_true(run(trial, trial->index, trial->index + 1, flipped));
    for (unsigned lane = 0; lane < WARP_LANES; lane++)
        if ((flipped->registers[value_of(analysis, result)->location][lane] ^
             value_in(trial, states, result, lane)) &
            analysis->demanded[result])
            fail_msg("a bit that is not demanded changes the result: %s", trial->text);
}

// Returns whether the analyses had anything to say of it.
static bool try_form(Trial *trial, const Form *form, WarpRegisters states[4]) {
    Instruction instruction;
    if (!make_instruction(trial, form, &instruction))
        return false;
    Error error;
    trial->text = surround(trial, &instruction);
    Kernel *kernel = sass_kernel(trial->arch->sm, trial->text);
    Cfg cfg;
    assert_true(cfg_build(test_arena(), kernel, &cfg, &error));
    assert_true(analysis_build(test_arena(), kernel, &cfg, &trial->analysis, &error));
    const Operation *operation = trial->analysis.operations[trial->index];
    if (operation->kind == OPERATION_OTHER && !operation->input_count)
        return false;
    for (unsigned reg = 0; reg < USED_REGISTERS; reg++)
        for (unsigned lane = 0; lane < WARP_LANES; lane++)
            states[0].registers[reg][lane] = (uint32_t)(lane % 4   ? random_next(&trial->random)
                                                        : lane % 8 ? sparse(&trial->random)
                                                                   : ~sparse(&trial->random));
    states[1] = states[0];
    assert_true(run(trial, 0, trial->index, &states[1]));
    states[2] = states[1];
    if (!run(trial, trial->index, trial->index + 1, &states[2]))
        return false;
    ValueId result = register_result(&trial->analysis.values, trial->index);
    for (unsigned lane = 0; lane < WARP_LANES; lane++)
        check_lane(trial, states, result, lane);
    check_demand(trial, states, &states[3], result);
    return true;
}

static void analyses_agree_with_the_emulator(void **state) {
    (void)state;
    static const int architectures[] = {30, 35, 50, 75, 90};
    WarpRegisters *states = NEW(test_arena(), WarpRegisters, 4);
    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        Trial trial = {.arch = arch_find(architectures[i]), .random = {i}};
        const IsaTable *table = trial.arch->table;
        unsigned described = 0;
        for (const Form *form = table->forms; form < table->forms + table->form_count; form++) {
            for (unsigned attempt = 0; form->unit <= UNIT_SFU && attempt < TRIALS_PER_FORM; attempt++) {
                ArenaMark mark = arena_mark(test_arena());
                described += try_form(&trial, form, states);
                arena_rewind(test_arena(), mark);
            }
        }
        print_message("sm_%d: %u described instructions agree\n", architectures[i], described);
        assert_true(described > 200);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(analyses_agree_with_the_emulator)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
