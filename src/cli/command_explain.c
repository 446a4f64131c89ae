#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "cli/rewriting.h"
#include "cli/terminal.h"

static const Option explain_options[] = {
    {"diff", 'd', NULL, "show the SASS before and after"},
    {"all", 'a', NULL, "also list the kernels in which nothing was found"},
    {0},
};

typedef struct {
    FunctionOutcome *outcome;
    double gain;
    size_t position;
} Ranked;

static int by_kernel_gain(const void *first, const void *second) {
    const Ranked *a = first, *b = second;
    return a->gain != b->gain ? (a->gain < b->gain ? 1 : -1)
                              : (a->position > b->position) - (a->position < b->position);
}

static int by_finding_gain(const void *first, const void *second) {
    const Finding *a = &((const PlacedFinding *)first)->finding,
                  *b = &((const PlacedFinding *)second)->finding;
    if (a->gain != b->gain)
        return a->gain < b->gain ? 1 : -1;
    return a->offset != b->offset ? (a->offset < b->offset ? -1 : 1) : (int)a->pass - (int)b->pass;
}

// Each fix saves its share of the time that the others leave.
static double total_gain(const FunctionOutcome *outcome) {
    double remaining = 1;
    VEC_EACH (placed, &outcome->findings)
        remaining *= 1 - placed->finding.gain;
    return 1 - remaining;
}

static void print_finding(Arena *arena, const PlacedFinding *placed) {
    const Finding *finding = &placed->finding;
    printf("  - %s\n    at: ", text_printable(arena, finding->fault));
    if (placed->file)
        printf("%s:%u, ", text_printable(arena, placed->file), placed->line);
    printf("offset 0x%x; likely gain: %s%.0f%% of the kernel's time\n", finding->offset,
           finding->gain < 0.01 ? "under " : "", MAX(100 * finding->gain, 1));
    printf("    %s%s%s (%s): %s\n", colour(finding->fixed ? COLOUR_GREEN : COLOUR_RED),
           finding->fixed ? "fixed" : "not fixed", colour(COLOUR_NONE), pass_name(finding->pass),
           finding->outcome ? text_printable(arena, finding->outcome) : "");
    if (finding->source_fix)
        printf("    in the source: %s\n", text_printable(arena, finding->source_fix));
}

static void print_diff(const char *diff) {
    for (const char *end; (end = strchr(diff, '\n')) != NULL; diff = end + 1) {
        Colour shade = *diff == '-' ? COLOUR_RED : *diff == '+' ? COLOUR_GREEN : COLOUR_FAINT;
        printf("%s%.*s%s\n", colour(shade), (int)(end - diff), diff, colour(COLOUR_NONE));
    }
}

static void print_kernel(Arena *arena, FunctionOutcome *outcome) {
    const KernelFigures *before = &outcome->before, *after = &outcome->after;
    printf("%s%s%s [sm_%d]\n  %s\n", colour(COLOUR_BOLD), display_name(arena, outcome->name, true),
           colour(COLOUR_NONE), outcome->sm, describe_figures(arena, before, after));
    if (before->max_warps)
        printf("  occupancy %u%% -> %u%%\n", 100 * before->resident_warps / before->max_warps,
               100 * after->resident_warps / before->max_warps);
    if (outcome->entry_test)
        printf("  the new version runs when %s\n", text_printable(arena, outcome->entry_test));
    if (outcome->changed && !outcome->verified)
        puts("  not verified: a rewrite without --no-verify may withhold these fixes");
    if (outcome->refusal)
        printf("  left alone: %s\n", text_printable(arena, outcome->refusal));
    if (outcome->plan_note)
        printf("  note: %s\n", text_printable(arena, outcome->plan_note));
    qsort(outcome->findings.items, outcome->findings.count, sizeof(PlacedFinding), by_finding_gain);
    VEC_EACH (placed, &outcome->findings)
        print_finding(arena, placed);
    if (outcome->diff)
        print_diff(outcome->diff);
    putchar('\n');
}

static ExitCode run(Arena *arena, const Arguments *arguments, Error *error) {
    Input input;
    BatchResult result;
    BatchHooks hooks = {.dry_run = true, .wants_diff = option_given(arguments, "diff")};
    if (!input_open(arena, arguments, arguments->operands[0], &input, error) ||
        !rewrite_input(arena, &input, hooks, &result, error))
        return exit_code_for(error);
    print_listings(arena, &result, stdout);
    Ranked *ranking = NEW(arena, Ranked, result.functions.count);
    size_t count = 0;
    VEC_EACH (item, &result.functions)
        if ((*item)->findings.count || (*item)->changed || (*item)->refusal ||
            option_given(arguments, "all")) {
            ranking[count] = (Ranked){*item, total_gain(*item), count};
            count++;
        }
    qsort(ranking, count, sizeof *ranking, by_kernel_gain);
    Arena *scratch = arena_child(arena);
    for (size_t i = 0; i < count; i++) {
        print_kernel(scratch, ranking[i].outcome);
        arena_free(scratch);
    }
    if (count < result.functions.count)
        printf("Nothing was found in %zu of %zu kernels.\n", result.functions.count - count,
               result.functions.count);
    if (result.skipped.count)
        printf("Cubins that were not looked into: %zu. The first: %s.\n", result.skipped.count,
               text_printable(arena, result.skipped.items->reason));
    print_warnings(arena, &input, &result);
    return verification_exit_code(&result);
}

const Command command_explain = {
    .name = "explain",
    .synopsis = "IN [OPTIONS]",
    .summary = "List each kernel's faults by likely gain, with what can be done about them",
    .options = {explain_options, rewrite_options, input_options},
    .operands = {.least = 1, .most = 1},
    .run = run,
};
