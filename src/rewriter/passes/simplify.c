// The order of sweeps and renaming: in the repack pass, after other passes, and at the end.
#include "rewriter/census.h"
#include "rewriter/cost.h"
#include "rewriter/passes/passes.h"
#include "rewriter/passes/repack.h"
#include "rewriter/spread.h"

enum { MAX_ROUNDS = 24 };

// Sweeps until nothing changes. Returns the copies that are left, or NULL if it failed or ran out of rounds.
static Copies *sweep_fully(Rewriter *rewriter, unsigned *rounds) {
    for (; !rewriter->copies && *rounds < MAX_ROUNDS && analyse(rewriter); ++*rounds) {
        Copies *copies = NEW(rewriter->scratch, Copies, 1);
        if (!sweep_kernel(rewriter, copies))
            rewriter->copies = copies;
    }
    return rewriter->failed ? NULL : rewriter->copies;
}

void simplify(Rewriter *rewriter) {
    Webs webs;
    for (unsigned rounds = 0; sweep_fully(rewriter, &rounds) &&
                              has_untried_copy(rewriter->kernel, rewriter->copies, COPIES_OF_PASSES) &&
                              build_webs(rewriter, 0, &webs);) {
        Edit edit = edit_begin(rewriter->scratch, rewriter->kernel);
        // With temporaries, one copy's going often makes room for another.
        bool again = coalesce_copies(&webs, &edit, rewriter->copies, COPIES_OF_PASSES) ||
                     webs.named_registers > webs.compiler_registers;
        if (!edit.changes || !apply_renaming(&webs, &edit) || !again)
            return;
    }
}

static Finding *repack_finding(Rewriter *rewriter) {
    VEC_EACH (finding, rewriter->findings)
        if (finding->pass == PASS_REPACK)
            return finding;
    const Instructions *code = &rewriter->kernel->code;
    int32_t first = 0;
    while (first + 1 < (int32_t)code->count && !(code->items[first].marks & INSTRUCTION_AFTER_GAP))
        first++;
    return add_finding(rewriter, PASS_REPACK, first, "values are copied, or unpacked and packed again",
                       "move whole words, and unpack only the fields that are computed with");
}

typedef struct {
    uint32_t length;
    double cost;
} Size;

static Size size_now(Rewriter *rewriter) {
    return (Size){current_length(rewriter), analyse(rewriter) ? base_cost(rewriter->analysis) : 0};
}

static void report_removal(Rewriter *rewriter, Size before) {
    uint32_t removed = before.length - current_length(rewriter);
    if (!removed || !is_enabled(rewriter, PASS_REPACK))
        return;
    Finding *finding = repack_finding(rewriter);
    rewriter->repacked += removed;
    finding->fixed = true;
    finding->outcome = arena_printf(rewriter->arena, "removed %u instruction%s", rewriter->repacked,
                                    rewriter->repacked == 1 ? "" : "s");
    finding->gain += (1 - finding->gain) * gain_of_fewer_instructions(before.cost, size_now(rewriter).cost);
}

void pass_repack(Rewriter *rewriter) {
    Size before = size_now(rewriter);
    sweep_fully(rewriter, &(unsigned){0});
    report_removal(rewriter, before);
}

void rename_finally(Rewriter *rewriter, bool spreads) {
    Size before = size_now(rewriter);
    unsigned rounds = 0;
    for (bool again = true; again;) {
        Copies none = {0}, *copies = sweep_fully(rewriter, &rounds) ? rewriter->copies : &none;
        uint32_t limit = spreads ? spreading_limit(rewriter) : 0;
        Webs webs;
        if (!(limit || has_untried_copy(rewriter->kernel, copies, ALL_COPIES)) ||
            !build_webs(rewriter, limit, &webs))
            break;
        Edit edit = edit_begin(rewriter->scratch, rewriter->kernel);
        again = coalesce_copies(&webs, &edit, copies, ALL_COPIES) && edit.changes;
        if (limit && !again)
            spread_webs(&webs);
        if (limit || edit.changes)
            apply_renaming(&webs, &edit);
    }
    report_removal(rewriter, before);
}
