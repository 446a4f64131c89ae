// Beginnings for kernels in SASS text. R0 is the thread's index, and R2 points at its own 16 bytes.
#pragma once

// For Maxwell too.
#define KEPLER                                                                                               \
    ".parameters 8; S2R R0, SR_TID.X; ISCADD R2.CC, R0, c[0x0][0x140], 0x4; IADD.X R3, RZ, c[0x0][0x144];"
#define HOPPER                                                                                               \
    ".parameters 8; ULDC.64 UR4, c[0x0][0x208]; S2R R0, SR_TID.X; LDC.64 R2, c[0x0][0x210]; IMAD.WIDE R2, "  \
    "R0, 0x10, R2;"
