// Reads SASS that has values in place of its registers.
#include <ctype.h>

#include "base/text.h"
#include "encoder/parse.h"
#include "support/ir_parser.h"

// The values that stand for one register of a machine instruction, or for a tuple.
typedef VEC(Args) Tuples;

// Puts a register's name in its place.
static Args read_tuple(Parser *parser, Text *sass) {
    Args tuple = {0};
    bool is_enclosed = accept_text(parser, "("),
         is_truth = peek_character(parser) == 't' || peek_character(parser) == 'f';
    Arg first = parse_other_operand(parser);
    VEC_PUSH(parser->scratch, &tuple, first);
    while (is_enclosed && accept_text(parser, ",")) {
        Arg operand = parse_other_operand(parser);
        VEC_PUSH(parser->scratch, &tuple, operand);
    }
    if (is_enclosed)
        expect_text(parser, ")", "expected )");
    char name[8];
    text_puts(sass, first.slot.fixed != NO_LOCATION                   ? location_name(first.slot.fixed, name)
                    : is_truth || first.value->file == FILE_PREDICATE ? "P0"
                                                                      : "R0");
    return tuple;
}

// Each `undef` in the text is a value of its own.
static bool is_spelt_alike(const Value *a, const Value *b) {
    return a == b || (is_undefined(a) && is_undefined(b) && a->hint == b->hint);
}

// A register that is read is an input if the operation has one with that value, or else a further operand.
static void bind_read(Parser *parser, Arg operand) {
    for (uint32_t i = 0; i < parser->model.input_count; i++) {
        Arg *input = &parser->args.items[i];
        if (input->slot.operand == NO_OPERAND && is_spelt_alike(input->value, operand.value)) {
            input->slot = operand.slot;
            return;
        }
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
        parse_fault(parser, "the instruction before has other registers than its values");
}

static bool ends_machine_text(const char *at) {
    return !*at || *at == '\n' || !strncmp(at, " with ", 6) || !strncmp(at, " if ", 4) ||
           !strncmp(at, " effects ", 9);
}

void parse_machine_text(Parser *parser, const BasicBlock *block) {
    Function *function = parser->function;
    Text sass = {.arena = parser->scratch};
    Tuples tuples = {0};
    peek_character(parser);
    const char *start = parser->at;
    while (!ends_machine_text(parser->at)) {
        if (*parser->at == '%' || *parser->at == '(') {
            Args tuple = read_tuple(parser, &sass);
            VEC_PUSH(parser->scratch, &tuples, tuple);
        } else if (*parser->at == 'b' && parser->at > start && parser->at[-1] == ' ' &&
                   isdigit((unsigned char)parser->at[1])) {
            parser->model.target = parse_block_name(parser);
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
        parse_fault(parser, error.message);
        return;
    }
    parser->model.machine = machine;
    parser->model.memory.like = is_access(&parser->model) ? machine : NULL;
    if (block->reachable)
        bind_tuples(parser, &tuples);
}
