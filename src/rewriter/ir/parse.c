#include "rewriter/ir/parse.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"
#include "encoder/parse.h"
#include "rewriter/ir/edit.h"
#include "rewriter/ir/graph.h"
#include "rewriter/ir/syntax.h"
#include "rewriter/lift/lift.h"

typedef VEC(Arg) Args;

// After a fault it reads nothing more, and gives harmless values.
typedef struct {
    Arena *scratch;
    Function *function;
    const char *text, *at;
    Value **values; // by their numbers
    size_t value_limit;
    bool failed;
    Error *error;

    // The instruction that is being read.
    Inst model;
    Args args;
    Values results;
} Parser;

static void fail(Parser *parser, const char *problem) {
    if (parser->failed)
        return;
    unsigned line = 1;
    for (const char *at = parser->text; at < parser->at; at++)
        line += *at == '\n';
    error_set(parser->error, SASSFIX_BAD_INPUT, "line %u: %s at '%.*s'", line, problem,
              (int)MIN(strcspn(parser->at, "\n"), 24U), parser->at);
    parser->failed = true;
    parser->at = "";
}

static char peek(Parser *parser) {
    parser->at += strspn(parser->at, " \t");
    return *parser->at;
}

static bool accept(Parser *parser, const char *literal) {
    size_t length = strlen(literal);
    bool found = peek(parser) && !strncmp(parser->at, literal, length);
    parser->at += found ? length : 0;
    return found;
}

static bool accept_word(Parser *parser, const char *word) {
    size_t length = strlen(word);
    return peek(parser) && !strncmp(parser->at, word, length) &&
           !isalnum((unsigned char)parser->at[length]) && parser->at[length] != '_' && accept(parser, word);
}

static void expect(Parser *parser, const char *literal, const char *problem) {
    if (!accept(parser, literal))
        fail(parser, problem);
}

// Its place in `names`, or -1.
static int accept_name(Parser *parser, const char *const *names) {
    for (int i = 0; names[i]; i++)
        if (accept_word(parser, names[i]))
            return i;
    return -1;
}

static uint32_t read_number(Parser *parser, uint32_t limit) {
    char *end = NULL;
    unsigned long long number = isdigit((unsigned char)peek(parser)) ? strtoull(parser->at, &end, 0) : 0;
    if (!end || number > limit) {
        fail(parser, end ? "the number is too large" : "expected a number");
        return 0;
    }
    parser->at = end;
    return (uint32_t)number;
}

static BasicBlock *read_block(Parser *parser) {
    const BasicBlocks *blocks = &parser->function->blocks;
    expect(parser, "b", "expected a block");
    return blocks->items[read_number(parser, (uint32_t)blocks->count - 1)];
}

// "R4", or a file alone, which gives NO_LOCATION.
static Location read_register(Parser *parser, RegFile *file) {
    static const struct {
        Location first, count;
    } files[] = {[FILE_GENERAL] = {LOCATION_REGISTER, RZ},
                 [FILE_PREDICATE] = {LOCATION_PREDICATE, PT},
                 [FILE_UNIFORM] = {LOCATION_UNIFORM, URZ},
                 [FILE_UNIFORM_PREDICATE] = {LOCATION_UNIFORM_PREDICATE, PT},
                 [FILE_CARRY] = {LOCATION_CONDITION_CODE, 1},
                 [FILE_BARRIER] = {LOCATION_BARRIER, LOCATION_COUNT - LOCATION_BARRIER}};
    for (*file = 0; file_names[*file]; ++*file) {
        if (!accept(parser, file_names[*file]))
            continue;
        if (isdigit((unsigned char)*parser->at))
            return files[*file].first + read_number(parser, files[*file].count - 1);
        if (*file != FILE_CARRY && *file > FILE_PREDICATE)
            fail(parser, "this file's registers need their numbers");
        return *file == FILE_CARRY ? LOCATION_CONDITION_CODE : NO_LOCATION;
    }
    *file = FILE_GENERAL;
    fail(parser, "expected a register");
    return NO_LOCATION;
}

static Value *read_new_value(Parser *parser) {
    RegFile file = FILE_GENERAL;
    Location hint = accept(parser, ":") ? read_register(parser, &file) : NO_LOCATION;
    Value *value = new_value(parser->function, file);
    value->hint = hint;
    return value;
}

static Value **read_name(Parser *parser) {
    expect(parser, "%", "expected a value");
    return &parser->values[read_number(parser, (uint32_t)parser->value_limit)];
}

static Value *read_value(Parser *parser) {
    Function *function = parser->function;
    int truth = accept_name(parser, (const char *[]){"false", "true", NULL});
    if (truth >= 0)
        return immediate(function, truth);
    if (isdigit((unsigned char)peek(parser)))
        return immediate(function, read_number(parser, UINT32_MAX));
    if (accept_word(parser, "undef"))
        return read_new_value(parser);
    if (accept(parser, "c[")) {
        uint32_t bank = read_number(parser, CONSTANT_BANKS - 1);
        expect(parser, "][", "expected ][");
        uint32_t offset = read_number(parser, UINT16_MAX);
        expect(parser, "]", "expected ]");
        return bank_word(function, bank, offset);
    }
    const char *start = parser->at;
    Value *value = *read_name(parser);
    if (!value && !parser->failed) {
        parser->at = start;
        fail(parser, "nothing defines the value");
    }
    return value ? value : immediate(function, 0);
}

static Arg read_input(Parser *parser) {
    bool negated = accept(parser, "-") || accept(parser, "!");
    Arg input = whole(read_value(parser));
    input.negated = negated;
    input.is_signed = accept(parser, ".s");
    if (input.is_signed || accept(parser, ".u"))
        input.width = read_number(parser, 32);
    input.from = accept(parser, "@") ? read_number(parser, 31) : 0;
    input.shift = accept(parser, "<<") ? read_number(parser, 31) : 0;
    return input;
}

static Arg read_operand(Parser *parser) {
    Location fixed = NO_LOCATION;
    if (isupper((unsigned char)peek(parser))) {
        RegFile file;
        fixed = read_register(parser, &file);
        expect(parser, "=", "expected =");
    }
    Arg operand = whole(read_value(parser));
    operand.slot.fixed =
        fixed == NO_LOCATION && operand.value->file > FILE_PREDICATE ? operand.value->hint : fixed;
    return operand;
}

static bool read_named_attribute(Parser *parser, Inst *inst) {
    int control = control_names(inst->op) ? accept_name(parser, control_names(inst->op)) : -1;
    int condition = control < 0 ? accept_name(parser, condition_names) : -1;
    int space = control < 0 && condition < 0 ? accept_name(parser, space_names) : -1;
    inst->control = control < 0 ? inst->control : (uint32_t)control;
    inst->condition = condition < 0 ? inst->condition : condition;
    inst->memory.space = space < 0 ? inst->memory.space : (Space)space;
    return control >= 0 || condition >= 0 || space >= 0;
}

static void read_attribute(Parser *parser, Inst *inst) {
    Memory *memory = &inst->memory;
    if (read_named_attribute(parser, inst))
        return;
    if (accept_word(parser, "signed")) {
        inst->is_signed = true;
    } else if (accept_word(parser, "strong")) {
        memory->is_weak = false;
    } else if (accept_word(parser, "read_only")) {
        memory->is_read_only = true;
    } else if (accept(parser, "bank")) {
        memory->bank = read_number(parser, UINT8_MAX);
    } else if (accept(parser, "low")) {
        inst->result_width = read_number(parser, 32);
    } else if (is_access(inst)) {
        memory->is_signed = accept(parser, "s");
        expect(parser, memory->is_signed ? "" : "u", "unknown attribute");
        memory->bytes = read_number(parser, 128) / 8;
    } else {
        inst->control = read_number(parser, UINT16_MAX);
    }
}

static void read_inputs(Parser *parser) {
    do {
        Arg input = read_input(parser);
        VEC_PUSH(parser->scratch, &parser->args, input);
    } while (accept(parser, ","));
}

static void read_address(Parser *parser) {
    expect(parser, "[", "expected an address");
    read_inputs(parser);
    expect(parser, "]", "expected ]");
    while (parser->args.count < INPUT_DATA)
        VEC_PUSH(parser->scratch, &parser->args, whole(immediate(parser->function, 0)));
    bool is_negative = accept(parser, "-");
    uint32_t distance = is_negative || accept(parser, "+") ? read_number(parser, UINT32_MAX) : 0;
    parser->model.memory.offset = (int32_t)(is_negative ? -distance : distance);
}

static void read_operation(Parser *parser) {
    Inst *inst = &parser->model;
    for (inst->op = IR_ENTRY; inst->op < IR_OP_COUNT && !accept_word(parser, op_name(inst->op));)
        inst->op++;
    if (inst->op == IR_OP_COUNT)
        fail(parser, "unknown operation");
    inst->memory.is_weak = is_access(inst);
    while (accept(parser, "."))
        read_attribute(parser, inst);
    if (is_access(inst))
        read_address(parser);
    if (inst->op == IR_BRANCH)
        inst->target = read_block(parser);
    else if (is_access(inst) ? accept(parser, ",") : inst->op != IR_ENTRY && inst->op != IR_SPECIAL)
        read_inputs(parser);
    inst->input_count = (uint32_t)parser->args.count;
    inst->output_count = output_count_for(inst);
}

// The values that stand for one register of a machine instruction, or for a tuple.
typedef VEC(Args) Tuples;

// Puts a register's name in its place.
static Args read_tuple(Parser *parser, Text *sass) {
    Args tuple = {0};
    bool is_enclosed = accept(parser, "("), is_truth = peek(parser) == 't' || peek(parser) == 'f';
    do {
        Arg operand = read_operand(parser);
        VEC_PUSH(parser->scratch, &tuple, operand);
    } while (is_enclosed && accept(parser, ","));
    if (is_enclosed)
        expect(parser, ")", "expected )");
    const Arg *first = tuple.items;
    char name[8];
    text_puts(sass, first->slot.fixed != NO_LOCATION ? location_name(first->slot.fixed, name)
                    : is_truth || first->value->file == FILE_PREDICATE ? "P0"
                                                                       : "R0");
    return tuple;
}

// A register that is read is an input if the operation has one with that value, or else a further operand.
static void bind_read(Parser *parser, Arg operand) {
    for (Arg *input = parser->args.items; input && input < parser->args.items + parser->model.input_count;
         input++)
        if (input->slot.operand == NO_OPERAND &&
            (input->value == operand.value || (is_undefined(input->value) && is_undefined(operand.value) &&
                                               input->value->hint == operand.value->hint))) {
            input->slot = operand.slot;
            return;
        }
    VEC_PUSH(parser->scratch, &parser->args, operand);
}

static void bind_tuples(Parser *parser, const Tuples *tuples) {
    NamedRange ranges[2 * MAX_RANGES];
    bool fits = find_named_ranges(parser->model.machine, ranges) == tuples->count;
    for (size_t i = 0; fits && i < tuples->count; i++) {
        fits = ranges[i].range.count == tuples->items[i].count;
        for (unsigned part = 0; fits && part < ranges[i].range.count; part++) {
            Arg operand = tuples->items[i].items[part];
            operand.slot.operand = ranges[i].range.operand;
            operand.slot.part = part;
            if (ranges[i].is_result)
                operand.value->slot = operand.slot;
            else
                bind_read(parser, operand);
        }
    }
    if (!fits)
        fail(parser, "the instruction before has other registers than its values");
}

static bool ends_machine_text(const char *at) {
    return !*at || *at == '\n' || !strncmp(at, " with ", 6) || !strncmp(at, " if ", 4) ||
           !strncmp(at, " effects ", 9);
}

static void read_machine(Parser *parser, const BasicBlock *block) {
    Function *function = parser->function;
    Text sass = {.arena = parser->scratch};
    Tuples tuples = {0};
    const char *start = (peek(parser), parser->at);
    while (!ends_machine_text(parser->at)) {
        if (*parser->at == '%' || *parser->at == '(') {
            Args tuple = read_tuple(parser, &sass);
            VEC_PUSH(parser->scratch, &tuples, tuple);
        } else if (*parser->at == 'b' && parser->at > start && parser->at[-1] == ' ' &&
                   isdigit((unsigned char)parser->at[1])) {
            parser->model.target = read_block(parser);
            text_puts(&sass, "0x0");
        } else {
            text_append(&sass, parser->at++, 1);
        }
    }
    Instruction *machine = NEW(function->arena, Instruction, 1);
    Error error;
    if (parser->failed)
        return;
    if (!parse_instruction(function->arch, text_string(&sass), 0, NEW(function->arena, Parts, 1), machine,
                           NULL, &error)) {
        parser->at = start;
        fail(parser, error.message);
        return;
    }
    parser->model.machine = machine;
    parser->model.memory.like = is_access(&parser->model) ? machine : NULL;
    if (block->reachable)
        bind_tuples(parser, &tuples);
}

static void read_guard(Parser *parser, Inst *inst) {
    inst->guard = NEW(parser->scratch, Arg, 1);
    *inst->guard = read_input(parser);
    if (inst->machine && is_in_register(inst->guard->value))
        inst->guard->slot.operand = GUARD_OPERAND;
    if (!accept_word(parser, "else"))
        return;
    inst->olds = NEW(parser->scratch, Arg, parser->results.count);
    for (size_t i = 0; i < parser->results.count; i++) {
        expect(parser, i ? "," : "", "each result needs an old value");
        inst->olds[i] = whole(read_value(parser));
    }
}

static uint8_t read_effects(Parser *parser) {
    uint8_t effects = 0;
    accept_word(parser, "none");
    for (int bit; (bit = accept_name(parser, effect_names)) >= 0;)
        effects |= 1 << bit;
    return effects;
}

// With `defines`, makes the values. Otherwise finds them.
static void read_results(Parser *parser, bool defines) {
    parser->results.count = 0;
    if (peek(parser) != '%')
        return;
    do {
        Value **name = read_name(parser), *value = read_new_value(parser);
        if (defines && *name)
            fail(parser, "the value before is defined twice");
        *name = defines ? value : *name;
        value->slot.fixed = value->file > FILE_PREDICATE ? value->hint : NO_LOCATION;
        VEC_PUSH(parser->scratch, &parser->results, *name);
    } while (accept(parser, ","));
    expect(parser, "=", "expected =");
}

static void read_inst(Parser *parser, BasicBlock *block) {
    Inst *inst = &parser->model;
    *inst = (Inst){.op = IR_OPAQUE, .result_width = 32};
    parser->args.count = 0;
    read_results(parser, false);
    if (islower((unsigned char)peek(parser)))
        read_operation(parser);
    if (inst->op == IR_OPAQUE || accept_word(parser, "as"))
        read_machine(parser, block);
    for (bool more = accept_word(parser, "with"); more; more = accept(parser, ",")) {
        Arg operand = read_operand(parser);
        VEC_PUSH(parser->scratch, &parser->args, operand);
    }
    if (accept_word(parser, "if"))
        read_guard(parser, inst);
    inst->effects = accept_word(parser, "effects") ? read_effects(parser) : implied_effects(inst);
    if (parser->failed)
        return;
    inst->args = parser->args.items;
    inst->arg_count = (uint32_t)parser->args.count;
    inst->results = parser->results.items;
    inst->result_count = parser->results.count;
    parser->function->has_stack_pointer |= inst->effects & EFFECT_STACK;
    insert_inst(block, NULL, new_inst(parser->function, inst));
}

static void read_heading(Parser *parser, BasicBlock *block) {
    const char *start = parser->at;
    if (read_block(parser) != block && !parser->failed) {
        parser->at = start;
        fail(parser, "blocks must be numbered in order");
    }
    expect(parser, ":", "expected :");
    for (bool more = accept_word(parser, "from"); more; more = accept(parser, ","))
        add_edge(parser->function, read_block(parser), block);
    block->loop = accept_word(parser, "loop") ? read_block(parser) : NULL;
    block->loop_depth = accept_word(parser, "depth") ? read_number(parser, UINT32_MAX) : 0;
    block->is_return_site = accept_word(parser, "return_site");
    accept_word(parser, "unreachable");
}

static bool is_at_heading(Parser *parser) {
    return peek(parser) == 'b' && isdigit((unsigned char)parser->at[1]);
}

static void skip_line(Parser *parser) {
    parser->at += strcspn(parser->at, "\n");
}

// Goes past the end of the line, and any blank lines and comments. False at the end of the text.
static bool next_line(Parser *parser) {
    if (parser->at != parser->text && peek(parser) && *parser->at != '\n')
        fail(parser, "unexpected text");
    for (parser->at += strspn(parser->at, " \t\n"); accept(parser, "//");
         parser->at += strspn(parser->at, " \t\n"))
        skip_line(parser);
    return *parser->at;
}

// Blocks and values may be named before their own lines, so the text is read three times.
static void declare_names(Parser *parser) {
    for (parser->at = parser->text; next_line(parser); skip_line(parser)) {
        if (is_at_heading(parser))
            new_block(parser->function);
        else if (!parser->function->blocks.count)
            fail(parser, "expected b0:");
        read_results(parser, true);
    }
    if (!parser->function->blocks.count)
        fail(parser, "expected b0:");
}

static void read_graph(Parser *parser) {
    size_t count = 0;
    for (parser->at = parser->text; next_line(parser);)
        if (is_at_heading(parser))
            read_heading(parser, parser->function->blocks.items[count++]);
        else
            skip_line(parser);
    if (!parser->failed)
        update_graph(parser->function);
}

static void read_code(Parser *parser) {
    size_t count = 0;
    for (parser->at = parser->text; next_line(parser);)
        if (is_at_heading(parser)) {
            count++;
            skip_line(parser);
        } else {
            read_inst(parser, parser->function->blocks.items[count - 1]);
        }
}

bool parse_function(Arena *arena, const Kernel *source, const char *text, Function **function, Error *error) {
    Parser parser = {arena_child(arena), new_function(arena, source), text, .error = error};
    // Room for a text with few values and large numbers, as one cut from a listing has.
    parser.value_limit = MAX(strlen(text), (size_t)UINT16_MAX);
    parser.values = NEW(parser.scratch, Value *, parser.value_limit + 1);
    declare_names(&parser);
    if (!parser.failed)
        read_graph(&parser);
    if (!parser.failed)
        read_code(&parser);
    arena_free(parser.scratch);
    *function = parser.function;
    return !parser.failed;
}
