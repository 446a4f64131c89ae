#include "rewriter/plan/plan.h"

#include <string.h>

#define PASS_NAME(id, name, run) name,
static const char *const names[] = {EACH_PASS(PASS_NAME, NO_STEP)};

const char *pass_name(Pass pass) {
    return names[pass];
}

bool plans_are_equal(const RewritePlan *a, const RewritePlan *b) {
    return a->passes == b->passes && a->forced == b->forced &&
           !memcmp(a->contract.block, b->contract.block, sizeof a->contract.block) &&
           a->contract.dynamic_shared_bytes == b->contract.dynamic_shared_bytes &&
           a->contract.cooperative == b->contract.cooperative &&
           a->contract.declared_block == b->contract.declared_block &&
           a->contract.promises_dynamic_shared == b->contract.promises_dynamic_shared &&
           a->contract.has_dynamic_shared == b->contract.has_dynamic_shared && a->min_gain == b->min_gain &&
           a->reallocate == b->reallocate && a->print_after == b->print_after &&
           a->keeps_loops == b->keeps_loops && a->verifies_ir == b->verifies_ir;
}
