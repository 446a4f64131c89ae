#include "driver/calls.h"

static void spread_marks(const Cubin *cubin, bool *marked, bool to_callers) {
    for (bool grew = true; grew;) {
        grew = false;
        for (size_t caller = 0; caller < cubin->functions.count; caller++)
            VEC_EACH (relocation, &cubin->functions.items[caller].relocations) {
                const CubinSymbol *symbol = &cubin->symbols.items[relocation->symbol];
                size_t from = to_callers ? symbol->owner : caller, to = to_callers ? caller : symbol->owner;
                if (symbol->kind == SYMBOL_CODE && marked[from] && !marked[to])
                    grew = marked[to] = true;
            }
    }
}

void mark_callers(const Cubin *cubin, bool *marked) {
    spread_marks(cubin, marked, true);
}

void mark_callees(const Cubin *cubin, bool *marked) {
    spread_marks(cubin, marked, false);
}
