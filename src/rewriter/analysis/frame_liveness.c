// Which bytes of the frame will be read: a backward data-flow analysis.
#include "base/bits.h"
#include "rewriter/analysis/frame.h"

// The bytes that the access may touch, in one word of a set.
static uint64_t touched_bytes(const FrameAccess *access, uint32_t word) {
    uint32_t end = access->last + access->bytes;
    return low_mask(end - 64 * word) & ~low_mask(access->first - MIN(access->first, 64 * word));
}

void step_back(const FrameAccess *access, uint64_t *live) {
    for (uint32_t word = access->first / 64; 64 * word < access->last + access->bytes; word++)
        if (!access->is_store)
            live[word] |= touched_bytes(access, word);
        else if (overwrites(access))
            live[word] &= ~touched_bytes(access, word);
}

static void judge_store(FrameAccess *store, const uint64_t *live) {
    store->is_dead = true;
    for (uint32_t word = store->first / 64; 64 * word < store->last + store->bytes; word++)
        store->is_dead &= !(live[word] & touched_bytes(store, word));
    uint64_t others = live[store->first / 64] & ~touched_bytes(store, store->first / 64);
    store->shares_word = holds_word(&others, store->first % 64 / 4);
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
