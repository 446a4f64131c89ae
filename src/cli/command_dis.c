#include <stdio.h>

#include "cli/command.h"
#include "cli/input.h"
#include "decoder/listing.h"

static bool list(void *context, const FunctionVisit *visit, Error *error) {
    (void)error;
    Text *text = context;
    text->size = 0;
    if (visit->first_in_cubin)
        text_printf(text, "\n\tcode for sm_%d\n", visit->arch->sm);
    list_function(visit->arena, visit->arch, visit->function, text);
    return fwrite(text->data, 1, text->size, stdout) == text->size;
}

static ExitCode run(Arena *arena, const Arguments *arguments, Error *error) {
    Input input;
    Text text = {.arena = arena_child(arena)};
    if (!input_open(arena, arguments, arguments->operands[0], &input, error) ||
        !input_each_function(arena, &input, list, &text, error))
        return exit_code_for(error);
    return EXIT_FINE;
}

const Command command_dis = {
    .name = "dis",
    .synopsis = "IN [OPTIONS]",
    .summary = "Disassemble, in the format of cuobjdump -sass",
    .options = {input_options},
    .operands = {.least = 1, .most = 1},
    .run = run,
};
