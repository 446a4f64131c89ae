// A guarded write leaves its register's old value where the guard is false. Often nothing reads that.
#pragma once

#include "rewriter/ir/ir.h"

// Makes the old values undefined that no thread can see: the result is read only under the same guard, or is
// overwritten under the opposite one. The phis that only carried them go too.
void drop_unseen_old_values(Function *function);
