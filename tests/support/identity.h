// Takes a function to the IR and back with no pass in between.
#pragma once

#include "cubin/cubin.h"

typedef enum { IDENTITY_HOLDS, IDENTITY_BROKEN, IDENTITY_UNTESTED } Identity;

// Untested are the functions whose code cannot be moved. `cause` tells why it does not hold.
Identity lift_and_lower(Arena *arena, int sm, const CubinFunction *function, Error *cause);
