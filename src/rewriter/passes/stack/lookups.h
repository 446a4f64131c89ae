// The ways to read an entry of a table on the stack from where the table came from.
#pragma once

#include "rewriter/analysis/frame_cost.h"
#include "rewriter/passes/stack/edit.h"

typedef enum { NO_METHOD, BY_SELECTING, FROM_BANK, FROM_NEW_TABLE } Method;

enum { MAX_BREAKS = 3 };

// Where the copy of another parameter starts, which has an origin of its own.
typedef struct {
    uint32_t place;
    int32_t origin;
} Break;

typedef struct {
    const FrameAccess *load; // indexed, and with its contents
    const Frame *frame;
    const bool *is_written; // by byte of the frame: some store may reach it
    Method method;
    double cost;
    // Byte x of the frame, where a place starts, is read from c[bank][origin + slope * x].
    uint32_t bank;
    int32_t origin, slope;
    Break breaks[MAX_BREAKS];
    unsigned break_count;
} Lookup;

// The cheapest.
Lookup plan_lookup(const FrameCosts *costs, const bool *is_written, const FrameAccess *load);

// For FROM_NEW_TABLE: appends the load's bytes to the kernel's new constants, unless they are there already.
// False when the bank has no room.
bool place_new_table(Lookup *lookup, Bytes *constants);

// Whether that word of the load holds a run-time value, which must then be kept in a variable.
bool needs_variable(const Lookup *lookup, uint32_t place, unsigned part);
unsigned predicates_needed(const Lookup *lookup);

void build_lookup(FrameEdit *edit, const Lookup *lookup);
