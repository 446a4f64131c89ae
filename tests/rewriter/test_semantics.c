// Holds the meanings that lifting gives to instructions, and what the analyses make of them, against the
// emulator, which was written apart from both. It prints the opcodes whose meaning it could not check.
#include "base/random.h"
#include "base/text.h"
#include "decoder/decode.h"
#include "decoder/print.h"
#include "encoder/encode.h"
#include "isa/effects.h"
#include "rewriter/analysis/demand.h"
#include "rewriter/lift/lift.h"
#include "support/emulation.h"
#include "support/round_trip.h"
#include "support/sass.h"
#include "support/testing.h"

enum { TRIALS_PER_FORM = 60, USED_REGISTERS = 8 };
enum { AT_ENTRY, BEFORE, AFTER, FLIPPED, STATE_COUNT };

typedef enum { NO_MEANING, NOT_EMULATED, AGREES } Outcome;

typedef struct {
    const Arch *arch;
    Random random;
    WarpRegisters *states;
    const char *text;
    Function *function;
    const Inst *inst; // on trial
} Trial;

// Sparse bits keep immediates small and most modifiers off.
static uint64_t sparse(Random *random) {
    uint64_t bits = random_next(random);
    for (unsigned thinning = random_below(random, 3); thinning; thinning--)
        bits &= random_next(random);
    return bits;
}

static bool decode_random(Trial *trial, const Form *form, Parts *parts, Instruction *instruction) {
    Word word = with_fixed_bits(form, (Word){sparse(&trial->random), sparse(&trial->random)});
    if (!decode_instruction(trial->arch, word, 0, parts, instruction) || instruction->form != form)
        return false;
    instruction->guard = PT;
    instruction->guard_negated = false;
    instruction->control.reuse = 0;
    return !has_unknown_effects(instruction) && !instruction->joins;
}

// NULL if it cannot be encoded.
static const char *text_of(const Trial *trial, Parts *parts, Instruction *instruction) {
    char *line = NEW(test_arena(), char, MAX_INSTRUCTION_TEXT);
    if (!reselect_form(trial->arch, parts, instruction))
        return NULL;
    print_instruction(trial->arch, instruction, &(PrintOptions){.show_hidden = true}, line);
    return line;
}

// The instruction on trial is the one at `index`.
static void lift_trial(Trial *trial, const char *text, size_t index) {
    const Kernel *kernel = sass_kernel(trial->arch->sm, text);
    Cfg cfg;
    Error error;
    assert_true(cfg_build(test_arena(), kernel, &cfg, &error));
    assert_true(lift_function(test_arena(), kernel, &cfg, &trial->function, &error));
    trial->text = text;
    EACH_BLOCK (block, trial->function)
        EACH_INST (inst, block)
            if (inst->origin == &kernel->code.items[index])
                trial->inst = inst;
}

static void choose_operand(Trial *trial, Operand *operand) {
    bool is_register = operand->kind == OPERAND_REGISTER && operand->reg != RZ;
    if (is_register || (operand->kind == OPERAND_UNIFORM && operand->reg != URZ))
        operand->reg = (uint8_t)(operand->reg % USED_REGISTERS & -MAX(operand->width, 1));
    if (is_register && !(operand->flags & OPERAND_WRITTEN) && !random_below(&trial->random, 6))
        operand->reg = RZ;
    if (operand->kind == OPERAND_PREDICATE && !random_below(&trial->random, 3))
        operand->reg = PT;
    if (operand->kind == OPERAND_INTEGER && random_below(&trial->random, 2))
        operand->value &= random_below(&trial->random, 2) ? 0x1f : 0x1818;
    if (operand->kind == OPERAND_CONSTANT) {
        operand->reg = RZ;
        operand->bank = 0;
        operand->value &= 0x18;
    }
}

// Some inputs are constants or have zero bits, and only some bits of the result are stored.
static void surround(Trial *trial, const char *line, unsigned result) {
    static const char *const sizes[] = {".U8", ".U16", ""};
    bool is_volta = trial->arch->family == FAMILY_VOLTA;
    Text text = {.arena = test_arena()};
    size_t index = 0;
    for (unsigned reg = 0; reg < USED_REGISTERS; reg++) {
        uint32_t kind = random_below(&trial->random, 4), number = (uint32_t)sparse(&trial->random);
        if (kind == 0)
            text_printf(&text, "MOV%s R%u, %#x;", is_volta ? "" : "32I", reg,
                        number & (number & 1 ? 0x1f1f : 0x1f));
        else if (kind == 1)
            text_printf(&text,
                        is_volta ? "LOP3.LUT R%u, R%u, %#x, RZ, 0xc0, !PT;" : "LOP32I.AND R%u, R%u, %#x;",
                        reg, reg, number);
        index += kind < 2;
    }
    text_printf(&text, "%s; STS%s [RZ], R%u; EXIT;", line, sizes[random_below(&trial->random, 3)], result);
    lift_trial(trial, text.data, index);
}

static uint32_t read_location(const WarpRegisters *state, Location location, unsigned lane) {
    switch (file_of(location)) {
    case FILE_GENERAL:
        return state->registers[location][lane];
    case FILE_UNIFORM:
        return state->uniforms[location - LOCATION_UNIFORM];
    case FILE_PREDICATE:
        return state->predicates[location - LOCATION_PREDICATE] >> lane & 1;
    case FILE_CARRY:
        return state->flags[FLAG_CARRY] >> lane & 1;
    default:
        return state->uniform_predicates[location - LOCATION_UNIFORM_PREDICATE] & 1;
    }
}

// The emulator's constant banks hold zeros.
static uint32_t value_in(const Trial *trial, const Value *value, unsigned lane) {
    if (!is_in_register(value))
        return value->constant;
    return read_location(&trial->states[!value->def                 ? AT_ENTRY
                                        : value->def == trial->inst ? AFTER
                                                                    : BEFORE],
                         value->hint, lane);
}

static uint32_t expected_output(const Trial *trial, unsigned number, unsigned lane) {
    const Inst *inst = trial->inst;
    uint32_t words[MAX_INPUTS] = {0};
    for (unsigned i = 0; i < inst->input_count; i++)
        words[i] = value_in(trial, inst->args[i].value, lane);
    if (inst->op == IR_COPY)
        return words[number];
    if (inst->op == IR_CARRY_SUM)
        return words[0] + words[1] + words[2];
    if (inst->op != IR_TO_FLOAT && inst->op != IR_ROUNDED_TO_FLOAT) {
        assert_true(can_evaluate(inst));
        return evaluate(inst, words);
    }
    uint32_t integer = apply_view(inst->args, words[0]), bits;
    double exact = inst->is_signed ? (double)(int32_t)integer : (double)integer;
    float real = (float)exact;
    memcpy(&bits, &real, sizeof bits);
    if (inst->op == IR_TO_FLOAT || real == exact)
        return bits;
    // The next float away from zero has the next bits.
    bool went_outwards = (real > exact) == (exact > 0);
    bool goes_outwards = inst->control == (exact > 0 ? ROUNDS_UP : ROUNDS_DOWN);
    return bits + goes_outwards - went_outwards;
}

static void check_output(const Trial *trial, const BitFacts *facts, unsigned number, unsigned lane) {
    const Value *result = trial->inst->results[number];
    uint32_t actual = value_in(trial, result, lane), expected = expected_output(trial, number, lane);
    if ((expected ^ actual) & low_mask(trial->inst->result_width))
        fail_msg("the meaning gives %#x, the emulator %#x: %s", expected, actual, trial->text);
    Bits bits = bits_of(facts, result);
    uint32_t traced = 0;
    for (unsigned at = 0; at < 32; at++) {
        const Value *origin = origin_value(facts, bits.at[at]);
        traced |= (origin ? value_in(trial, origin, lane) >> origin_position(bits.at[at]) & 1 : bits.at[at])
                  << at;
    }
    Known known = known_of(facts, result);
    if (traced != actual || known.zeros & actual || known.ones & ~actual)
        fail_msg("provenance gives %#x, the emulator %#x: %s", traced, actual, trial->text);
}

static void check_demand(Trial *trial) {
    const Inst *inst = trial->inst;
    const uint32_t *demanded = find_demand(test_arena(), trial->function, NULL);
    uint32_t kept[USED_REGISTERS + 2] = {0};
    EACH_ARG (arg, inst)
        if (arg->value->file == FILE_GENERAL)
            kept[arg->value->hint] |= demand_of_use(demanded, arg);
    WarpRegisters *flipped = &trial->states[FLIPPED];
    *flipped = trial->states[BEFORE];
    for (unsigned reg = 0; reg < USED_REGISTERS; reg++)
        for (unsigned lane = 0; lane < WARP_LANES; lane++)
            flipped->registers[reg][lane] ^= (uint32_t)random_next(&trial->random) & ~kept[reg];
    assert_true(emulator_evaluate(trial->arch, inst->origin, flipped));
    for (unsigned i = 0; i < inst->output_count; i++) {
        const Value *result = inst->results[i];
        uint32_t mask = result->file == FILE_PREDICATE ? 1 : demanded[result->id];
        for (unsigned lane = 0; lane < WARP_LANES; lane++)
            if ((read_location(flipped, result->hint, lane) ^ value_in(trial, result, lane)) & mask)
                fail_msg("a bit that is not demanded changes the result: %s", trial->text);
    }
}

static Outcome check_arithmetic(Trial *trial) {
    if (!trial->inst->output_count || trial->inst->op == IR_LOAD)
        return NO_MEANING;
    WarpRegisters *states = trial->states;
    warp_registers_randomise(&states[AT_ENTRY], random_next(&trial->random));
    states[BEFORE] = states[AT_ENTRY];
    for (const Instruction *setup = trial->function->source->code.items; setup < trial->inst->origin; setup++)
        assert_true(emulator_evaluate(trial->arch, setup, &states[BEFORE]));
    states[AFTER] = states[BEFORE];
    if (!emulator_evaluate(trial->arch, trial->inst->origin, &states[AFTER]))
        return NOT_EMULATED;
    const BitFacts *facts = find_bits(test_arena(), trial->function);
    for (unsigned i = 0; i < trial->inst->output_count; i++)
        for (unsigned lane = 0; lane < WARP_LANES; lane++)
            check_output(trial, facts, i, lane);
    check_demand(trial);
    return AGREES;
}

static Outcome try_arithmetic(Trial *trial, Parts *parts, Instruction *instruction) {
    for (unsigned i = 0; i < instruction->operand_count; i++)
        choose_operand(trial, &parts->operands[i]);
    const char *line = text_of(trial, parts, instruction);
    if (!line)
        return NO_MEANING;
    const Operand *result = parts->operands;
    while (result->kind != OPERAND_REGISTER && result + 1 < parts->operands + instruction->operand_count)
        result++;
    surround(trial, line, result->reg % USED_REGISTERS);
    return check_arithmetic(trial);
}

// An access has its base in R8 and its data in R4 to R7. It falls within a window of 16 words, which is
// filled before it and copied out after it, with the data.
enum { BASE = 8, DATA = 4, UNIFORM_BASE = 6, WINDOW = 16, WINDOW_COPY = 32, DATA_COPY = 48, STEP = 16 };

static uint32_t pattern(unsigned word) {
    return (uint32_t)hash_mix(word + 1);
}

static void add_move(const Trial *trial, Text *text, unsigned reg, uint32_t number) {
    text_printf(text, "MOV%s R%u, %#x;", trial->arch->sm < 70 ? "32I" : "", reg, number);
}

static void add_word_access(const Trial *trial, Text *text, Space space, bool is_store, unsigned word,
                            unsigned reg) {
    int sm = trial->arch->sm;
    const char *global = sm < 70 ? ".E" : sm < 80 ? "G.E.SYS" : "G.E";
    const char *suffixes[] = {global, global, "S", "L", "C"};
    const char *pointer = sm < 80 ? "[R2+" : "desc[UR4][R2.64+";
    const char *addresses[] = {pointer, pointer, "[", "[R1+", "c[0x0]["};
    if (is_store)
        text_printf(text, "ST%s %s%#x], R%u;", suffixes[space], addresses[space], 4 * word, reg);
    else
        text_printf(text, "LD%s R%u, %s%#x];", suffixes[space], reg, addresses[space], 4 * word);
}

static const char *access_kernel(const Trial *trial, const char *line) {
    const Arch *arch = trial->arch;
    Space space = trial->inst->memory.space;
    Text text = {.arena = test_arena()};
    text_printf(&text, ".frame 64; .shared 64; MOV R1, c[0x0][%#x];", arch->stack_constant);
    text_puts(&text, arch->sm < 70 ? "IADD R1, R1, -0x40;" : "IADD3 R1, R1, -0x40, RZ;");
    if (arch->sm >= 75)
        text_printf(&text, "ULDC.64 UR4, c[0x0][0x208]; UMOV UR6, %#x; UMOV UR7, URZ;", STEP);
    for (unsigned word = 0; word < WINDOW && space != SPACE_CONSTANT; word++) {
        add_move(trial, &text, 0, pattern(word));
        add_word_access(trial, &text, space, true, word, 0);
    }
    for (unsigned word = 0; word < 4; word++)
        add_move(trial, &text, DATA + word, pattern(WINDOW + word));
    add_move(trial, &text, BASE, STEP >> trial->inst->args[INPUT_BASE].shift);
    if (space == SPACE_LOCAL)
        text_puts(&text, arch->sm < 70 ? "IADD R8, R8, R1;" : "IADD3 R8, R8, R1, RZ;");
    text_printf(&text, "MOV R9, R3; %s; %s", line, arch->sm < 50 ? "TEXDEPBAR 0x0;" : "");
    for (unsigned word = 0; word < 4; word++)
        add_word_access(trial, &text, SPACE_GLOBAL, true, DATA_COPY + word, DATA + word);
    for (unsigned word = 0; word < WINDOW; word++) {
        add_word_access(trial, &text, space, false, word, 0);
        add_word_access(trial, &text, SPACE_GLOBAL, true, WINDOW_COPY + word, 0);
    }
    text_puts(&text, "EXIT;");
    return text.data;
}

static void check_access(const Trial *trial, const uint32_t *words) {
    const Inst *inst = trial->inst;
    uint32_t window[WINDOW], data[4];
    for (unsigned word = 0; word < WINDOW; word++)
        window[word] = inst->memory.space == SPACE_CONSTANT ? words[WINDOW_COPY + word] : pattern(word);
    for (unsigned word = 0; word < 4; word++)
        data[word] = pattern(WINDOW + word);
    uint8_t *place = (uint8_t *)window + inst->memory.offset +
                     STEP * is_in_register(inst->args[INPUT_BASE].value) +
                     STEP * is_in_register(inst->args[INPUT_UNIFORM_BASE].value);
    if (inst->op == IR_STORE) {
        memcpy(place, data, inst->memory.bytes);
    } else {
        data[0] = 0;
        memcpy(data, place, inst->memory.bytes);
        if (inst->memory.is_signed)
            data[0] = (uint32_t)sign_extend(data[0], 8 * inst->memory.bytes);
        Known known = known_of(find_bits(test_arena(), trial->function), inst->results[0]);
        assert_false(known.zeros & data[0] || known.ones & ~data[0]);
    }
    if (memcmp(window, words + WINDOW_COPY, sizeof window) != 0 ||
        memcmp(data, words + DATA_COPY, sizeof data) != 0)
        fail_msg("the access does something else in the emulator: %s", trial->text);
}

static Outcome try_access(Trial *trial, Parts *parts, Instruction *instruction) {
    for (Operand *operand = parts->operands; operand < parts->operands + instruction->operand_count;
         operand++) {
        if (operand->kind == OPERAND_REGISTER)
            operand->reg = DATA;
        if (operand->kind == OPERAND_PREDICATE) {
            operand->reg = PT;
            operand->flags &= ~OPERAND_INVERTED;
        }
        if (operand->kind != OPERAND_MEMORY && operand->kind != OPERAND_CONSTANT)
            continue;
        operand->reg = BASE;
        operand->bank = 0;
        operand->value &= STEP;
        operand->ureg = operand->ureg == URZ ? URZ : UNIFORM_BASE;
        operand->descriptor = operand->descriptor == URZ ? URZ : 4;
    }
    const char *line = text_of(trial, parts, instruction);
    if (!line)
        return NO_MEANING;
    lift_trial(trial, arena_printf(test_arena(), "%s; EXIT;", line), 0);
    if (!is_access(trial->inst))
        return NO_MEANING;
    Emulation emulation =
        emulate_with(trial->arch->sm, access_kernel(trial, line), (EmulatedLaunch){.block = {1}});
    if (emulation.result.outcome != RUN_FINISHED)
        return NOT_EMULATED;
    check_access(trial, emulation.words);
    return AGREES;
}

static Outcome try_form(Trial *trial, const Form *form) {
    Instruction instruction;
    Parts *parts = test_parts();
    if (!decode_random(trial, form, parts, &instruction))
        return NO_MEANING;
    if (may_be_access(&instruction) && random_below(&trial->random, 2))
        return try_access(trial, parts, &instruction);
    return is_pure(&instruction) ? try_arithmetic(trial, parts, &instruction) : NO_MEANING;
}

// Prints the opcodes with a form whose best outcome was this one, and with how many.
static void list_forms(const Arch *arch, const Outcome *outcomes, Outcome wanted, const char *title) {
    unsigned counts[OP_COUNT_OF_NAMES] = {0};
    for (size_t i = 0; i < arch->table->form_count; i++)
        counts[arch->table->forms[i].opcode] += outcomes[i] == wanted;
    print_message("sm_%d, %s:", arch->sm, title);
    for (Opcode opcode = 0; opcode < OP_COUNT_OF_NAMES; opcode++) {
        if (counts[opcode])
            print_message(" %s (%u)", opcode_name(opcode), counts[opcode]);
    }
    print_message("\n");
}

static void meanings_agree_with_the_emulator(void **state) {
    (void)state;
    static const int architectures[] = {30, 35, 50, 75, 90};
    WarpRegisters *states = NEW(test_arena(), WarpRegisters, STATE_COUNT);
    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        Trial trial = {.arch = arch_find(architectures[i]), .random = {i}, .states = states};
        const IsaTable *table = trial.arch->table;
        Outcome *outcomes = NEW(test_arena(), Outcome, table->form_count);
        unsigned agreed[IR_OP_COUNT] = {0};
        for (size_t number = 0; number < table->form_count; number++)
            for (unsigned attempt = 0; attempt < TRIALS_PER_FORM; attempt++) {
                ArenaMark mark = arena_mark(test_arena());
                Outcome outcome = try_form(&trial, &table->forms[number]);
                outcomes[number] = MAX(outcomes[number], outcome);
                if (outcome == AGREES)
                    agreed[trial.inst->op]++;
                arena_rewind(test_arena(), mark);
            }
        list_forms(trial.arch, outcomes, AGREES, "forms checked");
        list_forms(trial.arch, outcomes, NOT_EMULATED, "skipped, as no trial ran in the emulator");
        list_forms(trial.arch, outcomes, NO_MEANING, "skipped, as no trial had a meaning");
        static const Op everywhere[] = {IR_COPY,     IR_SUM,     IR_PRODUCT, IR_LOGIC,           IR_PERMUTE,
                                        IR_SELECT,   IR_MINIMUM, IR_MAXIMUM, IR_PREDICATE_LOGIC, IR_COMPARE,
                                        IR_TO_FLOAT, IR_LOAD,    IR_STORE};
        for (size_t k = 0; k < COUNT_OF(everywhere); k++)
            if (!agreed[everywhere[k]])
                fail_msg("no %s was checked on sm_%d", op_name(everywhere[k]), architectures[i]);
    }
}

// Random words seldom hit these.
static void rare_meanings_agree_with_the_emulator(void **state) {
    (void)state;
    static const struct {
        int sm;
        Op op;
        const char *line;
    } cases[] = {{30, IR_HIGH_PRODUCT, "IMUL.U32.U32.HI R0, R1, R2"},
                 {35, IR_HIGH_PRODUCT, "IMAD.U32.U32.HI R0, R1, R2, RZ"},
                 {90, IR_HIGH_PRODUCT, "IMAD.HI.U32 R0, R1, R2, RZ"},
                 {50, IR_HIGH_SUM, "IADD3.RS R0, R1, R2, R3"},
                 {50, IR_MERGED_PRODUCT, "XMAD.MRG R0, R1, R2.H1, R3"},
                 {90, IR_COPY, "BMSK R0, RZ, 0x10"},
                 {90, IR_COPY, "HFMA2.MMA R0, -RZ, RZ, 1.5, -2"}};
    WarpRegisters *states = NEW(test_arena(), WarpRegisters, STATE_COUNT);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Trial trial = {.arch = arch_find(cases[i].sm), .random = {i}, .states = states};
        for (unsigned attempt = 0; attempt < TRIALS_PER_FORM; attempt++) {
            surround(&trial, cases[i].line, 0);
            assert_int_equal(trial.inst->op, cases[i].op);
            assert_int_equal(check_arithmetic(&trial), AGREES);
        }
    }
}

// The emulator reads these only in a whole launch, here of one block of 64 by 1 by 1 threads.
static void special_registers_agree_with_the_emulator(void **state) {
    (void)state;
    static const char *const names[SPECIAL_COUNT] = {"TID.X",   "TID.Y",   "TID.Z",   "LANEID",
                                                     "CTAID.X", "CTAID.Y", "CTAID.Z", "CgaCtaId"};
    const char *store = "ULDC.64 UR4, c[0x0][0x208]; STG.E desc[UR4][R2.64], R4; EXIT;";
    Trial trial = {.arch = arch_find(90)};
    for (Special special = 0; special < SPECIAL_COUNT; special++) {
        lift_trial(&trial, arena_printf(test_arena(), "S2R R4, SR_%s; %s", names[special], store), 0);
        assert_true(trial.inst->op == IR_SPECIAL && trial.inst->control == special);
        Known known = known_of(find_bits(test_arena(), trial.function), trial.inst->results[0]);
        Emulation emulation = emulate_with(90, trial.text, (EmulatedLaunch){.block = {64}});
        assert_finishes(&emulation);
        for (unsigned thread = 0; thread < 64; thread++) {
            uint32_t word = emulation.words[thread];
            assert_int_equal(word, special == SPECIAL_THREAD_X ? thread
                                   : special == SPECIAL_LANE   ? thread % WARP_LANES
                                                               : 0);
            assert_false(known.zeros & word || known.ones & ~word);
        }
    }
    lift_trial(&trial, arena_printf(test_arena(), "CS2R R4, SRZ; %s", store), 0);
    assert_int_equal(known_of(find_bits(test_arena(), trial.function), trial.inst->results[0]).zeros,
                     UINT32_MAX);
    assert_int_equal(emulate(90, trial.text).words[0], 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(meanings_agree_with_the_emulator),
                                       cmocka_unit_test(rare_meanings_agree_with_the_emulator),
                                       cmocka_unit_test(special_registers_agree_with_the_emulator)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
