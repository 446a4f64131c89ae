#include "rewriter/plan.h"

#define PASS_TEXTS(id, name, summary) {name, summary},
static const struct { const char *name, *summary; } passes[] = {EACH_PASS(PASS_TEXTS)};

const char *pass_name(Pass pass) {
    return passes[pass].name;
}

const char *pass_summary(Pass pass) {
    return passes[pass].summary;
}
