#include "rewriter/plan.h"

#define PASS_NAME(id, name) name,
static const char *const names[] = {EACH_PASS(PASS_NAME)};

const char *pass_name(Pass pass) {
    return names[pass];
}
