#include "cli/verify_report.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/terminal.h"
#include "validator/emulator/emulator.h"

enum { VERIFY_REPORT_VERSION = 1 };

static const Colour verdict_colours[] = {
    [VERDICT_SAME] = COLOUR_GREEN, [VERDICT_UNDECIDED] = COLOUR_BOLD, [VERDICT_DIFFERENT] = COLOUR_RED};

static const struct {
    uint32_t flag;
    const char *name;
} stand_ins[] = {{RAN_APPROXIMATE, "MUFU"}, {RAN_TEXTURE, "textures"}, {RAN_TENSOR, "tensor operations"}};

VerifyReport verify_report_begin(Arena *arena, bool quiet) {
    return (VerifyReport){.arena = arena, .quiet = quiet, .results = json_owned(arena, json_array())};
}

static void print_what_ran(const Comparison *comparison) {
    const EditCoverage *edits = &comparison->edits;
    if (comparison->grid_blocks)
        printf("  ran %" PRIu64 " of %" PRIu64 " blocks%s", comparison->blocks_run, comparison->grid_blocks,
               comparison->blocks_run < comparison->grid_blocks && comparison->blocks_run &&
                       comparison->verdict != VERDICT_DIFFERENT
                   ? " (--steps raises the budget)"
                   : "");
    else
        printf("  ran %u made-up launches", comparison->made_up_launches);
    printf(", compared %" PRIu64 " bytes\n", comparison->bytes_compared);
    if (edits->count && comparison->verdict != VERDICT_DIFFERENT) {
        printf("  exercised %u of %u edits", edits_exercised(edits), edits->count);
        if (edits->steered || edits->regions)
            printf(" (%u on forced paths, %u as regions)", edits->steered, edits->regions);
        putchar('\n');
    }
    for (size_t i = 0; i < COUNT_OF(stand_ins); i++)
        if (comparison->stand_ins & stand_ins[i].flag)
            printf("  %s: a deterministic stand-in, not the hardware's values\n", stand_ins[i].name);
}

static void print_result(Arena *arena, const VerifyResult *result) {
    const Comparison *comparison = &result->comparison;
    const Timing *timings = result->timings;
    clear_progress();
    printf("%s (sm_%d): %s%s%s, back end: %s\n", text_printable(arena, result->function), result->sm,
           colour(verdict_colours[comparison->verdict]), verdict_name(comparison->verdict),
           colour(COLOUR_NONE), result->backend);
    if (comparison->detail)
        printf("  %s\n", text_printable(arena, comparison->detail));
    if (comparison->condition)
        printf("  %s\n", comparison->condition);
    if (comparison->backend != BACKEND_ANY)
        print_what_ran(comparison);
    if (result->timed)
        printf("  median time: A %.4f ms (spread %.1f%%), B %.4f ms (spread %.1f%%), speed-up %.2fx\n",
               timings[A].median_ms, 100 * timings[A].spread, timings[B].median_ms, 100 * timings[B].spread,
               timings[A].median_ms / timings[B].median_ms);
    fflush(stdout);
}

static json_t *timing_json(Timing timing) {
    return json_pack("{sf sf}", "median_ms", timing.median_ms, "spread", timing.spread);
}

static json_t *emulation_json(const Comparison *comparison) {
    const EditCoverage *edits = &comparison->edits;
    json_t *names = json_array();
    for (size_t i = 0; i < COUNT_OF(stand_ins); i++)
        if (comparison->stand_ins & stand_ins[i].flag)
            json_array_append_new(names, json_string(stand_ins[i].name));
    return json_pack("{si sI so s{si si si si}}", "made_up_launches", comparison->made_up_launches, "steps",
                     (json_int_t)comparison->steps, "stand_ins", names, "edits", "count", edits->count,
                     "exercised", edits_exercised(edits), "on_forced_paths", edits->steered, "as_regions",
                     edits->regions);
}

static json_t *result_json(Arena *arena, const VerifyResult *result) {
    const Comparison *comparison = &result->comparison;
    json_t *object = json_pack("{ss si ss ss ss* sI}", "function", text_printable(arena, result->function),
                               "sm", result->sm, "verdict", verdict_name(comparison->verdict), "backend",
                               text_printable(arena, result->backend), "detail",
                               comparison->detail ? text_printable(arena, comparison->detail) : NULL,
                               "bytes_compared", (json_int_t)comparison->bytes_compared);
    if (comparison->condition)
        json_object_set_new(object, "condition", json_string(comparison->condition));
    if (comparison->grid_blocks)
        json_object_update_new(object, json_pack("{sI sI}", "blocks_run", (json_int_t)comparison->blocks_run,
                                                 "grid_blocks", (json_int_t)comparison->grid_blocks));
    if (comparison->backend == BACKEND_EMULATOR)
        json_object_update_new(object, emulation_json(comparison));
    if (result->timed)
        json_object_update_new(object, json_pack("{so so}", "time_a", timing_json(result->timings[A]),
                                                 "time_b", timing_json(result->timings[B])));
    return object;
}

void verify_report_add(VerifyReport *report, const VerifyResult *result) {
    report->counts[result->comparison.verdict]++;
    if (!report->quiet)
        print_result(report->arena, result);
    json_array_append_new(report->results, result_json(report->arena, result));
}

static bool write_json(const VerifyReport *report, Verdict verdict, const char *path, Error *error) {
    json_t *root = json_pack("{si ss sI sI sO}", "version", VERIFY_REPORT_VERSION, "verdict",
                             verdict_name(verdict), "identical", (json_int_t)report->identical,
                             "not_launched", (json_int_t)report->not_launched, "results", report->results);
    return file_replace(report->arena, path, json_document(report->arena, json_owned(report->arena, root)),
                        NULL, error);
}

static void print_totals(const VerifyReport *report) {
    const size_t *counts = report->counts;
    printf("%zu same, %zu different, %zu undecided", counts[VERDICT_SAME], counts[VERDICT_DIFFERENT],
           counts[VERDICT_UNDECIDED]);
    if (report->identical)
        printf("; %zu with identical code needed no back end", report->identical);
    if (report->not_launched)
        printf("; %zu with changed code had no launch and got made-up ones", report->not_launched);
    putchar('\n');
}

ExitCode verify_report_end(const VerifyReport *report, const char *path, Error *error) {
    const size_t *counts = report->counts;
    clear_progress();
    if (!report->quiet)
        print_totals(report);
    Verdict verdict = counts[VERDICT_DIFFERENT]   ? VERDICT_DIFFERENT
                      : counts[VERDICT_UNDECIDED] ? VERDICT_UNDECIDED
                                                  : VERDICT_SAME;
    if (path && !write_json(report, verdict, path, error))
        return exit_code_for(error);
    return verdict_exit_code(verdict);
}
