// Builds operations on values. What a target cannot do in one instruction, selection does in several.
#pragma once

#include "rewriter/ir/edit.h"

typedef struct {
    Function *function;
    BasicBlock *block;
    Inst *next; // new instructions go before it; NULL for the very end of the block
    Arg guard;  // given to all that is built, unless its value is NULL
} Builder;

// None of these has a guard. The last goes before the terminator, and the others after any phis.
Builder builder_before(Function *function, Inst *inst);
Builder builder_after(Function *function, Inst *inst);
Builder builder_at_start(Function *function, BasicBlock *block);
Builder builder_at_end(Function *function, BasicBlock *block);

// Before the instruction and under its guard, for code that is to replace it.
Builder builder_in_place_of(Function *function, Inst *inst);

// Ends such code: the instruction goes, and its results become `values`, or their old values where its guard
// is false. A result that has no uses may get NULL. The last instruction built takes the compiler's place.
void replace_inst(Function *function, Inst *inst, Value *const *values);

// Inserts an instruction like `model` (see new_inst), under the builder's guard unless it has its own. With
// no `results`, it gets `result_count` new outputs in `file`.
Inst *build_inst(Builder *builder, Inst model, RegFile file);

static inline Arg number(const Builder *builder, uint32_t constant) {
    return whole(immediate(builder->function, constant));
}

static inline Arg field(Value *value, unsigned from, unsigned width, bool is_signed) {
    return (Arg){value, from, width, .is_signed = is_signed && width < 32, .slot = NO_SLOT};
}

static inline Arg shifted_left(Arg arg, unsigned count) {
    arg.shift += count;
    return arg;
}

static inline Arg negation(Arg arg) {
    arg.negated = !arg.negated;
    return arg;
}

// Any operation with one general result.
Value *build_operation(Builder *builder, Op op, uint32_t control, const Arg *inputs, unsigned count);

// A predicate's copy is a predicate.
Value *build_copy(Builder *builder, Value *source);
// `source` where the predicate holds, else `old`: a guarded move. The builder must have no guard.
Value *build_copy_if(Builder *builder, Arg predicate, Value *source, Value *old);
// The input as a value of its own: a shift, an extraction or a negation. A whole one takes no instruction.
Value *build_view(Builder *builder, Arg input);
Value *build_add(Builder *builder, Arg a, Arg b);
// a * b + c. Factors that are fields of 16 bits are cheapest on some targets.
Value *build_multiply_add(Builder *builder, Arg a, Arg b, Arg c);
Value *build_and(Builder *builder, Value *a, uint32_t mask);
Value *build_logic(Builder *builder, uint8_t table, Value *a, Value *b, Value *c);
Value *build_permute(Builder *builder, uint16_t selector, Value *a, Value *b);
// `base`, with the low `bytes` bytes of `data` at byte `position`.
Value *build_insert(Builder *builder, Value *base, Value *data, unsigned position, unsigned bytes);
Value *build_select(Builder *builder, Arg predicate, Value *a, Value *b);

// These give predicates. `also` must hold too, unless it is NULL.
Value *build_compare(Builder *builder, Condition condition, bool is_signed, Arg a, Arg b, const Arg *also);
// Whether the bit is set. Selection makes it one instruction where the target can.
Value *build_test_bit(Builder *builder, Value *a, unsigned bit);
// A result for each bit in `mask`, which must be below 0x80, of one byte of the word.
Inst *build_unpack(Builder *builder, Value *word, unsigned byte, unsigned mask);

Value *build_to_float(Builder *builder, Arg integer, ConversionUnit unit);
Value *build_special(Builder *builder, Special special);

// In shared, local or constant memory. `base` may be the immediate 0. A load has a result for each word.
Inst *build_load(Builder *builder, Memory memory, Value *base);
Inst *build_store(Builder *builder, Memory memory, Value *base, Value *const *words);

// The effects of a load or a store that nothing pins.
uint8_t access_effects(Op op, const Memory *memory);
