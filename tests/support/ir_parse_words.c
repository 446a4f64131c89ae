// Reads the words of the IR's text: names, numbers, values and inputs.
#include <ctype.h>
#include <stdlib.h>

#include "support/ir_parser.h"

void parse_fault(Parser *parser, const char *problem) {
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

char peek_character(Parser *parser) {
    parser->at += strspn(parser->at, " \t");
    return *parser->at;
}

bool accept_text(Parser *parser, const char *literal) {
    size_t length = strlen(literal);
    bool found = peek_character(parser) && !strncmp(parser->at, literal, length);
    parser->at += found ? length : 0;
    return found;
}

bool accept_word(Parser *parser, const char *word) {
    size_t length = strlen(word);
    return peek_character(parser) && !strncmp(parser->at, word, length) &&
           !isalnum((unsigned char)parser->at[length]) && parser->at[length] != '_' &&
           accept_text(parser, word);
}

void expect_text(Parser *parser, const char *literal, const char *problem) {
    if (!accept_text(parser, literal))
        parse_fault(parser, problem);
}

int accept_name(Parser *parser, const char *const *names) {
    for (int i = 0; names[i]; i++)
        if (accept_word(parser, names[i]))
            return i;
    return -1;
}

uint32_t parse_number(Parser *parser, uint32_t limit) {
    char *end = NULL;
    unsigned long long number =
        isdigit((unsigned char)peek_character(parser)) ? strtoull(parser->at, &end, 0) : 0;
    if (!end || number > limit) {
        parse_fault(parser, end ? "the number is too large" : "expected a number");
        return 0;
    }
    parser->at = end;
    return (uint32_t)number;
}

BasicBlock *parse_block_name(Parser *parser) {
    const BasicBlocks *blocks = &parser->function->blocks;
    expect_text(parser, "b", "expected a block");
    return blocks->items[parse_number(parser, (uint32_t)blocks->count - 1)];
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
        if (!accept_text(parser, file_names[*file]))
            continue;
        if (isdigit((unsigned char)*parser->at))
            return files[*file].first + parse_number(parser, files[*file].count - 1);
        if (*file != FILE_CARRY && *file > FILE_PREDICATE)
            parse_fault(parser, "this file's registers need their numbers");
        return *file == FILE_CARRY ? LOCATION_CONDITION_CODE : NO_LOCATION;
    }
    *file = FILE_GENERAL;
    parse_fault(parser, "expected a register");
    return NO_LOCATION;
}

Value *parse_new_value(Parser *parser) {
    RegFile file = FILE_GENERAL;
    Location hint = accept_text(parser, ":") ? read_register(parser, &file) : NO_LOCATION;
    Value *value = new_value(parser->function, file);
    value->hint = hint;
    return value;
}

Value **parse_value_name(Parser *parser) {
    expect_text(parser, "%", "expected a value");
    return &parser->values[parse_number(parser, (uint32_t)parser->value_limit)];
}

Value *parse_value(Parser *parser) {
    Function *function = parser->function;
    int truth = accept_name(parser, (const char *[]){"false", "true", NULL});
    if (truth >= 0)
        return immediate(function, truth);
    if (isdigit((unsigned char)peek_character(parser)))
        return immediate(function, parse_number(parser, UINT32_MAX));
    if (accept_word(parser, "undef"))
        return parse_new_value(parser);
    if (accept_text(parser, "c[")) {
        uint32_t bank = parse_number(parser, CONSTANT_BANKS - 1);
        expect_text(parser, "][", "expected ][");
        uint32_t offset = parse_number(parser, UINT16_MAX);
        expect_text(parser, "]", "expected ]");
        return bank_word(function, bank, offset);
    }
    const char *start = parser->at;
    Value *value = *parse_value_name(parser);
    if (!value && !parser->failed) {
        parser->at = start;
        parse_fault(parser, "nothing defines the value");
    }
    return value ? value : immediate(function, 0);
}

Arg parse_input(Parser *parser) {
    bool negated = accept_text(parser, "-") || accept_text(parser, "!");
    Arg input = whole(parse_value(parser));
    input.negated = negated;
    input.is_signed = accept_text(parser, ".s");
    if (input.is_signed || accept_text(parser, ".u"))
        input.width = parse_number(parser, 32);
    input.from = accept_text(parser, "@") ? parse_number(parser, 31) : 0;
    input.shift = accept_text(parser, "<<") ? parse_number(parser, 31) : 0;
    return input;
}

Arg parse_other_operand(Parser *parser) {
    Location fixed = NO_LOCATION;
    if (isupper((unsigned char)peek_character(parser))) {
        RegFile file;
        fixed = read_register(parser, &file);
        expect_text(parser, "=", "expected =");
    }
    Arg operand = whole(parse_value(parser));
    operand.slot.fixed =
        fixed == NO_LOCATION && operand.value->file > FILE_PREDICATE ? operand.value->hint : fixed;
    return operand;
}
