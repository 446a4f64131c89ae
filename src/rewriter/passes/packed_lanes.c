// Where a word is packed from bytes or halves that were all computed alike from other packed words, this
// computes the word whole. It follows the lanes back through selects, sums, averages and loops.
#include "flow/transfer.h"
#include "rewriter/passes/packed.h"

enum { MAX_LANES = 4, MAX_NODES = 96, MAX_PHI_INPUTS = 4, NO_NODE = -1 };

// Where a lane comes from: the Bit that is its lowest, the others following it; or a constant.
typedef struct {
    Bit first; // BIT_ZERO for a constant
    uint32_t constant;
} Term;

typedef struct {
    Term lanes[MAX_LANES];
} Pack;

typedef enum { NODE_CONSTANT, NODE_WORD, NODE_SHUFFLE, NODE_SELECT, NODE_ARITHMETIC, NODE_PHI } NodeKind;

// A word to be computed.
typedef struct {
    Pack pack;
    NodeKind kind;
    uint32_t detail;  // the constant, the selector, the predicate or the LaneArithmetic
    ValueId words[2]; // of the first three kinds
    int32_t place;    // the instruction that it follows, or a phi's block
    int inputs[MAX_PHI_INPUTS];
    unsigned reg; // 0 until it is built
} Node;

typedef struct {
    Packing *packing;
    const Analysis *analysis;
    unsigned width, lane_count;
    Node nodes[MAX_NODES];
    int node_count;
    double saving; // an estimate, in instructions run
    unsigned scratch;
} Tree;

// How one lane is computed from two others.
typedef struct {
    NodeKind kind;
    uint32_t detail;
    ValueId predicate;
    int32_t site;
    Term inputs[2];
} Step;

static bool term_at(const Bits *bits, unsigned from, unsigned width, Term *term) {
    *term = (Term){bits->at[from] > BIT_ONE ? bits->at[from] : BIT_ZERO, 0};
    for (unsigned at = 0; at < width; at++) {
        Bit bit = bits->at[from + at];
        if (term->first ? bit != term->first + at : bit > BIT_ONE)
            return false;
        term->constant |= term->first ? 0 : bit << at;
    }
    return term->first % 32 + width <= 32;
}

static bool term_of_value(const Tree *tree, ValueId id, unsigned from, Term *term) {
    Bits bits;
    bits_of(tree->analysis, id, &bits);
    return term_at(&bits, from, tree->width, term);
}

static bool term_of_input(const Tree *tree, const Input *input, unsigned from, Term *term) {
    Bits bits;
    input_bits(tree->analysis, input, &bits);
    return (!input->negated || input->is_constant) && term_at(&bits, from, tree->width, term);
}

// A guarded write and a select are both seen as `predicate ? inputs[0] : inputs[1]`.
static bool select_step(const Tree *tree, ValueId id, unsigned from, Step *step) {
    const Value *value = value_of(tree->analysis, id);
    const Instruction *instruction = &tree->analysis->kernel->code.items[value->site];
    const Operation *operation = tree->analysis->operations[value->site];
    bool merges = value->kind == VALUE_MERGE;
    const Operand *operand = merges ? NULL : &instruction->operands[operation->control];
    bool negated = merges ? instruction->guard_negated : operand->flags & OPERAND_INVERTED;
    step->kind = NODE_SELECT;
    step->predicate =
        operand_value(&tree->analysis->values, value->site, merges ? GUARD_OPERAND : operation->control, 0);
    step->detail = merges ? instruction->guard : operand->reg;
    if (!step->predicate ||
        value_of(tree->analysis, step->predicate)->location != LOCATION_PREDICATE + step->detail)
        return false;
    Term *taken = &step->inputs[negated], *other = &step->inputs[!negated];
    return merges
               ? term_of_value(tree, id - 1, from, taken) && term_of_value(tree, value->previous, from, other)
               : term_of_input(tree, &operation->inputs[0], from, taken) &&
                     term_of_input(tree, &operation->inputs[1], from, other);
}

// The lane is the low bits of a + b; or the bits above the lowest of a + b or a + b + 1, with a and b no
// wider than a lane.
static bool sum_step(const Tree *tree, const Operation *operation, unsigned from, Step *step) {
    step->kind = NODE_ARITHMETIC;
    step->detail = from ? LANES_AVERAGE_DOWN : LANES_SUM;
    unsigned count = 0;
    for (const Input *input = operation->inputs; input < operation->inputs + operation->input_count;
         input++) {
        if (step->detail == LANES_AVERAGE_DOWN && operation->input_count == 3 && input->is_constant &&
            input->constant == 1) {
            step->detail = LANES_AVERAGE_UP;
            continue;
        }
        if (count == 2 || (from && !(known_of_input(tree->analysis, input).zeros >> tree->width & 1)) ||
            !term_of_input(tree, input, 0, &step->inputs[count++]))
            return false;
    }
    return count == 2 && from <= 1 && operation->result_width >= from + tree->width;
}

static bool find_step(const Tree *tree, Term term, Step *step) {
    ValueId id = term.first / 32;
    if (!term.first || !can_keep(tree->analysis, id))
        return false;
    const Value *value = value_of(tree->analysis, id);
    *step = (Step){NODE_PHI, .site = value->site};
    if (value->kind == VALUE_PHI)
        return true;
    if (value->kind == VALUE_MERGE)
        return select_step(tree, id, term.first % 32, step);
    const Operation *operation = operation_of(tree->analysis, id);
    if (operation && operation->kind == OPERATION_SELECT)
        return select_step(tree, id, term.first % 32, step);
    return operation && operation->kind == OPERATION_SUM && sum_step(tree, operation, term.first % 32, step);
}

// Constants, a word as it is, or bytes of at most two words.
static bool match_leaf(const Tree *tree, Node *node) {
    uint32_t constant = 0, selector = 0;
    unsigned constants = 0;
    for (unsigned byte = 0; byte < 4; byte++) {
        unsigned lane = byte * 8 / tree->width, inside = byte * 8 % tree->width;
        Term term = node->pack.lanes[lane];
        ValueId word = term.first / 32;
        unsigned side = node->words[0] && node->words[0] != word;
        constant |= (term.constant >> inside & 0xff) << 8 * byte;
        constants += !term.first;
        if (term.first && (term.first % 8 || !can_keep(tree->analysis, word) ||
                           (node->words[side] && node->words[side] != word)))
            return false;
        node->words[side] = word;
        selector |= (4 * side + (term.first % 32 + inside) / 8) << 4 * byte;
    }
    node->kind = constants ? NODE_CONSTANT : selector == 0x3210 ? NODE_WORD : NODE_SHUFFLE;
    node->detail = constants ? constant : selector;
    return constants % 4 == 0;
}

static int grow(Tree *tree, const Pack *pack);

// Where control leaves a block, something can go before its last instruction or after it.
static bool can_append_to(const Tree *tree, const Block *block) {
    const Instruction *last = &tree->analysis->kernel->code.items[block->end - 1];
    return !ends_block(last) || (!register_result(&tree->analysis->values, block->end - 1) &&
                                 !is_call(last) && transfer_of(last) != TRANSFER_RETURN);
}

static bool grow_phi(Tree *tree, Node *node) {
    const Cfg *cfg = &tree->analysis->cfg;
    const Indices *predecessors = &cfg->blocks.items[node->place].predecessors;
    if (!node->place || predecessors->count > MAX_PHI_INPUTS)
        return false;
    for (size_t i = 0; i < predecessors->count; i++) {
        const Block *predecessor = &cfg->blocks.items[predecessors->items[i]];
        Pack pack = {0};
        for (unsigned lane = 0; lane < tree->lane_count; lane++) {
            Bit first = node->pack.lanes[lane].first;
            if (!predecessor->reachable ||
                !term_of_value(tree, phi_input(&tree->analysis->values, first / 32, i), first % 32,
                               &pack.lanes[lane]))
                return false;
        }
        if (!can_append_to(tree, predecessor) || (node->inputs[i] = grow(tree, &pack)) == NO_NODE)
            return false;
    }
    return true;
}

// Sums commute, and the compiler may have swapped the operands of some lanes.
static void align_operands(const Step *first, Step *step) {
    if (step->kind == NODE_ARITHMETIC && step->inputs[0].first / 32 != first->inputs[0].first / 32 &&
        (step->inputs[1].first / 32 == first->inputs[0].first / 32 ||
         step->inputs[0].first / 32 == first->inputs[1].first / 32)) {
        Term swapped = step->inputs[0];
        step->inputs[0] = step->inputs[1];
        step->inputs[1] = swapped;
    }
}

static bool grow_step(Tree *tree, Node *node) {
    const Analysis *analysis = tree->analysis;
    Step first = {0}, step;
    Pack inputs[2] = {0};
    for (unsigned lane = 0; lane < tree->lane_count; lane++) {
        if (!find_step(tree, node->pack.lanes[lane], &step))
            return false;
        first = lane ? first : step;
        if (step.kind != first.kind || step.detail != first.detail || step.predicate != first.predicate ||
            (step.kind == NODE_PHI ? step.site != first.site
                                   : analysis->cfg.block_of[step.site] != analysis->cfg.block_of[first.site]))
            return false;
        align_operands(&first, &step);
        node->place = MAX(node->place, step.site);
        inputs[0].lanes[lane] = step.inputs[0];
        inputs[1].lanes[lane] = step.inputs[1];
    }
    node->kind = first.kind;
    node->detail = first.detail;
    if (node->kind == NODE_PHI)
        return grow_phi(tree, node);
    const Instruction *last = &analysis->kernel->code.items[node->place];
    if (node->kind == NODE_SELECT &&
        analysis->values.first_result[node->place + 1] - analysis->values.first_result[node->place] >
            1U + is_guarded(last))
        return false; // it may change the predicate
    double lanes_cost = node->kind == NODE_SELECT   ? tree->lane_count - 1.0
                        : node->detail == LANES_SUM ? tree->lane_count - 6.0
                                                    : 2.0 * tree->lane_count - 4;
    tree->saving += lanes_cost * loop_frequency(block_at(&analysis->cfg, node->place));
    return (node->inputs[0] = grow(tree, &inputs[0])) != NO_NODE &&
           (node->inputs[1] = grow(tree, &inputs[1])) != NO_NODE;
}

// The node for a pack, or NO_NODE. A node that a loop leads back to is found before it is complete.
static int grow(Tree *tree, const Pack *pack) {
    for (int i = 0; i < tree->node_count; i++)
        if (!memcmp(&tree->nodes[i].pack, pack, sizeof *pack))
            return i;
    if (tree->node_count == MAX_NODES)
        return NO_NODE;
    int number = tree->node_count++;
    Node *node = &tree->nodes[number], leaf = {.pack = *pack};
    *node = leaf;
    bool is_leaf = match_leaf(tree, &leaf);
    double saving = tree->saving;
    if ((!is_leaf || leaf.kind == NODE_SHUFFLE) && grow_step(tree, node))
        return number;
    tree->node_count = number + is_leaf;
    tree->saving = saving + (leaf.kind == NODE_WORD ? tree->lane_count - 1.0 : -1);
    *node = leaf;
    return is_leaf ? number : NO_NODE;
}

static unsigned build_node(Tree *tree, int number);

// A register with the node's word. A leaf is made by `builder`, where it is needed.
static unsigned build_input(Tree *tree, int number, Builder *builder) {
    const Node *node = &tree->nodes[number];
    if (node->kind == NODE_WORD)
        return keep_value(tree->packing, node->words[0]);
    if (node->kind > NODE_SHUFFLE)
        return build_node(tree, number);
    unsigned to = new_temporary(tree->packing);
    if (node->kind == NODE_CONSTANT)
        build_move(builder, to, from_immediate(node->detail));
    else
        build_permute(builder, to, keep_value(tree->packing, node->words[0]), from_immediate(node->detail),
                      node->words[1] ? keep_value(tree->packing, node->words[1]) : RZ);
    return to;
}

// The word arrives in a register of its own, since a predecessor may also lead to a reader of the old one.
// Filling that is left until all nodes are in place: see close_phis.
static void open_phi(Tree *tree, const Node *node) {
    Builder builder = packing_builder(tree->packing, NULL);
    build_move(&builder, node->reg, from_register(new_temporary(tree->packing)));
    insert_built(tree->packing, &builder, tree->analysis->cfg.blocks.items[node->place].first, false);
}

static unsigned build_node(Tree *tree, int number) {
    Node *node = &tree->nodes[number];
    if (node->reg)
        return node->reg;
    Builder builder = packing_builder(tree->packing, NULL);
    unsigned a = build_input(tree, node->inputs[0], &builder),
             b = build_input(tree, node->inputs[1], &builder);
    node->reg = new_temporary(tree->packing);
    if (node->kind == NODE_SELECT)
        build_select(&builder, node->reg, node->detail, from_register(a), from_register(b));
    else
        build_lane_arithmetic(&builder, node->detail, tree->width, node->reg, a, b, tree->scratch);
    insert_built(tree->packing, &builder, node->place, true);
    return node->reg;
}

static void close_phi(Tree *tree, const Node *node) {
    const Cfg *cfg = &tree->analysis->cfg;
    const Indices *predecessors = &cfg->blocks.items[node->place].predecessors;
    for (size_t i = 0; i < predecessors->count; i++) {
        int32_t last = cfg->blocks.items[predecessors->items[i]].end - 1;
        Builder builder = packing_builder(tree->packing, NULL);
        build_move(&builder, node->reg + 1, from_register(build_input(tree, node->inputs[i], &builder)));
        insert_built(tree->packing, &builder, last, !ends_block(&tree->analysis->kernel->code.items[last]));
    }
}

// Insertions at one place keep their order, so each kind is built after all that it may read.
static void build_tree(Tree *tree, int32_t root) {
    Packing *packing = tree->packing;
    tree->scratch = new_temporary(packing);
    for (Node *node = tree->nodes; node < tree->nodes + tree->node_count; node++) {
        for (unsigned side = 0; node->kind <= NODE_SHUFFLE && side < 2 && node->words[side]; side++)
            keep_value(packing, node->words[side]);
        if (node->kind == NODE_PHI) {
            node->reg = new_temporary(packing);
            open_phi(tree, node);
        }
    }
    for (int number = 0; number < tree->node_count; number++)
        if (tree->nodes[number].kind > NODE_SHUFFLE)
            build_node(tree, number);
    for (const Node *node = tree->nodes; node < tree->nodes + tree->node_count; node++)
        if (node->kind == NODE_PHI)
            close_phi(tree, node);
    const Instruction *instruction = &tree->analysis->kernel->code.items[root];
    Builder builder = packing_builder(packing, instruction);
    build_move(&builder, instruction->operands[0].reg, from_register(tree->nodes[0].reg));
    replace_built(packing, &builder, root);
}

// The bits of a word that the instruction only puts together from several values, or NULL.
static const Bits *packed_bits(const Analysis *analysis, int32_t index) {
    const Instruction *instruction = &analysis->kernel->code.items[index];
    ValueId result = register_result(&analysis->values, index);
    if (analysis->values.first_result[index] != result ||
        analysis->values.first_result[index + 1] != result + 1 + is_guarded(instruction))
        return NULL;
    const Bits *bits = analysis->provenance[result];
    return bits->at[0] / 32 != bits->at[31] / 32 && !analysis->fixed[index] &&
                   value_of(analysis, result)->location == instruction->operands[0].reg &&
                   is_reachable(&analysis->cfg, index)
               ? bits
               : NULL;
}

static bool grow_tree(Tree *tree, const Bits *bits, unsigned width) {
    tree->width = width;
    tree->lane_count = 32 / width;
    tree->node_count = 0;
    tree->saving = tree->lane_count - 1;
    Pack pack = {0};
    for (unsigned lane = 0; lane < tree->lane_count; lane++)
        if (!term_at(bits, lane * width, width, &pack.lanes[lane]))
            return false;
    return grow(tree, &pack) == 0 && tree->nodes[0].kind > NODE_SHUFFLE && tree->saving > 0;
}

// The instructions whose result has copied bits, and is variable and needed in every lane.
static Indices find_copied_words(const Analysis *analysis) {
    int32_t *found = NEW_RAW(analysis->arena, int32_t, analysis->traced.count);
    size_t count = 0;
    VEC_EACH (index, &analysis->traced) {
        ValueId result = register_result(&analysis->values, *index);
        found[count] = *index;
        count += (analysis->provenance[result] != NULL) & analysis->needed[*index] &
                 ((analysis->demanded[result] & ~known_mask(analysis->known[result])) == UINT32_MAX);
    }
    return (Indices){found, count, count};
}

void pack_lanes(Rewriter *rewriter) {
    Packing packing;
    if (!packing_begin(rewriter, &packing))
        return;
    Tree *tree = NEW_RAW(rewriter->scratch, Tree, 1);
    tree->packing = &packing;
    tree->analysis = packing.analysis;
    unsigned words = 0;
    uint32_t offset = NO_ORIGIN;
    Indices candidates = find_copied_words(packing.analysis);
    VEC_EACH (index, &candidates) {
        const Bits *bits = packed_bits(packing.analysis, *index);
        if (!bits || !(grow_tree(tree, bits, 16) || grow_tree(tree, bits, 8)))
            continue;
        packing_save(&packing);
        if (temporaries_left(&packing) <= 2U * tree->node_count)
            break;
        offset = MIN(offset, rewriter->kernel->code.items[*index].origin);
        build_tree(tree, *index);
        words++;
    }
    double saved = words ? finish_if_shorter(&packing, instructions_run(rewriter->cfg)) : 0;
    if (saved <= 0)
        return;
    Finding *finding =
        add_packed_finding(rewriter, offset, "the bytes or halves of a word are computed one by one",
                           "select whole words, and use __vadd4, __vhaddu4 or __vavgu4 on them");
    finding->outcome =
        arena_printf(rewriter->arena, "computed %u word%s whole", words, words == 1 ? "" : "s");
    finding->gain = saved / 2;
}
