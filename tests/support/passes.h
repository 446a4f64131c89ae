// Runs passes on SASS text. Every rewrite is also compared with its original in the emulator.
#pragma once

#include "rewriter/rewrite.h"

// Fails the test if the kernel is refused, or if it changes and then gives other results.
RewriteReport rewritten(int sm, const char *text, RewritePlan plan);

void assert_same_results(const Cubin *before, const Kernel *after, uint64_t seed);

// `launch` is the text of a launch file.
void assert_same_launch(const Cubin *before, const Cubin *after, const char *launch);

// Like assert_sass, but which registers are used is the allocator's choice, and the emulator's to judge.
void assert_shape(const Kernel *kernel, const char *expected);

unsigned count_opcode(const Kernel *kernel, Opcode opcode);

// Some finding's outcome must contain `words`.
void assert_outcome(const RewriteReport *report, const char *words);
