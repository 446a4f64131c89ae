// What every pass is: `bool pass_NAME(Function *, const Target *, Remarks *)`, in passes/NAME.c, with a line
// in plan/pass_list.h. It returns whether it changed the function.
//
// A pass sees values, never registers, encodings or control codes. It decides before it changes anything, as
// there is no rolling back. It may leave dead code, which goes before the next pass.
#pragma once

#include "rewriter/ir/builder.h"
#include "rewriter/ir/remarks.h"
#include "rewriter/target/target.h"
