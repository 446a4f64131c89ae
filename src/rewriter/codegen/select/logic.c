// Truth tables, of words and of predicates.
#include "rewriter/codegen/select/rules.h"

// A function of three sources. Where it has fewer, the table ignores the rest.
typedef struct {
    uint8_t table;
    Source sources[3];
} Logic;

static const uint8_t source_tables[] = {TABLE_A, TABLE_B, TABLE_C};

// The table of f(a, b, c), given those of its arguments.
static uint8_t compose(uint8_t f, uint8_t a, uint8_t b, uint8_t c) {
    uint8_t table = 0;
    for (unsigned row = 0; row < 8; row++)
        table |= (f >> (4 * (a >> row & 1) + 2 * (b >> row & 1) + (c >> row & 1)) & 1) << row;
    return table;
}

// With one source always 0 or always 1.
static uint8_t cofactor(uint8_t table, unsigned source, bool value) {
    uint8_t tables[] = {TABLE_A, TABLE_B, TABLE_C};
    tables[source] = value ? 0xff : 0;
    return compose(table, tables[0], tables[1], tables[2]);
}

static bool depends_on(uint8_t table, unsigned source) {
    return cofactor(table, source, false) != cofactor(table, source, true);
}

static Logic swapped(Logic logic, unsigned i, unsigned j) {
    uint8_t tables[] = {TABLE_A, TABLE_B, TABLE_C};
    tables[i] = source_tables[j];
    tables[j] = source_tables[i];
    Logic result = logic;
    result.table = compose(logic.table, tables[0], tables[1], tables[2]);
    result.sources[i] = logic.sources[j];
    result.sources[j] = logic.sources[i];
    return result;
}

static bool is_predicate(Source source) {
    return source.operand.kind == OPERAND_PREDICATE;
}

// AND, OR or XOR of two sources, either of which may be inverted. That is any table that depends on both.
typedef struct {
    Join join;
    bool inverts_a, inverts_b;
} Gate;

static Gate gate_for(uint8_t table) {
    unsigned rows = __builtin_popcount(table);
    if (rows == 4)
        return (Gate){JOIN_XOR, false, table & 1};
    unsigned odd_row = __builtin_ctz(rows == 2 ? table : (uint8_t)~table);
    bool is_and = rows == 2;
    return (Gate){is_and ? JOIN_AND : JOIN_OR, is_and != !!(odd_row & 4), is_and != !!(odd_row & 2)};
}

static Source inverted_if(Source source, bool inverts) {
    return inverts ? inverted(source) : source;
}

// (a `first` b) `second` c
static Source emit_predicate_gates(Sequence *sequence, Gate first, Source a, Source b, Join second,
                                   Source c) {
    return EMIT(sequence, MNEMONIC(OP_PSETP, join_modifier(first.join), join_modifier(second)), PREDICATE_OUT,
                NO_PREDICATE_OUT, inverted_if(a, first.inverts_a), inverted_if(b, first.inverts_b), c);
}

// A table of two sources, before sm_70.
static Source emit_binary(Sequence *sequence, uint8_t table, Source a, Source b) {
    if (!depends_on(table, 0) && !depends_on(table, 1))
        return inverted_if(is_predicate(a) ? NEVER : ZERO, table);
    if (!depends_on(table, 0) || !depends_on(table, 1)) {
        Source only = inverted_if(depends_on(table, 0) ? a : b, table & 1);
        return is_predicate(only) || !(only.operand.flags & OPERAND_INVERTED)
                   ? only
                   : EMIT(sequence, MNEMONIC(OP_LOP, MOD_PASS_B), WORD_OUT, ZERO, only);
    }
    Gate gate = gate_for(table);
    if (is_predicate(a))
        return emit_predicate_gates(sequence, gate, a, b, JOIN_AND, ALWAYS);
    Source sides[] = {inverted_if(a, gate.inverts_a), inverted_if(b, gate.inverts_b)};
    bool swaps = is_number_source(sides[0]) || (!is_number_source(sides[1]) && !is_register_source(sides[0]));
    Opcode opcode = sides[!swaps].operand.kind == OPERAND_INTEGER ? OP_LOP32I : OP_LOP;
    return EMIT(sequence, MNEMONIC(opcode, join_modifier(gate.join)), WORD_OUT, sides[swaps], sides[!swaps]);
}

// Tries the table as outer(inner(a, b), c), where the outer gate does not invert the inner.
static bool emit_two_gates(Sequence *sequence, Logic logic, Source *result) {
    uint8_t low = cofactor(logic.table, 2, false), high = cofactor(logic.table, 2, true);
    uint8_t varying = low && low != 0xff ? low : high;
    for (unsigned inverts = 0; inverts < 2; inverts++) {
        uint8_t inner = inverts ? ~varying : varying;
        for (unsigned rows = 0; rows < 16; rows++) {
            uint8_t outer =
                (rows & 1 ? 0x03 : 0) | (rows & 2 ? 0x0c : 0) | (rows & 4 ? 0x30 : 0) | (rows & 8 ? 0xc0 : 0);
            if (compose(outer, inner, TABLE_C, 0) != logic.table || gate_for(outer).inverts_a)
                continue;
            const Source *sources = logic.sources;
            Gate gate = gate_for(outer);
            *result = is_predicate(sources[0])
                          ? emit_predicate_gates(sequence, gate_for(inner), sources[0], sources[1], gate.join,
                                                 inverted_if(sources[2], gate.inverts_b))
                          : emit_binary(sequence, outer, emit_binary(sequence, inner, sources[0], sources[1]),
                                        sources[2]);
            return true;
        }
    }
    return false;
}

static Source emit_gates(Sequence *sequence, Logic logic) {
    Source result;
    for (unsigned last = 0; last < 3; last++)
        if (emit_two_gates(sequence, swapped(logic, last, 2), &result))
            return result;
    // f = f0 ^ (c & (f0 ^ f1)), where f0 and f1 are its cofactors for c.
    uint8_t low = cofactor(logic.table, 2, false), high = cofactor(logic.table, 2, true);
    Source base = emit_binary(sequence, low, logic.sources[0], logic.sources[1]);
    Source difference = emit_binary(sequence, low ^ high, logic.sources[0], logic.sources[1]);
    Source change = emit_binary(sequence, TABLE_A & TABLE_B, difference, logic.sources[2]);
    return emit_binary(sequence, TABLE_A ^ TABLE_B, base, change);
}

// Only the middle source can be anything but a register.
static Source emit_lookup(Sequence *sequence, Logic logic) {
    for (unsigned side = 0; side < 3; side += 2)
        if (!is_register_source(logic.sources[side]) && is_register_source(logic.sources[1]))
            logic = swapped(logic, side, 1);
    Source sources[] = {WORD_OUT,         logic.sources[0],          logic.sources[1],
                        logic.sources[2], field_source(logic.table), NEVER};
    return emit_step(sequence, MNEMONIC(OP_LOP3, MOD_LUT), sources, is_from_volta(sequence) ? 6 : 5);
}

static Source emit_logic(Sequence *sequence, Logic logic) {
    if (is_from_volta(sequence))
        return emit_lookup(sequence, logic);
    for (unsigned unused = 3; unused-- > 0;)
        if (!depends_on(logic.table, unused)) {
            logic = swapped(logic, unused, 2);
            return emit_binary(sequence, logic.table, logic.sources[0], logic.sources[1]);
        }
    bool has_lookup = sequence->arch->family == FAMILY_MAXWELL && !is_predicate(logic.sources[0]);
    return has_lookup ? emit_lookup(sequence, logic) : emit_gates(sequence, logic);
}

Source emit_and(Sequence *sequence, Source a, uint32_t mask) {
    return emit_logic(sequence, (Logic){TABLE_A & TABLE_B, {a, number_source(mask), ZERO}});
}

Source select_logic(Sequence *sequence, const Inst *inst) {
    Logic logic = {inst->control, {ZERO, ZERO, ZERO}};
    for (unsigned i = 0; i < 3; i++) {
        if (i < inst->input_count && depends_on(logic.table, i))
            logic.sources[i] = emit_input(sequence, &inst->args[i]);
        uint32_t number = logic.sources[i].operand.value;
        if (is_number_source(logic.sources[i]) && (!number || !~number)) {
            logic.table = cofactor(logic.table, i, number);
            logic.sources[i] = ZERO;
        }
    }
    return emit_logic(sequence, logic);
}

Source select_predicate_logic(Sequence *sequence, const Inst *inst) {
    Logic logic = {inst->control, {NEVER, NEVER, NEVER}};
    for (unsigned i = 0; i < 3; i++) {
        if (i < inst->input_count)
            logic.sources[i] = condition_source(&inst->args[i]);
        if (!logic.sources[i].input)
            logic.table = cofactor(logic.table, i, !(logic.sources[i].operand.flags & OPERAND_INVERTED));
    }
    if (!is_from_volta(sequence))
        return emit_logic(sequence, logic);
    return EMIT(sequence, MNEMONIC(OP_PLOP3, MOD_LUT), PREDICATE_OUT, NO_PREDICATE_OUT, logic.sources[0],
                logic.sources[1], logic.sources[2], field_source(logic.table), field_source(0));
}
