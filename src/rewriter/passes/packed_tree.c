#include "rewriter/passes/packed_tree.h"

#include "rewriter/passes/packed.h"

// A shuffle whose step fails is a leaf after all, and without a limit such retreats would take exponential
// time.
enum { MAX_STEPS = 4 * MAX_NODES };

// How one lane is computed from two others.
typedef struct {
    NodeKind kind;
    Value *predicate;
    Inst *site;
    Term inputs[2];
} Step;

static unsigned lane_count(const Tree *tree) {
    return 32 / tree->width;
}

static bool term_at(const Tree *tree, Bits bits, unsigned from, Term *term) {
    *term = (Term){.first = bits.at[from] > BIT_ONE ? bits.at[from] : BIT_ZERO};
    for (unsigned at = 0; at < tree->width; at++) {
        Bit bit = bits.at[from + at];
        if (term->first ? bit != term->first + at : bit > BIT_ONE)
            return false;
        term->constant |= term->first ? 0 : bit << at;
    }
    return origin_position(term->first) + tree->width <= 32;
}

static bool term_of_input(const Tree *tree, const Arg *input, unsigned from, Term *term) {
    if (input->negated || !term_at(tree, input_bits(tree->facts, input), from, term))
        return false;
    const Value *word = origin_word(tree->facts, term->first);
    term->has_run = word && word->def->guard && runs_whenever(word->def, input->user);
    return true;
}

// A guarded write and a select are both seen as `predicate ? inputs[0] : inputs[1]`.
static bool choose_by(const Arg *predicate, Term taken, Term other, Step *step) {
    step->kind = NODE_SELECT;
    step->predicate = predicate->value;
    step->inputs[predicate->negated] = taken;
    step->inputs[!predicate->negated] = other;
    return predicate->value->file == FILE_PREDICATE && step->site->result_count == 1;
}

static bool guarded_step(const Tree *tree, const Value *word, unsigned from, Step *step) {
    Term taken, other;
    if (!term_at(tree, output_bits(tree->facts, word), from, &taken) ||
        !term_at(tree, bits_of(tree->facts, word->def->olds[result_number(word)].value), from, &other))
        return false;
    const Value *origin = origin_word(tree->facts, taken.first);
    taken.has_run = origin && origin->def->guard && runs_whenever(origin->def, word->def);
    return choose_by(word->def->guard, taken, other, step);
}

static bool select_step(const Tree *tree, const Inst *select, unsigned from, Step *step) {
    Term taken, other;
    return term_of_input(tree, &select->args[0], from, &taken) &&
           term_of_input(tree, &select->args[1], from, &other) &&
           choose_by(&select->args[2], taken, other, step);
}

// The lane is the low bits of a + b; or the bits above the lowest of a + b or a + b + 1, with a and b no
// wider than a lane.
static bool sum_step(const Tree *tree, const Inst *sum, unsigned from, Step *step) {
    step->kind = from ? NODE_AVERAGE_DOWN : NODE_SUM;
    unsigned count = 0;
    EACH_INPUT (input, sum) {
        Known known = known_of_input(tree->facts, input);
        if (step->kind == NODE_AVERAGE_DOWN && sum->input_count == 3 && known.ones == 1 && known.zeros == ~1U)
            step->kind = NODE_AVERAGE_UP;
        else if (count == 2 || (from && !(known.zeros >> tree->width & 1)) ||
                 !term_of_input(tree, input, 0, &step->inputs[count++]))
            return false;
    }
    return count == 2 && from <= 1 && sum->result_width >= from + tree->width;
}

static bool find_step(const Tree *tree, Term term, Step *step) {
    const Value *word = origin_word(tree->facts, term.first);
    if (!word || word->def->effects & (EFFECT_PINNED | EFFECT_CONTROL))
        return false;
    Inst *def = word->def;
    unsigned from = origin_position(term.first);
    *step = (Step){NODE_PHI, .site = def};
    if (def->op == IR_PHI)
        return true;
    if (def->guard && !term.has_run && !is_undefined(def->olds[result_number(word)].value))
        return guarded_step(tree, word, from, step);
    return operation_of(word) && ((def->op == IR_SELECT && select_step(tree, def, from, step)) ||
                                  (def->op == IR_SUM && sum_step(tree, def, from, step)));
}

// Constants, a word as it is, or bytes of at most two words.
static bool match_leaf(const Tree *tree, Node *node) {
    uint32_t constant = 0, selector = 0;
    unsigned constants = 0;
    for (unsigned byte = 0; byte < 4; byte++) {
        unsigned inside = byte * 8 % tree->width;
        Term term = node->lanes[byte * 8 / tree->width];
        Value *word = origin_word(tree->facts, term.first);
        unsigned side = node->values[0] && node->values[0] != word;
        constant |= (term.constant >> inside & 0xff) << 8 * byte;
        constants += !term.first;
        if (term.first && (term.first % 8 || !word || (node->values[side] && node->values[side] != word)))
            return false;
        node->values[side] = word;
        selector |= (4 * side + (origin_position(term.first) + inside) / 8) << 4 * byte;
    }
    node->kind = constants ? NODE_CONSTANT : selector == 0x3210 ? NODE_WORD : NODE_SHUFFLE;
    node->detail = constants ? constant : selector;
    return constants % 4 == 0;
}

static bool grow(Tree *tree, const Term *lanes, unsigned *number);

static bool grow_phi(Tree *tree, Node *node) {
    const BasicBlock *block = node->site->block;
    if (block->predecessors.count > MAX_PHI_INPUTS || block->is_return_site)
        return false;
    node->input_count = block->predecessors.count;
    for (unsigned i = 0; i < node->input_count; i++) {
        Term lanes[MAX_LANES] = {0};
        for (unsigned lane = 0; lane < lane_count(tree); lane++) {
            Bit first = node->lanes[lane].first;
            const Value *input = origin_word(tree->facts, first)->def->args[i].value;
            if (!term_at(tree, bits_of(tree->facts, input), origin_position(first), &lanes[lane]))
                return false;
        }
        // A shuffle would go at the end of the predecessor.
        const Inst *last = block->predecessors.items[i]->last;
        if ((last && last->effects & EFFECT_PINNED) || !grow(tree, lanes, &node->inputs[i]))
            return false;
    }
    return true;
}

static bool have_same_word(const Tree *tree, Term a, Term b) {
    return origin_value(tree->facts, a.first) == origin_value(tree->facts, b.first);
}

// Sums commute, and the compiler may have swapped the operands of some lanes.
static bool is_swapped(const Tree *tree, const Step *first, const Step *step) {
    return step->kind < NODE_SELECT && !have_same_word(tree, step->inputs[0], first->inputs[0]) &&
           (have_same_word(tree, step->inputs[1], first->inputs[0]) ||
            have_same_word(tree, step->inputs[0], first->inputs[1]));
}

static bool grow_step(Tree *tree, Node *node) {
    Step first = {0}, step;
    Term inputs[2][MAX_LANES] = {0};
    unsigned lanes = lane_count(tree);
    for (unsigned lane = 0; lane < lanes; lane++) {
        if (!find_step(tree, node->lanes[lane], &step))
            return false;
        first = lane ? first : step;
        if (step.kind != first.kind || step.predicate != first.predicate ||
            step.site->block != first.site->block)
            return false;
        if (!lane || tree->numbers[step.site->id] > tree->numbers[node->site->id])
            node->site = step.site;
        bool swapped = is_swapped(tree, &first, &step);
        inputs[swapped][lane] = step.inputs[0];
        inputs[!swapped][lane] = step.inputs[1];
    }
    node->kind = first.kind;
    node->values[0] = first.predicate;
    if (node->kind == NODE_PHI)
        return grow_phi(tree, node);
    double saving = node->kind == NODE_SELECT ? lanes - 1.0
                    : node->kind == NODE_SUM  ? lanes - 6.0
                                              : 2.0 * lanes - 4;
    tree->saving += saving * block_frequency(node->site->block);
    node->input_count = 2;
    return grow(tree, inputs[0], &node->inputs[0]) && grow(tree, inputs[1], &node->inputs[1]);
}

static bool has_lanes(const Node *node, const Term *lanes) {
    for (unsigned i = 0; i < MAX_LANES; i++)
        if (node->lanes[i].first != lanes[i].first || node->lanes[i].constant != lanes[i].constant ||
            node->lanes[i].has_run != lanes[i].has_run)
            return false;
    return true;
}

// Finds or makes the node for these lanes. One that a loop leads back to is found before it is complete.
static bool grow(Tree *tree, const Term *lanes, unsigned *number) {
    for (*number = 0; *number < tree->node_count; ++*number)
        if (has_lanes(&tree->nodes[*number], lanes))
            return true;
    if (tree->node_count == MAX_NODES)
        return false;
    Node *node = &tree->nodes[tree->node_count++], leaf = {0};
    memcpy(leaf.lanes, lanes, sizeof leaf.lanes);
    *node = leaf;
    bool may_be_leaf = match_leaf(tree, &leaf);
    double saving = tree->saving;
    if ((!may_be_leaf || leaf.kind == NODE_SHUFFLE) && tree->steps++ < MAX_STEPS && grow_step(tree, node))
        return true;
    tree->node_count = *number + may_be_leaf;
    tree->saving = saving + (leaf.kind == NODE_WORD ? lane_count(tree) - 1.0 : -1);
    *node = leaf;
    return may_be_leaf;
}

bool grow_tree(Tree *tree, const Bits *bits, unsigned width) {
    tree->width = width;
    tree->node_count = tree->steps = 0;
    tree->saving = lane_count(tree) - 1;
    Term lanes[MAX_LANES] = {0};
    for (unsigned lane = 0; lane < lane_count(tree); lane++)
        if (!term_at(tree, *bits, lane * width, &lanes[lane]))
            return false;
    unsigned root;
    return grow(tree, lanes, &root) && !is_leaf(tree->nodes) && tree->saving > 0;
}
