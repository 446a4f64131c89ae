#include "rewriter/analysis/guards.h"

// Keeps the time linear in a long chain of guarded writes.
enum { MAX_SKIPPED_WRITES = 32 };

Seen seen_by(const Arg *use) {
    const Inst *user = use->user;
    const Arg *guard = use->role == ARG_GUARD || user->effects & EFFECT_CONVERGENT ? NULL : user->guard;
    Value *value = use->value;
    for (unsigned skipped = 0; value->def && value->def->guard; skipped++) {
        const Inst *def = value->def;
        Value *old = def->olds[result_number(value)].value;
        if (!guard || guard->value != def->guard->value || skipped == MAX_SKIPPED_WRITES)
            return (Seen){value, is_undefined(old)};
        if (def->guard->negated == (guard->negated != (use->role == ARG_OLD)))
            break;
        value = old;
    }
    return (Seen){value, true};
}
