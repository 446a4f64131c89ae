#include "rewriter/analysis/frame.h"

// Contents are kept for every byte at every block and every load.
enum { MAX_FRAME_BYTES = 64 << 10, MAX_FRAME_EFFORT = 32 << 20 };

static bool give_up(Frame *frame, int32_t index, const char *obstacle) {
    frame->obstacle = obstacle;
    frame->obstacle_index = index;
    return false;
}

static bool measure_frame(Frame *frame) {
    const Values *values = &frame->analysis->values;
    int slot = values->slot_of[STACK_POINTER];
    int64_t depth = 0;
    for (uint32_t at = slot < 0 ? 0 : values->first_write[slot];
         slot >= 0 && at < values->first_write[slot + 1]; at++) {
        const Value *value = value_of(frame->analysis, values->writes[at]);
        Pointer pointer = frame->pointers.of_value[values->writes[at]];
        if (value->kind != VALUE_RESULT || !is_reachable(values->cfg, value->site))
            continue;
        if (!pointer.is_placed || !is_exact_range(pointer.offset))
            return give_up(frame, value->site,
                           "the stack pointer moves by an amount that is known only at run time");
        depth = MAX(depth, -pointer.offset.low);
    }
    // The compiler leaves the stack pointer alone when it can reach the frame by negative offsets.
    if (frame->analysis->kernel->resources.stack_bytes != UINT32_MAX && !depth)
        depth = frame->analysis->kernel->resources.stack_bytes;
    frame->words = (uint32_t)(depth / 4);
    return (depth <= MAX_FRAME_BYTES && depth % 4 == 0) ||
           give_up(frame, 0, "the frame is larger than the analysis limit of 64 KiB");
}

// Narrows a range to the places where an aligned access of that size fits in the frame.
static bool place_access(const Frame *frame, Range offset, FrameAccess *access) {
    int64_t size = 4 * (int64_t)frame->words, bytes = access->memory.bytes, stride = MAX(offset.stride, 1U);
    int64_t first = offset.low + size,
            last = offset.bounded ? MIN(offset.high + size, size - bytes) : size - bytes;
    if (!offset.bounded || first < 0)
        first = (first % stride + stride) % stride;
    int64_t step = stride;
    while (step % MIN(bytes, 8))
        step += stride;
    while (first <= last && (first - size) % MIN(bytes, 8))
        first += stride;
    if (first > last)
        return false;
    access->first = (uint32_t)first;
    access->last = (uint32_t)(first + (last - first) / step * step);
    access->stride = (uint32_t)step;
    return true;
}

static bool list_accesses(Frame *frame) {
    const Analysis *analysis = frame->analysis;
    size_t effort = analysis->cfg.blocks.count * 4 * frame->words;
    for (int32_t index = 0; index < (int32_t)analysis->kernel->code.count; index++) {
        const Instruction *instruction = &analysis->kernel->code.items[index];
        FrameAccess access = {.index = index};
        if (!uses_local_memory(instruction))
            continue;
        Range offset;
        if (!describe_access(instruction, &access.memory) || !access.memory.is_weak ||
            instruction->marks & (INSTRUCTION_PINNED | INSTRUCTION_RELOCATED))
            return give_up(frame, index, "it has a local access of an unusual kind");
        if (!is_reachable(&analysis->cfg, index))
            return give_up(frame, index, "code that seems unreachable uses it");
        if (!analysis->needed[index])
            continue;
        if (!pointer_of_access(&frame->pointers, index, access.memory.address, &offset))
            return give_up(frame, index, "a local address does not come from the stack pointer");
        if (!place_access(frame, offset, &access))
            return give_up(frame, index, "a local access lies outside the frame");
        effort += access.last - access.first;
        VEC_PUSH(analysis->arena, &frame->accesses, access);
    }
    return effort <= MAX_FRAME_EFFORT ||
           give_up(frame, 0, "the frame and the code together are past the analysis limit");
}

static void find_arrays(Frame *frame) {
    Arena *arena = frame->analysis->arena;
    uint32_t *reach = NEW(arena, uint32_t, frame->words); // by first word
    frame->array_of = NEW_RAW(arena, int32_t, frame->words);
    frame->is_used = NEW(arena, bool, frame->words);
    VEC_EACH (access, &frame->accesses) {
        memset(frame->is_used + access->first / 4, true, end_word(access) - access->first / 4);
        if (is_indexed(access))
            reach[access->first / 4] = MAX(reach[access->first / 4], end_word(access));
    }
    for (uint32_t word = 0, end = 0; word < frame->words; word++) {
        if (reach[word] && word >= end)
            VEC_PUSH(arena, &frame->arrays, (FrameArray){word, 0, -1, false, UINT32_MAX});
        end = MAX(end, reach[word]);
        frame->array_of[word] = word < end ? (int32_t)frame->arrays.count - 1 : -1;
        if (word < end)
            frame->arrays.items[frame->arrays.count - 1].end_word = end;
    }
    VEC_EACH (access, &frame->accesses) {
        if (!is_indexed(access))
            continue;
        FrameArray *array = &frame->arrays.items[frame->array_of[access->first / 4]];
        array->index = array->index < 0 ? access->index : array->index;
        array->has_indexed_store |= access->memory.is_store;
        array->smallest_access = MIN(array->smallest_access, access->memory.bytes);
    }
}

static bool follow_pointers(Frame *frame) {
    const Kernel *kernel = frame->analysis->kernel;
    if (!kernel->function->is_kernel)
        return give_up(frame, 0, "it is a device function, whose callers share its stack");
    pointers_build(frame->analysis, &frame->pointers);
    int32_t escape = frame->pointers.escape;
    if (escape < 0)
        return true;
    return give_up(frame, escape,
                   leaves_section(kernel, escape)
                       ? "it calls another section, which may use the frame"
                       : "an address in the frame escapes, so anything may use it");
}

void frame_build(const Analysis *analysis, Frame *frame) {
    *frame = (Frame){.analysis = analysis};
    if (!follow_pointers(frame) || !measure_frame(frame) || !list_accesses(frame)) {
        frame->accesses.count = 0;
        return;
    }
    find_arrays(frame);
    find_dead_stores(frame);
}
