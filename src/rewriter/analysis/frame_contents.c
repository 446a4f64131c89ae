// What each byte of the frame holds (forwards) and whether it will be read (backwards).
#include "base/bits.h"
#include "rewriter/analysis/frame.h"

enum { CONTENT_UNVISITED = 0 };

typedef struct {
    Frame *frame;
    const Cfg *cfg;
    size_t size;
    uint32_t *first_access; // by block
} Walk;

// Goes by provenance, so that copies of one value agree.
static Content content_of(const Bits *bits, ValueId id, unsigned byte) {
    const Bit *at = bits->at + 8 * byte;
    bool is_number = true, is_copy = at[0] > BIT_ONE && at[0] % 8 == 0;
    uint32_t number = 0;
    for (unsigned bit = 0; bit < 8; bit++) {
        is_number &= at[bit] <= BIT_ONE;
        is_copy &= at[bit] == at[0] + bit;
        number |= (at[bit] & 1) << bit;
    }
    return is_number ? CONTENT_NUMBER + number : CONTENT_VALUE + (is_copy ? at[0] / 8 : 4 * id + byte);
}

bool join_contents(const Content *bytes, unsigned count, Contents *contents) {
    *contents = (Contents){bytes[0] < CONTENT_VALUE, 0, (bytes[0] - CONTENT_VALUE) / 4,
                           (bytes[0] - CONTENT_VALUE) % 4};
    for (unsigned i = 0; i < count; i++) {
        if (contents->is_number ? bytes[i] < CONTENT_NUMBER || bytes[i] >= CONTENT_VALUE
                                : bytes[i] != bytes[0] + i || contents->byte + i > 3)
            return false;
        contents->number |= (bytes[i] - CONTENT_NUMBER) << 8 * i;
    }
    return true;
}

static void apply_store(const Analysis *analysis, const FrameAccess *store, Content *state) {
    if (is_indexed(store)) {
        for (uint32_t byte = store->first; byte < store->last + store->memory.bytes; byte++)
            state[byte] = CONTENT_UNKNOWN;
        return;
    }
    bool is_certain = !is_guarded(&analysis->kernel->code.items[store->index]);
    Bits bits;
    ValueId id = 0;
    for (unsigned byte = 0; byte < store->memory.bytes; byte++) {
        if (byte % 4 == 0) {
            id = operand_value(&analysis->values, store->index, store->memory.data, byte / 4);
            bits_of(analysis, id, &bits);
        }
        Content content = content_of(&bits, id, byte % 4), *held = &state[store->first + byte];
        *held = is_certain || *held == content ? content : CONTENT_UNKNOWN;
    }
}

// Returns whether `entry` changed.
static bool meet(Content *restrict entry, const Content *restrict state, size_t size) {
    if (entry[0] == CONTENT_UNVISITED)
        return memcpy(entry, state, size * sizeof *entry);
    Content changes = 0;
    for (size_t byte = 0; byte < size; byte++) {
        Content met = entry[byte] == state[byte] ? entry[byte] : CONTENT_UNKNOWN;
        changes |= met ^ entry[byte];
        entry[byte] = met;
    }
    return changes;
}

// The block's last visit leaves the loads with their final contents.
static const Content *flow_forwards(const Walk *walk, int32_t block, const Content *entry, Content *state) {
    if (walk->first_access[block] == walk->first_access[block + 1])
        return entry;
    const Analysis *analysis = walk->frame->analysis;
    memcpy(state, entry, walk->size * sizeof *state);
    for (uint32_t at = walk->first_access[block]; at < walk->first_access[block + 1]; at++) {
        FrameAccess *access = &walk->frame->accesses.items[at];
        size_t length = access->last - access->first + access->memory.bytes;
        if (access->memory.is_store) {
            apply_store(analysis, access, state);
            continue;
        }
        access->contents = access->contents ? access->contents : NEW_RAW(analysis->arena, Content, length);
        memcpy(access->contents, state + access->first, length * sizeof *state);
    }
    return state;
}

static void find_contents(const Walk *walk) {
    Arena *arena = walk->frame->analysis->arena;
    size_t blocks = walk->cfg->blocks.count;
    Content *entries = NEW_RAW(arena, Content, blocks * walk->size),
            *state = NEW_RAW(arena, Content, walk->size);
    bool *dirty = NEW(arena, bool, blocks);
    for (size_t block = 0; block < blocks; block++)
        entries[block * walk->size] = CONTENT_UNVISITED;
    for (size_t byte = 0; byte < walk->size; byte++)
        entries[byte] = CONTENT_UNKNOWN;
    for (dirty[0] = true; memchr(dirty, true, blocks);)
        VEC_EACH (block, &walk->cfg->order) {
            if (!dirty[*block])
                continue;
            dirty[*block] = false;
            const Content *exit = flow_forwards(walk, *block, entries + *block * walk->size, state);
            VEC_EACH (successor, &walk->cfg->blocks.items[*block].successors) {
                Content *entry = entries + *successor * walk->size;
                dirty[*successor] |= entry != exit && meet(entry, exit, walk->size);
            }
        }
}

static Walk walk_begin(Frame *frame) {
    const Cfg *cfg = &frame->analysis->cfg;
    Walk walk = {frame, cfg, 4 * (size_t)frame->words,
                 NEW(frame->analysis->arena, uint32_t, cfg->blocks.count + 1)};
    VEC_EACH (access, &frame->accesses)
        walk.first_access[cfg->block_of[access->index] + 1]++;
    for (size_t block = 0; block < cfg->blocks.count; block++)
        walk.first_access[block + 1] += walk.first_access[block];
    return walk;
}

void find_frame_contents(Frame *frame) {
    if (frame->has_contents || !frame->accesses.count)
        return;
    frame->has_contents = true;
    Walk walk = walk_begin(frame);
    find_contents(&walk);
}

// The bytes that the access may touch, in one word of a set.
static uint64_t bytes_in_word(const FrameAccess *access, uint32_t word) {
    uint32_t end = access->last + access->memory.bytes;
    return low_mask(end - 64 * word) & ~low_mask(access->first - MIN(access->first, 64 * word));
}

static void step_back(const Analysis *analysis, FrameAccess *access, uint64_t *live) {
    bool overwrites = !is_indexed(access) && !is_guarded(&analysis->kernel->code.items[access->index]);
    uint64_t read_later = 0;
    for (uint32_t word = access->first / 64; 64 * word < access->last + access->memory.bytes; word++) {
        uint64_t bytes = bytes_in_word(access, word);
        read_later |= live[word] & bytes;
        live[word] = !access->memory.is_store ? live[word] | bytes
                     : overwrites             ? live[word] & ~bytes
                                              : live[word];
    }
    access->is_dead = access->memory.is_store && !read_later;
}

void find_dead_stores(Frame *frame) {
    if (!frame->accesses.count)
        return;
    Walk walk = walk_begin(frame);
    const Analysis *analysis = frame->analysis;
    const Cfg *cfg = walk.cfg;
    size_t words = words_for_bits((unsigned)walk.size);
    uint64_t *entries = NEW(analysis->arena, uint64_t, cfg->blocks.count * words),
             *live = NEW_RAW(analysis->arena, uint64_t, words);
    for (uint64_t grown = 1; grown;) {
        grown = 0;
        for (size_t position = cfg->order.count; position-- > 0;) {
            int32_t block = cfg->order.items[position];
            for (size_t word = 0; word < words; word++) {
                live[word] = 0;
                VEC_EACH (successor, &cfg->blocks.items[block].successors)
                    live[word] |= entries[*successor * words + word];
            }
            for (uint32_t at = walk.first_access[block + 1]; at-- > walk.first_access[block];)
                step_back(analysis, &frame->accesses.items[at], live);
            for (size_t word = 0; word < words; word++) {
                grown |= live[word] ^ entries[block * words + word];
                entries[block * words + word] = live[word];
            }
        }
    }
}
