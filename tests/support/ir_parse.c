#include "support/ir_parse.h"

#include <ctype.h>

#include "rewriter/ir/graph.h"
#include "support/ir_parser.h"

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
    } else if (accept_text(parser, "bank")) {
        memory->bank = parse_number(parser, UINT8_MAX);
    } else if (accept_text(parser, "low")) {
        inst->result_width = parse_number(parser, 32);
    } else if (is_access(inst)) {
        memory->is_signed = accept_text(parser, "s");
        expect_text(parser, memory->is_signed ? "" : "u", "unknown attribute");
        memory->bytes = parse_number(parser, 128) / 8;
    } else {
        inst->control = parse_number(parser, UINT16_MAX);
    }
}

static void read_inputs(Parser *parser) {
    do {
        Arg input = parse_input(parser);
        VEC_PUSH(parser->scratch, &parser->args, input);
    } while (accept_text(parser, ","));
}

static void read_address(Parser *parser) {
    expect_text(parser, "[", "expected an address");
    read_inputs(parser);
    expect_text(parser, "]", "expected ]");
    while (parser->args.count < INPUT_DATA)
        VEC_PUSH(parser->scratch, &parser->args, whole(immediate(parser->function, 0)));
    bool is_negative = accept_text(parser, "-");
    uint32_t distance = is_negative || accept_text(parser, "+") ? parse_number(parser, UINT32_MAX) : 0;
    parser->model.memory.offset = (int32_t)(is_negative ? -distance : distance);
}

static void read_operation(Parser *parser) {
    Inst *inst = &parser->model;
    for (inst->op = IR_ENTRY; inst->op < IR_OP_COUNT && !accept_word(parser, op_name(inst->op));)
        inst->op++;
    if (inst->op == IR_OP_COUNT)
        parse_fault(parser, "unknown operation");
    inst->memory.is_weak = is_access(inst);
    while (accept_text(parser, "."))
        read_attribute(parser, inst);
    if (is_access(inst))
        read_address(parser);
    if (inst->op == IR_BRANCH)
        inst->target = parse_block_name(parser);
    else if (is_access(inst) ? accept_text(parser, ",") : inst->op != IR_ENTRY && inst->op != IR_SPECIAL)
        read_inputs(parser);
    inst->input_count = (uint32_t)parser->args.count;
    inst->output_count = output_count_for(inst);
}

static void read_guard(Parser *parser, Inst *inst) {
    inst->guard = NEW(parser->scratch, Arg, 1);
    *inst->guard = parse_input(parser);
    if (inst->machine && is_in_register(inst->guard->value))
        inst->guard->slot.operand = GUARD_OPERAND;
    if (!accept_word(parser, "else"))
        return;
    inst->olds = NEW(parser->scratch, Arg, parser->results.count);
    for (size_t i = 0; i < parser->results.count; i++) {
        expect_text(parser, i ? "," : "", "each result needs an old value");
        inst->olds[i] = whole(parse_value(parser));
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
    if (peek_character(parser) != '%')
        return;
    do {
        Value **name = parse_value_name(parser), *value = parse_new_value(parser);
        if (defines && *name)
            parse_fault(parser, "the value before is defined twice");
        *name = defines ? value : *name;
        value->slot.fixed = value->file > FILE_PREDICATE ? value->hint : NO_LOCATION;
        VEC_PUSH(parser->scratch, &parser->results, *name);
    } while (accept_text(parser, ","));
    expect_text(parser, "=", "expected =");
}

static void read_inst(Parser *parser, BasicBlock *block) {
    Inst *inst = &parser->model;
    *inst = (Inst){.op = IR_OPAQUE, .result_width = 32};
    parser->args.count = 0;
    read_results(parser, false);
    if (islower((unsigned char)peek_character(parser)))
        read_operation(parser);
    if (inst->op == IR_OPAQUE || accept_word(parser, "as"))
        parse_machine_text(parser, block);
    for (bool more = accept_word(parser, "with"); more; more = accept_text(parser, ",")) {
        Arg operand = parse_other_operand(parser);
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
    if (parse_block_name(parser) != block && !parser->failed) {
        parser->at = start;
        parse_fault(parser, "blocks must be numbered in order");
    }
    expect_text(parser, ":", "expected :");
    for (bool more = accept_word(parser, "from"); more; more = accept_text(parser, ","))
        add_edge(parser->function, parse_block_name(parser), block);
    block->loop = accept_word(parser, "loop") ? parse_block_name(parser) : NULL;
    block->loop_depth = accept_word(parser, "depth") ? parse_number(parser, UINT32_MAX) : 0;
    block->is_return_site = accept_word(parser, "return_site");
    accept_word(parser, "unreachable");
}

static bool is_at_heading(Parser *parser) {
    return peek_character(parser) == 'b' && isdigit((unsigned char)parser->at[1]);
}

static void skip_line(Parser *parser) {
    parser->at += strcspn(parser->at, "\n");
}

// Goes past the end of the line, and any blank lines and comments. False at the end of the text.
static bool next_line(Parser *parser) {
    if (parser->at != parser->text && peek_character(parser) && *parser->at != '\n')
        parse_fault(parser, "unexpected text");
    for (parser->at += strspn(parser->at, " \t\n"); accept_text(parser, "//");
         parser->at += strspn(parser->at, " \t\n"))
        skip_line(parser);
    return *parser->at;
}

// Blocks and values may be named before their own lines, so the names, the graph and the code are read in
// turn.
static void declare_names(Parser *parser) {
    for (parser->at = parser->text; next_line(parser); skip_line(parser)) {
        if (is_at_heading(parser))
            new_block(parser->function);
        else if (!parser->function->blocks.count)
            parse_fault(parser, "expected b0:");
        read_results(parser, true);
    }
    if (!parser->function->blocks.count)
        parse_fault(parser, "expected b0:");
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
