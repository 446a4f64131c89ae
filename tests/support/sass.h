// SASS text for tests. All of these fail the running test, with the cause, on bad text.
//
//     .registers 16                    also .frame N, .shared N and `.parameters 8 8 4`; all are optional
//     top:  IADD R0, R0, 0x1;          statements end at a semicolon or at the end of the line
//           [s=2 y wr=0 rd=1 wait=0,3] LDG.E R4, [R2];     from sm_50; on Kepler, [k=0x28]
//           @P0 BRA top;
//           MOV R4, back;              a label may stand for a return address
//           .targets a, b, c           after a BRX: its jump table
//
// Instructions without a control code get a slow but safe one. None is marked as edited.
#pragma once

#include "isa/kernel.h"

// Lives until the test program ends; running out of memory in it aborts.
Arena *test_arena(void);

static inline Parts *test_parts(void) {
    return NEW(test_arena(), Parts, 1);
}

// The kernel is lifted from the assembled bytes, so it has origins, places and a function named "kernel".
Kernel *sass_kernel(int sm, const char *text);

// A raw cubin of that one kernel, with the resources and parameters that the text gives.
Cubin *sass_cubin(int sm, const char *text);

// The same for a kernel as it now is, after edits.
Cubin *sass_cubin_of(const Kernel *kernel);

// One instruction a line, such as "L0: @P0 BRA L1;\n", with labels numbered in code order.
const char *sass_text(const Kernel *kernel);
const char *sass_text_with_controls(const Kernel *kernel);

// Compares instructions and labels. Label names, blanks and control codes do not matter.
void assert_sass(const Kernel *kernel, const char *expected);
