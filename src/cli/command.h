// What a command is. src/cli/command_NAME.c defines `const Command command_NAME`, and main.c finds it.
#pragma once

#include "cli/options.h"
#include "validator/launch/comparison.h"

typedef enum { EXIT_FINE, EXIT_CHECK_FAILED, EXIT_BAD_INPUT, EXIT_UNDECIDED } ExitCode;

enum { MAX_OPTION_GROUPS = 4 };

typedef struct {
    const char *name;
    const char *synopsis; // what follows the name
    const char *summary;  // one line, for --help
    const Option *options[MAX_OPTION_GROUPS];
    OperandRule operands;
    // Runs under an arena guard. If it sets `error`, main prints the message.
    ExitCode (*run)(Arena *arena, const Arguments *arguments, Error *error);
} Command;

// `if (!step(error)) return exit_code_for(error);`
static inline ExitCode exit_code_for(const Error *error) {
    bool undecided = error->status == SASSFIX_NO_DEVICE || error->status == SASSFIX_DEVICE_ERROR;
    return undecided ? EXIT_UNDECIDED : EXIT_BAD_INPUT;
}

static inline ExitCode verdict_exit_code(Verdict verdict) {
    return verdict == VERDICT_SAME        ? EXIT_FINE
           : verdict == VERDICT_UNDECIDED ? EXIT_UNDECIDED
                                          : EXIT_CHECK_FAILED;
}
