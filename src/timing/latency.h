// The timing facts of each architecture. docs/hazards.md says where they come from.
#pragma once

#include "base/bytes.h"
#include "isa/access.h"

// Where a value is produced or consumed. An instruction's operands can differ in this.
typedef enum {
    PIPE_ALU,
    PIPE_FMA,
    PIPE_WIDE,      // IMAD.WIDE: the low half of its result, and its factors
    PIPE_WIDE_HIGH, // the high half of its result and of its addend
    PIPE_WIDE_LOW,  // the low half of its addend
    PIPE_HALF,
    PIPE_DOUBLE, // also HFMA2.MMA
    PIPE_PAIR,   // CS2R and LEPC, which write two registers, and the predicates that R2P writes
    PIPE_TENSOR,
    PIPE_ASYNC,  // finishes when it does: conversions, constants, textures
    PIPE_MEMORY, // likewise, through the address unit
    PIPE_BRANCH,
    PIPE_DISPATCH, // a predicate that is read before the instruction is sent anywhere, as a guard is
    PIPE_UNIFORM,
    PIPE_UNIFORM_MOVE, // UMOV and VOTEU
    PIPE_UNIFORM_LOAD, // ULDC, and the index of LDCU
    PIPE_TO_UNIFORM,   // R2UR and CREDUX
} Pipe;

// The moments when an asynchronous instruction has read its sources, and has written its results.
typedef enum { EVENT_READ, EVENT_WRITE, EVENT_KINDS, AT_ISSUE = EVENT_KINDS } EventKind;

// Operations of one queue read their sources, or write their results, in the order of issue.
typedef enum {
    QUEUE_NONE,
    QUEUE_MEMORY, // all loads and stores read in order
    QUEUE_SHARED,
    QUEUE_GLOBAL,
    QUEUE_TEXTURE,

    QUEUE_FUNCTION,
    QUEUE_HALF,
    QUEUE_DOUBLE,
    QUEUE_SPECIAL,
    QUEUE_REDUCE,
    QUEUE_MATCH,
    QUEUE_TENSOR,
    QUEUE_TENSOR_MEMORY,
    QUEUE_GROUPS,
    QUEUE_WARPGROUP,
} Queue;

// Parts of a queue whose order against the rest the compiler was never seen to rely on. The checker accepts
// that order, but new control codes do not count on it.
typedef enum {
    SUBQUEUE_MAIN,
    SUBQUEUE_GENERIC,
    SUBQUEUE_SURFACE,
    SUBQUEUE_SHUFFLE,
    SUBQUEUE_TRANSCENDENTAL,
    SUBQUEUE_BIT_COUNT,
    SUBQUEUE_WIDE_CONVERSION,
    SUBQUEUE_TO_UNIFORM,
    SUBQUEUE_MEMORY_BARRIER,
    SUBQUEUE_BARRIER_RESULT,
} Subqueue;

typedef enum {
    ROLE_ARITHMETIC, // registers in, registers out, in a fixed time
    ROLE_PLAIN,      // ordered by its registers and by the memory that it accesses, and by nothing else
    ROLE_FENCE,      // may order more than that: branches, barriers, atomics and all that is unusual
    ROLE_DRAIN,      // a fence that nothing may be in flight across
    ROLE_EXPORT,     // the same, because control goes to another section
} Role;

// How far the tables' distances can be trusted for an instruction. The rebuilding of control codes falls back
// on the compiler's own distances, or on the longest latency.
typedef enum {
    EVIDENCE_NONE,      // it may depend on its neighbours in ways that its operands do not show
    EVIDENCE_OPERANDS,  // its operands show all that it depends on, but its distances were only observed
    EVIDENCE_CONFIRMED, // by the probe on hardware, or by tables that NVIDIA's rules went into
} Evidence;

typedef struct {
    uint8_t pipe, role;
    uint8_t queues[EVENT_KINDS];
    uint8_t subqueue, evidence;
    uint8_t result_cycles; // of a tensor operation
    uint8_t margin;        // what new control codes add to the distances of its results
    uint8_t movable_words; // 1 or 2 where sm_120 may run it in either arithmetic pipe, on that many words
    uint8_t least_stall;   // what it needs
    uint8_t usual_stall;   // what a new one gets
    uint8_t settling;      // the cycles before a memory access, or a wait for the cluster, may follow
    uint8_t issue_port;
    uint8_t issue_cycles;    // its port takes no other instruction for this long; a matter of speed
    uint16_t typical_cycles; // until an asynchronous result arrives; an estimate
    bool asynchronous;       // needs barriers; it may have fixed latencies as well
    bool answers_early : 1;  // ATOM: its predicate comes as soon as it has read its address
    // TMA and its like: read uniform registers late, and order memory in ways we cannot derive.
    bool uses_proxy : 1;
    bool commits_group : 1;    // LDGDEPBAR: its barrier is for a DEPBAR to count
    bool drains_pipes : 1;     // other code may run next, so every fixed latency must be over
    bool needs_settling : 1;   // it is such an access or wait
    bool concerns_cluster : 1; // its settling, or the one that it needs, is that of the cluster's barrier
    bool frees_sources : 1;    // a BAR that blocks at once: earlier accesses have read their registers
    bool high_word_first : 1;  // a 64-bit comparison, minimum or maximum
    bool latency_is_guess : 1; // its distances are upper bounds or a matter of speed; the checker skips them
} Traits;

// One register that an instruction reads or writes.
typedef struct {
    Location location;
    uint8_t pipe;
    uint8_t until; // an EventKind: it may be accessed at any time before that
} Use;

enum { BARRIER_SETUP_CYCLES = 2, TYPICAL_READ_CYCLES = 12, ISSUE_PORTS = 8, LONGEST_REACH = 40 };
// The published distances are the B100's. Mesa NAK adds these to make other Blackwell chips compute rightly.
enum { BLACKWELL_MARGIN = 1, BLACKWELL_TENSOR_MARGIN = 9 };
enum { LONGEST_FIXED_LATENCY = 15 };    // of all but tensor operations and R2UR
enum { LONGEST_UNYIELDING_STALL = 11 }; // without the yield flag, longer stalls mean something else

static inline bool has_barrier(Control control) {
    return (control.read_barrier & control.write_barrier) != NO_BARRIER;
}

// Uniform registers and predicates. Every other location has a copy for each thread.
static inline bool belongs_to_warp(Location location) {
    return (location >= LOCATION_UNIFORM && location < LOCATION_PREDICATE) ||
           (location >= LOCATION_UNIFORM_PREDICATE && location < LOCATION_CONDITION_CODE);
}

void classify(const Arch *arch, const Instruction *instruction, Traits *traits);

// For the register `part` of those that the operand names.
Use describe_use(const Arch *arch, const Instruction *instruction, const Traits *traits,
                 LocationRange operand, unsigned part, bool write);

// R2P writes back the predicates outside its mask, so it reads them all. Returns those that an instruction
// reads like this, if any.
LocationRange hidden_reads(const Arch *arch, const Instruction *instruction);

// Before sm_70, no distance is needed between a read or a write and a later write.
static inline bool minds_overwrites(const Arch *arch) {
    return arch->family == FAMILY_VOLTA;
}

enum { LONGEST_WRITE_AFTER_READ = 4 };

// The least distances in cycles. The traits are those of the earlier instruction.
unsigned read_after_write(const Arch *arch, const Traits *writer, Use write, Use read);
unsigned write_after_write(const Arch *arch, const Traits *writer, Use first, Use second);
unsigned write_after_read(const Arch *arch, Use read, Use write);

// What new control codes add to read_after_write.
unsigned result_margin(const Traits *writer, Use read);

// What the compiler always adds to read_after_write, so that the checker asks for it.
unsigned compiler_margin(const Traits *writer, const Traits *reader, Use write, Use read);

// No distance after an instruction with this result is greater, with its own margin.
unsigned longest_distance(const Arch *arch, const Traits *traits, Use result);

// For how long a tensor operation may go on collecting its operands; 0 for any other.
unsigned collection_cycles(const Traits *traits);

// The distance from an instruction with that reach to one that drains the pipes.
unsigned drain_cycles(const Arch *arch, unsigned reach);

// What a branch is known to add to its stall.
unsigned jump_cycles(const Arch *arch, bool taken);

// Until a tensor operation's result may be read; 0 for the shapes whose latency is not known.
unsigned tensor_cycles(const Arch *arch, const Instruction *instruction);

// The cycles that a control code guarantees before the next issue.
unsigned stall_cycles(const Arch *arch, Control control);

// The same for the checker. On sm_50 to sm_62 the compiler lets a 15 without a yield cover a predicate's
// latency after a BAR or a store, so there it counts as its number. From sm_70, unoptimised code lets a
// yield with no stall cover even a tensor operation.
unsigned accepted_stall_cycles(const Arch *arch, Control control);

// The most that it may last: all special stalls of sm_50 to sm_62 count as their number.
unsigned likely_stall_cycles(const Arch *arch, Control control);

// The most that one can guarantee.
unsigned longest_stall(const Arch *arch);
