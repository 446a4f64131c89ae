#include "rewriter/target/build_entry.h"

#include "encoder/encode.h"
#include "encoder/machine.h"
#include "rewriter/target/launch.h"

// R1 is left out, as it is the stack pointer. P0 says that the launch fails a test.
enum { FIRST = 0, SECOND = 2, THIRD = 3, FOURTH = 4, FAILS = 0 };

typedef struct {
    Arena *arena;
    const Arch *arch;
    Instructions *code;
    bool failed;
} Tests;

static void append(Tests *tests, Mnemonic mnemonic, const Operand *operands, unsigned count) {
    Machine machine;
    if (make_machine(tests->arch, mnemonic, operands, count, &machine))
        VEC_PUSH(tests->arena, tests->code, *keep_machine(tests->arena, &machine));
    else
        tests->failed = true;
}

#define APPEND(tests, mnemonic, ...)                                                                         \
    append(tests, mnemonic, (Operand[]){__VA_ARGS__}, sizeof((Operand[]){__VA_ARGS__}) / sizeof(Operand))
#define READ(reg) register_operand(reg)
#define WRITE(reg) flagged(register_operand(reg), OPERAND_WRITTEN)
#define SET(predicate) flagged(predicate_operand(predicate), OPERAND_WRITTEN)
#define NEVER flagged(predicate_operand(PT), OPERAND_INVERTED)

static void append_load(Tests *tests, unsigned to, uint32_t offset) {
    APPEND(tests, MNEMONIC(takes_bank_operands(tests->arch) ? OP_MOV : OP_LDC), WRITE(to),
           bank_operand(0, offset));
}

// With `adds`, an earlier failure stands.
static void append_comparison(Tests *tests, Modifier failure, unsigned reg, Operand limit, bool adds) {
    APPEND(tests, MNEMONIC(OP_ISETP, failure, adds ? MOD_OR : MOD_AND), SET(FAILS), SET(PT), READ(reg), limit,
           predicate_operand(adds ? FAILS : PT));
}

static void append_branch(Tests *tests) {
    APPEND(tests, MNEMONIC(OP_BRA), plain_operand(OPERAND_TARGET, 0, 0));
    if (tests->failed)
        return;
    Instruction *branch = &tests->code->items[tests->code->count - 1];
    branch->guard = FAILS;
    tests->failed = !encode_instruction(tests->arch, branch, 0, &branch->word);
}

static void append_block_test(Tests *tests, const uint32_t block[3]) {
    static const unsigned extents[] = {FIRST, SECOND, THIRD};
    for (unsigned axis = 0; axis < 3; axis++)
        append_load(tests, extents[axis], block_extent_constant(tests->arch, axis));
    if (block[1]) {
        for (unsigned axis = 0; axis < 3; axis++)
            append_comparison(tests, MOD_NE, extents[axis], integer_operand(MAX(block[axis], 1U)), axis);
    } else {
        for (unsigned axis = 1; axis < 3; axis++)
            APPEND(tests, MNEMONIC(tests->arch->family == FAMILY_MAXWELL ? OP_XMAD : OP_IMAD), WRITE(FIRST),
                   READ(FIRST), READ(extents[axis]), READ(RZ));
        append_comparison(tests, MOD_GT, FIRST, integer_operand(block[0]), false);
    }
    append_branch(tests);
}

static void append_alignment_test(Tests *tests, const AlignedPointer *pointers, size_t count) {
    // The words take turns in several registers, so that their loads overlap.
    static const unsigned others[] = {SECOND, THIRD, FOURTH};
    for (size_t i = 0; i < count; i++) {
        unsigned word = i ? others[(i - 1) % COUNT_OF(others)] : FIRST;
        Operand mask = integer_operand(pointers[i].bytes - 1);
        append_load(tests, word, pointers[i].offset);
        if (tests->arch->family == FAMILY_VOLTA) {
            APPEND(tests, MNEMONIC(OP_LOP3, MOD_LUT), WRITE(FIRST), READ(word), mask, READ(i ? FIRST : RZ),
                   integer_operand((TABLE_A & TABLE_B) | TABLE_C), NEVER);
            continue;
        }
        APPEND(tests, MNEMONIC(OP_LOP32I, MOD_AND), WRITE(word), READ(word), mask);
        if (i)
            APPEND(tests, MNEMONIC(OP_IADD), WRITE(FIRST), READ(FIRST), READ(word));
    }
    append_comparison(tests, MOD_NE, FIRST, READ(RZ), false);
    append_branch(tests);
}

bool build_entry_tests(Arena *arena, const Arch *arch, const Assumptions *assumptions, Instructions *code) {
    Tests tests = {arena, arch, .code = code};
    if (assumptions->block[0])
        append_block_test(&tests, assumptions->block);
    if (assumptions->pointer_count)
        append_alignment_test(&tests, assumptions->pointers, assumptions->pointer_count);
    return !tests.failed;
}
