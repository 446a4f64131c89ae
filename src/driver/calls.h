// Which of a cubin's functions call which, as far as its relocations tell.
#pragma once

#include "cubin/cubin.h"

// `marked` has one entry for each function. These also mark all that call a marked one, or that a marked one
// calls, directly or not.
void mark_callers(const Cubin *cubin, bool *marked);
void mark_callees(const Cubin *cubin, bool *marked);
