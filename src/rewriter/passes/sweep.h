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
    uint32_t *first_use, *next_use;  // lists of reads, counted from 1: by value, and by read
    bool *disturbed;                 // by value
    bool *held;                      // by value: it has readers that the lists do not show
    bool *visited, *input_disturbed; // by instruction
} Sweep;

// Deletes dead code at once.
Sweep sweep_begin(Rewriter *rewriter, Analysis *analysis);
// Call these in reverse post-order, for each block and then for each of its instructions before editing it.
void sweep_enter_block(Sweep *sweep, int32_t block);

static inline void sweep_enter(Sweep *sweep, int32_t index) {
    const Values *values = sweep->values;
    // What a load's type says of its bits holds whatever became of its address.
    bool is_described = sweep->analysis->operations[index].kind != OPERATION_OTHER;
    bool disturbed =
        (is_described & (sweep->input_disturbed[index] | reads_marked(values, index, sweep->disturbed))) |
        sweep->edit.deleted[index];
    sweep->visited[index] = true;
    EACH_RESULT (id, values, index)
        sweep->disturbed[id] = disturbed | (values->all.items[id].kind == VALUE_MERGE);
}

// False for a value that is not in a general register, or that the walk has yet to reach.
bool make_holder(const Sweep *sweep, ValueId id, Holder *holder);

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
// Hides or shows the results of the members from `first` on, for value_before.
void set_chain_gone(Sweep *sweep, const Chain *chain, unsigned first, bool gone);
void delete_chain(Sweep *sweep, const Chain *chain, unsigned first);

// Makes every reader of the chain's result read the holder, or a constant, instead. All or nothing. The chain
// must be hidden, and is then to be deleted.
bool forward_holder(Sweep *sweep, ValueId result, const Holder *holder, bool exact);
bool forward_constant(Sweep *sweep, ValueId result, uint32_t constant, bool exact);
