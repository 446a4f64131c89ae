// What the files of the parser share.
#pragma once

#include "rewriter/ir/edit.h"
#include "rewriter/ir/syntax.h"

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

// ir_parse_words.c. Blanks before a word are skipped.
void parse_fault(Parser *parser, const char *problem);
char peek_character(Parser *parser);
bool accept_text(Parser *parser, const char *literal);
void expect_text(Parser *parser, const char *literal, const char *problem);
uint32_t parse_number(Parser *parser, uint32_t limit);
BasicBlock *parse_block_name(Parser *parser);
Value *parse_new_value(Parser *parser);
Value **parse_value_name(Parser *parser);
Value *parse_value(Parser *parser);
Arg parse_input(Parser *parser);
Arg parse_other_operand(Parser *parser);
bool accept_word(Parser *parser, const char *word);
// Its place in `names`, or -1.
int accept_name(Parser *parser, const char *const *names);

// ir_parse_machine.c. Gives the instruction that is being read its machine instruction, operands and slots.
void parse_machine_text(Parser *parser, const BasicBlock *block);
