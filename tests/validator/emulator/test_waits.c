#include "support/emulation.h"
#include "support/testing.h"

static void assert_waits_enough(int sm, const char *text) {
    Emulation emulation = emulate(sm, text);
    assert_finishes(&emulation);
}

static void assert_misses_wait(int sm, const char *text, const char *cause) {
    assert_faults(emulate(sm, text), FAULT_MISSING_WAIT, cause);
}

static void a_result_needs_its_barrier(void **state) {
    (void)state;
    assert_waits_enough(50, "[s=2 wr=2] LDG.E R4, [R2]; [s=6 wait=2] MOV R5, R4; EXIT");
    assert_misses_wait(50, "[s=2 wr=2] LDG.E R4, [R2]; [s=6 wait=3] MOV R5, R4; EXIT",
                       "R4 is still being written by the LDG");
    assert_misses_wait(90, "[s=2 wr=2] MUFU.RCP R4, R0; [s=6] MOV R4, RZ; EXIT",
                       "R4 is still being written by the MUFU");
    assert_misses_wait(75, "[s=2 wr=2] SHFL.IDX P0, R4, R0, 0x0, 0x1f; [s=6] @P0 EXIT; EXIT",
                       "P0 is still being written");
}

static void a_source_needs_its_barrier_or_the_results(void **state) {
    (void)state;
    assert_waits_enough(50, "[s=2 rd=2] STG.E [R2], R0; [s=6 wait=2] MOV R0, RZ; EXIT");
    assert_waits_enough(50, "[s=2 wr=2] LDG.E R4, [R2]; [s=6 wait=2] MOV R2, RZ; EXIT");
    assert_misses_wait(50, "[s=2 rd=2] STG.E [R2], R0; [s=6] MOV R3, RZ; EXIT",
                       "R3 is still being read by the STG");
    assert_misses_wait(50, "[s=2 wr=2 rd=3] LDG.E R4, [R2]; [s=6 wait=3] MOV R5, R4; EXIT", "written");
}

static void a_load_without_a_barrier_leans_on_a_later_one_of_its_space(void **state) {
    (void)state;
    assert_waits_enough(
        75, ".shared 16\n[s=2] LDS.U R4, [RZ]; [s=2 wr=2] LDS.U R5, [0x4]; [s=6 wait=2] MOV R6, R4; EXIT");
    assert_misses_wait(
        75, ".shared 16\n[s=2] LDS.U R4, [RZ]; [s=2 wr=2] LDG.E.SYS R5, [R2]; [s=6 wait=2] MOV R6, R4; EXIT",
        "R4");
    assert_misses_wait(
        75, ".shared 16\n[s=2 wr=2] LDS.U R5, [0x4]; [s=2] LDS.U R4, [RZ]; [s=6 wait=2] MOV R6, R4; EXIT",
        "R4");
    assert_misses_wait(
        75, "[s=2 wr=3] LDG.E.SYS R4, [R2]; [s=2 wr=2] LDG.E.SYS R5, [R2]; [s=6 wait=2] MOV R6, R4; EXIT",
        "R4");
}

static void fences_and_barriers_that_block_release_sources(void **state) {
    (void)state;
    assert_waits_enough(50, ".shared 128\n[s=2] STS [R2], R0; [s=5] MEMBAR.CTA; [s=6] MOV R2, RZ; EXIT");
    assert_waits_enough(86, ".shared 128\n[s=2] STS [R2], R0; [s=6] BAR.SYNC 0x0; [s=6] MOV R2, RZ; EXIT");
    assert_misses_wait(
        90, ".shared 128\n[s=2 rd=2] STS [R2], R0; [s=6] BAR.SYNC.DEFER_BLOCKING 0x0; [s=6] MOV R2, RZ; EXIT",
        "R2 is still being read by the STS");
}

static void other_lanes_are_free_to_use_the_register(void **state) {
    (void)state;
#define HALF_LOADS "ISETP.LT.AND P0, PT, R0, 0x4, PT; [s=2 wr=2] @P0 LDG.E R4, [R2];"
    assert_waits_enough(50, HALF_LOADS "[s=6] @!P0 MOV R4, RZ; EXIT");
    assert_misses_wait(50, HALF_LOADS "[s=6] @P0 MOV R4, RZ; EXIT", "R4");
}

static void depbar_leaves_the_newest_in_flight(void **state) {
    (void)state;
#define TWO_LOADS "[s=2 wr=5] LDG.E R4, [R2]; [s=2 wr=5] LDG.E R5, [R2]; DEPBAR.LE SB5, 0x1;"
    assert_waits_enough(50, TWO_LOADS "MOV R6, R4; EXIT");
    assert_misses_wait(50, TWO_LOADS "MOV R6, R5; EXIT", "R5");
    assert_waits_enough(50, TWO_LOADS "DEPBAR {5}; MOV R6, R5; EXIT");
}

static void maxwell_finishes_loads_and_textures_in_one_order(void **state) {
    (void)state;
    assert_waits_enough(50, "[s=2] LDG.E R4, [R2]; [s=2 wr=0] TEXS.LZ RZ, R5, R0, R0, 0x62, 2D, R\n"
                            "[s=2 wait=0] MOV R6, R4; EXIT");
    assert_misses_wait(50,
                       "[s=2 wr=0] TEXS.LZ RZ, R5, R0, R0, 0x62, 2D, R; [s=2] LDG.E R4, [R2]\n"
                       "[s=2 wait=0] MOV R6, R4; EXIT",
                       "R4");
}

static void kepler_waits_for_textures_alone(void **state) {
    (void)state;
#define TWO_FETCHES "LDG.E.T R4, [R2]; LDG.E.P R5, [R2]; TEXDEPBAR 0x1;"
    assert_waits_enough(35, "LD.E R4, [R2]; MOV R6, R4; EXIT");
    assert_waits_enough(35, TWO_FETCHES "MOV R6, R4; EXIT");
    assert_misses_wait(35, TWO_FETCHES "MOV R6, R5; EXIT", "R5");
}

static void an_asynchronous_copy_lands_when_its_group_is_waited_for(void **state) {
    (void)state;
    Emulation emulation =
        emulate(80, ".shared 256\n"
                    "[s=2 wait=0,1] LDGSTS.E [R2], [R2.64]; [s=2 wr=2] LDGDEPBAR\n"
                    "[s=2] LDGSTS.E [R2+0x80], [R2.64]; [s=2 wr=2] LDGDEPBAR\n"
                    "DEPBAR.LE SB2, 0x1\n"
                    "LDS R4, [R2]; LDS R5, [R2+0x80]\n"
                    "DEPBAR.LE SB2, 0x0\n"
                    "LDS R6, [R2+0x80]\n"
                    "STG.E [R2.64], R4; STG.E [R2.64+0x80], R5; STG.E [R2.64+0x100], R6; EXIT");
    assert_finishes(&emulation);
    assert_int_equal(emulation.words[3], 103);
    assert_int_equal(emulation.words[32 + 3], 0);
    assert_int_equal(emulation.words[64 + 3], 103);
}

static void a_generic_atomic_tells_early_whether_it_could_be_done(void **state) {
    (void)state;
#define ATOMIC "NOP; [s=2 wr=5 rd=1] ATOM.E.ADD.STRONG.GPU P0, R8, [R2], R0; "
    assert_waits_enough(90, ATOMIC "[s=6 wait=1] @P0 EXIT; EXIT");
    assert_misses_wait(90, ATOMIC "[s=6 wait=1] MOV R4, R8; EXIT", "R8 is still being written");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_result_needs_its_barrier),
        cmocka_unit_test(a_source_needs_its_barrier_or_the_results),
        cmocka_unit_test(a_load_without_a_barrier_leans_on_a_later_one_of_its_space),
        cmocka_unit_test(fences_and_barriers_that_block_release_sources),
        cmocka_unit_test(other_lanes_are_free_to_use_the_register),
        cmocka_unit_test(depbar_leaves_the_newest_in_flight),
        cmocka_unit_test(maxwell_finishes_loads_and_textures_in_one_order),
        cmocka_unit_test(kepler_waits_for_textures_alone),
        cmocka_unit_test(an_asynchronous_copy_lands_when_its_group_is_waited_for),
        cmocka_unit_test(a_generic_atomic_tells_early_whether_it_could_be_done),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
