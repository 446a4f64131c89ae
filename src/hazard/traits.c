// Sorts instructions into the classes that latency.c and the barrier rules speak of.
#include <string.h>

#include "flow/transfer.h"
#include "hazard/latency.h"

enum { PORT_NONE, PORT_ALU, PORT_MULTIPLIER, PORT_HALF, PORT_DOUBLE, PORT_MEMORY };

// Typical latencies, for estimates alone. Local memory is taken to hit the L1 cache most of the time.
enum {
    GLOBAL_CYCLES = 400,
    LOCAL_CYCLES = 100,
    SHARED_CYCLES = 28,
    FUNCTION_CYCLES = 18,
    SYSTEM_CYCLES = 30
};

static Traits fixed(Pipe pipe, unsigned port) {
    return (Traits){pipe, ROLE_ARITHMETIC, .usual_stall = 1, .issue_port = port, .issue_cycles = 2};
}

static Traits asynchronous(Pipe pipe, Queue reads, Queue writes, unsigned typical_cycles) {
    return (Traits){pipe,
                    ROLE_PLAIN,
                    {reads, writes},

                    .asynchronous = true,
                    .usual_stall = 1,
                    .issue_port = pipe == PIPE_MEMORY ? PORT_MEMORY : PORT_NONE,
                    .issue_cycles = 4,
                    .typical_cycles = typical_cycles};
}

static Traits as_fence(Traits traits, unsigned usual_stall) {
    traits.role = ROLE_FENCE;
    traits.usual_stall = usual_stall;
    return traits;
}

// Of a rare instruction nothing is assumed beyond what the compiler's own control code says.
static Traits unusual(const Instruction *instruction, unsigned usual_stall) {
    Traits traits = as_fence(asynchronous(PIPE_ASYNC, QUEUE_NONE, QUEUE_NONE, SYSTEM_CYCLES), usual_stall);
    traits.asynchronous = has_barrier(instruction->control) || instruction->marks & INSTRUCTION_EDITED;
    return traits;
}

// False for volatile accesses and for those that take part in the memory model's ordering.
static bool is_weak(const Instruction *instruction) {
    for (unsigned i = 0; i < instruction->modifier_count; i++) {
        Modifier modifier = instruction->modifiers[i];
        const char *name = modifier == MOD_NONE ? "" : modifier_name(modifier);
        if (modifier == MOD_CV || modifier == MOD_WT || (name[0] == 'S' && !strncmp(name, "STRONG", 6)) ||
            (name[0] == 'M' && !strncmp(name, "MMIO", 4)))
            return false;
    }
    return true;
}

static Traits shared_access(void) {
    return asynchronous(PIPE_MEMORY, QUEUE_MEMORY, QUEUE_SHARED, SHARED_CYCLES);
}

// Results come back in order on Maxwell and Pascal, but not from sm_70.
static Traits global_access(const Arch *arch, unsigned typical_cycles) {
    return asynchronous(PIPE_MEMORY, QUEUE_MEMORY, arch->family == FAMILY_MAXWELL ? QUEUE_GLOBAL : QUEUE_NONE,
                        typical_cycles);
}

static Traits memory_traits(const Arch *arch, const Instruction *instruction) {
    Traits traits = global_access(arch, GLOBAL_CYCLES);
    switch (instruction->opcode) {
    case OP_LDS:
    case OP_STS:
        // The compiler puts one that never runs before asynchronous copies, for the hardware's sake.
        return instruction->guard == PT && instruction->guard_negated ? as_fence(shared_access(), 4)
                                                                      : shared_access();
    case OP_LDSM:
    case OP_STSM:
    case OP_ATOMS:
        return as_fence(shared_access(), 4);
    case OP_LDL:
    case OP_STL:
        traits.typical_cycles = LOCAL_CYCLES;
        // fall through
    case OP_LDG:
    case OP_STG:
        if (arch->family == FAMILY_MAXWELL)
            traits.pipe = PIPE_ASYNC;
        break;
    case OP_LD:
    case OP_ST:

        break;
    case OP_SULD:
    case OP_SUST:
    case OP_ATOM:
    case OP_ATOMG:
    case OP_RED:
    case OP_REDG:
    case OP_LDGSTS:
    case OP_LDGMC:
        traits.answers_early = instruction->opcode == OP_ATOM;
        if (arch->family == FAMILY_MAXWELL)
            traits.pipe = PIPE_ASYNC;
        return as_fence(traits, 4);
    default:
        return unusual(instruction, 6);
    }
    return is_weak(instruction) ? traits : as_fence(traits, 4);
}

static Traits flow_traits(const Arch *arch, const Instruction *instruction) {
    bool volta = arch->family == FAMILY_VOLTA;
    Traits traits = as_fence(fixed(PIPE_BRANCH, PORT_NONE), volta ? 6 : 15);
    Transfer transfer = transfer_of(instruction);
    if (volta ? instruction->opcode == OP_BRA || instruction->opcode == OP_BRX : transfer != TRANSFER_NONE)
        traits.least_stall = arch->family >= FAMILY_MAXWELL ? 5 : 0;
    else if (instruction->opcode == OP_BSSY || transfer_prepared_by(instruction) != TRANSFER_NONE)
        traits.usual_stall = 2;
    traits.drains_pipes =
        is_call(instruction) || instruction->opcode == OP_BSYNC || instruction->opcode == OP_BREAK;
    if (instruction->opcode == OP_WARPSYNC && has_modifier(instruction, MOD_COLLECTIVE))
        traits.role = ROLE_DRAIN;
    return traits;
}

static Traits system_traits(const Arch *arch, const Instruction *instruction) {
    bool volta = arch->family == FAMILY_VOLTA;
    Traits traits = unusual(instruction, volta ? 6 : 15);
    switch (instruction->opcode) {
    case OP_S2R:
    case OP_S2UR:
        traits = asynchronous(PIPE_ASYNC, QUEUE_NONE, QUEUE_SPECIAL, SYSTEM_CYCLES);
        return strstr(modifier_name(instruction->operands[1].value), "ID") ? traits : as_fence(traits, 2);
    case OP_CS2R:
    case OP_LEPC:
        traits = fixed(instruction->operands[0].width > 1 ? PIPE_PAIR : PIPE_ALU, PORT_ALU);
        return instruction->opcode == OP_CS2R && instruction->operands[1].value == MOD_SRZ
                   ? traits
                   : as_fence(traits, volta ? 8 : 15);
    case OP_NOP:
        return as_fence(fixed(PIPE_BRANCH, PORT_NONE), 1);
    case OP_DEPBAR:
    case OP_TEXDEPBAR:
        traits = as_fence(fixed(PIPE_BRANCH, PORT_NONE), 4);
        traits.least_stall = arch->family == FAMILY_MAXWELL ? 3 : 0;
        return traits;
    case OP_LDGDEPBAR:
        traits.queues[EVENT_WRITE] = QUEUE_GROUPS;
        traits.commits_group = true;
        return traits;
    case OP_BAR:
        traits.frees_sources = !is_guarded(instruction) && !has_modifier(instruction, MOD_ARV);
        traits.settling = arch->sm >= 80 ? 6 : arch->sm >= 50 ? 5 : 0;
        return traits;
    case OP_MEMBAR:
        traits.least_stall = arch->family >= FAMILY_MAXWELL ? 5 : 0;
        return traits;
    case OP_NANOSLEEP:
        traits.asynchronous = false;
        return traits;
    case OP_ENDCOLLECTIVE:
        traits.role = ROLE_DRAIN;
        return traits;
    default:
        return traits;
    }
}

static Traits warp_traits(const Arch *arch, const Instruction *instruction) {
    Traits traits;
    switch (instruction->opcode) {
    case OP_VOTE:
    case OP_VOTEU:
        traits = fixed(instruction->opcode == OP_VOTE ? PIPE_ALU : PIPE_UNIFORM_MOVE, PORT_NONE);
        traits.role = ROLE_PLAIN;
        return traits;
    case OP_R2UR:
        return arch->sm >= 90 ? fixed(PIPE_TO_UNIFORM, PORT_NONE)
                              : asynchronous(PIPE_ASYNC, QUEUE_NONE, QUEUE_NONE, FUNCTION_CYCLES);
    case OP_SHFL:
        return shared_access();
    case OP_MOVM:
        return as_fence(shared_access(), 4);
    default:
        return unusual(instruction, 6);
    }
}

// From sm_70 to sm_89 the same code may run on a chip with a fixed-latency unit or on one with a shared,
// asynchronous one, so it needs both stalls and barriers.
static Traits double_traits(const Arch *arch) {
    if (arch->sm >= 90)
        return fixed(PIPE_DOUBLE, PORT_DOUBLE);
    return asynchronous(arch->family == FAMILY_MAXWELL ? PIPE_ASYNC : PIPE_DOUBLE, QUEUE_DOUBLE, QUEUE_DOUBLE,
                        arch->family == FAMILY_VOLTA ? 12 : 48);
}

static Traits tensor_traits(const Arch *arch, const Instruction *instruction) {
    switch (instruction->opcode) {
    case OP_HGMMA:
    case OP_IGMMA:
    case OP_BGMMA:
    case OP_QGMMA:
        return as_fence(asynchronous(PIPE_ASYNC, QUEUE_WARPGROUP, QUEUE_WARPGROUP, GLOBAL_CYCLES), 15);
    default: {
        Traits traits = as_fence(fixed(PIPE_TENSOR, PORT_NONE), 15);
        // Before Hopper, code for several chips gives them barriers as well, as it does FP64.
        traits.asynchronous =
            has_barrier(instruction->control) ||
            (instruction->marks & INSTRUCTION_EDITED && (arch->sm < 90 || instruction->opcode == OP_DMMA));
        traits.queues[EVENT_READ] = traits.queues[EVENT_WRITE] = QUEUE_TENSOR;
        traits.result_cycles = tensor_cycles(arch, instruction, &traits.latency_is_guess);
        return traits;
    }
    }
}

static Traits multiplier_traits(const Arch *arch, const Instruction *instruction) {
    if (arch->family != FAMILY_VOLTA || (instruction->opcode != OP_IMAD && instruction->opcode != OP_IDP))
        return fixed(PIPE_FMA, PORT_NONE);
    if (instruction->opcode == OP_IDP ||
        !(has_modifier(instruction, MOD_WIDE) || has_modifier(instruction, MOD_HI)))
        return fixed(PIPE_FMA, PORT_MULTIPLIER);
    Traits traits = fixed(PIPE_WIDE, PORT_MULTIPLIER);
    traits.issue_cycles = 4;
    return traits;
}

static Traits unit_traits(const Arch *arch, const Instruction *instruction) {
    switch (instruction->form->unit) {
    case UNIT_ALU:
        return instruction->opcode == OP_VIADD ? fixed(PIPE_FMA, PORT_MULTIPLIER) : fixed(PIPE_ALU, PORT_ALU);
    case UNIT_FMA:
        return multiplier_traits(arch, instruction);
    case UNIT_HALF:
        if (arch->family == FAMILY_MAXWELL) // like FP64 on later chips, it needs both stalls and barriers
            return asynchronous(PIPE_HALF, QUEUE_HALF, QUEUE_HALF, FUNCTION_CYCLES);
        return has_modifier(instruction, MOD_MMA) ? fixed(PIPE_DOUBLE, PORT_DOUBLE)
                                                  : fixed(PIPE_HALF, PORT_HALF);
    case UNIT_FP64:
        return double_traits(arch);
    case UNIT_SFU:
        if (instruction->opcode == OP_FCHK && arch->family == FAMILY_MAXWELL)
            return fixed(PIPE_ALU, PORT_NONE);
        return asynchronous(PIPE_ASYNC, QUEUE_FUNCTION, QUEUE_FUNCTION, FUNCTION_CYCLES);
    case UNIT_UNIFORM:
        return fixed(instruction->opcode == OP_ULDC   ? PIPE_UNIFORM_LOAD
                     : instruction->opcode == OP_UMOV ? PIPE_UNIFORM_MOVE
                                                      : PIPE_UNIFORM,
                     PORT_NONE);
    case UNIT_CONSTANT:
        return asynchronous(PIPE_ASYNC, QUEUE_NONE, QUEUE_NONE, SYSTEM_CYCLES);
    case UNIT_TEXTURE:
        return as_fence(asynchronous(PIPE_ASYNC, QUEUE_TEXTURE,
                                     arch->family == FAMILY_MAXWELL ? QUEUE_GLOBAL : QUEUE_TEXTURE,
                                     GLOBAL_CYCLES),
                        1);
    case UNIT_TENSOR:
        return tensor_traits(arch, instruction);
    case UNIT_WARP:
        return warp_traits(arch, instruction);
    case UNIT_SYSTEM:
        return system_traits(arch, instruction);
    case UNIT_FLOW:
        return flow_traits(arch, instruction);
    default:
        return memory_traits(arch, instruction);
    }
}

// Kepler's hardware tracks every result but those of the texture unit.
static Traits on_kepler(Traits traits, const Instruction *instruction) {
    traits.latency_is_guess = traits.pipe >= PIPE_DOUBLE && traits.pipe != PIPE_BRANCH;
    traits.asynchronous = instruction->form->unit == UNIT_TEXTURE;
    traits.drains_pipes = false;
    return has_join_flag(instruction) ? as_fence(traits, 16) : traits;
}

Traits instruction_traits(const Arch *arch, const Instruction *instruction) {
    if (!instruction->form)
        return as_fence(fixed(PIPE_BRANCH, PORT_NONE), 15);
    Traits traits = unit_traits(arch, instruction);
    if (arch->family != FAMILY_VOLTA)
        traits.issue_port = PORT_NONE;
    // Where the compiler gave a barrier to an instruction that seems to need none, it knows better.
    if (traits.role == ROLE_ARITHMETIC && has_barrier(instruction->control) &&
        !(instruction->marks & INSTRUCTION_EDITED)) {
        traits = as_fence(traits, 1);
        traits.asynchronous = true;
    }
    return arch->family < FAMILY_MAXWELL ? on_kepler(traits, instruction) : traits;
}

static Pipe wide_pipe(const Instruction *instruction, LocationRange range, unsigned part, bool write) {
    if (write)
        return range.count == 2 && !part && has_modifier(instruction, MOD_WIDE) ? PIPE_WIDE : PIPE_WIDE_HIGH;
    return range.count == 1 ? PIPE_WIDE : part ? PIPE_WIDE_HIGH : PIPE_WIDE_LOW;
}

Use describe_use(const Arch *arch, const Instruction *instruction, const Traits *traits, LocationRange range,
                 unsigned part, bool write) {
    Use use = {range.first + part, traits->pipe, AT_ISSUE};
    if (range.operand == GUARD_OPERAND)
        use.pipe = traits->pipe == PIPE_BRANCH ? PIPE_BRANCH : PIPE_DISPATCH;
    else if (traits->asynchronous && write)
        use.until = traits->answers_early && use.location >= LOCATION_PREDICATE ? EVENT_READ : EVENT_WRITE;
    else if (traits->asynchronous)
        use.until = arch->family >= FAMILY_MAXWELL && use.location < LOCATION_UNIFORM ? EVENT_READ : AT_ISSUE;
    else if (traits->pipe == PIPE_WIDE)
        use.pipe = wide_pipe(instruction, range, part, write);
    else if (use.location == LOCATION_CONDITION_CODE ? instruction->opcode == OP_IMNMX
                                                     : !write && instruction->opcode == OP_VOTE)
        use.pipe = PIPE_DISPATCH;
    return use;
}
