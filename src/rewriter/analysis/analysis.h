// What every pass knows about a kernel: its graph and values, what each bit of a value is a copy of
// (provenance), and which bits matter (demand).
#pragma once

#include "rewriter/analysis/summary.h"

// One bit's origin: BIT_ZERO, BIT_ONE, or 32 * value + position.
typedef uint32_t Bit;
enum { BIT_ZERO, BIT_ONE };

typedef struct {
    Bit at[32];
} Bits;

typedef struct {
    Arena *arena;
    Kernel *kernel;
    Cfg cfg;
    Values values;
    // The instructions with Summary.is_traced: all in code order, and the reachable ones in reverse
    // post-order.
    Indices traced, walked;
    // By instruction.
    const Operation **operations;
    const Summary **summaries;
    // By value.
    Known *known;
    const Bits **provenance; // NULL when each bit is known or the value's own
    uint32_t *demanded;
    bool *flows_on; // into a demanded phi or merge, so its readers are not all in sight
    // By instruction.
    bool *needed;           // it has an effect or a demanded result
    bool *fixed;            // needed whatever becomes of its results
    bool has_stack_pointer; // R1 is the stack pointer, and so is kept and never reused
} Analysis;

bool analysis_build(Arena *arena, Kernel *kernel, const Cfg *cfg, Analysis *analysis, Error *error);

static inline const Value *value_of(const Analysis *analysis, ValueId id) {
    return &analysis->values.all.items[id];
}

// The operation that computes a value, or NULL when it is not an instruction's first register result.
const Operation *operation_of(const Analysis *analysis, ValueId id);

// Provenance (provenance.c and known.c).
// traced_before[i] of the traced instructions precede instruction i.
void find_provenance(Analysis *analysis, const uint32_t *traced_before);
void bits_of(const Analysis *analysis, ValueId id, Bits *bits);
Known known_of_input(const Analysis *analysis, const Input *input);
// Of an input that is not negated.
void input_bits(const Analysis *analysis, const Input *input, Bits *bits);
// The positions where both have the same origin.
uint32_t bits_agree(const Bits *a, const Bits *b);
// The positions that have this origin.
uint32_t bits_equal_to(const Bits *bits, Bit origin);
// The value that `id` is a whole copy of: itself when there is no other.
ValueId copied_value(const Analysis *analysis, ValueId id);

// Demand (demand.c).
void find_demand(Analysis *analysis, bool has_ordered_access);
