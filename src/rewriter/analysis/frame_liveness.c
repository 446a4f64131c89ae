// Which bytes of the frame will be read: a backward data-flow analysis.
#include "base/bits.h"
#include "rewriter/analysis/frame.h"

void step_back(const FrameAccess *access, uint64_t *live) {
    if (access->is_store && !overwrites(access))
        return;
    for (uint32_t place = 0; place < place_count(access); place++)
        for (uint32_t byte = 0; byte < access->bytes; byte++)
            bits_put(live, start_of(access, place) + byte, !access->is_store);
}

static bool holds_any(const uint64_t *live, uint32_t first, uint32_t end) {
    while (first < end && !bits_hold(live, first))
        first++;
    return first < end;
}

static void judge_store(FrameAccess *store, const uint64_t *live) {
    uint32_t end = store->last + store->bytes;
    store->is_dead = !holds_any(live, store->first, end);
    store->shares_word =
        holds_any(live, store->first / 4 * 4, store->first) || holds_any(live, end, 4 * end_word(store));
}

// Returns whether a predecessor's set grew. The last visit leaves the stores with their final marks.
static bool visit_block(Frame *frame, const BasicBlock *block, uint64_t *live, size_t words) {
    const FrameBlock *accesses = &frame->blocks[block->id];
    memcpy(live, accesses->live_out, words * sizeof *live);
    for (size_t i = accesses->count; i-- > 0;) {
        if (accesses->items[i].is_store)
            judge_store(&accesses->items[i], live);
        step_back(&accesses->items[i], live);
    }
    bool grew = false;
    EACH_BLOCK_OF (predecessor, block->predecessors)
        for (size_t word = 0; word < words; word++) {
            uint64_t *set = &frame->blocks[predecessor->id].live_out[word];
            grew |= (live[word] & ~*set) != 0;
            *set |= live[word];
        }
    return grew;
}

void find_live_bytes(Frame *frame) {
    const Function *function = frame->function;
    size_t words = words_for_bits(4 * frame->words);
    uint64_t *live = NEW_RAW(frame->arena, uint64_t, words);
    EACH_BLOCK (block, function)
        frame->blocks[block->id].live_out = NEW(frame->arena, uint64_t, words);
    for (bool grew = true; grew;) {
        grew = false;
        for (size_t rank = function->order.count; rank-- > 0;)
            grew |= visit_block(frame, function->order.items[rank], live, words);
    }
}
