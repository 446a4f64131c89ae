// The stack frame: who may touch each byte, what it holds, and whether it is read again.
#pragma once

#include "rewriter/analysis/pointers.h"
#include "rewriter/target/memory.h"

// What a byte holds on every path: nothing known, a number, or a byte of a value.
typedef uint32_t Content;
enum { CONTENT_UNKNOWN = 1, CONTENT_NUMBER = 2, CONTENT_VALUE = CONTENT_NUMBER + 256 };

typedef struct {
    int32_t index;
    MemoryAccess memory;
    // It starts at first, first + stride, ... or last, from the bottom of the frame. An index with no
    // provable bound is taken to stay inside the frame.
    uint32_t first, last, stride;
    bool is_dead;      // a store that nothing reads
    Content *contents; // a load's, after find_frame_contents: of the bytes from `first` to its end at `last`
} FrameAccess;

// Words that one run-time index can reach, joined where such ranges overlap.
typedef struct {
    uint32_t first_word, end_word;
    int32_t index; // an instruction that indexes it
    bool has_indexed_store;
    unsigned smallest_access; // in bytes, of the indexed ones
} FrameArray;

typedef struct Frame {
    const Analysis *analysis;
    Pointers pointers;
    const char *obstacle; // why nothing can be said of the frame, or NULL
    int32_t obstacle_index;
    uint32_t words;
    VEC(FrameAccess) accesses; // in code order
    VEC(FrameArray) arrays;
    int32_t *array_of; // by word, or -1 where only fixed offsets reach it
    bool *is_used;     // by word
    bool has_contents;
    const struct Costs *costs; // see costs_of
} Frame;

void frame_build(const Analysis *analysis, Frame *frame);

// These fill in `is_dead` and `contents` (frame_contents.c). The second is left for those who need it.
void find_dead_stores(Frame *frame);
void find_frame_contents(Frame *frame);

// A content's four bytes as one source: a number, or a value (perhaps a word of a constant bank).
typedef struct {
    bool is_number;
    uint32_t number;
    ValueId value;
    unsigned byte; // where in the value the bytes start
} Contents;

// False unless the `count` bytes, at most four, are all numbers or consecutive bytes of one value.
bool join_contents(const Content *bytes, unsigned count, Contents *contents);

static inline bool is_indexed(const FrameAccess *access) {
    return access->first != access->last;
}

static inline uint32_t place_count(const FrameAccess *access) {
    return is_indexed(access) ? (access->last - access->first) / access->stride + 1 : 1;
}

static inline uint32_t end_word(const FrameAccess *access) {
    return (access->last + access->memory.bytes + 3) / 4;
}

static inline unsigned words_of(const FrameAccess *access) {
    return (access->memory.bytes + 3) / 4;
}
