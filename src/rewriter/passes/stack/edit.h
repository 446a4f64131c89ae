// One walk over a frame's accesses that replaces them, while some of its words are kept as values.
#pragma once

#include "rewriter/ir/variables.h"
#include "rewriter/passes/stack/offsets.h"

enum { MAX_ACCESS_WORDS = 4 };

typedef struct {
    const Frame *frame;
    const bool *is_variable; // by word
    Variables *variables;    // numbered by word
    FrameOffsets offsets;    // only if the edit was asked for them
    Value *biased_index;     // the last sum of an index and a constant, which neighbouring lookups share
} FrameEdit;

typedef void AccessEditor(FrameEdit *edit, const FrameAccess *access, void *context);

// Removes the dead stores, and calls `editor` for each other access, after those that dominate it.
void edit_accesses(const Frame *frame, const bool *is_variable, bool needs_offsets, AccessEditor *editor,
                   void *context);

// What the store writes to that word of its own.
static inline Value *stored_word(const FrameAccess *store, unsigned part) {
    return store->inst->args[INPUT_DATA + part].value;
}

// Does to a word's variable what the store at a fixed offset does to the word.
void store_to_variable(FrameEdit *edit, const FrameAccess *store, unsigned part);
// The variable becomes `value` where the predicate holds.
void write_variable_if(FrameEdit *edit, Builder *builder, uint32_t word, Arg predicate, Value *value);

// What the load gives when its bytes lie in `value` from byte `position` on.
Value *build_loaded_bytes(const Frame *frame, const FrameAccess *load, Value *value, unsigned position);

// An access to one word of a wide one, which stays on the stack when others move. Returns what a load gives.
Value *leave_on_stack(const Frame *frame, const FrameAccess *access, unsigned part);

// The access goes, and a load's words become `values`. Those that are not used may be NULL.
void replace_access(const Frame *frame, const FrameAccess *access, Value **values);
