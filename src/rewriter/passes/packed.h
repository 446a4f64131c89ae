// Arithmetic on packed words, cheap conversions of their fields, and lookups by their bits.
#pragma once

#include "rewriter/rewriter.h"
#include "rewriter/target/build_packed.h"

void pass_packed(Rewriter *rewriter);

// The rest is what the pass's own files share: one batch of edits that may reach back to earlier values.
typedef struct {
    Rewriter *rewriter;
    const Analysis *analysis;
    Edit edit;
    unsigned next_temporary;
    uint8_t *kept_in;  // by value: the temporary that holds it, or 0
    uint32_t *readers; // by value
    bool failed;       // something could not be built
    bool has_saved;
    Kernel saved; // the code before the first edit
} Packing;

// False when the rewriter has failed.
bool packing_begin(Rewriter *rewriter, Packing *packing);
// Call it before any edit.
void packing_save(Packing *packing);
// Commits and settles the edits. False when there were none or they did not fit, and the code is as it was.
bool packing_finish(Packing *packing);

// The same, but the edits also go unless fewer instructions run than `before`. Returns the share saved.
double finish_if_shorter(Packing *packing, double before);

// The instructions that read the value itself.
uint32_t count_readers(Packing *packing, ValueId id);

unsigned new_temporary(Packing *packing);
unsigned temporaries_left(const Packing *packing);

// Whether keep_value can be used on it.
bool can_keep(const Analysis *analysis, ValueId id);
// A temporary that holds the value wherever its definition dominates.
unsigned keep_value(Packing *packing, ValueId id);

Builder packing_builder(const Packing *packing, const Instruction *guarded_like);
void insert_built(Packing *packing, const Builder *builder, int32_t index, bool after);
void replace_built(Packing *packing, const Builder *builder, int32_t index);

// A finding of something that was fixed, at an offset in the original code.
Finding *add_packed_finding(Rewriter *rewriter, uint32_t offset, const char *fault, const char *source_fix);

void pack_lanes(Rewriter *rewriter);
void shorten_lookups(Rewriter *rewriter);
void speed_up_conversions(Rewriter *rewriter);
