// What the driver and the hardware tell a kernel about its launch.
#pragma once

#include "rewriter/target/build.h"

// The word of constant bank 0 that turns a local address into the low word of a generic one.
uint32_t local_window_constant(const Arch *arch);
// The bits of a generic address that are left when it is masked back to a local one.
enum { LOCAL_ADDRESS_MASK = 0xffffff };

bool reads_thread_identity(const Instruction *instruction);
bool reads_shared_size(const Instruction *instruction);
bool reads_stack_limit(const Instruction *instruction);
bool is_integer_comparison(const Instruction *instruction);
bool is_copy_to_uniform(const Instruction *instruction);
// Whether it tests |x| against a huge literal, as maths routines do before their slow path. `when_huge`
// is then its result for such an x.
bool tests_for_huge_argument(const Kernel *kernel, const Instruction *instruction, bool *when_huge);

// Whether the kernel might touch the block's shared memory, and whether the dynamic part or its size.
bool may_use_shared_memory(const Kernel *kernel);
bool may_use_dynamic_shared(const Kernel *kernel);

// Whether it might need other blocks to be resident: it uses clusters, or polls global memory in a loop, as
// a grid barrier and a lock do.
bool may_wait_for_other_blocks(const Kernel *kernel, const Cfg *cfg);

// blockDim.x, .y or .z.
Source block_extent(const Arch *arch, unsigned axis);

// Each of these may use the registers `scratch` and `scratch + 1`.

// The thread's linear index in its block. `shape` is the block's when that is fixed, or else has zeros.
void build_thread_index(Builder *builder, unsigned to, const uint32_t shape[3], unsigned scratch);
// to += the address where the block's shared memory starts.
void build_add_shared_window(Builder *builder, unsigned to, unsigned scratch);
// to += the launch's dynamic shared bytes, rounded down to words. Fails on sm_30, where their place is not
// known.
void build_add_dynamic_shared(Builder *builder, unsigned to, unsigned scratch);
