// What the passes that empty the stack frame have in common.
#pragma once

#include "rewriter/cost.h"
#include "rewriter/rewriter.h"
#include "rewriter/target/build.h"

// The frame of the code as it is now. NULL when there is no local access, or the rewriter has failed.
Frame *analyse_frame(Rewriter *rewriter);

// `settle`, after removing dead stores and the part of the frame that is no longer used.
bool settle_frame(Rewriter *rewriter, uint32_t register_limit);

uint32_t count_local_accesses(const Kernel *kernel);

// Offers each array to `consider`, which returns whether it removed it. The frame is analysed anew as needed.
void visit_arrays(Rewriter *rewriter,
                  bool (*consider)(Rewriter *rewriter, Frame *frame, const FrameArray *array));
Finding *add_array_finding(Rewriter *rewriter, Pass pass, const FrameArray *array);

// One batch of changes to a frame's accesses.
typedef struct {
    Rewriter *rewriter;
    Frame *frame;
    Edit edit;
    unsigned next_temporary;
    unsigned scratch;                  // SCRATCH_REGISTERS of them, free within one access's new code
    uint8_t shadows[LOCATION_UNIFORM]; // see index_of
    uint32_t bias;
    bool has_shadows;
    const uint8_t *busy_predicates;
    bool failed;
} FrameEdit;

enum { SCRATCH_REGISTERS = 3 };

FrameEdit frame_edit_begin(Rewriter *rewriter, Frame *frame);
// A register that nothing else uses. When none is left the edit fails.
unsigned take_temporary(FrameEdit *change);
// A builder with the access's guard.
Builder builder_for_access(const FrameEdit *change, const FrameAccess *access);
void replace_access(FrameEdit *change, const FrameAccess *access, const Builder *builder);
// Commits and settles. When that or the edit failed it restores `saved` and returns false.
bool frame_edit_finish(FrameEdit *change, const Kernel *saved, uint32_t register_limit);

// The register that holds word `part` of what the access loads or stores.
unsigned data_register(const FrameEdit *change, const FrameAccess *access, unsigned part);

// A predicate that is free at the access and not in `taken`, which it is added to. Fails the edit if none is.
unsigned take_predicate(FrameEdit *change, const FrameAccess *access, unsigned *taken);
