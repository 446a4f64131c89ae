#include "rewriter/passes/stack_selection.h"

typedef struct {
    FrameEdit *change;
    const FrameAccess *access;
    Selection *selection;
    const Source *leaves;
    Builder *builder;
    unsigned levels[32]; // a temporary for each depth
} Tree;

static uint32_t index_value(const Tree *tree, unsigned place) {
    return tree->access->first + place * tree->access->stride - (uint32_t)tree->selection->index.addend;
}

static unsigned predicate_for_bit(Tree *tree, unsigned bit) {
    Selection *selection = tree->selection;
    if (!selection->predicates[bit]) {
        selection->predicates[bit] =
            (uint8_t)(1 + take_predicate(tree->change, tree->access, &selection->taken));
        build_test_bits(tree->builder, selection->predicates[bit] - 1U, selection->index.reg, 1U << bit,
                        tree->change->scratch + 1);
    }
    return selection->predicates[bit] - 1U;
}

// Splits the set of places by the lowest bit of the index that tells them apart.
static Source select_among(Tree *tree, uint32_t places, unsigned depth) {
    unsigned first = (unsigned)__builtin_ctz(places);
    uint32_t differing = 0, with_bit = 0;
    bool is_alike = true;
    for (uint32_t rest = places; rest; rest &= rest - 1) {
        differing |= index_value(tree, first) ^ index_value(tree, (unsigned)__builtin_ctz(rest));
        is_alike &= !memcmp(&tree->leaves[first], &tree->leaves[__builtin_ctz(rest)], sizeof(Source));
    }
    if (is_alike)
        return tree->leaves[first];
    unsigned bit = (unsigned)__builtin_ctz(differing);
    for (uint32_t rest = places; rest; rest &= rest - 1)
        with_bit |= (index_value(tree, (unsigned)__builtin_ctz(rest)) >> bit & 1) << __builtin_ctz(rest);
    Source set = select_among(tree, with_bit, depth),
           clear = select_among(tree, places & ~with_bit, depth + 1);
    if (!tree->levels[depth])
        tree->levels[depth] = take_temporary(tree->change);
    build_select(tree->builder, tree->levels[depth], predicate_for_bit(tree, bit), set, clear);
    return from_register(tree->levels[depth]);
}

void build_selection(FrameEdit *change, const FrameAccess *access, Selection *selection, const Source *leaves,
                     unsigned to, Builder *builder) {
    // The tree only computes, so it needs no guard; its temporaries are free again afterwards.
    Builder unguarded = builder_begin(builder->arena, builder->arch, NULL);
    Tree tree = {change, access, selection, leaves, &unguarded, {0}};
    unsigned next_temporary = change->next_temporary;
    Source result = select_among(&tree, (uint32_t)low_mask(place_count(access)), 0);
    change->next_temporary = next_temporary;
    VEC_EACH (instruction, &unguarded.code)
        VEC_PUSH(builder->arena, &builder->code, *instruction);
    builder->failed |= unguarded.failed;
    build_move(builder, to, result);
}
