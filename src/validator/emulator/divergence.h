// Which lanes of a warp run next. Before sm_70 a stack decides; from then on, convergence barriers do.
// Each function acts on the executing lanes of the current instruction.
#pragma once

#include "validator/emulator/machine.h"

// Sends some of the active lanes to `target`.
void lanes_jump(Machine *m, uint32_t lanes, Site *target);
void lanes_exit(Machine *m, uint32_t lanes, uint32_t place);
// Ends lanes at a trap that the launch tolerates. `message` is a hash of what they report.
void lanes_trap(Machine *m, uint32_t lanes, uint64_t message);

// The reconvergence stack: opens an entry, and leaves the executing lanes with the innermost of a kind.
void reconvergence_push(Machine *m, GroupKind kind, Site *site);
void reconvergence_arrive(Machine *m, GroupKind kind);

// From sm_70: the executing lanes stop until all of `awaited` that are alive wait in the same way.
void lanes_wait(Machine *m, GroupKind kind, uint32_t barrier, uint32_t awaited);
// They no longer take part in a convergence barrier.
void lanes_break(Machine *m, uint32_t barrier);

// Lets other lanes and other warps run, in case this one is spinning on them.
void warp_give_way(Machine *m);

// With no lane active, picks those that run next. False if none can.
bool warp_resume(Machine *m);

// BAR. The warp arrives once all its lanes have; unless it only signals, it then waits for the block.
void block_barrier_arrive(Machine *m, Arrival arrival, bool waits);
// Releases the barriers that were waiting only for the warp that has ended.
void block_warp_ended(Machine *m);

// Whether every warp of the cluster that is still alive has come to the cluster's barrier as often as this
// one.
bool cluster_has_arrived(const Machine *m, const Warp *waiting);
