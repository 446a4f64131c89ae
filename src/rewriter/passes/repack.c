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
    Goal goal;
    Holder holders[MAX_HOLDERS];
    unsigned holder_count, direct_count; // the first ones are its own operands
} Site;

static void add_holder(Site *site, ValueId id) {
    for (unsigned i = 0; i < site->holder_count; i++)
        if (site->holders[i].value == id)
            return;
    if (site->holder_count < MAX_HOLDERS && make_holder(site->sweep, id, &site->holders[site->holder_count]))
        site->holder_count++;
}

static void add_operands(Site *site, int32_t index) {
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
        if (moves_bits(analysis, site->holders[i].value))
            add_operands(site, value_of(analysis, site->holders[i].value)->site);
    add_holder(site, value_overwritten(site->sweep->values, site->result));
}

static bool is_at_hand(const Site *site, const Holder *holder) {
    return !holder || value_before(site->sweep->values, site->index, holder->reg) == holder->value;
}

static bool is_exact(const Site *site, const Holder *holder) {
    return !site->sweep->disturbed[site->result] &&
           (bits_agree(&site->goal.bits, &holder->bits) & holder->trusted) == UINT32_MAX;
}

// The register already holds the result, so whatever read the result now reads the holder.
static void inherit_readers(Site *site, const Holder *holder) {
    Sweep *sweep = site->sweep;
    sweep->analysis->demanded[holder->value] |= site->goal.demanded;
    sweep->held[holder->value] = true;
    // The same holds for a merge that this value is the result of.
    if (value_of(sweep->analysis, holder->value)->kind == VALUE_RESULT)
        sweep->analysis->flows_on[holder->value] |= sweep->analysis->flows_on[site->result];
}

static bool remove_in_favour_of(Site *site, const Holder *holder) {
    Sweep *sweep = site->sweep;
    Chain chain = find_chain(sweep, site->index, holder->value, 0);
    set_chain_gone(sweep, &chain, 0, true);
    bool in_place = holder->reg == site->reg;
    bool removed = is_at_hand(site, holder) &&
                   (in_place || forward_holder(sweep, site->result, holder, is_exact(site, holder)));
    set_chain_gone(sweep, &chain, 0, false);
    if (removed && in_place)
        inherit_readers(site, holder);
    if (removed)
        delete_chain(sweep, &chain, 0);
    return removed;
}

static bool remove_identity(Site *site, Copies *copies) {
    const Holder *copied = NULL;
    for (unsigned i = site->holder_count; i-- > 0;) { // the oldest first, since it frees the longest chain
        const Holder *holder = &site->holders[i];
        if (site->goal.demanded & ~(bits_agree(&site->goal.bits, &holder->bits) & holder->trusted))
            continue;
        if (remove_in_favour_of(site, holder))
            return true;
        copied = i < site->direct_count ? holder : copied;
    }
    // Renaming keeps a register for the source only where some of its bits are demanded.
    uint32_t demanded = copied ? site->sweep->analysis->demanded[copied->value] : 0;
    if (demanded && !is_read_later(site->sweep, copied->value, site->index))
        VEC_PUSH(site->sweep->edit.arena, copies,
                 (Copy){site->index, copied->value, !is_exact(site, copied),
                        .leans = site->goal.demanded & ~demanded});
    return false;
}

static void replace_chain(Site *site, const Chain *chain, const Builder *builder) {
    Sweep *sweep = site->sweep;
    const Values *values = sweep->values;
    builder_replace(builder, &sweep->edit, site->index);
    delete_chain(sweep, chain, 1);
    EACH_RESULT (id, values, site->index)
        sweep->disturbed[id] = true;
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
    bool usable = is_at_hand(site, recipe->first) && is_at_hand(site, recipe->second);
    set_chain_gone(site->sweep, &chain, 1, false);
    if (!usable)
        return;
    Builder builder = builder_for(site);
    build_recipe(&builder, site->reg, recipe);
    if (!builder.failed)
        *best = (Shortcut){chain, *recipe, builder};
}

static void shorten_chain(Site *site) {
    if (site->holder_count <= site->direct_count || find_chain(site->sweep, site->index, 0, 0).count == 1)
        return;
    Shortcut best = {.chain.count = 1};
    Recipe recipe;
    for (unsigned i = site->holder_count; i-- > 0;)
        if (recipe_from_one(&site->goal, &site->holders[i], &recipe))
            consider(site, &recipe, &best);
    Picks picks[MAX_HOLDERS], zeros;
    find_picks(&site->goal, NULL, &zeros);
    for (unsigned i = 0; i < site->holder_count; i++)
        find_picks(&site->goal, &site->holders[i], &picks[i]);
    for (unsigned i = site->holder_count; i-- > 0;)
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

// The one demanded result of an instruction that does nothing else.
static ValueId sole_result(const Sweep *sweep, int32_t index) {
    const Analysis *analysis = sweep->analysis;
    ValueId result = register_result(sweep->values, index);
    if (analysis->fixed[index] || analysis->operations[index].kind == OPERATION_OTHER)
        return 0;
    EACH_RESULT (id, sweep->values, index)
        if (id != result && value_of(analysis, id)->kind == VALUE_RESULT && analysis->demanded[id])
            return 0;
    return result;
}

static bool counts_as_constant(const Analysis *analysis, ValueId id) {
    return !(analysis->demanded[id] & ~known_mask(analysis->known[id]));
}

static bool is_worth_a_visit(const Sweep *sweep, int32_t index) {
    const Analysis *analysis = sweep->analysis;
    ValueId result = register_result(sweep->values, index);
    return result && (analysis->provenance[result] || counts_as_constant(analysis, result)) &&
           is_register(value_of(analysis, result)->location) && !sweep->edit.deleted[index];
}

static void visit(Sweep *sweep, int32_t index, Copies *copies) {
    const Analysis *analysis = sweep->analysis;
    ValueId result = sole_result(sweep, index);
    if (!result)
        return;
    bool is_constant = counts_as_constant(analysis, result);
    Site site;
    site.sweep = sweep;
    site.index = index;
    site.result = result;
    site.reg = value_of(analysis, result)->location;
    site.goal.demanded = analysis->demanded[result];
    site.holder_count = 0;
    bits_of(analysis, result, &site.goal.bits);
    collect_holders(&site);
    if (remove_identity(&site, copies))
        return;
    if (is_constant)
        fold_constant(&site);
    else
        shorten_chain(&site);
}

bool sweep_kernel(Rewriter *rewriter, Copies *copies) {
    Analysis *analysis = rewriter->analysis;
    Sweep sweep = sweep_begin(rewriter, analysis);

    VEC_EACH (number, &analysis->cfg.order) {
        const Block *block = &analysis->cfg.blocks.items[*number];
        sweep_enter_block(&sweep, *number);
        for (int32_t index = block->first; index < block->end; index++) {
            sweep_enter(&sweep, index);
            if (is_worth_a_visit(&sweep, index))
                visit(&sweep, index, copies);
        }
    }
    return commit(rewriter, &sweep.edit);
}
