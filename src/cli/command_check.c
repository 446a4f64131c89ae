#include <stdio.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/input.h"
#include "cli/terminal.h"
#include "program/read.h"
#include "validator/hazards/check.h"

typedef struct {
    size_t checked, unchecked, hazards;
} Tally;

static bool check_function(void *context, const FunctionVisit *visit, Error *error) {
    (void)error;
    Tally *tally = context;
    Arena *arena = visit->arena;
    show_progress("checked %zu functions", tally->checked);
    Kernel kernel;
    Cfg cfg;
    Error refusal;
    const char *name = text_printable(arena, visit->function->name);
    if (!kernel_read_for_analysis(arena, visit->arch, visit->function, &kernel, &refusal) ||
        !cfg_build(arena, &kernel, &cfg, &refusal)) {
        clear_progress();
        printf("%s [sm_%d]: not checked: %s\n", name, visit->arch->sm, refusal.message);
        tally->unchecked++;
        return true;
    }
    Hazards hazards = hazard_check(arena, &kernel, &cfg);
    VEC_EACH (hazard, &hazards) {
        clear_progress();
        printf("%s [sm_%d]: %s\n", name, visit->arch->sm, hazard->message);
    }
    tally->checked++;
    tally->hazards += hazards.count;
    return true;
}

static ExitCode run(Arena *arena, const Arguments *arguments, Error *error) {
    Input input;
    Tally tally = {0};
    if (!input_open(arena, arguments, arguments->operands[0], &input, error) ||
        !input_each_function(arena, &input, check_function, &tally, error))
        return error->status == SASSFIX_UNSUPPORTED ? EXIT_UNDECIDED : exit_code_for(error);
    clear_progress();
    printf("%s: %zu checked, %zu not checked, %zu hazard%s\n", text_printable(arena, input.path),
           tally.checked, tally.unchecked, tally.hazards, plural(tally.hazards));
    return tally.hazards ? EXIT_CHECK_FAILED : tally.unchecked ? EXIT_UNDECIDED : EXIT_FINE;
}

const Command command_check = {
    .name = "check",
    .synopsis = "IN [OPTIONS]",
    .summary = "Look for hazards in stalls, barriers and register counts",
    .options = {input_options},
    .operands = {.least = 1, .most = 1},
    .run = run,
};
