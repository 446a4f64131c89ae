#include "rewriter/analysis/printf_buffers.h"

#include "rewriter/target/calls.h"
#include "rewriter/target/stack.h"

enum { MAX_BUFFER_BYTES = 512, SEARCH_DISTANCE = 2048 };

typedef struct {
    int64_t start; // from the top of the stack
    uint32_t size, missing;
    bool is_missing[MAX_BUFFER_BYTES]; // the callee reads it, and no store has been found for it yet
} Buffer;

static bool add_argument(Buffer *buffer, uint32_t bytes) {
    uint32_t at = (uint32_t)align_up(buffer->size, bytes);
    if (at + bytes > MAX_BUFFER_BYTES)
        return false;
    memset(buffer->is_missing + at, true, bytes);
    buffer->size = at + bytes;
    buffer->missing += bytes;
    return true;
}

// Arguments are promoted as in C, and each is aligned to its size.
static bool lay_out(const char *format, Buffer *buffer) {
    for (format = strchr(format, '%'); format; format = strchr(format + 1, '%')) {
        if (*++format == '%')
            continue;
        for (; *format && strchr("#0- +.*123456789", *format); format++)
            if (*format == '*' && !add_argument(buffer, 4))
                return false;
        size_t longs = strspn(format, "lzjt");
        format += longs ? longs : strspn(format, "h");
        if (!*format || !strchr("diouxXcpsfFeEgGaA", *format) ||
            !add_argument(buffer, strchr("diouxX", *format) ? (longs ? 8 : 4)
                                  : *format == 'c'          ? 4
                                                            : 8))
            return false;
    }
    return true;
}

// False when the store writes part of the buffer and is not simply an argument.
static bool note_store(Pointers *pointers, const Inst *store, const Inst *call, Buffer *buffer,
                       bool *fills_buffer) {
    Range offset;
    if (!pointer_of_access(pointers, store, &offset))
        return false;
    int64_t first = offset.low - buffer->start, end = first + store->memory.bytes;
    if (!is_exact_range(offset) || end <= 0 || first >= buffer->size)
        return true;
    int64_t inside = MAX(first, 0);
    if (!memchr(buffer->is_missing + inside, true, MIN(end, buffer->size) - inside))
        return true; // it is overwritten, and may belong to an object that had the place earlier
    if (first < 0 || end > buffer->size || !runs_whenever(store, call))
        return false;
    for (int64_t byte = first; byte < end; byte++) {
        buffer->missing -= buffer->is_missing[byte];
        buffer->is_missing[byte] = false;
    }
    fills_buffer[store->id] = true;
    return true;
}

bool find_buffer_stores(Pointers *pointers, const Inst *call, bool *fills_buffer) {
    const Arg *address = call_argument(call, PRINTF_BUFFER), *text = call_argument(call, PRINTF_FORMAT);
    const Pointer *pointer = address ? pointer_in(pointers, address) : NULL;
    if (!pointer)
        return true;
    const char *format = text ? literal_at(pointers->numbers.function, text->value) : NULL;
    Buffer buffer = {.start = pointer->offset.low};
    if (!format || !is_exact_range(pointer->offset) || !lay_out(format, &buffer))
        return false;
    const BasicBlock *block = call->block;
    const Inst *inst = call->previous;
    for (unsigned steps = 0; buffer.missing && steps < SEARCH_DISTANCE; steps++) {
        if (!inst) {
            if (block->predecessors.count != 1)
                return false;
            block = block->predecessors.items[0];
            inst = block->last;
            continue;
        }
        if (inst->op == IR_STORE && touches_local_memory(inst) &&
            !note_store(pointers, inst, call, &buffer, fills_buffer))
            return false;
        inst = inst->previous;
    }
    return !buffer.missing;
}
