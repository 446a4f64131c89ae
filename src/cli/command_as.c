#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/input.h"
#include "cli/outputs.h"
#include "cli/terminal.h"
#include "driver/reassemble.h"

static const Option as_options[] = {
    {"into", 'i', "IN", "the file that the text was listed from"},
    {"output", 'o', "OUT", "where the result goes; it may be IN"},
    {"keep-controls", 0, NULL, "take the control codes as written, and only check them"},
    {"raw", 0, "sm_XX", "IN is one kernel's bare code for this architecture"},
    {"quiet", 'q', NULL, "print no summary"},
    {0},
};

static ExitCode run(Arena *arena, const Arguments *arguments, Error *error) {
    const char *path = arguments->operands[0], *into, *output;
    Bytes text;
    Input input;
    if (!option_required(arguments, "into", &into, error) ||
        !option_required(arguments, "output", &output, error) || !check_outputs(arena, arguments, error) ||
        !file_read(arena, strcmp(path, "-") ? path : "/dev/stdin", &text, error) ||
        !input_open(arena, arguments, into, &input, error))
        return exit_code_for(error);
    Reassembly result;
    if (!reassemble(arena, &input.binary, text, option_given(arguments, "keep-controls"), &result, error)) {
        Error cause = *error;
        error_set(error, cause.status, "%s:%s", path, cause.message);
        return exit_code_for(error);
    }
    VEC_EACH (hazard, &result.hazards)
        print_message("%s:%s", path, *hazard);
    if (result.hazards.count)
        return EXIT_CHECK_FAILED;
    if (!file_replace(arena, output, result.image, into, error))
        return exit_code_for(error);
    if (!option_given(arguments, "quiet") && !stdout_is_taken(arguments))
        printf("%s: %zu of %zu functions changed\n", text_printable(arena, path), result.changed,
               result.functions);
    return EXIT_FINE;
}

const Command command_as = {
    .name = "as",
    .synopsis = "TEXT --into IN -o OUT [OPTIONS]",
    .summary = "Assemble the edited text of 'dis --edit' into the file that it came from",
    .options = {as_options},
    .operands = {.least = 1, .most = 1},
    .run = run,
};
