#include "runtime/cupti/recorder.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/json.h"
#include "driver/names.h"
#include "runtime/protocol.h"
#include "runtime/snapshot.h"

// A kernel is recorded again when its grid has grown this much: first launches are often small warm-ups.
enum { GRID_GROWTH = 4 };

static struct {
    pthread_mutex_t lock;
    char *folder, *kernels;
    int journal;
    uint64_t room;
    json_t *seen; // by kernel and block shape: [blocks, shared bytes] of the largest launch so far
    json_t *with_dynamic_shared; // the kernels that the journal already says so of
} recorder = {.lock = PTHREAD_MUTEX_INITIALIZER};

typedef struct {
    Arena arena;
    const LaunchCall *call;
} Recording;

bool recorder_start(void) {
    const char *folder = getenv(CAPTURE_FOLDER);
    const char *limit = getenv(CAPTURE_LIMIT);
    const char *kernels = getenv(CAPTURE_KERNELS);
    char *path;
    if (!folder || !limit || asprintf(&path, "%s/" CAPTURE_JOURNAL, folder) < 0)
        return false;
    recorder.folder = strdup(folder);
    recorder.kernels = kernels ? strdup(kernels) : NULL;
    recorder.room = strtoull(limit, NULL, 10);
    recorder.seen = json_object();
    recorder.with_dynamic_shared = json_object();
    recorder.journal = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    free(path);
    return recorder.folder && recorder.journal >= 0;
}

// One write for each line, so that the lines of several processes do not mix.
static void append_to_journal(const json_t *entry) {
    char *line = json_dumps(entry, JSON_COMPACT);
    size_t size = line ? strlen(line) + 1 : 0;
    if (line)
        line[size - 1] = '\n';
    if (!line || write(recorder.journal, line, size) != (ssize_t)size)
        fputs("sassfix: cannot write the capture's journal\n", stderr);
    free(line);
}

static void record_skip(const char *kernel, const char *reason) {
    json_t *entry = json_pack("{ss ss}", "kernel", kernel, "skipped", reason);
    append_to_journal(entry);
    json_decref(entry);
}

void recorder_see_dynamic_shared(const char *kernel) {
    pthread_mutex_lock(&recorder.lock);
    if (!json_object_get(recorder.with_dynamic_shared, kernel)) {
        json_object_set_new(recorder.with_dynamic_shared, kernel, json_true());
        json_t *entry = json_pack("{ss sb}", "kernel", kernel, CAPTURE_DYNAMIC_SHARED, true);
        append_to_journal(entry);
        json_decref(entry);
    }
    pthread_mutex_unlock(&recorder.lock);
}

// The recorded launches set the kernel's hint, so every block shape and the most shared memory count.
static bool is_news(Arena *arena, const LaunchCall *call) {
    const char *key = arena_printf(arena, "%s %ux%ux%u %d", call->kernel, call->block[0], call->block[1],
                                   call->block[2], call->cooperative);
    json_int_t blocks = (json_int_t)call->grid[0] * call->grid[1] * call->grid[2];
    const json_t *seen = json_object_get(recorder.seen, key);
    json_int_t most_blocks = json_integer_value(json_array_get(seen, 0));
    json_int_t most_shared = json_integer_value(json_array_get(seen, 1));
    if (!blocks || (blocks / GRID_GROWTH < most_blocks && call->shared_bytes <= most_shared))
        return false;
    json_object_set_new(recorder.seen, key,
                        json_pack("[II]", MAX(blocks, most_blocks), MAX(call->shared_bytes, most_shared)));
    return name_matches(arena, recorder.kernels, call->kernel);
}

static bool find_allocation(void *stream, uint64_t address, Extent *allocation) {
    (void)stream;
    CUdeviceptr base = 0;
    size_t size = 0;
    bool found = cuMemGetAddressRange(&base, &size, address) == CUDA_SUCCESS;
    *allocation = (Extent){base, size};
    return found && size;
}

// On the launch's own stream, the copy sees what the kernel will, and waits for nothing else.
static bool read_device(void *stream, Extent extent, void *data) {
    return cuMemcpyAsync((CUdeviceptr)data, extent.address, extent.size, stream) == CUDA_SUCCESS &&
           cuStreamSynchronize(stream) == CUDA_SUCCESS;
}

static const uint8_t *parameter_buffer(void **extra) {
    for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2)
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) // NOLINT(performance-no-int-to-ptr)
            return extra[1];
    return NULL;
}

static bool gather_inputs(Recording *recording, Snapshot *snapshot, Error *error) {
    const LaunchCall *call = recording->call;
    CUfunction function = call->function;
    CUmodule module;
    if (cuFuncGetModule(&module, function) != CUDA_SUCCESS &&
        (cuKernelGetFunction(&function, (CUkernel)call->function) != CUDA_SUCCESS ||
         cuFuncGetModule(&module, function) != CUDA_SUCCESS))
        return FAIL(error, SASSFIX_DEVICE_ERROR, "the driver does not know its module");
    const uint8_t *buffer = parameter_buffer(call->extra);
    for (size_t index = 0, offset, size; cuFuncGetParamInfo(function, index, &offset, &size) == CUDA_SUCCESS;
         index++) {
        if (!call->parameters && !buffer)
            return FAIL(error, SASSFIX_BAD_INPUT, "the launch gives no arguments");
        VEC_PUSH(&recording->arena, &snapshot->arguments,
                 (Bytes){call->parameters ? call->parameters[index] : buffer + offset, size});
    }
    const json_t *variables = json_owned(&recording->arena, modules_variables_of(call->kernel));
    for (size_t index = 0; index < json_array_size(variables); index++) {
        const char *name = json_string_value(json_array_get(variables, index));
        CUdeviceptr address;
        size_t size;
        if (cuModuleGetGlobal(&address, &size, module, name) == CUDA_SUCCESS && size)
            VEC_PUSH(&recording->arena, &snapshot->variables, (Variable){name, {address, size}});
    }
    return true;
}

static bool record(void *context, Error *error) {
    Recording *recording = context;
    const LaunchCall *call = recording->call;
    if (!is_news(&recording->arena, call))
        return true;
    CUstreamCaptureStatus status;
    if (cuStreamIsCapturing(call->stream, &status) != CUDA_SUCCESS || status != CU_STREAM_CAPTURE_STATUS_NONE)
        return FAIL(error, SASSFIX_UNSUPPORTED, "it is launched through a CUDA graph");
    if (call->clustered)
        return FAIL(error, SASSFIX_UNSUPPORTED, "it is launched with a cluster shape");
    const unsigned *grid = call->grid;
    const unsigned *block = call->block;
    json_t *launch = json_pack("{ss s[iii] s[iii] si sb}", "kernel", call->kernel, "grid", grid[0], grid[1],
                               grid[2], "block", block[0], block[1], block[2], "shared_bytes",
                               call->shared_bytes, "cooperative", call->cooperative);
    json_owned(&recording->arena, launch);
    Snapshot snapshot = {.memory = {call->stream, find_allocation, read_device},
                         .folder = recorder.folder,
                         .room = recorder.room};
    bool taken = gather_inputs(recording, &snapshot, error) &&
                 snapshot_take(&recording->arena, &snapshot, launch, error);
    recorder.room = snapshot.room;
    if (taken)
        append_to_journal(launch);
    return taken;
}

void recorder_see_launch(const LaunchCall *call) {
    if (call->shared_bytes)
        recorder_see_dynamic_shared(call->kernel);
    // Copies would otherwise break a graph that another thread is capturing.
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    cuThreadExchangeStreamCaptureMode(&mode);
    Recording recording = {.call = call};
    Error error;
    pthread_mutex_lock(&recorder.lock);
    if (!arena_guard(&recording.arena, record, &recording, &error))
        record_skip(call->kernel, error.message);
    pthread_mutex_unlock(&recorder.lock);
    arena_free(&recording.arena);
    cuThreadExchangeStreamCaptureMode(&mode);
}
