// Where a word is packed from bytes or halves that were all computed alike from other packed words, this
// computes the word whole.
#include "rewriter/analysis/demand.h"
#include "rewriter/analysis/forecast.h"
#include "rewriter/passes/packed.h"
#include "rewriter/passes/packed_tree.h"

typedef struct {
    Inst *inst; // it puts the lanes together
    Tree tree;
    // By node.
    Builder *places;
    Value **words;
} PackedWord;

typedef VEC(PackedWord) PackedWords;

static bool is_byte_mask(const Value *value) {
    return value->is_constant && value->constant && value->constant == (value->constant & 0x01010101) * 0xff;
}

// No word is packed without a permute, a shift by whole bytes or a mask of whole bytes.
static bool moves_bytes(const Function *function) {
    EACH_BLOCK (block, function)
        EACH_INST (inst, block) {
            if (inst->op == IR_PERMUTE)
                return true;
            for (unsigned i = 0; (inst->op == IR_SUM || inst->op == IR_LOGIC) && i < inst->input_count; i++)
                if ((inst->args[i].shift && inst->args[i].shift % 8 == 0) ||
                    (inst->op == IR_LOGIC && is_byte_mask(inst->args[i].value)))
                    return true;
        }
    return false;
}

// Whether it only puts a word together from several values, and all of that word varies.
static bool packs_word(const BitFacts *facts, const Inst *inst, Bits *bits) {
    const Value *word = inst->result_count == 1 ? inst->results[0] : NULL;
    if (!word || word->file != FILE_GENERAL || inst->effects || inst->op == IR_PHI || is_plain_copy(inst) ||
        !has_copied_bits(facts, word) || known_mask(known_of_output(facts, word)))
        return false;
    *bits = output_bits(facts, word);
    return origin_value(facts, bits->at[0]) != origin_value(facts, bits->at[31]);
}

static PackedWords find_packed_words(Arena *arena, const Function *function) {
    Tree tree = {find_bits(arena, function), number_insts(arena, function),
                 .nodes = NEW_RAW(arena, Node, MAX_NODES)};
    const uint32_t *demanded = NULL;
    PackedWords words = {0};
    EACH_BLOCK (block, function)
        EACH_INST (inst, block) {
            Bits bits;
            if (!packs_word(tree.facts, inst, &bits) ||
                !(grow_tree(&tree, &bits, 16) || grow_tree(&tree, &bits, 8)))
                continue;
            demanded = demanded ? demanded : find_demand(arena, function, NULL);
            PackedWord word = {inst, .tree = tree};
            word.tree.nodes = arena_copy(arena, tree.nodes, tree.node_count * sizeof(Node));
            if (demanded[inst->results[0]->id] == UINT32_MAX)
                VEC_PUSH(arena, &words, word);
        }
    return words;
}

// The lanes' top bits are left out of the addition, so that no carry crosses into the next lane.
static Value *build_lane_sum(Builder *builder, uint32_t top_bits, Value *a, Value *b) {
    Value *low_a = build_and(builder, a, ~top_bits), *low_b = build_and(builder, b, ~top_bits);
    Value *sum = build_add(builder, whole(low_a), whole(low_b));
    Value *tops = build_logic(builder, (TABLE_A ^ TABLE_C) & TABLE_B, a, number(builder, top_bits).value, b);
    return build_logic(builder, TABLE_A ^ TABLE_B, sum, tops, number(builder, 0).value);
}

// a + b is twice their common bits plus those that differ, and also twice their union less those.
static Value *build_lane_average(Builder *builder, bool rounds_up, uint32_t low_bits, Value *a, Value *b) {
    Value *differing =
        build_logic(builder, (TABLE_A ^ TABLE_C) & TABLE_B, a, number(builder, ~low_bits).value, b);
    Value *base = build_logic(builder, rounds_up ? TABLE_A | TABLE_B : TABLE_A & TABLE_B, a, b,
                              number(builder, 0).value);
    Arg half = field(differing, 1, 31, false);
    return build_add(builder, whole(base), rounds_up ? negation(half) : half);
}

// The instructions that a node becomes.
static unsigned length_of(const Node *node, const Features *features) {
    switch (node->kind) {
    case NODE_WORD:
    case NODE_PHI:
        return 0;
    case NODE_SUM:
        return 6 - features->has_three_input_logic;
    case NODE_AVERAGE_DOWN:
        return features->has_three_input_logic ? 3 : 5;
    case NODE_AVERAGE_UP:
        return 5 - features->has_three_input_logic;
    default:
        return 1;
    }
}

// A leaf is made by `user`, where it is needed.
static Value *build_node(PackedWord *word, unsigned index, Builder *user) {
    const Node *node = &word->tree.nodes[index];
    if (node->kind == NODE_CONSTANT)
        return number(user, node->detail).value;
    if (node->kind == NODE_WORD)
        return node->values[0];
    if (node->kind == NODE_SHUFFLE)
        return build_permute(user, node->detail, node->values[0],
                             node->values[1] ? node->values[1] : number(user, 0).value);
    if (word->words[index])
        return word->words[index];
    Builder *builder = &word->places[index];
    Value *a = build_node(word, node->inputs[0], builder), *b = build_node(word, node->inputs[1], builder);
    uint32_t low_bits = word->tree.width == 8 ? 0x01010101 : 0x00010001;
    if (node->kind == NODE_SELECT)
        word->words[index] = build_select(builder, whole(node->values[0]), a, b);
    else if (node->kind == NODE_SUM)
        word->words[index] = build_lane_sum(builder, low_bits << (word->tree.width - 1), a, b);
    else
        word->words[index] = build_lane_average(builder, node->kind == NODE_AVERAGE_UP, low_bits, a, b);
    return word->words[index];
}

// Its inputs are undefined for now.
static Value *build_phi(Function *function, BasicBlock *block) {
    Arg inputs[MAX_PHI_INPUTS];
    for (size_t i = 0; i < block->predecessors.count; i++)
        inputs[i] = whole(new_value(function, FILE_GENERAL));
    Builder builder = {function, block, .next = block->first};
    return build_operation(&builder, IR_PHI, 0, inputs, block->predecessors.count);
}

static void build_word(Arena *arena, Function *function, PackedWord *word) {
    const Node *nodes = word->tree.nodes;
    unsigned count = word->tree.node_count;
    word->places = NEW(arena, Builder, count);
    word->words = NEW(arena, Value *, count);
    for (unsigned i = 0; i < count; i++)
        if (nodes[i].kind == NODE_PHI)
            word->words[i] = build_phi(function, nodes[i].site->block);
        else if (!is_leaf(&nodes[i]))
            word->places[i] = builder_after(function, nodes[i].site);
    build_node(word, 0, NULL);
    for (unsigned i = 0; i < count; i++)
        for (unsigned input = 0; nodes[i].kind == NODE_PHI && input < nodes[i].input_count; input++) {
            Builder builder = builder_at_end(function, nodes[i].site->block->predecessors.items[input]);
            set_arg(&word->words[i]->def->args[input], build_node(word, nodes[i].inputs[input], &builder));
        }
}

static void describe_word(Arena *arena, const Target *target, const PackedWord *word, Replacement *change) {
    const Node *nodes = word->tree.nodes;
    VEC_PUSH(arena, &change->replaced, word->inst);
    if (word->inst->guard && !is_undefined(word->inst->olds[0].value)) {
        VEC_PUSH(arena, &change->inputs, word->inst->guard->value);
        VEC_PUSH(arena, &change->inputs, word->inst->olds[0].value);
        change->new_run += block_frequency(word->inst->block);
    }
    for (const Node *node = nodes; node < nodes + word->tree.node_count; node++) {
        for (unsigned i = 0; i < 2 && node->values[i]; i++)
            VEC_PUSH(arena, &change->inputs, node->values[i]);
        if (is_leaf(node))
            continue;
        const BasicBlock *block = node->site->block;
        change->new_run += length_of(node, &target->features) * block_frequency(block);
        for (unsigned i = 0; i < node->input_count; i++)
            if (is_leaf(&nodes[node->inputs[i]]))
                change->new_run +=
                    length_of(&nodes[node->inputs[i]], &target->features) *
                    block_frequency(node->kind == NODE_PHI ? block->predecessors.items[i] : block);
    }
}

static bool compute_words_whole(Arena *scratch, Function *function, const Target *target, Remarks *remarks) {
    PackedWords words = find_packed_words(scratch, function);
    if (!words.count)
        return false;
    Replacement change = {0};
    VEC_EACH (word, &words)
        describe_word(scratch, target, word, &change);
    double saved;
    foresee_replacement(scratch, function, &change, &saved);
    // A word takes fewer registers than its lanes, so only code that is short of them already is left alone.
    if (saved <= 0 || find_pressures(scratch, function).most.general > values_allowed(function, target))
        return false;
    Finding *finding = add_remark(remarks, PASS_PACKED, words.items->inst,
                                  "the bytes or halves of a word are computed one by one",
                                  "select whole words, and use __vadd4, __vhaddu4 or __vavgu4 on them");
    finding->fixed = true;
    finding->outcome =
        arena_printf(remarks->arena, "computed %zu word%s whole", words.count, words.count == 1 ? "" : "s");
    finding->gain = saved / insts_run(function) / 2;
    VEC_EACH (word, &words)
        build_word(scratch, function, word);
    // Only now, as one word may be computed from another.
    VEC_EACH (word, &words)
        replace_inst(function, word->inst, word->words);
    remove_dead_code(function);
    return true;
}

bool pack_lanes(Function *function, const Target *target, Remarks *remarks) {
    if (!moves_bytes(function))
        return false;
    Arena *scratch = arena_child(function->arena);
    bool changed = compute_words_whole(scratch, function, target, remarks);
    arena_free(scratch);
    return changed;
}
