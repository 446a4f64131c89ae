// Hands an allocation to the validator's checker, as what each instruction meant to read and where it reads.
#pragma once

#include "rewriter/codegen/allocate.h"

typedef struct Intent Intent;

// Before allocation: notes the value that each operand stands for.
const Intent *record_intent(Arena *arena, const Function *function);

// Fails with SASSFIX_UNSUPPORTED if some read could see another value.
bool check_against_intent(Arena *arena, const Intent *intent, const Function *function,
                          const Allocation *allocation, Error *error);
