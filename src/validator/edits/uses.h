// Which registers and which memory instructions use.
#pragma once

#include "isa/access.h"
#include "program/cfg.h"

bool writes_location(const Instruction *instruction, Location location);

// The nearest instruction before a guarded one that writes its guard, or -1.
int32_t find_guard_source(const Kernel *kernel, int32_t index);

// Whether some path from instruction `start` reads the location before it is overwritten.
bool is_live_from(Arena *arena, const Kernel *kernel, const Cfg *cfg, int32_t start, Location location);

// Whether nothing comes of the instruction's results. The compiler leaves some such, as a predicate that is
// only saved.
bool is_dead(Arena *arena, const Kernel *kernel, const Cfg *cfg, int32_t index);

// Loads, stores and atomics.
bool accesses_memory(const Instruction *instruction);
bool accesses_stack(const Instruction *instruction);
bool accesses_shared_memory(const Instruction *instruction);
bool accesses_global_memory(const Instruction *instruction);

// Through a cache that is not kept up to date, so the kernel promises not to write that memory.
bool is_read_only_load(const Arch *arch, const Instruction *instruction);

// The bytes that a load or a store moves for each thread.
unsigned access_size(const Instruction *instruction);

// Whether a modifier is `word`, or has it as its first part, as STRONG.SYS has STRONG.
bool has_modifier_word(const Instruction *instruction, const char *word);

// To printf, assert or a separately compiled function.
bool calls_other_section(const Instruction *instruction);

// By instruction: whether what it reads may differ between the blocks of one launch, because it comes from a
// block's index or from memory.
bool *find_block_dependent(Arena *arena, const Kernel *kernel);

// By instruction: whether it is one of several tests of a register for equality, as those that index an array
// in registers.
bool *find_choices(Arena *arena, const Kernel *kernel);
