// Fixed latencies: the cycles between two instructions that share a register.
#include "timing/latency.h"

enum { PREDICATE_CYCLES = 13, KEPLER_CYCLES = 9, MAXWELL_CYCLES = 6, LONGEST_TO_UNIFORM = 16 };
enum { COLLECTIVE_MASK_MARGIN = 3 }; // on Blackwell, before WARPSYNC.COLLECTIVE reads its mask

static bool is_general(Use use) {
    return use.location < LOCATION_UNIFORM;
}

static bool is_uniform(Use use) {
    return belongs_to_warp(use.location);
}

static bool is_fixed(Pipe pipe) {
    return pipe != PIPE_ASYNC && pipe != PIPE_MEMORY && pipe != PIPE_BRANCH;
}

// Kepler's hardware stalls by itself where a code is too short, so these decide speed alone.
static unsigned kepler_result(Use write) {
    if (is_general(write))
        return write.pipe == PIPE_DOUBLE ? KEPLER_CYCLES + 1 : KEPLER_CYCLES;
    return write.pipe == PIPE_DOUBLE ? PREDICATE_CYCLES + 1 : PREDICATE_CYCLES;
}

static unsigned maxwell_result(Use write, Use read) {
    if (is_general(write))
        return is_fixed(read.pipe) || read.pipe == PIPE_BRANCH ? MAXWELL_CYCLES
               : read.pipe == PIPE_MEMORY                      ? 4
                                                               : 2;
    if (write.location != LOCATION_CONDITION_CODE || write.pipe == PIPE_DISPATCH || !is_fixed(read.pipe))
        return PREDICATE_CYCLES;
    return MAXWELL_CYCLES + (read.pipe == PIPE_DISPATCH);
}

// General registers from sm_70, by writer (rows) and reader.
enum { GENERAL_WRITERS = PIPE_PAIR + 1, GENERAL_READERS = PIPE_BRANCH + 1 };
typedef uint8_t ResultTable[GENERAL_WRITERS][GENERAL_READERS];

// clang-format off
static const ResultTable volta_results = {
    //                  ALU FMA WIDE HIGH LOW HALF DOUBLE PAIR TENSOR ASYNC MEMORY BRANCH
    [PIPE_ALU] =       {4,  5,  5,   5,   5,  6,   6,     4,   6,     6,    8,     6},
    [PIPE_FMA] =       {5,  4,  4,   4,   4,  6,   6,     5,   6,     6,    8,     6},
    [PIPE_WIDE] =      {5,  4,  6,   6,   6,  6,   6,     5,   6,     6,    8,     6},
    [PIPE_WIDE_HIGH] = {5,  4,  6,   6,   6,  6,   6,     5,   6,     6,    8,     6},
    [PIPE_HALF] =      {8,  8,  8,   8,   8,  6,   8,     8,   8,     8,    8,     8},
    [PIPE_DOUBLE] =    {9,  9,  9,   9,   9,  9,   8,     9,   9,     9,    9,     9},
    [PIPE_PAIR] =      {6,  6,  6,   6,   6,  6,   6,     6,   6,     6,    8,     6},
};
static const ResultTable ampere_results = {
    [PIPE_ALU] =       {4,  5,  5,   5,   5,  5,   6,     4,   7,     4,    5,     4},
    [PIPE_FMA] =       {5,  4,  4,   4,   4,  5,   6,     5,   7,     4,    5,     4},
    [PIPE_WIDE] =      {5,  4,  6,   6,   6,  5,   6,     5,   7,     4,    5,     4},
    [PIPE_WIDE_HIGH] = {5,  4,  6,   6,   6,  5,   6,     5,   7,     4,    5,     4},
    [PIPE_HALF] =      {5,  5,  5,   5,   5,  4,   6,     5,   7,     4,    5,     4},
    [PIPE_DOUBLE] =    {10, 10, 10,  10,  10, 10,  6,     10,  11,    6,    7,     6},
    [PIPE_PAIR] =      {6,  6,  6,   6,   6,  6,   6,     6,   7,     4,    5,     4},
};
static const ResultTable hopper_results = { // and Blackwell's
    [PIPE_ALU] =       {4,  5,  5,   3,   5,  5,   6,     4,   7,     4,    5,     4},
    [PIPE_FMA] =       {5,  4,  4,   2,   4,  5,   6,     5,   7,     4,    5,     4},
    [PIPE_WIDE] =      {3,  4,  4,   4,   4,  5,   8,     3,   7,     4,    5,     4},
    [PIPE_WIDE_HIGH] = {5,  4,  6,   4,   4,  5,   8,     5,   7,     4,    5,     4},
    [PIPE_HALF] =      {5,  5,  5,   3,   5,  4,   6,     5,   7,     4,    5,     4},
    [PIPE_DOUBLE] =    {10, 10, 10,  8,   10, 10,  8,     10,  11,    6,    7,     6},
    [PIPE_PAIR] =      {6,  6,  6,   4,   6,  6,   6,     6,   7,     4,    5,     4},
};
// clang-format on

static unsigned tensor_result(const Arch *arch, unsigned cycles, Use read) {
    if (arch->sm < 80)
        return cycles;
    if (is_blackwell(arch))
        return cycles - (read.pipe != PIPE_TENSOR);
    if (read.pipe == PIPE_TENSOR) // the two odd ones are the 8x8 integer and the FP64 products
        return cycles == 13 ? 14 : cycles == 25 ? 18 : cycles;
    return cycles - (read.pipe == PIPE_MEMORY                             ? 1
                     : is_fixed(read.pipe) && read.pipe != PIPE_WIDE_HIGH ? 0
                                                                          : 2);
}

static unsigned general_result(const Arch *arch, const Traits *writer, Use write, Use read) {
    if (write.pipe == PIPE_TENSOR)
        return tensor_result(arch, writer->result_cycles, read);
    unsigned reader = read.pipe < GENERAL_READERS    ? read.pipe
                      : read.pipe == PIPE_TO_UNIFORM ? PIPE_ALU
                                                     : PIPE_ASYNC;
    return (arch->sm < 80   ? volta_results
            : arch->sm < 90 ? ampere_results
                            : hopper_results)[write.pipe][reader];
}

static unsigned predicate_result(const Arch *arch, Use write, Use read) {
    bool late_reader = read.pipe <= PIPE_WIDE_LOW, early = arch->sm < 80;
    if (write.pipe == PIPE_DOUBLE)
        return late_reader || read.pipe == PIPE_DOUBLE ? (early ? 8 + late_reader : 6) : 14 + early;
    if (write.pipe == PIPE_HALF && early)
        return late_reader ? 8 : read.pipe == PIPE_HALF ? 6 : 14;
    if (write.pipe == PIPE_HALF && read.pipe == PIPE_HALF)
        return 5;
    if (!late_reader)
        return PREDICATE_CYCLES - early;
    if (write.pipe == PIPE_PAIR)
        return 5 + (arch->sm < 90 && read.pipe != PIPE_ALU);
    return write.pipe != PIPE_HALF && (write.pipe == PIPE_ALU) == (read.pipe == PIPE_ALU) ? 4 : 5;
}

static unsigned uniform_result(const Arch *arch, Use write, Use read) {
    if (write.pipe == PIPE_TO_UNIFORM)
        return read.pipe == PIPE_UNIFORM_LOAD && !is_blackwell(arch) ? LONGEST_TO_UNIFORM : 13;
    bool computed = write.pipe == PIPE_UNIFORM;
    if (!computed && write.location >= LOCATION_PREDICATE &&
        (read.pipe == PIPE_UNIFORM || read.pipe <= PIPE_HALF))
        return 1;
    switch (read.pipe) {
    case PIPE_UNIFORM:
        return computed ? 4 : 2;
    case PIPE_UNIFORM_MOVE:
        return computed ? 7 : 2;
    case PIPE_UNIFORM_LOAD:
        return computed ? 12 : 5;
    case PIPE_DISPATCH:
        return computed ? 11 : 5;
    case PIPE_BRANCH:
        return (computed ? 9 : 2) + (write.location < LOCATION_PREDICATE);
    case PIPE_ASYNC:
    case PIPE_MEMORY:
    case PIPE_DOUBLE:
        return computed ? 9 : 2;
    default:
        return computed ? 6 : 2;
    }
}

unsigned read_after_write(const Arch *arch, const Traits *writer, Use write, Use read) {
    if (arch->family < FAMILY_MAXWELL)
        return write.until != AT_ISSUE ? 1 : kepler_result(write);
    if (!is_fixed(write.pipe))
        return 1;
    if (arch->family == FAMILY_MAXWELL)
        return maxwell_result(write, read);
    return is_general(write)   ? general_result(arch, writer, write, read)
           : is_uniform(write) ? uniform_result(arch, write, read)
                               : predicate_result(arch, write, read);
}

static unsigned general_overwrite(const Arch *arch, const Traits *writer, Pipe first, Pipe second) {
    bool slow = first == PIPE_DOUBLE;
    if (first == PIPE_TENSOR)
        return second == PIPE_TENSOR ? 1 : writer->result_cycles - 5;
    if (!is_fixed(second))
        return slow ? 9 + (arch->sm >= 80) : 6;
    if (slow && second != PIPE_DOUBLE)
        return second == PIPE_HALF || (arch->sm >= 90 && second == PIPE_FMA) ? 5 : 6;
    if (second == PIPE_WIDE)
        return first == PIPE_WIDE                        ? 1
               : first == PIPE_PAIR                      ? 4
               : first == PIPE_ALU || first == PIPE_HALF ? 3
                                                         : 2;
    return (first == PIPE_PAIR && second < PIPE_HALF) || (first == PIPE_WIDE_HIGH && second == PIPE_FMA) ? 2
                                                                                                         : 1;
}

// The second result must not land first.
unsigned write_after_write(const Arch *arch, const Traits *writer, Use first, Use second) {
    if (!minds_overwrites(arch) || !is_fixed(first.pipe))
        return 0;
    if (is_general(first))
        return general_overwrite(arch, writer, first.pipe, second.pipe);
    if (first.pipe == second.pipe)
        return 1;
    if (!is_uniform(first))
        return second.pipe == PIPE_TO_UNIFORM ? 6
               : second.pipe > PIPE_DOUBLE    ? 12
               : second.pipe >= PIPE_HALF     ? 7
               : first.pipe >= PIPE_HALF      ? 2
                                              : 1;
    if (first.pipe == PIPE_TO_UNIFORM)
        return second.pipe == PIPE_UNIFORM ? 9 : 11;
    if (!is_fixed(second.pipe))
        return first.pipe == PIPE_UNIFORM ? 10 + (arch->sm >= 80) : 4;
    return first.pipe == PIPE_UNIFORM ? 7 : 1;
}

unsigned write_after_read(const Arch *arch, Use read, Use write) {
    if (!minds_overwrites(arch))
        return 0;
    // Uniform moves and loads write early. Uniform arithmetic reads late, and so does any reader of a uniform
    // predicate but a guard.
    bool writes_early = write.pipe == PIPE_UNIFORM_MOVE || write.pipe == PIPE_UNIFORM_LOAD;
    if (is_uniform(read) && read.location < LOCATION_PREDICATE)
        return writes_early && read.pipe == PIPE_UNIFORM ? 3 : 1;
    if (is_uniform(read))
        return writes_early && read.pipe != PIPE_DISPATCH && read.pipe != PIPE_BRANCH ? 2 : 1;
    return is_general(read) && read.pipe < PIPE_DOUBLE && !is_fixed(write.pipe) ? 2 : 1;
}

unsigned result_margin(const Traits *writer, Use read) {
    return writer->margin && read.pipe == PIPE_TENSOR ? BLACKWELL_TENSOR_MARGIN : writer->margin;
}

unsigned compiler_margin(const Traits *writer, const Traits *reader, Use write, Use read) {
    bool within_alu = write.pipe == PIPE_ALU && read.pipe == PIPE_ALU;
    if (writer->margin && reader->role == ROLE_DRAIN && is_general(write))
        return COLLECTIVE_MASK_MARGIN;
    if (writer->movable_words != 2)
        return within_alu && (writer->movable_words || reader->movable_words);
    // One 64-bit instruction can follow another word by word, if they take the words in the same order.
    if (reader->movable_words == 2 && is_general(write) && writer->high_word_first == reader->high_word_first)
        return 0;
    return 1 + (within_alu && reader->movable_words);
}

static unsigned longest_in_tables(const Arch *arch, const Traits *traits, Use result) {
    if (arch->family < FAMILY_MAXWELL)
        return kepler_result(result);
    if (!is_fixed(result.pipe))
        return 1;
    if (result.pipe == PIPE_TO_UNIFORM)
        return LONGEST_TO_UNIFORM;
    if (!is_general(result))
        return PREDICATE_CYCLES +
               (result.pipe == PIPE_DOUBLE || result.pipe == PIPE_HALF) * (1 + (arch->sm < 80));
    if (arch->family == FAMILY_MAXWELL)
        return MAXWELL_CYCLES;
    if (result.pipe == PIPE_TENSOR)
        return traits->result_cycles + 2;
    return result.pipe == PIPE_DOUBLE ? 11
           : arch->sm < 80            ? 9
                                      : 7 + (arch->sm >= 90 && traits->pipe == PIPE_WIDE);
}

unsigned longest_distance(const Arch *arch, const Traits *traits, Use result) {
    return longest_in_tables(arch, traits, result) + (is_fixed(result.pipe) ? traits->margin : 0);
}

unsigned collection_cycles(const Traits *traits) {
    return traits->pipe != PIPE_TENSOR   ? 0
           : traits->latency_is_guess    ? 18
           : traits->result_cycles >= 24 ? 7
                                         : 2;
}

unsigned drain_cycles(const Arch *arch, unsigned reach) {
    // Before Hopper the compiler counts the branch's own stall towards the distance.
    return arch->family == FAMILY_VOLTA && arch->sm < 90 ? MAX(reach, 7) - 5 : reach;
}

unsigned jump_cycles(const Arch *arch, bool taken) {
    return arch->family < FAMILY_MAXWELL ? KEPLER_CYCLES : arch->family == FAMILY_MAXWELL && taken;
}

unsigned tensor_cycles(const Arch *arch, const Instruction *instruction) {
    unsigned factor_registers = instruction->operands[1].width;

    if (instruction->opcode == OP_DMMA && arch->sm < 90)
        return 25;
    bool plain = (instruction->opcode == OP_HMMA || instruction->opcode == OP_IMMA) &&
                 !has_modifier(instruction, MOD_SP) && !has_modifier(instruction, MOD_884);
    if (plain && is_blackwell(arch))
        return has_barrier(instruction->control) ? 0 : 20;
    if (plain && arch->sm >= 80)
        return factor_registers == 4 ? 24 : factor_registers == 2 ? 16 : 13;
    if (plain && arch->sm == 75)
        return instruction->opcode == OP_HMMA ? 14 : 10;
    return 0;
}

static unsigned kepler_stall_cycles(uint8_t code) {
    if ((code & 0xe0) == 0x20)
        return (code & 0x1f) + 1U;
    return code && code < 0x20 ? 0 : 16;
}

unsigned stall_cycles(const Arch *arch, Control control) {
    if (arch->family < FAMILY_MAXWELL)
        return kepler_stall_cycles(control.kepler);
    if (!control.no_yield) // with no stall, a yield waits until the pipes are empty
        return control.stall ? control.stall : LONGEST_FIXED_LATENCY;
    if (control.stall <= LONGEST_UNYIELDING_STALL)
        return MAX(control.stall, arch->family == FAMILY_VOLTA);
    // Without a yield, 12 to 15 are no counts. On Hopper the next instruction may issue at once. Before sm_70
    // the compiler relies on 6 cycles from a 13, on at least 8 from a 14 or 15, and on nothing from a 12.
    if (arch->family == FAMILY_VOLTA || control.stall == 12)
        return 1;
    return control.stall == 13 ? 6 : 8;
}

unsigned accepted_stall_cycles(const Arch *arch, Control control) {
    if (arch->family == FAMILY_VOLTA && !control.no_yield && !control.stall)
        return LONGEST_REACH;
    return arch->family == FAMILY_MAXWELL && control.stall == 15 ? 15 : stall_cycles(arch, control);
}

unsigned likely_stall_cycles(const Arch *arch, Control control) {
    bool is_special = arch->family == FAMILY_MAXWELL && control.stall > LONGEST_UNYIELDING_STALL;
    return is_special ? control.stall : stall_cycles(arch, control);
}

unsigned longest_stall(const Arch *arch) {
    return arch->family < FAMILY_MAXWELL ? 32 : 15;
}
