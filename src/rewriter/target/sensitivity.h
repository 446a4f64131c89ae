// Which bits of an operation's inputs can change given bits of its result.
#pragma once

#include "rewriter/target/operation.h"

// The bits of `value`, as the operand reads it, that the bits `wanted` of the result depend on.
uint32_t operand_sensitivity(const Operation *operation, unsigned operand, ValueId value, uint32_t wanted);
