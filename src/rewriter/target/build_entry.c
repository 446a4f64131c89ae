#include "rewriter/target/build_entry.h"

#include "rewriter/target/launch.h"

// R1 is left out, as it is the stack pointer.
enum { FIRST = 0, SECOND = 2, THIRD = 3, FAILS = 0 };
// Enough for the sum of every pointer's low bits.
enum { MISALIGNMENT_BITS = 0x7f };

void build_block_test(Builder *builder, const uint32_t block[3]) {
    static const unsigned extents[] = {FIRST, SECOND, THIRD};
    for (unsigned axis = 0; axis < 3; axis++)
        build_move(builder, extents[axis], block_extent(builder->arch, axis));
    if (block[1]) {
        build_text(builder, "ISETP.NE.AND P%d, PT, R%d, %#x, PT", FAILS, FIRST, block[0]);
        for (unsigned axis = 1; axis < 3; axis++)
            build_text(builder, "ISETP.NE.OR P%d, PT, R%u, %#x, P%d", FAILS, extents[axis],
                       MAX(block[axis], 1U), FAILS);
    } else {
        build_multiply_add(builder, FIRST, FIRST, from_register(SECOND), RZ);
        build_multiply_add(builder, FIRST, FIRST, from_register(THIRD), RZ);
        build_text(builder, "ISETP.GT.AND P%d, PT, R%d, %#x, PT", FAILS, FIRST, block[0]);
    }
    build_text(builder, "@P%d BRA 0x0", FAILS);
}

void build_alignment_test(Builder *builder, const AlignedPointer *pointers, size_t count) {
    for (size_t i = 0; i < count; i++) {
        unsigned misalignment = i ? SECOND : FIRST;
        build_move(builder, misalignment, from_bank(0, pointers[i].offset));
        build_and(builder, misalignment, misalignment, pointers[i].bytes - 1);
        if (i)
            build_add(builder, FIRST, FIRST, from_register(SECOND));
    }
    build_test_bits(builder, FAILS, FIRST, MISALIGNMENT_BITS, SECOND);
    build_text(builder, "@P%d BRA 0x0", FAILS);
}
