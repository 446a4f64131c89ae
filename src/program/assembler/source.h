// Assembler text, split into statements. docs/assembler.md describes the language.
#pragma once

#include "isa/kernel.h"

typedef struct {
    unsigned line, column; // from 1
} Position;

typedef enum { STATEMENT_LABEL, STATEMENT_DIRECTIVE, STATEMENT_INSTRUCTION } StatementKind;

typedef struct {
    StatementKind kind;
    Position position; // of `text`
    const char *text;  // a label's name, a directive from its dot, or an instruction; comments are blanked
    uint32_t origin;   // from a /*0120*/ before an instruction, or NO_ORIGIN
    bool has_control;
    Control control;
} Statement;

typedef VEC(Statement) Statements;

// Like all errors about assembler text, this one's begin "LINE:COLUMN: ".
bool source_read(Arena *arena, Bytes text, Statements *statements, Error *error);

// `at` points into the statement's text.
void source_error(Error *error, const Statement *statement, const char *at, const char *format, ...)
    PRINTF_LIKE(4);
#define SOURCE_FAIL(...) (source_error(__VA_ARGS__), error_result())

// What follows the directive's name, or NULL when the statement is not that directive.
const char *directive_arguments(const Statement *statement, const char *name);

// Reads a number and the separators after it.
bool source_number(const Statement *statement, const char **cursor, uint32_t *number, Error *error);

// The length of the label or mnemonic that starts here, or 0.
size_t identifier_length(const char *text);

bool same_but_for_blanks(const char *a, const char *b);
