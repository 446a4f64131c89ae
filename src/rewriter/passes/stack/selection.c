#include "rewriter/passes/stack/selection.h"

FrameAccess covering_words(const FrameAccess *access) {
    FrameAccess cover = *access;
    cover.first = access->first / 4 * 4;
    cover.last = access->last / 4 * 4;
    cover.stride = cover.bytes = 4;
    return cover;
}

// The low bits repeat after four places.
unsigned varying_low_bits(const FrameAccess *access) {
    unsigned bits = 0;
    for (uint32_t place = 1; place < MIN(place_count(access), 4U); place++)
        bits |= (start_of(access, place) ^ access->first) & 3;
    return bits;
}

// A test and a shift for each such bit.
static unsigned length_within_word(const FrameAccess *access) {
    return 2 * (unsigned)__builtin_popcount(varying_low_bits(access));
}

static unsigned masked_store_length(const FrameAccess *store) {
    FrameAccess cover = covering_words(store);
    return 2 * place_count(&cover) + length_within_word(store) + 3;
}

bool stores_by_mask(const FrameAccess *store) {
    return moves_within_words(store) &&
           (place_count(store) > MAX_SELECTED_PLACES || masked_store_length(store) < 2 * place_count(store));
}

double register_access_length(const FrameAccess *access) {
    if (!is_indexed(access))
        return access->bytes < 4;
    FrameAccess words = moves_within_words(access) ? covering_words(access) : *access;
    if (place_count(&words) > MAX_SELECTED_PLACES)
        return -1;
    if (access->is_store)
        return stores_by_mask(access) ? masked_store_length(access)
                                      : place_count(access) * (1 + words_of(access));
    return selection_depth(&words) + (place_count(&words) - 1) * words_of(access) + (access->bytes < 4) +
           (moves_within_words(access) ? length_within_word(access) : 0);
}

// The tree only computes, so it needs no guard.
Selection selection_begin(const FrameOffsets *offsets, const FrameAccess *load) {
    return (Selection){builder_before(offsets->frame->function, load->inst), load,
                       .index = build_index(offsets, load)};
}

Value *test_index_bit(Selection *selection, unsigned bit) {
    if (!selection->tests[bit])
        selection->tests[bit] = build_test_bit(&selection->builder, selection->index.value, bit);
    return selection->tests[bit];
}

static uint32_t index_of_first(const Selection *selection, uint32_t places) {
    return index_at(selection->index, selection->load, (unsigned)__builtin_ctz(places));
}

// Splits the set of places by the lowest bit of the index that tells them apart.
static Value *select_among(Selection *selection, Value *const *leaves, uint32_t places) {
    Value *first = leaves[__builtin_ctz(places)];
    uint32_t differing = 0, with_bit = 0;
    bool is_alike = true;
    for (uint32_t rest = places; rest; rest &= rest - 1) {
        differing |= index_of_first(selection, places) ^ index_of_first(selection, rest);
        is_alike &= leaves[__builtin_ctz(rest)] == first;
    }
    if (is_alike)
        return first;
    unsigned bit = (unsigned)__builtin_ctz(differing);
    for (uint32_t rest = places; rest; rest &= rest - 1)
        with_bit |= (index_of_first(selection, rest) >> bit & 1) << __builtin_ctz(rest);
    Value *test = test_index_bit(selection, bit);
    Value *set = select_among(selection, leaves, with_bit);
    Value *clear = select_among(selection, leaves, places & ~with_bit);
    return build_select(&selection->builder, whole(test), set, clear);
}

Value *build_selection(Selection *selection, Value *const *leaves) {
    return select_among(selection, leaves, (uint32_t)low_mask(place_count(selection->load)));
}

Value *build_place_test(Builder *builder, const FrameAccess *access, Index index, uint32_t place) {
    return build_compare(builder, IF_EQUAL, true, whole(index.value),
                         number(builder, index_at(index, access, place)), access->inst->guard);
}
