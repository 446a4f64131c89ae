// Pairs of small sm_50 kernels for the validator.
#pragma once

#include "validator/validate.h"

// R0 is the thread, R6 the address of its input and R4 that input. R5 is stored at the end.
#define KERNEL(body)                                                                                         \
    ".parameters 8 8 4 4\n.registers 16\n.frame 16\n"                                                        \
    "MOV R1, c[0x0][0x20]; IADD32I R1, R1, -0x10; S2R R0, SR_TID.X\n"                                        \
    "ISCADD R6.CC, R0, c[0x0][0x148], 0x3; IADD.X R7, RZ, c[0x0][0x14c]; LDG.E R4, [R6]\n"                   \
    "ISCADD R2.CC, R0, c[0x0][0x140], 0x3; IADD.X R3, RZ, c[0x0][0x144]; MOV R5, RZ\n" body                  \
    "\ndone: STG.E [R2], R5; EXIT\n"

#define LOW_BYTE "LOP32I.AND R5, R4, 0xff"
#define LOW_BYTE_AGAIN "BFE.U32 R5, R4, 0x800"
#define LOW_SEVEN_BITS "BFE.U32 R5, R4, 0x700"

// With made-up launches.
Comparison compare_cubins(const Cubin *a, const Cubin *b);

// In the emulator, on the launch that this JSON describes.
Comparison compare_on_launch(const Cubin *a, const Cubin *b, const char *json);

// `detail` is part of the comparison's, or NULL.
void assert_verdict(Comparison comparison, Verdict verdict, const char *detail);

EditCoverage expect(Verdict verdict, const char *detail, const char *a, const char *b);
