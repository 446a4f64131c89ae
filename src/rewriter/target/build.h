// Builds short instruction sequences for the kernel's architecture. Passes name operations, never opcodes.
#pragma once

#include "flow/edit.h"
#include "rewriter/target/memory.h"

// What an instruction can take as its flexible operand.
typedef struct {
    enum { SOURCE_REGISTER, SOURCE_IMMEDIATE, SOURCE_BANK, SOURCE_UNIFORM } kind;
    uint32_t value; // the register, the number, or the offset in the bank
    uint32_t bank;
} Source;

static inline Source from_register(unsigned reg) {
    return (Source){SOURCE_REGISTER, reg, 0};
}

static inline Source from_immediate(uint32_t value) {
    return value ? (Source){SOURCE_IMMEDIATE, value, 0} : from_register(RZ);
}

static inline Source from_bank(uint32_t bank, uint32_t offset) {
    return (Source){SOURCE_BANK, offset, bank};
}

typedef struct {
    Arena *arena;
    const Arch *arch;
    Instructions code;
    uint8_t guard; // given to everything that is built
    bool guard_negated;
    bool failed; // something could not be encoded; check it once, at the end
} Builder;

// With the guard of `like`, or unguarded when that is NULL.
Builder builder_begin(Arena *arena, const Arch *arch, const Instruction *like);

// Each returns false, and changes nothing, if the builder failed. An empty sequence deletes.
bool builder_replace(const Builder *builder, Edit *edit, int32_t index);
bool builder_insert_before(const Builder *builder, Edit *edit, int32_t index);

// For the files of target/: one instruction from its text.
void build_text(Builder *builder, const char *format, ...) PRINTF_LIKE(2);

// The following are one instruction each, except where they say otherwise.
void build_move(Builder *builder, unsigned to, Source source);
// Under `predicate` in place of the builder's guard.
void build_move_if(Builder *builder, unsigned predicate, unsigned to, Source source);
void build_add(Builder *builder, unsigned to, unsigned a, Source b);
// to = a * factor + c. Unless multiplies_in_full says otherwise, `a` and the factor must fit 16 bits.
void build_multiply_add(Builder *builder, unsigned to, unsigned a, Source factor, unsigned c);
bool multiplies_in_full(const Arch *arch, uint32_t factor);
void build_and(Builder *builder, unsigned to, unsigned a, uint32_t mask);
void build_shift_left(Builder *builder, unsigned to, unsigned a, unsigned count);
// Fails from sm_70 for a field that is neither whole bytes nor at an end of the word.
void build_extract(Builder *builder, unsigned to, unsigned a, unsigned from, unsigned width, bool is_signed);
void build_permute(Builder *builder, unsigned to, unsigned a, Source selector, unsigned b);
// to = base, with the low `bytes` bytes of `field` at byte `position`.
void build_insert(Builder *builder, unsigned to, unsigned base, unsigned field, unsigned position,
                  unsigned bytes);
// to = predicate ? a : b. Takes two when an immediate does not fit, and then `to` must differ from `b`.
void build_select(Builder *builder, unsigned to, unsigned predicate, Source a, Source b);
// predicate = (a & mask) != 0. Takes two before sm_50, and then uses `scratch`.
void build_test_bits(Builder *builder, unsigned predicate, unsigned a, uint32_t mask, unsigned scratch);
// predicate = a == b, and false where the builder's guard is.
void build_test_equal(Builder *builder, unsigned predicate, unsigned a, uint32_t b);

typedef struct {
    Space space; // shared, local or constant
    uint32_t bank;
    unsigned base;
    int32_t offset;
} Address;

void build_load(Builder *builder, unsigned to, Address address, unsigned bytes, bool is_signed);
void build_store(Builder *builder, Address address, unsigned from, unsigned bytes);
