#include "driver/report.h"

#include "base/json.h"
#include "base/text.h"
#include "driver/names.h"

enum { REPORT_VERSION = 1 };

static const char *as_text(Arena *arena, const char *text) {
    return text ? text_printable(arena, text) : NULL;
}

static json_t *figures_json(const KernelFigures *figures) {
    const Resources *resources = &figures->resources;
    return json_pack("{sI sI sI sI sI sI sI}", "instructions", (json_int_t)figures->instructions,
                     "local_accesses", (json_int_t)figures->local_accesses, "registers",
                     (json_int_t)resources->registers, "stack_bytes", (json_int_t)resources->frame_bytes,
                     "shared_bytes", (json_int_t)resources->shared_bytes, "resident_warps",
                     (json_int_t)figures->resident_warps, "max_warps", (json_int_t)figures->max_warps);
}

static json_t *findings_json(Arena *arena, const FunctionOutcome *outcome) {
    json_t *list = json_array();
    VEC_EACH (placed, &outcome->findings) {
        const Finding *finding = &placed->finding;
        json_array_append_new(
            list, json_pack("{ss sI ss? sb sb sb ss? ss? sf ss* so*}", "pass", pass_name(finding->pass),
                            "offset", (json_int_t)finding->offset, "fault", as_text(arena, finding->fault),
                            "fixed", finding->fixed, "needs_contract", finding->needs_contract, "declined",
                            finding->declined, "outcome", as_text(arena, finding->outcome), "source_fix",
                            as_text(arena, finding->source_fix), "gain", finding->gain, "file",
                            as_text(arena, placed->file), "line",
                            placed->file ? json_integer(placed->line) : NULL));
    }
    return list;
}

static json_t *verification_json(Arena *arena, const BatchResult *result, const FunctionOutcome *outcome) {
    const Comparison *comparison = &outcome->comparison;
    const char *backend = outcome->confirmed_by_tune
                              ? "profile"
                              : validator_backend_name(result->validator, comparison->backend);
    return json_pack("{ss ss ss* ss* sI sI}", "verdict", verdict_name(comparison->verdict), "backend",
                     as_text(arena, backend), "detail", as_text(arena, comparison->detail), "condition",
                     as_text(arena, comparison->condition), "edits", (json_int_t)comparison->edits.count,
                     "edits_exercised", (json_int_t)edits_exercised(&comparison->edits));
}

static json_t *function_json(Arena *arena, const BatchResult *result, const FunctionOutcome *outcome) {
    return json_pack("{ss ss sI si sb ss? ss* ss? so so so so* ss*}", "name", as_text(arena, outcome->name),
                     "demangled", as_text(arena, demangle(arena, outcome->name)), "cubin",
                     (json_int_t)outcome->entry, "sm", outcome->sm, "changed", outcome->changed, "refusal",
                     as_text(arena, outcome->refusal), "note", as_text(arena, outcome->plan_note),
                     "entry_test", as_text(arena, outcome->entry_test), "before",
                     figures_json(&outcome->before), "after", figures_json(&outcome->after), "findings",
                     findings_json(arena, outcome), "verification",
                     outcome->verified ? verification_json(arena, result, outcome) : NULL, "ir", outcome->ir);
}

static int append_chunk(const char *chunk, size_t size, void *text) {
    text_append(text, chunk, size);
    return 0;
}

// One element a line, each freed before the next is built, so that a library's report stays small.
static void append_element(Arena *scratch, Text *text, json_t *element) {
    json_owned(scratch, element);
    text_puts(text, text->data[text->size - 1] == '[' ? "\n  " : ",\n  ");
    json_dump_callback(element ? element : json_null(), append_chunk, text,
                       JSON_ENCODE_ANY | JSON_REAL_PRECISION(3));
    arena_free(scratch);
}

static void append_skipped(Arena *scratch, Text *text, const Binary *binary, SkippedCubin skipped) {
    append_element(scratch, text,
                   json_pack("{sI si ss}", "cubin", (json_int_t)skipped.entry, "sm",
                             binary->container.entries.items[skipped.entry].sm, "reason",
                             as_text(scratch, skipped.reason)));
}

Bytes batch_report(Arena *arena, const Binary *binary, const BatchResult *result) {
    Arena *scratch = arena_child(arena);
    Text text = {.arena = arena};
    text_printf(&text, "{\"version\": %d, \"ptx_bypass_from_sm\": %d, \"kernels\": [", REPORT_VERSION,
                result->bypass.first_sm);
    VEC_EACH (outcome, &result->functions)
        append_element(scratch, &text, function_json(scratch, result, *outcome));
    text_puts(&text, "\n], \"skipped_cubins\": [");
    VEC_EACH (skipped, &result->skipped)
        append_skipped(scratch, &text, binary, *skipped);
    for (size_t i = 0; i < binary->container.entries.count; i++)
        if (binary_is_cubin(binary, i, 0) && !binary_supports(binary, i))
            append_skipped(scratch, &text, binary, (SkippedCubin){i, "the architecture is not supported"});
    text_puts(&text, "\n]}\n");
    return (Bytes){(const uint8_t *)text.data, text.size};
}
