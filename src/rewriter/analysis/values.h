// Value numbering on top of the compiler's registers: every write makes a value, and every read names one.
#pragma once

#include "flow/cfg.h"
#include "isa/memo.h"

// 0 is no value. Words of the constant banks are values too, numbered from FIRST_BANK_WORD.
typedef uint32_t ValueId;
enum { FIRST_BANK_WORD = 1 << 26, BANK_WORDS = 1 << 14 };

typedef enum {
    VALUE_ENTRY,  // what a register held when the function began
    VALUE_RESULT, // `site` is the instruction
    // After a guarded write: the result just before it in the list where the guard held, else `previous`.
    // A reader under the same guard reads the result itself.
    VALUE_MERGE,
    VALUE_PHI, // `site` is the block
} ValueKind;

typedef struct {
    uint8_t kind;
    bool gone;    // its instruction was deleted since the analysis
    bool is_read; // of a phi or a merge: some instruction reads it, perhaps by way of others
    alignas(4) Location location;
    uint8_t operand, part; // of a result: which operand, and which register of its tuple
    int32_t site;
    ValueId previous; // what the location held before
} Value;

// The `operand` of the accesses of a call to another section, which may read and write anything.
enum { IMPLICIT_OPERAND = GUARD_OPERAND - 1 };

typedef struct {
    ValueId value;
    int32_t instruction;
    Location location;
    uint8_t operand, part;
} Read;

typedef struct {
    const Kernel *kernel;
    const Cfg *cfg;
    VEC(Value) all;
    VEC(Read) reads;
    // Instruction i has reads [first_read[i], first_read[i + 1]), its guard's first, and likewise results
    // with their merges. Block b has the phis [first_phi[b], first_phi[b + 1]).
    uint32_t *first_read;
    ValueId *first_result, *first_phi;
    ValueId *register_results;
    // The phis that are read. Block b has those from first_read_phi[b] up to first_read_phi[b + 1].
    ValueId *read_phis;
    uint32_t *first_read_phi;
    bool has_calls;    // some instruction has implicit accesses
    bool *heads_cycle; // by block: a predecessor does not come before it in reverse post-order
    // The locations that the code names, numbered densely as slots.
    unsigned slot_count;
    int16_t slot_of[LOCATION_COUNT];
    Location location_of[LOCATION_COUNT];
    ValueId *exits;        // by block and slot
    uint32_t *first_write; // by slot, into `writes`
    ValueId *writes;       // each slot's results in code order
    ValueId *shortcuts;    // by deleted value: an earlier one of its location, with only deleted ones between
} Values;

// `has_calls`: some instruction leaves the section.
void values_build(Arena *arena, const Kernel *kernel, const Cfg *cfg, bool has_calls, Values *values);

// Marks a result or a merge as gone for good. Setting `gone` alone can be undone.
void delete_value(Arena *arena, Values *values, ValueId id);

// What `location` holds for instruction `index`, given its guard, skipping values that are gone.
ValueId value_before(const Values *values, int32_t index, Location location);
// The same, for the instruction and the location of a result.
ValueId value_overwritten(const Values *values, ValueId result);
ValueId value_on_entry(const Values *values, int32_t block, Location location);

static inline Read *reads_of(const Values *values, int32_t index) {
    return values->reads.items + values->first_read[index];
}

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a declarator.
#define EACH_READ(read, values, index)                                                                       \
    for (Read *read = reads_of(values, index), *read##_end = reads_of(values, (index) + 1);                  \
         read < read##_end; read++)
#define EACH_RESULT(id, values, index)                                                                       \
    for (ValueId id = (values)->first_result[index], id##_end = (values)->first_result[(index) + 1];         \
         id < id##_end; id++)
#define EACH_READ_PHI(phi, values, block)                                                                    \
    for (const ValueId *phi = (values)->read_phis + (values)->first_read_phi[block],                         \
                       *phi##_end = (values)->read_phis + (values)->first_read_phi[(block) + 1];             \
         phi < phi##_end; phi++)
// NOLINTEND(bugprone-macro-parentheses)

// Most instructions have no more reads than this. Handling that many whatever the count, and discarding the
// excess, costs less than a loop whose end cannot be predicted. The list of reads is padded to allow it.
enum { USUAL_READS = 4 };

// `marked` is by value.
static inline bool reads_marked(const Values *values, int32_t index, const bool *marked) {
    const Read *reads = reads_of(values, index);
    unsigned count = values->first_read[index + 1] - values->first_read[index], found = 0;
    for (unsigned i = 0; i < USUAL_READS; i++)
        found |= (unsigned)marked[reads[i].value] << i;
    found &= (1U << MIN(count, (unsigned)USUAL_READS)) - 1;
    for (unsigned i = USUAL_READS; i < count; i++)
        found |= marked[reads[i].value];
    return found;
}

// The value in register `part` of an operand, or in an address's base. 0 for RZ and for other operands.
static inline ValueId operand_value(const Values *values, int32_t index, unsigned operand, unsigned part) {
    EACH_READ (read, values, index)
        if (read->operand == operand && read->part == part)
            return read->value;
    return 0;
}

// The first register that the instruction writes, or 0.
static inline ValueId register_result(const Values *values, int32_t index) {
    return values->register_results[index];
}

static inline ValueId entry_value(unsigned slot) {
    return 1 + slot;
}

// By slot: what the locations hold at the end of the block. Block -1 gives the entry values.
static inline ValueId *exit_state(const Values *values, int32_t block) {
    return values->exits + (ptrdiff_t)block * values->slot_count;
}

// A phi has one input for each predecessor of its block. A phi of the entry block also takes the function's
// entry value, as its last input.
static inline size_t phi_input_count(const Values *values, ValueId phi) {
    int32_t block = values->all.items[phi].site;
    return values->cfg->blocks.items[block].predecessors.count + !block;
}

static inline ValueId phi_input(const Values *values, ValueId phi, size_t input) {
    const Value *value = &values->all.items[phi];
    const Indices *predecessors = &values->cfg->blocks.items[value->site].predecessors;
    int32_t from = input < predecessors->count ? predecessors->items[input] : -1;
    return exit_state(values, from)[values->slot_of[value->location]];
}

// Every phi has two inputs, and few have more.
typedef struct {
    const ValueId *first, *second; // by slot
    size_t count;
} PhiInputs;

// The block must have phis.
static inline PhiInputs phi_inputs_of(const Values *values, int32_t block) {
    const Indices *predecessors = &values->cfg->blocks.items[block].predecessors;
    return (PhiInputs){exit_state(values, predecessors->items[0]),
                       exit_state(values, predecessors->count > 1 ? predecessors->items[1] : -1),
                       predecessors->count + !block};
}

// Whether other lanes see the instruction's operands, whatever its guard.
bool crosses_lanes(const Instruction *instruction);

static inline bool is_bank_word(ValueId value) {
    return value >= FIRST_BANK_WORD;
}

static inline ValueId bank_word(uint32_t bank, uint32_t offset) {
    return FIRST_BANK_WORD + bank * BANK_WORDS + offset / 4;
}

static inline uint32_t bank_of(ValueId word) {
    return (word - FIRST_BANK_WORD) / BANK_WORDS;
}

static inline uint32_t bank_offset_of(ValueId word) {
    return word % BANK_WORDS * 4;
}

static inline bool is_register(Location location) {
    return location < LOCATION_UNIFORM;
}

static inline bool is_reachable(const Cfg *cfg, int32_t index) {
    return block_at(cfg, index)->reachable;
}
