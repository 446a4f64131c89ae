// Register allocation. It goes in rounds: build the bundles, assign registers, and where that fails, split or
// spill and start again.
#pragma once

#include "rewriter/codegen/lower.h"

// Locations from this one up are the words that values were spilled to.
enum { FIRST_SPILL_SLOT = LOCATION_COUNT };

typedef struct {
    uint32_t *locations; // by value; NO_LOCATION for one that has no place
    uint32_t slot_count;
    int register_count; // general registers from this one up are not used
} Allocation;

// The function gains plain copies with no machine instruction. Fails with SASSFIX_TOO_LARGE.
bool allocate_registers(Function *function, const LoweringOptions *options, Allocation *allocation,
                        Error *error);

// The first register that an instruction's operand gets. `registers` is by operand, and starts as the
// machine's.
void find_operand_registers(const Inst *inst, const Allocation *allocation,
                            uint8_t registers[static MAX_OPERANDS]);
