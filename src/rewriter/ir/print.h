// The IR as text, which docs/ir.md describes.
#pragma once

#include "base/text.h"
#include "rewriter/ir/ir.h"

// Values are numbered in code order, so the text does not depend on how the function came to be.
void print_function(Text *text, const Function *function);
