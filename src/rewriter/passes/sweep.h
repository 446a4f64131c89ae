// Bookkeeping that lets one walk over the code make many edits on one analysis.
//
// Every edit keeps the demanded bits of every remaining value. A value that no edit has disturbed also keeps
// the others, so all of its provenance can still be relied on.
#pragma once

#include "rewriter/passes/synthesis.h"
#include "rewriter/rewriter.h"

typedef struct {
    Analysis *analysis;
    Values *values;
    Edit edit;
    ReadLists uses;        // by the instructions that are needed
    uint32_t *rank;        // by block: its place in reverse post-order, or after all those
    uint64_t position;     // of the instruction that the walk has reached
    uint8_t *disturbance;  // by value; worked out when asked for
    bool *held;            // by value: it has readers that the lists do not show
    bool *input_disturbed; // by instruction
    VEC(struct Question) questions;
} Sweep;

// Deletes dead code at once.
Sweep sweep_begin(Rewriter *rewriter, Analysis *analysis);

static inline uint64_t position_of(const Sweep *sweep, int32_t index) {
    return (uint64_t)sweep->rank[sweep->values->cfg->block_of[index]] << 32 | (uint32_t)index;
}

// Call it before editing the instruction. The walk may skip any, but never goes back.
static inline void sweep_enter(Sweep *sweep, int32_t index) {
    sweep->position = position_of(sweep, index);
}

void disturb_results(Sweep *sweep, int32_t index);

// Of a value that the walk has passed.
static inline bool can_hold(const Sweep *sweep, ValueId id) {
    const Value *value = value_of(sweep->analysis, id);
    return (id != 0) & !value->gone & is_register(value->location);
}

void make_holder(Sweep *sweep, ValueId id, Holder *holder);

// A quick test that most holders fail: the same bits are known, and a variable one could be the same.
static inline bool may_stand_in_for(const Analysis *analysis, ValueId holder, ValueId id) {
    Known a = analysis->known[holder], b = analysis->known[id];
    uint32_t demanded = analysis->demanded[id], variable = demanded & ~known_mask(b);
    if (((a.zeros ^ b.zeros) | (a.ones ^ b.ones)) & demanded)
        return false;
    if (!variable)
        return true;
    unsigned at = (unsigned)__builtin_ctz(variable);
    const Bits *of_holder = analysis->provenance[holder], *of_id = analysis->provenance[id];
    return (of_holder ? of_holder->at[at] : 32 * holder + at) == (of_id ? of_id->at[at] : 32 * id + at);
}

// Whether the holder can be relied on for the value's demanded bits, and for all of them.
bool stands_in_for(Sweep *sweep, ValueId holder, ValueId id);
bool is_exact_copy(Sweep *sweep, ValueId holder, ValueId id);

// Whether the value is read after instruction `index` in the same block.
bool is_read_later(const Sweep *sweep, ValueId id, int32_t index);

enum { MAX_CHAIN = 16 };

// Instructions that are there only to feed the first one.
typedef struct {
    int32_t members[MAX_CHAIN];
    unsigned count;
} Chain;

// What would be left without a reader if the instruction read only `kept` and `also_kept`, which may be 0.
Chain find_chain(const Sweep *sweep, int32_t index, ValueId kept, ValueId also_kept);
// Whether that chain, with nothing kept, has more than the instruction itself.
bool has_chain(const Sweep *sweep, int32_t index);
// Hides or shows the results of the members from `first` on, for value_before.
void set_chain_gone(Sweep *sweep, const Chain *chain, unsigned first, bool gone);
void delete_chain(Sweep *sweep, const Chain *chain, unsigned first);

// Whether the lists show all that reads the value.
static inline bool has_readers_in_sight(const Sweep *sweep, ValueId id) {
    return !(sweep->analysis->flows_on[id] | sweep->held[id]);
}

// These make every reader of the chain's result read a holder, or a constant, instead. All or nothing. The
// chain must be hidden, and is then to be deleted.
bool can_forward_holder(Sweep *sweep, ValueId result, ValueId holder);
void forward_holder(Sweep *sweep, ValueId result, ValueId holder, bool exact);
bool forward_constant(Sweep *sweep, ValueId result, uint32_t constant, bool exact);
