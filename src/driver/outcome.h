// Copies of what the rewriter made of one function, which outlive its working memory.
#pragma once

#include "driver/batch.h"

// NULL stays NULL.
const char *keep_text(Arena *arena, const char *text);

FunctionUpdate keep_update(Arena *arena, const FunctionUpdate *update);

void keep_report(Arena *arena, const RewriteReport *report, const SourceLines *lines,
                 FunctionOutcome *outcome);

// Takes a change back.
void withdraw_outcome(FunctionOutcome *outcome, const char *reason);
