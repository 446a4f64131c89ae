#include <stdio.h>

#include "cli/command.h"
#include "cli/input.h"
#include "decoder/listing.h"
#include "driver/edit_listing.h"
#include "program/read.h"
#include "rewriter/ir/print.h"
#include "rewriter/lift/lift.h"

static const Option dis_options[] = {
    {"edit", 'e', NULL, "write labels and control codes, for 'sassfix as'"},
    {"ir", 0, NULL, "write the SSA form that the passes work on"},
    {0},
};

typedef struct {
    Text text;
    bool for_editing, as_ir;
} Listing;

static void list_ir(Arena *scratch, const Arch *arch, const CubinFunction *function, Text *text) {
    text_printf(text, "\n// %s, sm_%d\n", text_printable(scratch, function->name), arch->sm);
    Kernel kernel;
    Cfg cfg;
    Function *lifted;
    Error refusal;
    if (kernel_read(scratch, arch, function, &kernel, &refusal) &&
        cfg_build(scratch, &kernel, &cfg, &refusal) &&
        lift_function(scratch, &kernel, &cfg, &lifted, &refusal))
        print_function(text, lifted);
    else
        text_printf(text, "// This function cannot be lifted: %s\n",
                    text_printable(scratch, refusal.message));
}

static bool list(void *context, const FunctionVisit *visit, Error *error) {
    Listing *listing = context;
    Text *text = &listing->text;
    text->size = 0;
    if (visit->first_in_cubin && listing->for_editing)
        list_cubin_heading(visit->entry, visit->arch, text);
    else if (visit->first_in_cubin && !listing->as_ir)
        text_printf(text, "\n\tcode for sm_%d\n", visit->arch->sm);
    (listing->as_ir         ? list_ir
     : listing->for_editing ? list_function_for_editing
                            : list_function)(visit->arena, visit->arch, visit->function, text);
    return fwrite(text->data, 1, text->size, stdout) == text->size ||
           FAIL(error, SASSFIX_IO_ERROR, "cannot write the output");
}

static ExitCode run(Arena *arena, const Arguments *arguments, Error *error) {
    Input input;
    Listing listing = {
        {.arena = arena_child(arena)}, option_given(arguments, "edit"), option_given(arguments, "ir")};
    if (listing.for_editing && listing.as_ir) {
        error_set(error, SASSFIX_BAD_INPUT, "--edit and --ir cannot be used together");
        return exit_code_for(error);
    }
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
