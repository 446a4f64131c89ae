#include "validator/emulator/machine.h"

static bool list_has(const char *list, const char *word, size_t length) {
    for (const char *at = list; (at = strchr(at, *word)); at++)
        if ((at == list || at[-1] == ' ') && !strncmp(at, word, length) && (at[length] == ' ' || !at[length]))
            return true;
    return false;
}

const Semantics *semantics_find(Opcode opcode) {
    static const Semantics *const tables[] = {
        integer_semantics,    bit_semantics,     predicate_semantics, float_semantics,    half_semantics,
        conversion_semantics, video_semantics,   memory_semantics,    atomic_semantics,   mbarrier_semantics,
        warp_semantics,       control_semantics, system_semantics,    stand_in_semantics, wide_semantics};
    const char *mnemonic = opcode_name(opcode);
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const Semantics *row = tables[i]; row->mnemonics; row++)
            if (list_has(row->mnemonics, mnemonic, strlen(mnemonic)))
                return row;
    return NULL;
}

static bool is_unprinted(const Choice *choice, Modifier modifier) {
    for (unsigned i = 0; choice && choice->entries && i < choice->count; i++)
        if (choice->entries[i] == (modifier | CHOICE_SILENT))
            return true;
    return false;
}

static bool is_understood(const Semantics *semantics, const Choice *choice, Modifier modifier) {
    if (modifier == MOD_NONE || modifier == MOD_S || modifier == MOD_CC || !semantics->modifiers ||
        is_unprinted(choice, modifier))
        return true;
    const char *part = modifier_name(modifier);
    for (size_t length; (length = strcspn(part, ".")); part += length + (part[length] == '.'))
        if (!list_has(semantics->modifiers, part, length))
            return false;
    return true;
}

static bool is_supported(const Instruction *instruction, const Semantics *semantics) {
    const Form *form = instruction->form;
    if (!form || !semantics)
        return false;
    for (unsigned i = 0; i < instruction->modifier_count; i++)
        if (!is_understood(semantics, form->modifiers[i], instruction->modifiers[i]))
            return false;
    for (unsigned i = 0; i < instruction->operand_count; i++)
        for (unsigned s = 0; s < MAX_SUFFIXES; s++)
            if (!is_understood(semantics, form->operands[i]->suffixes[s],
                               instruction->operands[i].suffixes[s]))
                return false;
    return true;
}

static void run_unsupported(Machine *m) {
    machine_stop(m, RUN_UNSUPPORTED, FAULT_NONE, "the emulator does not model this instruction");
}

static void read_comparison(Modifier modifier, Step *step) {
    // Each one's index is its set of IF_ flags.
    static const Modifier comparisons[] = {MOD_F,   MOD_LT,  MOD_EQ,  MOD_LE,  MOD_GT,  MOD_NE,
                                           MOD_GE,  MOD_NUM, MOD_NAN, MOD_LTU, MOD_EQU, MOD_LEU,
                                           MOD_GTU, MOD_NEU, MOD_GEU, MOD_T};
    for (size_t i = 0; i < COUNT_OF(comparisons); i++)
        if (modifier == comparisons[i])
            step->comparison = i;
}

// One modifier can name several, as F16.F32 does.
static void read_types(Modifier modifier, Step *step) {
    static const char *const names[] = {"U8",  "S8",   "U16", "S16", "U32",  "S32",  "U64", "S64",
                                        "F16", "BF16", "F32", "F64", "TF32", "E4M3", "E5M2"};
    const char *part = modifier_name(modifier);
    for (size_t length; (length = strcspn(part, ".")); part += length + (part[length] == '.'))
        for (size_t type = 0; type < COUNT_OF(names) && step->type_count < MAX_TYPES; type++)
            if (*part == *names[type] && list_has(names[type], part, length))
                step->types[step->type_count++] = type;
}

static void read_modifier(Modifier modifier, Step *step) {
    step->modifiers[modifier / 64] |= UINT64_C(1) << modifier % 64;
    if (modifier == MOD_RZ || modifier == MOD_TRUNC)
        step->rounding = ROUND_TO_ZERO;
    else if (modifier == MOD_RM || modifier == MOD_FLOOR)
        step->rounding = ROUND_DOWN;
    else if (modifier == MOD_RP || modifier == MOD_CEIL)
        step->rounding = ROUND_UP;
    else if (modifier == MOD_AND || modifier == MOD_OR || modifier == MOD_XOR)
        step->combination = modifier;
    read_comparison(modifier, step);
    read_types(modifier, step);
}

static bool is_half_immediate(const Operand *operand) {
    return operand->kind == OPERAND_F16 || operand->kind == OPERAND_BF16;
}

static void add_input(Step *step, const Operand *operand, bool *half_pending) {
    if (*half_pending && is_half_immediate(operand)) {
        // A pair of halves is printed as two operands, the upper one first.
        Operand *pair = &step->inputs[step->input_count - 1];
        pair->value = pair->value << 16 | operand->value;
        *half_pending = false;
    } else if (step->input_count < MAX_INPUTS) {
        step->inputs[step->input_count++] = *operand;
        *half_pending = is_half_immediate(operand);
    }
}

static void sort_operands(const Instruction *instruction, Step *step) {
    unsigned predicate_outputs = 0;
    bool has_output = false, half_pending = false;
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        const Operand *operand = &instruction->operands[i];
        bool written = operand->flags & OPERAND_WRITTEN;
        if (operand->kind == OPERAND_INTEGER && instruction->form->operands[i]->style & STYLE_HIDDEN)
            continue;
        if (instruction->form->operands[i]->style & STYLE_UPPER) {
            step->has_long_immediate = true;
            step->upper_word = operand->value;
            continue;
        }
        switch (operand->kind) {
        case OPERAND_PREDICATE:
        case OPERAND_UNIFORM_PREDICATE:
            if (written && predicate_outputs < COUNT_OF(step->predicate_outputs))
                step->predicate_outputs[predicate_outputs++] = *operand;
            else if (!written && step->predicate_count < COUNT_OF(step->predicates))
                step->predicates[step->predicate_count++] = *operand;
            break;
        case OPERAND_CONDITION_CODE:
            step->sets_flags |= written && operand->width;
            step->chains_zero |= !written && operand->width && has_modifier(instruction, MOD_X);
            break;
        case OPERAND_NAME:
            step->name = operand->value;
            break;
        case OPERAND_MEMORY:
            if (step->address_count < COUNT_OF(step->addresses))
                step->addresses[step->address_count++] = *operand;
            break;
        case OPERAND_PREDICATES:
        case OPERAND_UNIFORM_PREDICATES:
            step->variant = operand->kind;
            break;
        default:
            if (!written)
                add_input(step, operand, &half_pending);
            else if (!has_output)
                step->output = *operand;
            has_output |= written;
        }
    }
}

static void add_locations(const LocationRange *ranges, unsigned count, LocationSet *set, Step *step) {
    for (unsigned i = 0; i < count; i++) {
        unsigned end = MIN(ranges[i].first + ranges[i].count, LOCATION_BARRIER);
        for (unsigned location = ranges[i].first; location < end; location++)
            set->words[location / 64] |= UINT64_C(1) << location % 64;
        if (ranges[i].first < LOCATION_UNIFORM)
            step->registers_named = MAX(step->registers_named, end);
    }
}

static void fill_absent_operands(Step *step) {
    const Operand zero = {.kind = OPERAND_REGISTER, .reg = RZ};
    const Operand truth = {.kind = OPERAND_PREDICATE, .reg = PT};
    step->output = zero;
    for (size_t i = 0; i < COUNT_OF(step->inputs); i++)
        step->inputs[i] = zero;
    for (size_t i = 0; i < COUNT_OF(step->predicates); i++)
        step->predicates[i] = truth;
    step->predicate_outputs[0] = step->predicate_outputs[1] = truth;
}

// Multiplies, I2I and FCHK move in and out of the special function unit between families.
static Path path_of(const Arch *arch, const Instruction *instruction, const Semantics *semantics) {
    if (instruction->opcode == OP_FCHK)
        return arch->family == FAMILY_VOLTA ? PATH_SFU : PATH_FIXED;
    if (instruction->opcode == OP_ULDC && is_blackwell(arch))
        return PATH_CONSTANT;
    if (semantics->path == PATH_TEXTURE && arch->family == FAMILY_MAXWELL) // they finish in one order there
        return PATH_GLOBAL;
    return semantics->path == PATH_VARIABLE && instruction->form->unit == UNIT_SFU ? PATH_SFU
                                                                                   : semantics->path;
}

static bool is_true(const Operand *predicate) {
    return predicate->reg == PT && !(predicate->flags & OPERAND_INVERTED);
}

// The flags of a 64-bit result and the predicates of video instructions and of IADD.64 have no known meaning.
static bool has_unknown_result(const Step *step) {
    Opcode opcode = step->instruction->opcode;
    bool writes_predicate = step->predicate_outputs[0].reg != PT || step->predicate_outputs[1].reg != PT;
    return (step->sets_flags && step->output.width > 1) ||
           (writes_predicate &&
            (opcode == OP_VABSDIFF || opcode == OP_VABSDIFF4 || opcode == OP_VIMNMX || opcode == OP_IADD64));
}

void step_prepare(const Arch *arch, const Instruction *instruction, const Semantics *semantics, Step *step) {
    *step = (Step){.run = run_unsupported, .instruction = instruction, .combination = MOD_AND};
    fill_absent_operands(step);
    step->is_conditional = is_guarded(instruction);
    if (!is_supported(instruction, semantics))
        return;
    step->run = semantics->run;
    step->path = path_of(arch, instruction, semantics);
    step->variant = semantics->variant;
    step->joins = arch->family <= FAMILY_KEPLER && instruction->joins;
    for (unsigned i = 0; i < instruction->modifier_count; i++)
        read_modifier(instruction->modifiers[i], step);
    sort_operands(instruction, step);
    if (has_unknown_result(step))
        step->run = run_unsupported;
    if (step->path == PATH_CONTROL)
        step->is_conditional |= !is_true(&step->predicates[0]) || !is_true(&step->predicates[1]) ||
                                (step->name != MOD_NONE && step->name != MOD_CC_T) ||
                                has_modifier(instruction, MOD_DIV) || has_modifier(instruction, MOD_CONV);
    Accesses accesses;
    instruction_accesses(instruction, &accesses);
    add_locations(accesses.reads, accesses.read_count, &step->reads, step);
    add_locations(accesses.writes, accesses.write_count, &step->writes, step);
    step->uses = step->reads;
    location_set_add(&step->uses, &step->writes);
    // Whether a generic atomic could be done follows from its address, and the compiler waits only for that
    // to be read.
    if (instruction->opcode == OP_ATOM && instruction->control.read_barrier != NO_BARRIER) {
        unsigned location = LOCATION_PREDICATE + step->predicate_outputs[0].reg;
        step->writes.words[location / 64] &= ~(UINT64_C(1) << location % 64);
    }
}

bool step_is_supported(const Step *step) {
    return step->run != run_unsupported;
}
