#include "rewriter/passes/stack/selection.h"

double register_access_length(const FrameAccess *access) {
    if (!is_indexed(access))
        return access->bytes < 4;
    uint32_t places = place_count(access);
    if (access->bytes < 4 || places > MAX_SELECTED_PLACES)
        return -1;
    return access->is_store ? places * (1 + words_of(access))
                            : selection_depth(access) + (places - 1) * words_of(access);
}

// The tree only computes, so it needs no guard.
Selection selection_begin(const FrameOffsets *offsets, const FrameAccess *load) {
    return (Selection){builder_before(offsets->frame->function, load->inst), load,
                       .index = build_index(offsets, load)};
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
    if (!selection->tests[bit])
        selection->tests[bit] = build_test_bit(&selection->builder, selection->index.value, bit);
    Value *set = select_among(selection, leaves, with_bit);
    Value *clear = select_among(selection, leaves, places & ~with_bit);
    return build_select(&selection->builder, whole(selection->tests[bit]), set, clear);
}

Value *build_selection(Selection *selection, Value *const *leaves) {
    return select_among(selection, leaves, (uint32_t)low_mask(place_count(selection->load)));
}

Value *build_place_test(Builder *builder, const FrameAccess *access, Index index, uint32_t place) {
    return build_compare(builder, IF_EQUAL, true, whole(index.value),
                         number(builder, index_at(index, access, place)), access->inst->guard);
}
