// What each byte of the frame holds: a forward data-flow analysis.
#include "rewriter/analysis/frame.h"

#include "rewriter/ir/edit.h"

// A byte of a constant bank is the same whether it was read as an operand or by a load of any width.
static Content byte_of_value(const Value *value, unsigned byte) {
    if (value->file == FILE_BANK)
        return bank_content(value->bank, value->bank_offset + byte);
    Content own = CONTENT_VALUE + bit_of(value, 8 * byte) / 8;
    const Inst *load = value->def;
    if (!load || !reads_plain_bank(load) || load->guard || byte >= load->memory.bytes)
        return own;
    uint32_t offset = (uint32_t)load->memory.offset, term;
    for (const Arg *input = load->args; input < load->args + INPUT_DATA; input++) {
        if (!is_whole(input) || !constant_of(input->value, &term))
            return own;
        offset += term;
    }
    return offset > UINT16_MAX || offset % load->memory.bytes
               ? own
               : bank_content(load->memory.bank, offset + 4 * result_number(value) + byte);
}

// Goes by provenance, so that copies of one value agree.
static Content content_of(const BitFacts *facts, const Bits *bits, const Value *value, unsigned byte) {
    const Bit *at = bits->at + 8 * byte;
    bool is_number = true, is_copy = at[0] > BIT_ONE && origin_position(at[0]) % 8 == 0;
    uint32_t number = 0;
    for (unsigned bit = 0; bit < 8; bit++) {
        is_number &= at[bit] <= BIT_ONE;
        is_copy &= at[bit] == at[0] + bit;
        number |= (at[bit] & 1) << bit;
    }
    if (is_number)
        return CONTENT_NUMBER + number;
    const Value *origin = is_copy ? origin_value(facts, at[0]) : NULL;
    return origin ? byte_of_value(origin, origin_position(at[0]) / 8) : byte_of_value(value, byte);
}

bool join_contents(const Frame *frame, const Content *bytes, unsigned count, Contents *contents) {
    *contents = (Contents){0};
    if (bytes[0] >= CONTENT_VALUE) {
        Bit origin = 8 * (bytes[0] - CONTENT_VALUE);
        contents->value = origin_value(frame->pointers.numbers.bits, origin);
        contents->byte = origin_position(origin) / 8;
    } else if (bytes[0] >= CONTENT_BANK) {
        uint32_t offset = offset_of_content(bytes[0]);
        contents->value = bank_word(frame->function, bank_of_content(bytes[0]), offset / 4 * 4);
        contents->byte = offset % 4;
    }
    for (unsigned i = 0; i < count; i++) {
        if (contents->value ? bytes[i] != bytes[0] + i || contents->byte + i > 3
                            : bytes[i] < CONTENT_NUMBER || bytes[i] >= CONTENT_BANK)
            return false;
        contents->number |= (bytes[i] - CONTENT_NUMBER) << 8 * i;
    }
    return true;
}

static void apply_store(const BitFacts *facts, const FrameAccess *store, Content *state) {
    if (is_indexed(store)) {
        for (uint32_t byte = store->first; byte < store->last + store->bytes; byte++)
            state[byte] = CONTENT_UNKNOWN;
        return;
    }
    for (unsigned part = 0; part < words_of(store); part++) {
        const Value *data = store->inst->args[INPUT_DATA + part].value;
        Bits bits = bits_of(facts, data);
        for (unsigned byte = 0; byte < MIN(store->bytes, 4U); byte++) {
            Content content = content_of(facts, &bits, data, byte),
                    *held = &state[store->first + 4 * part + byte];
            *held = overwrites(store) || *held == content ? content : CONTENT_UNKNOWN;
        }
    }
}

// The block's last visit leaves the loads with their final contents.
static void flow_through(Frame *frame, const BasicBlock *block, Content *state) {
    VEC_EACH (access, &frame->blocks[block->id]) {
        size_t length = access->last - access->first + access->bytes;
        if (access->is_store) {
            apply_store(bits_for(&frame->pointers.numbers), access, state);
            continue;
        }
        access->contents = access->contents ? access->contents : NEW_RAW(frame->arena, Content, length);
        memcpy(access->contents, state + access->first, length * sizeof *state);
    }
}

// Returns whether `*entry` changed. It is NULL until a path reaches the block.
static bool meet(Arena *arena, Content **entry, const Content *state, size_t size) {
    bool changed = !*entry;
    if (!*entry)
        *entry = arena_copy(arena, state, size * sizeof *state);
    for (size_t byte = 0; byte < size; byte++)
        if ((*entry)[byte] != state[byte] && (*entry)[byte] != CONTENT_UNKNOWN) {
            (*entry)[byte] = CONTENT_UNKNOWN;
            changed = true;
        }
    return changed;
}

void find_frame_contents(Frame *frame) {
    const Function *function = frame->function;
    Arena *arena = frame->arena;
    size_t size = 4 * (size_t)frame->words, blocks = function->blocks.count;
    Content **entries = NEW(arena, Content *, blocks), *state = NEW_RAW(arena, Content, size);
    bool *is_dirty = NEW(arena, bool, blocks);
    for (size_t byte = 0; byte < size; byte++)
        state[byte] = CONTENT_UNKNOWN;
    is_dirty[0] = meet(arena, &entries[0], state, size);
    while (memchr(is_dirty, true, blocks))
        EACH_BLOCK (block, function) {
            if (!is_dirty[block->id])
                continue;
            is_dirty[block->id] = false;
            memcpy(state, entries[block->id], size * sizeof *state);
            flow_through(frame, block, state);
            EACH_BLOCK_OF (successor, block->successors)
                is_dirty[successor->id] |= meet(arena, &entries[successor->id], state, size);
        }
}
