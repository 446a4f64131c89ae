// The compiler reads a small array in registers by testing the index against every place, with a guarded move
// for each. A tree of selects on the index's bits does that in half the instructions.
#include "rewriter/analysis/liveness.h"
#include "rewriter/census.h"
#include "rewriter/passes/packed.h"

enum { LEAST_INDEX_BITS = 2, MOST_INDEX_BITS = 5, MOST_PLACES = 1 << MOST_INDEX_BITS };

typedef struct {
    int32_t last; // the move that ends the chain
    ValueId word; // the index's variable bits are `bits` of this, from `from` up
    unsigned from, bits;
    Input places[MOST_PLACES];
} Lookup;

// One move of a chain: it happens where `index` equals `number`.
typedef struct {
    ValueId index;
    uint32_t number;
    Input source;
} Link;

typedef struct {
    Packing packing;
    bool *is_inner; // by instruction: a move of a chain that goes on
    VEC(Lookup) lookups;
    unsigned levels[MOST_INDEX_BITS];
    // The word that was last shifted into line with the predicates.
    ValueId shifted_word;
    int32_t shifted_block;
    int shift;
    unsigned shifted;
} Finder;

static bool find_link(const Analysis *analysis, ValueId merge, int32_t block, Link *link) {
    const Value *value = value_of(analysis, merge);
    if (value->kind != VALUE_MERGE || !is_register(value->location) ||
        analysis->cfg.block_of[value->site] != block)
        return false;
    const Instruction *code = analysis->kernel->code.items, *move = &code[value->site];
    const Operation *operation = analysis->operations[value->site];
    link->source = operation->inputs[0];
    if (operation->kind != OPERATION_SUM || operation->input_count > 1 || operation->result_width < 32 ||
        move->guard_negated || analysis->fixed[value->site] ||
        analysis->values.first_result[value->site + 1] != merge + 1 ||
        analysis->values.first_result[value->site] != merge - 1)
        return false;
    if (!operation->input_count)
        link->source = (Input){.is_constant = true};
    else if (!link->source.is_constant &&
             (!is_whole(&link->source) || link->source.negated || !can_keep(analysis, link->source.value)))
        return false;
    const Value *test = value_of(analysis, operand_value(&analysis->values, value->site, GUARD_OPERAND, 0));
    unsigned operand;
    if (test->kind != VALUE_RESULT || test->operand ||
        !tests_equality(&code[test->site], &operand, &link->number))
        return false;
    link->index = operand_value(&analysis->values, test->site, operand, 0);
    return link->index;
}

// The bits of the index that vary must lie together, and come from one word.
static bool describe_index(const Analysis *analysis, ValueId index, Lookup *lookup, unsigned *lowest) {
    uint32_t variable = ~known_mask(analysis->known[index]);
    lookup->bits = __builtin_popcount(variable);
    if (lookup->bits < LEAST_INDEX_BITS || lookup->bits > MOST_INDEX_BITS)
        return false;
    *lowest = __builtin_ctz(variable);
    Bits bits;
    bits_of(analysis, index, &bits);
    Bit first = bits.at[*lowest];
    if (variable >> *lowest != low_mask(lookup->bits))
        return false;
    bool copied = first % 32 + lookup->bits <= 32 && can_keep(analysis, first / 32);
    for (unsigned at = 0; at < lookup->bits; at++)
        copied &= bits.at[*lowest + at] == first + at;
    lookup->word = copied ? first / 32 : index;
    lookup->from = copied ? first % 32 : *lowest;
    return can_keep(analysis, lookup->word);
}

// Walks back from the last move. A place that no move names keeps what the register held before them.
static bool find_lookup(Finder *finder, ValueId merge, Lookup *lookup) {
    const Analysis *analysis = finder->packing.analysis;
    int32_t block = analysis->cfg.block_of[lookup->last], moves[MOST_PLACES];
    Link link, first;
    unsigned lowest, count = 0;
    if (!find_link(analysis, merge, block, &first) || !describe_index(analysis, first.index, lookup, &lowest))
        return false;
    uint32_t named = 0, places = 1U << lookup->bits, variable = (places - 1) << lowest;
    for (; count < places && find_link(analysis, merge, block, &link);
         merge = value_of(analysis, merge)->previous) {
        uint32_t place = (link.number & variable) >> lowest;
        if (link.index != first.index || (link.number & ~variable) != analysis->known[link.index].ones ||
            named >> place & 1 ||
            (count && (count_readers(&finder->packing, merge) || count_readers(&finder->packing, merge - 1))))
            break;
        named |= 1U << place;
        lookup->places[place] = link.source;
        moves[count++] = value_of(analysis, merge)->site;
    }
    if (2 * count < places + 3 || (count < places && !can_keep(analysis, merge)))
        return false;
    for (unsigned place = 0; place < places; place++)
        if (!(named >> place & 1))
            lookup->places[place] = (Input){.value = merge};
    for (unsigned i = 0; i < count; i++)
        finder->is_inner[moves[i]] = true;
    return true;
}

static void find_lookups(Finder *finder) {
    const Analysis *analysis = finder->packing.analysis;
    for (int32_t index = (int32_t)analysis->kernel->code.count; index-- > 0;) {
        ValueId merge = analysis->values.first_result[index] + 1;
        if (finder->is_inner[index] || analysis->values.first_result[index + 1] != merge + 1 ||
            !analysis->demanded[merge] || !is_reachable(&analysis->cfg, index))
            continue;
        Lookup lookup;
        lookup.last = index;
        if (find_lookup(finder, merge, &lookup))
            VEC_PUSH(finder->packing.rewriter->scratch, &finder->lookups, lookup);
    }
}

// The first of a run of free predicates, preferably the one that the index's bits are in line with; or -1.
static int choose_predicates(const Lookup *lookup, unsigned busy) {
    unsigned wanted = (unsigned)low_mask(lookup->bits);
    busy |= ~0U << PT;
    if (!(busy >> lookup->from % 8 & wanted))
        return (int)(lookup->from % 8);
    for (int first = 0; first < PT; first++)
        if (!(busy >> first & wanted))
            return first;
    return -1;
}

static void build_predicates(Finder *finder, const Lookup *lookup, unsigned first, Builder *builder) {
    Packing *packing = &finder->packing;
    unsigned byte = can_unpack_any_byte(builder->arch) ? lookup->from / 8 : 0,
             word = keep_value(packing, lookup->word);
    int shift = (int)(8 * byte + first) - (int)lookup->from;
    int32_t block = packing->analysis->cfg.block_of[lookup->last];
    // One shift serves all the bytes of a word.
    if (shift &&
        (finder->shifted_word != lookup->word || finder->shift != shift || finder->shifted_block != block)) {
        if (shift > 0)
            build_shift_left(builder, finder->shifted, word, shift);
        else
            build_extract(builder, finder->shifted, word, -shift, 32 + shift, false);
        finder->shifted_word = lookup->word;
        finder->shifted_block = block;
        finder->shift = shift;
    }
    build_unpack_predicates(builder, shift ? finder->shifted : word, byte,
                            (unsigned)low_mask(lookup->bits) << first);
}

static Source source_of(Packing *packing, const Input *input) {
    return input->is_constant ? from_immediate(input->constant)
                              : from_register(keep_value(packing, input->value));
}

// Leaves the choice among 2^(level + 1) places in levels[slot], using only the registers from there on.
static void build_tree(Finder *finder, const Input *places, unsigned level, unsigned slot, unsigned first,
                       Builder *builder) {
    unsigned to = finder->levels[slot];
    if (!level) {
        Source set = source_of(&finder->packing, &places[1]);
        build_select(builder, to, first, set, source_of(&finder->packing, &places[0]));
        return;
    }
    build_tree(finder, places, level - 1, slot, first, builder);
    build_tree(finder, places + (1U << level), level - 1, slot + 1, first, builder);
    build_overwrite_if(builder, to, first + level, finder->levels[slot + 1]);
}

static void rebuild_lookups(Finder *finder, Analysis *analysis) {
    Packing *packing = &finder->packing;
    // Every chain goes, or none does, so the predicates that only they read are free.
    for (size_t index = 0; index < analysis->kernel->code.count; index++)
        analysis->needed[index] &= !finder->is_inner[index];
    const uint8_t *busy_predicates = find_busy_predicates(analysis);
    packing_save(packing);
    finder->shifted = new_temporary(packing);
    for (unsigned level = 0; level < MOST_INDEX_BITS; level++)
        finder->levels[level] = new_temporary(packing);
    // Copies of the places come first, as one may belong right where a tree does.
    VEC_EACH (lookup, &finder->lookups) {
        keep_value(packing, lookup->word);
        for (unsigned place = 0; place < 1U << lookup->bits; place++)
            source_of(packing, &lookup->places[place]);
    }
    for (size_t number = finder->lookups.count; number-- > 0;) {
        const Lookup *lookup = &finder->lookups.items[number];
        int first = choose_predicates(lookup, busy_predicates[lookup->last]);
        packing->failed |= first < 0;
        if (packing->failed)
            return;
        Builder builder = packing_builder(packing, NULL);
        build_predicates(finder, lookup, first, &builder);
        build_tree(finder, lookup->places, lookup->bits - 1, 0, first, &builder);
        build_move(&builder, analysis->kernel->code.items[lookup->last].operands[0].reg,
                   from_register(finder->levels[0]));
        replace_built(packing, &builder, lookup->last);
    }
}

static bool has_equality_tests(Rewriter *rewriter) {
    unsigned count = 0, operand;
    uint32_t number;
    Indices comparisons = find_with_opcode(rewriter, OP_ISETP);
    VEC_EACH (index, &comparisons)
        count += tests_equality(&rewriter->kernel->code.items[*index], &operand, &number);
    return count >= 1 << LEAST_INDEX_BITS;
}

void shorten_lookups(Rewriter *rewriter) {
    Finder finder = {0};
    // Other sections may keep something in a predicate that this one never names.
    if (rewriter->shares_registers || !has_equality_tests(rewriter) ||
        !packing_begin(rewriter, &finder.packing))
        return;
    finder.is_inner = NEW(rewriter->scratch, bool, rewriter->kernel->code.count);
    find_lookups(&finder);
    size_t count = finder.lookups.count;
    if (!count)
        return;
    uint32_t offset = rewriter->kernel->code.items[finder.lookups.items[count - 1].last].origin;
    double before = instructions_run(rewriter->cfg);
    rebuild_lookups(&finder, rewriter->analysis);
    double saved = finish_if_shorter(&finder.packing, before);
    if (saved <= 0)
        return;
    Finding *finding =
        add_packed_finding(rewriter, offset, "an array in registers is read by testing every index",
                           "keep the array in shared memory, one column for each thread");
    finding->outcome =
        arena_printf(rewriter->arena, "made %zu lookup%s a tree of selects", count, count == 1 ? "" : "s");
    finding->gain = saved;
}
