#include <stdio.h>

#include "api/edit_listing.h"
#include "cli/command.h"
#include "cli/input.h"
#include "decoder/listing.h"

static const Option dis_options[] = {
    {"edit", 'e', NULL, "write labels and control codes, for 'sassfix as'"},
    {0},
};

typedef struct {
    Text text;
    bool for_editing;
} Listing;

static bool list(void *context, const FunctionVisit *visit, Error *error) {
    Listing *listing = context;
    Text *text = &listing->text;
    text->size = 0;
    if (visit->first_in_cubin && listing->for_editing)
        list_cubin_heading(visit->entry, visit->arch, text);
    else if (visit->first_in_cubin)
        text_printf(text, "\n\tcode for sm_%d\n", visit->arch->sm);
    (listing->for_editing ? list_function_for_editing : list_function)(visit->arena, visit->arch,
                                                                       visit->function, text);
    return fwrite(text->data, 1, text->size, stdout) == text->size ||
           FAIL(error, SASSFIX_IO_ERROR, "cannot write the output");
}

static ExitCode run(Arena *arena, const Arguments *arguments, Error *error) {
    Input input;
    Listing listing = {{.arena = arena_child(arena)}, option_given(arguments, "edit")};
    if (!input_open(arena, arguments, arguments->operands[0], &input, error) ||
        !input_each_function(arena, &input, list, &listing, error))
        return exit_code_for(error);
    return EXIT_FINE;
}

const Command command_dis = {
    .name = "dis",
    .synopsis = "IN [OPTIONS]",
    .summary = "Disassemble, in the format of cuobjdump -sass",
    .options = {dis_options, input_options},
    .operands = {.least = 1, .most = 1},
    .run = run,
};
