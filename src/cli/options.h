// A command's options, declared once for parsing and for --help.
#pragma once

#include <stdint.h>

#include "base/vec.h"

// A group of options is an array that ends with a zeroed entry.
typedef struct {
    const char *name;       // without the dashes
    char letter;            // its short form, or 0
    const char *value_name; // NULL for a flag
    const char *help;
} Option;

typedef struct {
    int least, most;
    bool end_options; // the first operand and all after it belong to another program
} OperandRule;

typedef struct {
    const Option *option;
    const char *value;
} GivenOption;

typedef struct {
    VEC(GivenOption) options;
    char **operands; // followed by NULL
    int operand_count;
} Arguments;

// `argv[0]` is skipped. Every command also takes --help.
bool options_parse(Arena *arena, const Option *const *groups, size_t group_count, OperandRule rule, int argc,
                   char **argv, Arguments *arguments, Error *error);
void options_print_help(const Option *const *groups, size_t group_count);

// The last value given, "" for a flag, or NULL when the option is absent.
const char *option_value(const Arguments *arguments, const char *name);

static inline bool option_given(const Arguments *arguments, const char *name) {
    return option_value(arguments, name) != NULL;
}

bool option_required(const Arguments *arguments, const char *name, const char **value, Error *error);

// Decimal or 0x hexadecimal. `value` keeps its default when the option is absent.
bool option_number(const Arguments *arguments, const char *name, uint64_t least, uint64_t most,
                   uint64_t *value, Error *error);
