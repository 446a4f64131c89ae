// The buffers in which a kernel hands printf its arguments. Each is an object of its own in the frame: it is
// filled just before its call, and only the callee reads it.
#pragma once

#include "rewriter/analysis/pointers.h"

// Sets `fills_buffer`, by instruction, for the stores that fill the call's buffer. False unless the format is
// a literal, which tells how far the callee reads, and those stores write every byte that it asks for.
bool find_buffer_stores(Pointers *pointers, const Inst *call, bool *fills_buffer);
