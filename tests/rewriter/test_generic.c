// Generic accesses get the memory space that their addresses' origins show, and no other.
#include "support/passes.h"
#include "support/sass.h"
#include "support/testing.h"

// R2 points at the thread's own 16 bytes, and R8 is the offset of its own 16 in shared memory.
#define RESOURCES ".parameters 8; .shared 16384; .frame 16;"
#define OLD_START(stack)                                                                                     \
    RESOURCES "MOV R1, c[0x0][" stack "]; IADD32I R1, R1, -0x10; S2R R0, SR_TID.X; SHL R8, R0, 0x4;"         \
              "ISCADD R2.CC, R0, c[0x0][0x140], 0x4; IADD.X R3, RZ, c[0x0][0x144];"
#define KEPLER OLD_START("0x44")
#define MAXWELL OLD_START("0x20")
#define HOPPER                                                                                               \
    RESOURCES "LDC R1, c[0x0][0x28]; IADD3 R1, R1, -0x10, RZ; ULDC.64 UR4, c[0x0][0x208]; S2R R0, SR_TID.X;" \
              "SHF.L.U32 R8, R0, 0x4, RZ; LDC.64 R2, c[0x0][0x210]; IMAD.WIDE R2, R0, 0x10, R2;"
// These go through R6.
#define ROUND_TRIP "ST.E [R6+0x4], R0; BAR.SYNC 0x0; LD.E.U8 R4, [R6+0x4]; ST.E [R2], R4; EXIT;"
#define HOPPER_ROUND_TRIP                                                                                    \
    "ST.E desc[UR4][R6.64+0x4], R0; LD.E.U8 R4, desc[UR4][R6.64+0x4]; STG.E desc[UR4][R2.64], R4; EXIT;"
#define HOPPER_SHARED "S2R R7, SR_SWINHI; MOV R6, RZ; IMAD.WIDE.U32 R6, R0, 0x10, R6;"
#define STAGING                                                                                              \
    "LD.E R4, [R2]; STS [R8], R4; LD.E R5, [R2+0x8]; STS [R8+0x4], R5; BAR.SYNC 0x0; LDS.64 R4, [R8];"       \
    "ST.E.64 [R2], R4; EXIT;"

static RewriteReport convert(int sm, const char *text) {
    return rewritten(sm, text, (RewritePlan){.passes = 1 << PASS_GENERIC | 1 << PASS_SCHEDULE});
}

static void assert_becomes(int sm, const char *text, Opcode load, Opcode store) {
    RewriteReport report = convert(sm, text);
    assert_true(report.changed);
    assert_int_equal(count_opcode(&report.kernel, load), 1);
    assert_int_equal(count_opcode(&report.kernel, store), 1);
}

static void assert_stays(int sm, const char *text) {
    assert_false(convert(sm, text).changed);
}

static void shared_window_makes_shared_accesses(void **state) {
    (void)state;
    assert_becomes(35,
                   KEPLER "IADD R6, R8, c[0x0][0x20]; IADD32I R6, R6, 0xf; LOP32I.AND R6, R6, 0xfffffff0;"
                          "MOV R7, RZ;" ROUND_TRIP,
                   OP_LDS, OP_STS);
    assert_becomes(50,
                   MAXWELL "IADD R8, R8, c[0x0][0x0]; LEA R6.CC, R8, RZ; LEA.HI.X P0, R7, R8, RZ, RZ;"
                           "ST.E [R6], R0, P0; LD.E R4, [R6], P0; STG.E [R2], R4; EXIT;",
                   OP_LDS, OP_STS);
    assert_becomes(90, HOPPER HOPPER_SHARED HOPPER_ROUND_TRIP, OP_LDS, OP_STS);
}

static void local_window_makes_local_accesses(void **state) {
    (void)state;
    assert_becomes(35, KEPLER "LOP.OR R6, R1, c[0x0][0x24]; MOV R7, RZ;" ROUND_TRIP, OP_LDL, OP_STL);
    assert_becomes(50, MAXWELL "LOP.OR R6, R1, c[0x0][0x4]; MOV R7, RZ;" ROUND_TRIP, OP_LDL, OP_STL);
    const char *text = HOPPER "LDC.64 R6, c[0x0][0x20]; IADD3 R6, P0, R1, R6, RZ; IADD3.X R7, RZ, R7, RZ, "
                              "P0, !PT;" HOPPER_ROUND_TRIP;
    assert_becomes(90, text, OP_LDL, OP_STL);
    RewritePlan plan = {.passes = 1 << PASS_GENERIC | 1 << PASS_LOCAL};
    assert_int_equal(rewritten(90, text, plan).after.resources.stack_bytes, 0);
}

static unsigned loads_before_first_store(const Kernel *kernel) {
    unsigned loads = 0;
    for (const Instruction *at = kernel->code.items; at->opcode != OP_STS; at++)
        loads += at->opcode == OP_LD || at->opcode == OP_LDG;
    return loads;
}

static void global_loads_pass_shared_stores(void **state) {
    (void)state;
    RewriteReport reports[] = {
        convert(35, KEPLER STAGING), convert(50, MAXWELL STAGING),
        convert(90, HOPPER
                "LD.E R4, desc[UR4][R2.64]; STS [R8], R4; LD.E R5, desc[UR4][R2.64+0x8];"
                "STS [R8+0x4], R5; BAR.SYNC 0x0; LDS.64 R4, [R8]; ST.E.64 desc[UR4][R2.64], R4; EXIT;")};
    for (size_t i = 0; i < COUNT_OF(reports); i++) {
        assert_true(reports[i].changed);
        assert_int_equal(loads_before_first_store(&reports[i].kernel), 2);
    }
}

static void load_that_may_be_shared_stays_behind_a_shared_store(void **state) {
    (void)state;
    RewriteReport report =
        convert(50, MAXWELL "IADD R6, R8, c[0x0][0x0]; ISETP.LT.AND P0, PT, R0, 0x5, PT;"
                            "SEL R6, R6, R2, P0; SEL R7, RZ, R3, P0; LD.E R4, [R2]; STS [R8], R4;"
                            "LD.E R5, [R6]; STS [R8+0x4], R5; LD.E R4, [R2+0x4]; STS [R8+0x8], R4;"
                            "LD.E R4, [R2+0x8]; ST.E.64 [R2], R4; EXIT;");
    assert_true(report.changed);
    assert_int_equal(count_opcode(&report.kernel, OP_LD), 1);
    assert_int_equal(loads_before_first_store(&report.kernel), 1);
}

static void global_accesses_with_nothing_to_pass_stay(void **state) {
    (void)state;
    assert_stays(50, MAXWELL "STS [R8], R0; LD.E R4, [R2]; LD.E R5, [R2+0x8]; ST.E.64 [R2], R4; EXIT;");
}

static void address_of_unknown_origin_stays(void **state) {
    (void)state;
    // One of two spaces; an address that went through memory; a distance; and only the low bits of one.
    assert_stays(50, MAXWELL "IADD R6, R8, c[0x0][0x0]; MOV R7, RZ; ISETP.LT.AND P0, PT, R0, 0x5, PT;"
                             "@P0 LOP.OR R6, R1, c[0x0][0x4];" ROUND_TRIP);
    assert_stays(50, MAXWELL
                 "IADD R6, R8, c[0x0][0x0]; MOV R7, RZ; STG.E.64 [R2], R6; LDG.E.64 R2, [R2];" STAGING);
    assert_stays(50, MAXWELL
                 "IADD R9, R8, c[0x0][0x0]; IADD R6, R2, -R9; IADD R6, R6, R9; MOV R7, R3;" ROUND_TRIP);
    assert_stays(50, MAXWELL
                 "IADD R9, R8, c[0x0][0x0]; LOP32I.AND R9, R9, 0x8; IADD R6, R2, R9; MOV R7, R3;" ROUND_TRIP);
}

static void volatile_access_stays(void **state) {
    (void)state;
    assert_stays(50, MAXWELL "IADD R6, R8, c[0x0][0x0]; MOV R7, RZ; LD.E.CV R4, [R6]; STG.E [R2], R4; EXIT;");
}

static void shared_window_of_a_cluster_may_lead_to_another_block(void **state) {
    (void)state;
    assert_stays(90, HOPPER HOPPER_SHARED "UCGABAR_ARV; UCGABAR_WAIT;" HOPPER_ROUND_TRIP);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shared_window_makes_shared_accesses),
        cmocka_unit_test(local_window_makes_local_accesses),
        cmocka_unit_test(global_loads_pass_shared_stores),
        cmocka_unit_test(load_that_may_be_shared_stays_behind_a_shared_store),
        cmocka_unit_test(global_accesses_with_nothing_to_pass_stay),
        cmocka_unit_test(address_of_unknown_origin_stays),
        cmocka_unit_test(volatile_access_stays),
        cmocka_unit_test(shared_window_of_a_cluster_may_lead_to_another_block),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
