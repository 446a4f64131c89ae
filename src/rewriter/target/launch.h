// What the driver and the hardware tell a kernel about its launch.
#pragma once

#include "rewriter/ir/builder.h"

// The word of constant bank 0 that turns a local address into the low word of a generic one.
uint32_t local_window_constant(const Arch *arch);
// The upper word of a generic address of local memory.
Value *local_window_upper_word(Function *function);
// From sm_80, the pair of words there that global accesses take as their usual descriptor.
uint32_t descriptor_constant(const Arch *arch);
// The bits of a generic address that are left when it is masked back to a local one.
enum { LOCAL_ADDRESS_MASK = 0xffffff };
// The word of constant bank 0 that holds blockDim.x, .y or .z.
uint32_t block_extent_constant(const Arch *arch, unsigned axis);
// The same for gridDim.
uint32_t grid_extent_constant(const Arch *arch, unsigned axis);

// What a word is of the windows through which generic addresses reach shared and local memory. The first two
// are the word that tells a generic address from an offset: the upper one for shared memory where blocks have
// a rank in a cluster, and otherwise the lower.
typedef enum { NO_WINDOW, SHARED_WINDOW, LOCAL_WINDOW, PART_OF_A_WINDOW } Window;

Window window_in_constant(const Arch *arch, uint32_t offset);
// From a special register, or from constant bank 0 in a way that no input shows.
Window window_read_by(const Arch *arch, const Inst *inst);
bool reads_a_window(const Kernel *kernel);
// The shared or local address for the lower word of a generic one.
Value *build_offset_in_window(Builder *builder, Space space, Value *address);
// Whether its blocks may reach each other's shared memory, which takes a barrier of the cluster first.
bool may_use_cluster(const Kernel *kernel);

bool reads_special_register(const Inst *inst);
bool reads_thread_identity(const Inst *inst);
// Whether it reads that axis of blockIdx, or of threadIdx.
bool reads_index(const Kernel *kernel, bool of_block, unsigned axis);
bool reads_stack_limit(const Inst *inst);
bool is_copy_to_uniform(const Inst *inst);
// Whether it tests |x| against a huge literal, as maths routines do before their slow path. `when_huge`
// is then its result for such an x.
bool tests_for_huge_argument(const Function *function, const Inst *inst, bool *when_huge);

// Whether the kernel might touch the block's shared memory, and whether the dynamic part or its size.
bool may_use_shared_memory(const Kernel *kernel);
bool may_use_dynamic_shared(const Kernel *kernel);
// Whether it asks the hardware how much shared memory the block has.
bool reads_shared_size(const Kernel *kernel);

// Whether it might need other blocks to be resident: it uses clusters, or polls global memory in a loop, as
// a grid barrier and a lock do.
bool may_wait_for_other_blocks(const Kernel *kernel, const Cfg *cfg);

// blockDim.x, .y or .z, as a bank word.
Value *block_extent(Function *function, unsigned axis);
// The thread's linear index in its block. `shape` is the block's when that is fixed, or else has zeros.
Value *build_thread_index(Builder *builder, const uint32_t shape[3]);
// `offset` plus the address where the block's shared memory starts.
Value *build_add_shared_window(Builder *builder, Value *offset);
// False on sm_30 and from sm_100, where the launch's dynamic shared bytes have no known, fixed place.
bool knows_dynamic_shared_size(const Arch *arch);
// Those bytes, rounded down to words.
Value *build_dynamic_shared_size(Builder *builder);
