// A block's view of memory: the address spaces, their generic windows, and their bounds.
#pragma once

#include "validator/emulator/operands.h"

// SPACE_CLUSTER is the shared memory of any block of the cluster, whose rank is in bits 24 and up.
typedef enum { SPACE_GENERIC, SPACE_GLOBAL, SPACE_SHARED, SPACE_LOCAL, SPACE_CLUSTER } Space;

enum { STACK_TOP = 0xfffc00 };

// Sizes shared memory and the stack, and fills in constant bank 0 as the driver does.
void spaces_create(Machine *m, const Code *kernel);
// Makes shared memory and the stacks undefined.
void spaces_reset(Machine *m);
// Makes the lane's stack words undefined between these generic addresses, as when an object's life ends.
void stack_forget(Machine *m, unsigned lane, uint64_t first, uint64_t end);
// Hashes of what differs from the undefined contents.
uint64_t shared_memory_hash(const Machine *m);
uint64_t local_memory_hash(const Machine *m);

WideLanes operand_addresses(Machine *m, const Operand *operand, Space space);

// The space that a generic address lies in. Turns the address into one of that space.
Space resolve_generic(const Machine *m, uint64_t *address);

// `size` is a power of two, up to MAX_ACCESS_BYTES.
void space_read(Machine *m, Space space, unsigned lane, uint64_t address, void *data, unsigned size);
void space_write(Machine *m, Space space, unsigned lane, uint64_t address, const void *data, unsigned size);
void constant_read(Machine *m, unsigned bank, uint32_t offset, void *data, unsigned size);

// Word n of each lane's access is in words[n]; a narrower access is in the low bits of words[0].
void lanes_load(Machine *m, Space space, const WideLanes *addresses, unsigned size, Lanes words[static 4]);
void lanes_store(Machine *m, Space space, const WideLanes *addresses, unsigned size,
                 const Lanes words[static 4]);
