#include "rewriter/registers.h"

#include <stdlib.h>

#include "isa/memo.h"
#include "rewriter/analysis/liveness.h"
#include "rewriter/room.h"
#include "rewriter/target/occupancy.h"

// Tuples and long lives first, since they have the fewest places to go; then in code order.
static int compare_webs(const void *first, const void *second) {
    const Web *a = *(Web *const *)first, *b = *(Web *const *)second;
    if (a->alignment != b->alignment)
        return b->alignment - a->alignment;
    if (a->spans_blocks != b->spans_blocks)
        return b->spans_blocks - a->spans_blocks;
    return a->start != b->start ? (a->start < b->start ? -1 : 1) : (a->root < b->root ? -1 : 1);
}

static bool place_from(Webs *webs, Web *web, unsigned first, unsigned register_count) {
    for (unsigned tried = 0; tried < register_count; tried++)
        if (try_place(webs, web, (int)((first + tried) % register_count) - web->lowest, register_count))
            return true;
    return false;
}

// Places anew the webs that reach register `from` or beyond. Taking registers in turn keeps neighbouring
// temporaries apart, so that they do not wait for each other; taking the lowest packs them tighter.
static bool place_webs(Webs *webs, unsigned from, unsigned register_count, bool in_turn) {
    VEC(Web *) homeless = {0};
    const Values *values = &webs->analysis->values;
    for (ValueId id = 0; id < values->all.count; id++) {
        const Value *value = &values->all.items[id];
        if (value->location >= from && is_register(value->location) &&
            (webs->reads.last[id] || value->kind == VALUE_RESULT))
            web_of(webs, id);
    }
    // Vacating studies more webs, but they go before those that are left to see.
    for (Web *web = webs->newest; web; web = web->older) {
        if (!web->accesses || web->highest < from || (web->frozen && web->highest < register_count))
            continue;
        if (web->frozen)
            return false;
        visit_web(webs, web, 0, VACATE);
        VEC_PUSH(webs->rewriter->scratch, &homeless, web);
    }
    if (homeless.count)
        qsort(homeless.items, homeless.count, sizeof *homeless.items, compare_webs);
    // The hardware hands registers out in steps, so the rest of the compiler's last step costs nothing.
    unsigned reserved = webs->analysis->kernel->arch->reserved_registers, next = 0;
    unsigned preferred =
        MIN((unsigned)align_up(webs->compiler_registers + reserved + 1, REGISTER_STEP) - reserved,
            register_count);
    VEC_EACH (web, &homeless) {
        if (!place_from(webs, *web, next, preferred) && !place_from(webs, *web, next, register_count))
            return false;
        next = in_turn ? (unsigned)((*web)->highest + (*web)->distance + 1) : 0;
    }
    return true;
}

bool fit_registers(Rewriter *rewriter, uint32_t limit) {
    const Kernel *kernel = rewriter->kernel;
    if (rewriter->failed || kernel_register_count(kernel) <= MIN(limit, kernel->resources.registers))
        return !rewriter->failed;
    unsigned register_count = limit - MIN(limit, kernel->arch->reserved_registers);
    // Disturb as little as will do: first the temporaries alone, then everything.
    for (unsigned attempt = 0; attempt < 3; attempt++) {
        Webs webs;
        if (!build_webs(rewriter, limit, &webs))
            return false;
        if (place_webs(&webs, attempt < 2 ? MIN(webs.compiler_registers, register_count) : 0, register_count,
                       attempt == 0)) {
            Edit edit = edit_begin(rewriter->scratch, rewriter->kernel);
            apply_renaming(&webs, &edit);
            return !rewriter->failed;
        }
        if (!attempt && find_register_pressure(webs.analysis) > register_count)
            return false;
    }
    return kernel_register_count(kernel) <= limit;
}
