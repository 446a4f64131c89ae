// An instruction that only moves bits about is compared with the values that its chain started from. If one
// of them already is its result, it goes; if one instruction can make the result from them, the chain goes.
#include "rewriter/passes/repack.h"

#include "rewriter/passes/sweep.h"

enum { MAX_HOLDERS = 12 };

// The instruction under study.
typedef struct {
    Sweep *sweep;
    int32_t index;
    ValueId result;
    unsigned reg;
    ValueId holders[MAX_HOLDERS + 1];    // with one to spare
    unsigned holder_count, direct_count; // the first ones are its own operands
} Site;

static inline bool counts_as_constant(const Analysis *analysis, ValueId id) {
    return !(analysis->demanded[id] & ~known_mask(analysis->known[id]));
}

static inline bool is_copied_or_constant(const Analysis *analysis, ValueId id) {
    return (analysis->provenance[id] != NULL) | counts_as_constant(analysis, id);
}

static inline void add_holder(Site *site, ValueId id) {
    bool is_new = site->holder_count < MAX_HOLDERS;
    for (unsigned i = 0; i < site->holder_count; i++)
        is_new &= site->holders[i] != id;
    site->holders[site->holder_count] = id;
    site->holder_count += is_new & can_hold(site->sweep, id);
}

static inline void add_operands(Site *site, int32_t index) {
    const Values *values = site->sweep->values;
    EACH_READ (read, values, index)
        add_holder(site, read->value);
}

static bool moves_bits(const Analysis *analysis, ValueId id) {
    const Operation *operation = analysis->provenance[id] ? operation_of(analysis, id) : NULL;
    return operation && operation->kind != OPERATION_OTHER;
}

static void collect_holders(Site *site) {
    const Analysis *analysis = site->sweep->analysis;
    add_operands(site, site->index);
    site->direct_count = site->holder_count;
    for (unsigned i = 0; i < site->holder_count; i++)
        if (moves_bits(analysis, site->holders[i]))
            add_operands(site, value_of(analysis, site->holders[i])->site);
    add_holder(site, value_overwritten(site->sweep->values, site->result));
}

static bool is_at_hand(const Site *site, ValueId holder) {
    return value_before(site->sweep->values, site->index,
                        value_of(site->sweep->analysis, holder)->location) == holder;
}

// The register already holds the result, so whatever read the result now reads the holder.
static void inherit_readers(Site *site, ValueId holder) {
    Analysis *analysis = site->sweep->analysis;
    analysis->demanded[holder] |= analysis->demanded[site->result];
    site->sweep->held[holder] = true;
    // The same holds for a merge that this value is the result of.
    if (value_of(analysis, holder)->kind == VALUE_RESULT)
        analysis->flows_on[holder] |= analysis->flows_on[site->result];
}

static bool remove_in_favour_of(Site *site, ValueId holder) {
    Sweep *sweep = site->sweep;
    bool in_place = value_of(sweep->analysis, holder)->location == site->reg;
    if (!in_place && !has_readers_in_sight(sweep, site->result))
        return false;
    Chain chain = find_chain(sweep, site->index, holder, 0);
    set_chain_gone(sweep, &chain, 0, true);
    if (!(in_place || can_forward_holder(sweep, site->result, holder)) || !is_at_hand(site, holder)) {
        set_chain_gone(sweep, &chain, 0, false);
        return false;
    }
    if (in_place)
        inherit_readers(site, holder);
    else
        forward_holder(sweep, site->result, holder, is_exact_copy(sweep, holder, site->result));
    delete_chain(sweep, &chain, 0);
    return true;
}

static bool remove_identity(Site *site, Copies *copies) {
    Sweep *sweep = site->sweep;
    ValueId copied = 0;
    for (unsigned i = site->holder_count; i-- > 0;) { // the oldest first, since it frees the longest chain
        if (!may_stand_in_for(sweep->analysis, site->holders[i], site->result) ||
            !stands_in_for(sweep, site->holders[i], site->result))
            continue;
        if (remove_in_favour_of(site, site->holders[i]))
            return true;
        copied = i < site->direct_count ? site->holders[i] : copied;
    }
    // Renaming keeps a register for the source only where some of its bits are demanded.
    const uint32_t *demanded = sweep->analysis->demanded;
    if (copied && !sweep->edit.changes && demanded[copied] && !is_read_later(sweep, copied, site->index))
        VEC_PUSH(sweep->edit.arena, copies,
                 (Copy){site->index, copied, .leans = demanded[site->result] & ~demanded[copied]});
    return false;
}

static void replace_chain(Site *site, const Chain *chain, const Builder *builder) {
    Sweep *sweep = site->sweep;
    const Values *values = sweep->values;
    builder_replace(builder, &sweep->edit, site->index);
    delete_chain(sweep, chain, 1);
    disturb_results(sweep, site->index);
    EACH_READ (read, values, site->index)
        if (is_register(read->location))
            read->value = 0;
}

static Builder builder_for(const Site *site) {
    const Kernel *kernel = site->sweep->analysis->kernel;
    return builder_begin(site->sweep->edit.arena, kernel->arch, &kernel->code.items[site->index]);
}

static void fold_constant(Site *site) {
    Sweep *sweep = site->sweep;
    Known known = sweep->analysis->known[site->result];
    if (!has_readers_in_sight(sweep, site->result) && !site->direct_count)
        return;
    Chain chain = find_chain(sweep, site->index, 0, 0);
    if (forward_constant(sweep, site->result, known.ones, known_mask(known) == UINT32_MAX)) {
        delete_chain(sweep, &chain, 0);
    } else if (chain.count > 1) {
        Builder builder = builder_for(site);
        build_move(&builder, site->reg, from_immediate(known.ones));
        if (!builder.failed)
            replace_chain(site, &chain, &builder);
    }
}

typedef struct {
    Chain chain;
    Recipe recipe;
    Builder builder;
} Shortcut;

static void consider(Site *site, const Recipe *recipe, Shortcut *best) {
    Chain chain = find_chain(site->sweep, site->index, recipe->first->value,
                             recipe->second ? recipe->second->value : 0);
    if (chain.count <= best->chain.count)
        return;
    set_chain_gone(site->sweep, &chain, 1, true);
    bool usable = is_at_hand(site, recipe->first->value) &&
                  (!recipe->second || is_at_hand(site, recipe->second->value));
    set_chain_gone(site->sweep, &chain, 1, false);
    if (!usable)
        return;
    Builder builder = builder_for(site);
    build_recipe(&builder, site->reg, recipe);
    if (!builder.failed)
        *best = (Shortcut){chain, *recipe, builder};
}

// A recipe that reads the only operand frees nothing, so some other holder must have the result's bits.
static bool has_other_source(const Site *site) {
    const Analysis *analysis = site->sweep->analysis;
    const Bits *bits = analysis->provenance[site->result];
    if (site->direct_count != 1 || !bits)
        return site->direct_count && site->holder_count > site->direct_count;
    uint32_t variable = analysis->demanded[site->result] & ~known_mask(analysis->known[site->result]);
    ValueId source = bits->at[__builtin_ctz(variable)] / 32;
    bool found = false;
    for (unsigned i = 1; i < site->holder_count; i++)
        found |= (site->holders[i] == source) | (analysis->provenance[site->holders[i]] != NULL);
    return found;
}

static void shorten_chain(Site *site) {
    if (!has_other_source(site) || !has_chain(site->sweep, site->index))
        return;
    const Analysis *analysis = site->sweep->analysis;
    Goal goal;
    goal.demanded = analysis->demanded[site->result];
    bits_of(analysis, site->result, &goal.bits);
    Holder holders[MAX_HOLDERS];
    for (unsigned i = 0; i < site->holder_count; i++)
        make_holder(site->sweep, site->holders[i], &holders[i]);
    Shortcut best;
    best.chain.count = 1;
    Recipe recipe;
    for (unsigned i = site->holder_count; i-- > 0;)
        if (recipe_from_one(&goal, &holders[i], &recipe))
            consider(site, &recipe, &best);
    Picks picks[MAX_HOLDERS], zeros;
    bool can_permute = find_picks(&goal, holders, site->holder_count, picks, &zeros);
    for (unsigned i = site->holder_count; can_permute && i-- > 0;)
        for (unsigned j = 0; j <= i; j++)
            if (recipe_by_permuting(&picks[i], j < i ? &picks[j] : &zeros, &recipe))
                consider(site, &recipe, &best);
    if (best.chain.count == 1)
        return;
    replace_chain(site, &best.chain, &best.builder);
    const Holder *used[] = {best.recipe.first, best.recipe.second};
    for (unsigned i = 0; i < COUNT_OF(used) && used[i]; i++)
        site->sweep->held[used[i]->value] = true;
}

// The first register result, if no other is demanded.
static ValueId sole_result(const Sweep *sweep, int32_t index) {
    const Analysis *analysis = sweep->analysis;
    ValueId result = register_result(sweep->values, index);
    EACH_RESULT (id, sweep->values, index)
        if (id != result && value_of(analysis, id)->kind == VALUE_RESULT && analysis->demanded[id])
            return 0;
    return result;
}

static void visit(Sweep *sweep, int32_t index, Copies *copies) {
    const Analysis *analysis = sweep->analysis;
    ValueId result = sole_result(sweep, index);
    if (!result || !is_copied_or_constant(analysis, result))
        return;
    bool is_constant = counts_as_constant(analysis, result);
    Site site;
    site.sweep = sweep;
    site.index = index;
    site.result = result;
    site.reg = value_of(analysis, result)->location;
    site.holder_count = 0;
    collect_holders(&site);
    if (remove_identity(&site, copies))
        return;
    if (is_constant)
        fold_constant(&site);
    else
        shorten_chain(&site);
}

// Loss matters only beside a copy that leans.
static void find_losses(Sweep *sweep, Copies *copies) {
    bool some_lean = false;
    VEC_EACH (copy, copies)
        some_lean |= copy->leans;
    VEC_EACH (copy, copies)
        copy->is_lossy =
            some_lean && !is_exact_copy(sweep, copy->source, register_result(sweep->values, copy->index));
}

// In the order of the walk. Edits only add to what is demanded, so they can take an instruction off this list
// but put none on it.
static Indices find_sites(const Analysis *analysis) {
    int32_t *sites = NEW_RAW(analysis->arena, int32_t, analysis->walked.count);
    size_t count = 0;
    VEC_EACH (index, &analysis->walked) {
        ValueId result = register_result(&analysis->values, *index);
        bool only_computes =
            !analysis->fixed[*index] & (analysis->operations[*index]->kind != OPERATION_OTHER);
        sites[count] = *index;
        count += (int)only_computes & analysis->needed[*index] & (result != 0) &
                 is_register(value_of(analysis, result)->location) & is_copied_or_constant(analysis, result);
    }
    return (Indices){sites, count, count};
}

bool sweep_kernel(Rewriter *rewriter, Copies *copies) {
    Analysis *analysis = rewriter->analysis;
    Sweep sweep = sweep_begin(rewriter, analysis);
    Indices sites = find_sites(analysis);
    VEC_EACH (site, &sites) {
        sweep_enter(&sweep, *site);
        if (!sweep.edit.deleted[*site])
            visit(&sweep, *site, copies);
    }
    if (!sweep.edit.changes)
        find_losses(&sweep, copies);
    return commit(rewriter, &sweep.edit);
}
