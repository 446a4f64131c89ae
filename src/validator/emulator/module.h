// The loader: gives a cubin's functions and variables addresses, and decodes code on demand.
#pragma once

#include "isa/kernel.h"
#include "validator/emulator/step.h"

enum { USER_BANK = 3 };

typedef struct Code Code;

// An instruction's place in its function, which serves as a program counter.
typedef struct Site {
    const Step *step;    // NULL until first reached
    struct Site *target; // of a direct branch, once it has run
    Code *code;
    ExecutionCount count;
} Site;

struct Code {
    const CubinFunction *function;
    uint64_t address;
    Instructions instructions;
    Site *sites;                 // one for each instruction, and one more that faults
    Bytes banks[CONSTANT_BANKS]; // with relocations applied
    MemoryRange user_bank;       // its copy in global memory
    bool stack_may_grow;         // calls or alloca can use more stack than the function declares
};

struct Emulator {
    Arena *arena;
    Arena *scratch; // freed after each run
    const Cubin *cubin;
    const Arch *arch;            // NULL when unsupported
    Code **code;                 // by function; NULL until needed
    Bytes *data;                 // by section of variables, with relocations applied; empty until needed
    const Semantics **semantics; // by opcode; NULL until needed
    bool host_sets_constants;
};

Code *module_code(Emulator *emulator, const CubinFunction *function);
const Step *module_prepare(Emulator *emulator, Site *site);

// NULL where no instruction is.
Site *code_site(const Emulator *emulator, const Code *code, uint64_t offset);
Site *module_site(Emulator *emulator, uint64_t address);
uint32_t site_offset(const Site *site);

// The name of the function, such as vprintf, that the driver supplies at this address, or NULL.
const char *module_external(const Emulator *emulator, uint64_t address);

// Lets `memory` find the first values of the module's variables.
void module_attach(Emulator *emulator, DeviceMemory *memory);
