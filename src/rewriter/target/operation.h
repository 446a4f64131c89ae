// What an instruction computes, in terms that hold on every architecture. Passes see only these.
#pragma once

#include "rewriter/analysis/values.h"

// A field of a value, extended to 32 bits, then shifted left, then perhaps negated.
typedef struct {
    ValueId value;     // 0 for an immediate or RZ
    uint32_t constant; // the input's final value, when is_constant
    uint8_t operand;
    uint8_t from, width, shift;
    bool is_signed, negated, is_constant;
} Input;

typedef enum {
    OPERATION_OTHER,   // nothing is known but `result_width` and that the listed inputs are read as described
    OPERATION_SUM,     // the inputs' sum; with one input, a move, shift or extension
    OPERATION_PRODUCT, // inputs[0] * inputs[1], plus the others
    OPERATION_LOGIC,   // `control` is the truth table: its bit 4a + 2b + c
    OPERATION_PERMUTE, // `control` has a nibble for each byte: which byte of the two inputs, plus 8 for its
                       // sign
    OPERATION_SELECT,  // inputs[0] where the predicate operand `control` holds, else inputs[1]
    OPERATION_MINIMUM, // of two inputs; `result_signed` tells how they are compared
    OPERATION_MAXIMUM,
    OPERATION_HIGH_PRODUCT,   // the upper word of two unsigned inputs' product
    OPERATION_HIGH_SUM,       // (inputs[0] + inputs[1] >> 16) + inputs[2], with no carry lost
    OPERATION_MERGED_PRODUCT, // the low half of inputs[0] * inputs[1] + inputs[2], plus inputs[3]
    OPERATION_PAIR,           // two results, copies of the two inputs
} OperationKind;

enum { MAX_INPUTS = 4 };

// It describes the first register that the instruction writes. Carries and predicates are not described.
typedef struct {
    uint8_t kind, input_count;
    // OPERATION_OTHER: the result is this many bits, extended. Others: the bits above it are not described.
    uint8_t result_width;
    bool result_signed;
    bool drops_bits; // some bit of an input may not matter even to the whole result
    uint16_t control;
    Input inputs[MAX_INPUTS];
} Operation;

// The bits of each value that are 0, or 1, whenever it is computed.
typedef struct {
    uint32_t zeros, ones;
} Known;

static inline uint32_t known_mask(Known known) {
    return known.zeros | known.ones;
}

// Shift counts, selectors and the like must be constant: immediates, or values that `known` fixes.
// `reads` are the instruction's; without them and `known`, no register is constant. An input that is a
// register gets for its value its place among the reads, counted from 1. Returns whether constants could
// matter.
bool describe_operation(const Kernel *kernel, int32_t index, const Read *reads, const Known *known,
                        Operation *operation);

// Whether the instruction's second register gets the upper word of inputs[0] * inputs[1], both unsigned.
bool gives_upper_product(const Instruction *instruction, const Operation *operation);

// The result for these values of the inputs. Not for OPERATION_OTHER, OPERATION_SELECT or OPERATION_PAIR.
uint32_t apply_operation(const Operation *operation, const uint32_t inputs[static MAX_INPUTS]);

// The field of `word` that the input takes, extended and shifted, but not negated.
static inline uint32_t apply_view(const Input *input, uint32_t word) {
    uint64_t field = (uint64_t)(word >> input->from) << 32 << (32 - input->width);
    uint64_t extended =
        (input->is_signed ? (uint64_t)((int64_t)field >> 32) : field >> 32) >> (32 - input->width);
    return (uint32_t)extended << input->shift;
}

static inline bool is_whole(const Input *input) {
    return input->width == 32 && !input->shift;
}

// True when nothing but its register and predicate results comes of it.
bool has_no_effect(const Instruction *instruction);
