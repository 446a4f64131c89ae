// The rewriting half of sassfix.h.
#include <stdlib.h>

#include "driver/outcome.h"
#include "driver/report.h"

typedef struct {
    sassfix_result visible;
    Arena arena;
} OwnedResult;

typedef struct {
    OwnedResult *result;
    Bytes image;
    const char *const *options;
} Request;

const char *sassfix_version(void) {
    return SASSFIX_BUILD_VERSION;
}

static bool read_options(Arena *arena, const char *const *options, Settings *settings, Error *error) {
    *settings = default_settings();
    settings->threads = 1;
    for (; options && *options; options++) {
        const char *name = *options + strspn(*options, "-"), *end = name + strcspn(name, "=");
        if (!settings_set(arena, settings, arena_printf(arena, "%.*s", (int)(end - name), name),
                          *end ? end + 1 : "", error))
            return false;
    }
    return true;
}

static sassfix_figures public_figures(const KernelFigures *figures) {
    return (sassfix_figures){figures->instructions, figures->resources.registers,
                             figures->resources.frame_bytes, figures->resources.shared_bytes};
}

static void publish_kernels(Arena *arena, const BatchResult *batch, sassfix_result *result) {
    static const sassfix_verdict verdicts[] = {[VERDICT_SAME] = SASSFIX_VERIFIED_SAME,
                                               [VERDICT_UNDECIDED] = SASSFIX_VERIFIED_UNDECIDED,
                                               [VERDICT_DIFFERENT] = SASSFIX_VERIFIED_DIFFERENT};
    const sassfix_kernel **kernels = NEW(arena, const sassfix_kernel *, batch->functions.count);
    VEC_EACH (item, &batch->functions) {
        const FunctionOutcome *outcome = *item;
        sassfix_kernel kernel = {keep_text(arena, outcome->name),
                                 outcome->sm,
                                 outcome->changed,
                                 keep_text(arena, outcome->refusal),
                                 public_figures(&outcome->before),
                                 public_figures(&outcome->after),
                                 outcome->verified ? verdicts[outcome->comparison.verdict]
                                                   : SASSFIX_NOT_VERIFIED,
                                 keep_text(arena, outcome->entry_test)};
        kernels[result->kernel_count++] = arena_copy(arena, &kernel, sizeof kernel);
        result->changed_count += outcome->changed;
    }
    result->kernels = kernels;
}

static bool rewrite(void *context, Error *error) {
    const Request *request = context;
    Arena *arena = &request->result->arena, *work = arena_child(arena);
    Settings settings;
    Binary binary;
    BatchResult batch;
    if (!read_options(work, request->options, &settings, error) ||
        !binary_open(work, request->image, settings.raw_sm, &binary, error) ||
        !batch_rewrite(work, &binary, &settings, &(BatchHooks){0}, &batch, error))
        return false;
    sassfix_result *result = &request->result->visible;
    result->image = arena_copy(arena, batch.image.data, batch.image.size);
    result->size = batch.image.size;
    result->report = (const char *)batch_report(arena, &binary, &batch).data;
    publish_kernels(arena, &batch, result);
    arena_free(work);
    return true;
}

sassfix_status sassfix_rewrite(const void *image, size_t size, const char *const *options,
                               sassfix_result **result, sassfix_error *error) {
    Error unwanted;
    error = error ? error : &unwanted;
    *result = NULL;
    Request request = {calloc(1, sizeof(OwnedResult)), {image, image ? size : 0}, options};
    if (!request.result) {
        error_set(error, SASSFIX_NO_MEMORY, "out of memory");
    } else if (!arena_guard(&request.result->arena, rewrite, &request, error)) {
        sassfix_result_free(&request.result->visible);
    } else {
        *error = (Error){0};
        *result = &request.result->visible;
    }
    return error->status;
}

void sassfix_result_free(sassfix_result *result) {
    if (result)
        arena_free(&((OwnedResult *)result)->arena);
    free(result);
}
