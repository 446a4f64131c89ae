// Sorts instructions into the classes that latency.c and the barrier rules speak of.
#include <string.h>

#include "program/transfer.h"
#include "timing/evidence.h"

enum { PORT_NONE, PORT_ALU, PORT_MULTIPLIER, PORT_HALF, PORT_DOUBLE, PORT_MEMORY };

// Typical latencies, for estimates alone. Local memory is taken to hit the L1 cache most of the time.
enum {
    GLOBAL_CYCLES = 400,
    LOCAL_CYCLES = 100,
    SHARED_CYCLES = 28,
    FUNCTION_CYCLES = 18,
    SYSTEM_CYCLES = 30
};
enum { SLOW_DOUBLE_CYCLES = 48, TENSOR_UPPER_BOUND = 35 };

#define FIXED(pipe, port)                                                                                    \
    { pipe, ROLE_ARITHMETIC, .usual_stall = 1, .issue_port = (port), .issue_cycles = 2 }
#define ASYNCHRONOUS(pipe, reads, writes, cycles)                                                            \
    {                                                                                                        \
        pipe, ROLE_PLAIN, {reads, writes},                                                                   \
            .usual_stall = 1, .issue_port = (pipe) == PIPE_MEMORY ? PORT_MEMORY : PORT_NONE,                 \
            .issue_cycles = 4, .typical_cycles = (cycles), .asynchronous = true                              \
    }

// What most instructions are like. The functions below copy one of these and adjust it.
static const Traits integer = FIXED(PIPE_ALU, PORT_ALU);
static const Traits float_product = FIXED(PIPE_FMA, PORT_NONE);
static const Traits integer_product = FIXED(PIPE_FMA, PORT_MULTIPLIER);
static const Traits fixed_half = FIXED(PIPE_HALF, PORT_HALF);
static const Traits fixed_double = FIXED(PIPE_DOUBLE, PORT_DOUBLE);
static const Traits uniform = FIXED(PIPE_UNIFORM, PORT_NONE);
static const Traits control = {PIPE_BRANCH, ROLE_FENCE, .usual_stall = 15};
static const Traits function = ASYNCHRONOUS(PIPE_ASYNC, QUEUE_FUNCTION, QUEUE_FUNCTION, FUNCTION_CYCLES);
static const Traits unordered = ASYNCHRONOUS(PIPE_ASYNC, QUEUE_NONE, QUEUE_NONE, SYSTEM_CYCLES);
static const Traits shared_access = ASYNCHRONOUS(PIPE_MEMORY, QUEUE_MEMORY, QUEUE_SHARED, SHARED_CYCLES);
static const Traits global_access = ASYNCHRONOUS(PIPE_MEMORY, QUEUE_MEMORY, QUEUE_NONE, GLOBAL_CYCLES);
static const Traits texture = ASYNCHRONOUS(PIPE_ASYNC, QUEUE_TEXTURE, QUEUE_TEXTURE, GLOBAL_CYCLES);
static const Traits warpgroup = ASYNCHRONOUS(PIPE_ASYNC, QUEUE_WARPGROUP, QUEUE_WARPGROUP, GLOBAL_CYCLES);
// These two units have a fixed latency on some chips and are shared and asynchronous on others. The same
// code runs on both, so it needs stalls and barriers alike.
static const Traits either_half = ASYNCHRONOUS(PIPE_HALF, QUEUE_HALF, QUEUE_HALF, FUNCTION_CYCLES);
static const Traits either_double = ASYNCHRONOUS(PIPE_DOUBLE, QUEUE_DOUBLE, QUEUE_DOUBLE, 12);

static void make_fence(Traits *traits, unsigned usual_stall) {
    traits->role = ROLE_FENCE;
    traits->usual_stall = usual_stall;
}

// The compiler never gives these a barrier. The move is that in some lanes of each quad.
static bool is_over_at_issue(Opcode opcode) {
    return opcode == OP_BAR || opcode == OP_WARPSYNC || opcode == OP_NANOSLEEP || opcode == OP_FSWZADD ||
           opcode == OP_MOV;
}

static bool names_a_register(const Instruction *instruction) {
    Accesses accesses;
    instruction_accesses(instruction, &accesses);
    bool named = false;
    for (unsigned i = 0; i < accesses.read_count; i++)
        named |= accesses.reads[i].first < LOCATION_UNIFORM;
    for (unsigned i = 0; i < accesses.write_count; i++)
        named |= accesses.writes[i].first < LOCATION_PREDICATE;
    return named;
}

// A rare instruction may use its registers late even if it has no barrier: the compiler leaves the barrier
// out where that of a later instruction covers both, or where nothing touches the registers again.
static void classify_unusual(const Arch *arch, const Instruction *instruction, Traits *traits) {
    *traits = unordered;
    make_fence(traits, arch->family == FAMILY_VOLTA ? 6 : 15);
    traits->asynchronous = has_barrier(instruction->control) || instruction->marks & INSTRUCTION_EDITED ||
                           (!is_over_at_issue(instruction->opcode) && names_a_register(instruction));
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

static void classify_global(const Arch *arch, const Instruction *instruction, bool plain, Traits *traits) {
    *traits = global_access;
    if (instruction->opcode == OP_LDL || instruction->opcode == OP_STL)
        traits->typical_cycles = LOCAL_CYCLES;
    traits->answers_early = instruction->opcode == OP_ATOM && arch->family == FAMILY_VOLTA;
    if (arch->family == FAMILY_MAXWELL) { // results come back in order there, but not from sm_70
        traits->queues[EVENT_WRITE] = QUEUE_GLOBAL;
        if (instruction->opcode != OP_LD && instruction->opcode != OP_ST)
            traits->pipe = PIPE_ASYNC;
    }
    if (!plain)
        make_fence(traits, 4);
}

static void classify_memory(const Arch *arch, const Instruction *instruction, Traits *traits) {
    switch (instruction->opcode) {
    case OP_LDS:
    case OP_STS:
        *traits = shared_access;
        // The compiler puts one that never runs before asynchronous copies, for the hardware's sake.
        if (instruction->guard == PT && instruction->guard_negated)
            make_fence(traits, 4);
        break;
    case OP_LDSM:
    case OP_STSM:
    case OP_ATOMS:
        *traits = shared_access;
        make_fence(traits, 4);
        break;
    case OP_LD:
    case OP_ST:
    case OP_LDG:
    case OP_STG:
    case OP_LDL:
    case OP_STL:
        classify_global(arch, instruction, is_weak(instruction), traits);
        break;
    case OP_ATOM:
    case OP_ATOMG:
    case OP_RED:
    case OP_REDG:
    case OP_LDGSTS:
    case OP_LDG256:
    case OP_STG256:
    case OP_LDGMC:
    case OP_SULD:
    case OP_SUST:
    case OP_SUATOM:
    case OP_SURED:
        classify_global(arch, instruction, false, traits);
        break;
    case OP_LDTM:
    case OP_STTM:
        classify_unusual(arch, instruction, traits);
        traits->queues[EVENT_READ] = traits->queues[EVENT_WRITE] = QUEUE_TENSOR_MEMORY;
        break;
    default:
        classify_unusual(arch, instruction, traits);
        traits->uses_proxy = arch->family == FAMILY_VOLTA;
        if (instruction->opcode == OP_SYNCS)
            traits->queues[EVENT_READ] = QUEUE_MEMORY;
    }
}

static void classify_flow(const Arch *arch, const Instruction *instruction, Traits *traits) {
    Opcode opcode = instruction->opcode;
    *traits = control;
    if (opcode == OP_BSSY || transfer_prepared_by(instruction) != TRANSFER_NONE)
        traits->usual_stall = 2;
    else if (arch->family == FAMILY_VOLTA)
        traits->usual_stall = 6;
    if (arch->family == FAMILY_MAXWELL
            ? transfer_of(instruction) != TRANSFER_NONE
            : arch->family == FAMILY_VOLTA &&
                  ((opcode == OP_BRA && !has_modifier(instruction, MOD_U)) || opcode == OP_BRX))
        traits->least_stall = 5;
    traits->drains_pipes = is_call(instruction) || opcode == OP_BSYNC || opcode == OP_BREAK;
    if (opcode == OP_WARPSYNC && has_modifier(instruction, MOD_COLLECTIVE))
        traits->role = ROLE_DRAIN;
}

// Thread and block numbers and zero never change. Any other special register may, a clock for one.
static void classify_special_register(const Arch *arch, const Instruction *instruction, Traits *traits) {
    bool fixed = instruction->opcode != OP_S2R && instruction->opcode != OP_S2UR;
    *traits = fixed ? integer : unordered;
    if (!fixed)
        traits->queues[EVENT_WRITE] = QUEUE_SPECIAL;
    else if (instruction->opcode == OP_CS2UR)
        traits->pipe = PIPE_UNIFORM;
    else if (instruction->operands[0].width > 1)
        traits->pipe = PIPE_PAIR;
    Modifier name = instruction->opcode == OP_LEPC ? MOD_NONE : instruction->operands[1].value;
    if (name == MOD_NONE ||
        (name != MOD_SRZ && !strstr(modifier_name(name), "ID") && !strstr(modifier_name(name), "Id")))
        make_fence(traits, !fixed ? 2 : arch->family == FAMILY_VOLTA ? 8 : 15);
}

static void classify_system(const Arch *arch, const Instruction *instruction, Traits *traits) {
    classify_unusual(arch, instruction, traits);
    switch (instruction->opcode) {
    case OP_S2R:
    case OP_S2UR:
    case OP_CS2R:
    case OP_CS2UR:
    case OP_LEPC:
        classify_special_register(arch, instruction, traits);
        break;
    case OP_NOP:
    case OP_DEPBAR:
    case OP_TEXDEPBAR:
        *traits = control;
        traits->usual_stall = instruction->opcode == OP_NOP ? 1 : 4;
        traits->least_stall = instruction->opcode == OP_DEPBAR && arch->family == FAMILY_MAXWELL ? 3 : 0;
        break;
    case OP_LDGDEPBAR:
        traits->queues[EVENT_WRITE] = QUEUE_GROUPS;
        traits->commits_group = true;
        break;
    case OP_BAR:
        traits->frees_sources = !is_guarded(instruction) && !has_modifier(instruction, MOD_ARV) &&
                                !has_modifier(instruction, MOD_DEFER_BLOCKING);
        traits->settling = arch->sm >= 80 ? 6 : arch->sm >= 50 ? 5 : 0;
        break;
    case OP_UCGABAR_ARV:
        traits->settling = 6;
        traits->concerns_cluster = true;
        break;
    case OP_UCGABAR_WAIT:
        traits->concerns_cluster = true;
        break;
    case OP_MEMBAR:
        traits->least_stall = arch->family >= FAMILY_MAXWELL ? 5 : 0;
        break;
    case OP_FENCE:
    case OP_UTMACMDFLUSH:
    case OP_UTMACCTL:
        traits->uses_proxy = true;
        break;
    case OP_B2R:
        if (is_blackwell(arch))
            traits->queues[EVENT_WRITE] = QUEUE_SPECIAL;
        break;
    case OP_RPCMOV:
        if (is_blackwell(arch)) { // where the compiler borrows a register by it
            *traits = integer;
            make_fence(traits, 6);
        }
        break;
    case OP_NANOSLEEP:
        traits->asynchronous = false;
        break;
    case OP_ENDCOLLECTIVE:
        traits->role = ROLE_DRAIN;
        break;
    default:
        break;
    }
}

static void classify_warp(const Arch *arch, const Instruction *instruction, Traits *traits) {
    switch (instruction->opcode) {
    case OP_VOTE:
    case OP_VOTEU:
        *traits = uniform;
        traits->pipe = instruction->opcode == OP_VOTE ? PIPE_ALU : PIPE_UNIFORM_MOVE;
        traits->role = ROLE_PLAIN;
        break;
    case OP_ELECT: // its uniform result is as quick as a move's: see describe_use
        *traits = integer;
        traits->role = ROLE_PLAIN;
        break;
    case OP_R2UR:
    case OP_CREDUX:
        *traits = arch->sm >= 90 ? uniform : unordered;
        traits->pipe = arch->sm >= 90 ? PIPE_TO_UNIFORM : arch->sm == 75 ? PIPE_MEMORY : PIPE_ASYNC;
        break;
    case OP_SHFL:
    case OP_MOVM:
        *traits = shared_access;
        break;
    case OP_REDUX:
    case OP_MATCH:
        classify_unusual(arch, instruction, traits);
        traits->queues[EVENT_READ] = traits->queues[EVENT_WRITE] =
            instruction->opcode == OP_REDUX ? QUEUE_REDUCE : QUEUE_MATCH;
        break;
    default:
        classify_unusual(arch, instruction, traits);
    }
}

static void classify_tensor(const Arch *arch, const Instruction *instruction, Traits *traits) {
    Opcode opcode = instruction->opcode;
    *traits = warpgroup;
    make_fence(traits, 15);
    if (opcode == OP_HGMMA || opcode == OP_IGMMA || opcode == OP_BGMMA || opcode == OP_QGMMA)
        return;
    unsigned cycles = tensor_cycles(arch, instruction);
    traits->pipe = PIPE_TENSOR;
    traits->queues[EVENT_READ] = traits->queues[EVENT_WRITE] = QUEUE_TENSOR;
    traits->typical_cycles = traits->result_cycles = cycles ? cycles : TENSOR_UPPER_BOUND;
    traits->latency_is_guess = !cycles;
    // Before Hopper, code that is meant for several chips gives them barriers as well.
    traits->asynchronous = has_barrier(instruction->control) ||
                           (instruction->marks & INSTRUCTION_EDITED && (arch->sm < 90 || opcode == OP_DMMA));
}

static void classify_product(const Arch *arch, const Instruction *instruction, Traits *traits) {
    bool multiplier =
        arch->family == FAMILY_VOLTA && (instruction->opcode == OP_IMAD || instruction->opcode == OP_IDP);
    *traits = multiplier ? integer_product : float_product;
    if (multiplier && instruction->opcode == OP_IMAD &&
        (instruction->operands[0].width == 2 || has_modifier(instruction, MOD_HI))) {
        traits->pipe = PIPE_WIDE;
        traits->issue_cycles = 4;
    }
}

// Hopper has no unit for FP16 comparisons and for widening, and runs them with their FP32 counterparts.
static Traits classify_half(const Arch *arch, const Instruction *instruction) {
    Opcode opcode = instruction->opcode;
    if (arch->family == FAMILY_MAXWELL)
        return either_half;
    if (has_modifier(instruction, MOD_MMA))
        return fixed_double;
    if (arch->sm >= 90 && (opcode == OP_HSET2 || opcode == OP_HSETP2 || opcode == OP_HMNMX2))
        return integer;
    return arch->sm >= 90 && has_modifier(instruction, MOD_F32) ? integer_product : fixed_half;
}

static Traits classify_uniform(const Arch *arch, const Instruction *instruction) {
    Opcode opcode = instruction->opcode;
    Traits traits = uniform;
    if (opcode == OP_ULDC && is_blackwell(arch)) {
        traits = unordered;
        // Mesa NAK waits until the index has been read. The compiler mostly does not, so its distances stay.
        if (instruction->operands[1].ureg != URZ)
            make_fence(&traits, 1);
        return traits;
    }
    if (opcode == OP_ULDC || opcode == OP_UMOV || opcode == OP_UMOV64)
        traits.pipe = opcode == OP_ULDC ? PIPE_UNIFORM_LOAD : PIPE_UNIFORM_MOVE;
    return traits;
}

static void classify_arithmetic(const Arch *arch, const Instruction *instruction, Traits *traits) {
    bool maxwell = arch->family == FAMILY_MAXWELL;
    switch (instruction->form->unit) {
    case UNIT_ALU:
        *traits = instruction->opcode == OP_VIADD && arch->sm < 120 ? integer_product : integer;
        break;
    case UNIT_FMA:
        classify_product(arch, instruction, traits);
        break;
    case UNIT_HALF:
        *traits = classify_half(arch, instruction);
        break;
    case UNIT_FP64:
        *traits = arch->sm == 90 || arch->sm == 100 ? fixed_double : either_double;
        if (maxwell || arch->sm > 100) {
            traits->pipe = PIPE_ASYNC;
            traits->typical_cycles = SLOW_DOUBLE_CYCLES;
        }
        break;
    case UNIT_SFU:
        *traits = maxwell && instruction->opcode == OP_FCHK ? integer : function;
        break;
    case UNIT_UNIFORM:
        *traits = classify_uniform(arch, instruction);
        break;
    default:
        *traits = unordered;
    }
    // Where the compiler gave a barrier to an instruction that seems to need none, it knows better.
    if (has_barrier(instruction->control) && !(instruction->marks & INSTRUCTION_EDITED) &&
        !traits->asynchronous && instruction->form->unit != UNIT_HALF) {
        make_fence(traits, 1);
        traits->asynchronous = true;
    }
}

static void classify_unit(const Arch *arch, const Instruction *instruction, Traits *traits) {
    switch (instruction->form->unit) {
    case UNIT_LOAD:
    case UNIT_STORE:
    case UNIT_ATOMIC:
        classify_memory(arch, instruction, traits);
        break;
    case UNIT_TEXTURE:
        *traits = texture;
        make_fence(traits, 1);
        if (arch->family == FAMILY_MAXWELL) { // global loads take the texture path there
            traits->queues[EVENT_READ] = QUEUE_MEMORY;
            traits->queues[EVENT_WRITE] = QUEUE_GLOBAL;
        }
        break;
    case UNIT_TENSOR:
        classify_tensor(arch, instruction, traits);
        break;
    case UNIT_WARP:
        classify_warp(arch, instruction, traits);
        break;
    case UNIT_SYSTEM:
        classify_system(arch, instruction, traits);
        break;
    case UNIT_FLOW:
        classify_flow(arch, instruction, traits);
        break;
    default:
        classify_arithmetic(arch, instruction, traits);
    }
}

// Kepler's hardware tracks every result but those of the texture unit.
static void adapt_to_kepler(const Instruction *instruction, Traits *traits) {
    traits->latency_is_guess = traits->pipe >= PIPE_DOUBLE && traits->pipe != PIPE_BRANCH;
    traits->asynchronous = instruction->form->unit == UNIT_TEXTURE;
    traits->drains_pipes = false;
    if (instruction->joins)
        make_fence(traits, 16);
}

// The 64-bit integer instructions take two turns in their pipe, and the compiler leaves a cycle more after
// them.
static void adapt_to_blackwell(const Arch *arch, const Instruction *instruction, Traits *traits) {
    Opcode opcode = instruction->opcode;
    traits->margin =
        traits->pipe == PIPE_TENSOR && !traits->latency_is_guess ? BLACKWELL_TENSOR_MARGIN : BLACKWELL_MARGIN;
    if (opcode == OP_IADD64 || opcode == OP_ISETP64 || opcode == OP_IMNMX64 || opcode == OP_MOV64 ||
        opcode == OP_SEL64) {
        traits->least_stall = traits->usual_stall = 2;
        traits->margin++;
        traits->movable_words = 2;
        traits->high_word_first = opcode == OP_ISETP64 || opcode == OP_IMNMX64;
    } else if (arch->sm >= 120) {
        traits->movable_words = opcode == OP_MOV || opcode == OP_SEL || opcode == OP_FSEL ||
                                opcode == OP_ISETP || opcode == OP_FSETP || opcode == OP_VIMNMX ||
                                opcode == OP_FMNMX || instruction->form->mnemonic == OP_IADD;
    }
}

void classify(const Arch *arch, const Instruction *instruction, Traits *traits) {
    if (!instruction->form) {
        *traits = control;
        return;
    }
    classify_unit(arch, instruction, traits);
    if (arch->family != FAMILY_VOLTA)
        traits->issue_port = PORT_NONE;
    if (arch->family < FAMILY_MAXWELL)
        adapt_to_kepler(instruction, traits);
    if (is_blackwell(arch))
        adapt_to_blackwell(arch, instruction, traits);
    traits->needs_settling = traits->pipe == PIPE_MEMORY || instruction->opcode == OP_UCGABAR_WAIT;
    traits->subqueue = subqueue_for(arch, instruction);
    traits->evidence = evidence_for(arch, instruction, traits);
    if (traits->evidence == EVIDENCE_NONE && traits->role < ROLE_FENCE) // so that it keeps its place
        make_fence(traits, traits->usual_stall);
}
