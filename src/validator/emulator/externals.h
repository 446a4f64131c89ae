// The functions that the driver supplies to device code: vprintf, __assertfail, malloc and free.
#pragma once

#include "validator/emulator/machine.h"

// Arguments come in pairs of registers from R4, and the result goes to R4 and R5.
void external_call(Machine *m, uint32_t lanes, const char *name);
