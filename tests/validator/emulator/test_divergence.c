#include "support/emulation.h"
#include "support/testing.h"

// Lanes below `split` must have stored `low`, and the others `high`.
static void assert_split(Emulation emulation, unsigned split, uint32_t low, uint32_t high) {
    assert_finishes(&emulation);
    for (unsigned lane = 0; lane < WARP_LANES; lane++)
        assert_int_equal(emulation.words[lane], lane < split ? low : high);
}

static void sides_of_a_branch_run_apart(void **state) {
    (void)state;
    assert_split(emulate(50, "ISETP.LT.AND P0, PT, R0, 0x4, PT\n"
                             "      SSY join\n"
                             "      @P0 BRA low\n"
                             "      VOTE.ANY R4, PT, PT; SYNC\n"
                             "low:  VOTE.ANY R4, PT, PT; SYNC\n"
                             "join: STG.E [R2], R4; EXIT"),
                 4, 0xf, 0xfffffff0);
}

static void kepler_joins_after_the_instruction_with_the_suffix(void **state) {
    (void)state;
    const char *text = "ISETP.LT.AND P0, PT, R0, 0x4, PT\n"
                       "      SSY join\n"
                       "      @P0 MOV.S R4, 0x1\n"
                       "      MOV.S R4, 0x2\n"
                       "      MOV R4, 0x3\n"
                       "join: VOTE.ANY R5, PT, PT; IADD R4, R4, R5; ST.E [R2], R4; EXIT";
    assert_split(emulate(30, text), 4, 0, 1);
    assert_split(emulate(35, text), 4, 0, 1);
}

static void break_and_continue_gather_their_lanes(void **state) {
    (void)state;
    // Each lane counts the even numbers up to its index, and adds the ballot after the loop.
    Emulation emulation = emulate(50, "MOV R4, RZ; MOV R5, RZ\n"
                                      "      PBK done\n"
                                      "top:  PCNT next\n"
                                      "      ISETP.GT.AND P0, PT, R5, R0, PT; @P0 BRK\n"
                                      "      LOP.AND.NZ P1, RZ, R5, 0x1; @P1 CONT\n"
                                      "      IADD R4, R4, 0x1; CONT\n"
                                      "next: IADD R5, R5, 0x1; BRA top\n"
                                      "done: VOTE.ANY R5, PT, PT; IADD R4, R4, R5; STG.E [R2], R4; EXIT");
    assert_finishes(&emulation);
    for (unsigned lane = 0; lane < WARP_LANES; lane++)
        assert_int_equal(emulation.words[lane], lane / 2);
}

static void a_call_returns_once_all_its_lanes_have(void **state) {
    (void)state;
    assert_split(emulate(50, "CAL callee\n"
                             "        VOTE.ANY R5, PT, PT; IADD R4, R4, R5; STG.E [R2], R4; EXIT\n"
                             "callee: MOV R4, 0x8; ISETP.LT.AND P0, PT, R0, 0x9, PT; @P0 RET\n"
                             "        MOV R4, 0x6; RET"),
                 9, 7, 5);
}

static void convergence_barriers_wait_for_all_but_those_that_broke_out(void **state) {
    (void)state;
    assert_split(emulate(75, "ISETP.LT.AND P0, PT, R0, 0x4, PT; ISETP.LT.AND P1, PT, R0, 0x10, PT\n"
                             "       BSSY B0, after\n"
                             "       @P0 BREAK B0\n"
                             "       @P0 BRA after\n"
                             "       @P1 BRA join\n"
                             "       NOP\n"
                             "join:  BSYNC B0\n"
                             "after: VOTE.ANY R4, PT, PT; STG.E.SYS [R2], R4; EXIT"),
                 4, 0xf, 0xfffffff0);
}

static void warp_sync_joins_lanes_and_ignores_those_that_exited(void **state) {
    (void)state;
    assert_split(emulate(75, "ISETP.GE.AND P0, PT, R0, 0x1f, PT; ISETP.LT.AND P1, PT, R0, 0x7, PT\n"
                             "      @P0 EXIT\n"
                             "      @P1 BRA join\n"
                             "      NOP\n"
                             "join: WARPSYNC 0xffffffff\n"
                             "      VOTE.ANY R4, PT, PT; STG.E.SYS [R2], R4; EXIT"),
                 31, 0x7fffffff, 131);
}

static void a_jump_table_sends_each_lane_its_own_way(void **state) {
    (void)state;
    assert_split(emulate(50, "SHR R4, R0, 0x4; SHL R4, R4, 0x2; LDC R4, c[0x2][R4]\n"
                             "      BRX R4\n"
                             "      .targets low, high\n"
                             "low:  MOV R4, 0x5; STG.E [R2], R4; EXIT\n"
                             "high: MOV R4, 0x6; STG.E [R2], R4; EXIT"),
                 16, 5, 6);
}

static void a_block_barrier_orders_warps_and_counts_votes(void **state) {
    (void)state;
    Emulation emulation = emulate_with(75,
                                       ".shared 256\n"
                                       "STS [R2], R0; ISETP.LT.AND P0, PT, R0, 0x25, PT\n"
                                       "BAR.RED.POPC 0x0, P0; B2R.RESULT R5\n"
                                       "LOP3.LUT R4, R2, 0x80, RZ, 0x3c, !PT; LDS.U R4, [R4]\n"
                                       "IADD3 R4, R4, R5, RZ; STG.E.SYS [R2], R4; EXIT",
                                       (EmulatedLaunch){.block = {64}});
    assert_finishes(&emulation);
    for (unsigned thread = 0; thread < 64; thread++)
        assert_int_equal(emulation.words[thread], (thread ^ 32) + 0x25);
}

static void a_spinning_lane_or_warp_gives_way(void **state) {
    (void)state;
    // Only the last thread sets the flag.
    const char *text = ".shared 16\n"
                       "      ISETP.EQ.AND P0, PT, R0, 0x3f, PT; @P0 BRA set\n"
                       "spin: LDS.U R4, [RZ]; ISETP.EQ.AND P1, PT, R4, RZ, PT; @P1 BRA spin\n"
                       "      STG.E.SYS [R2], R4; EXIT\n"
                       "set:  STS [RZ], R0; EXIT";
    assert_split(emulate_with(75, text, (EmulatedLaunch){.block = {64}}), WARP_LANES, 0x3f, 0);
}

static void warps_at_different_barriers_deadlock(void **state) {
    (void)state;
    const char *text = "ISETP.LT.AND P0, PT, R0, 0x20, PT; @P0 BAR.SYNC 0x0; @!P0 BAR.SYNC 0x1; EXIT";
    assert_faults(emulate_with(50, text, (EmulatedLaunch){.block = {64}}), FAULT_DEADLOCK,
                  "wait for one another");
}

static void broken_control_flow_faults(void **state) {
    (void)state;
    assert_faults(emulate(50, "SYNC; EXIT"), FAULT_CONTROL_FLOW, "no entry");
    assert_faults(emulate(50, "top: SSY top; BRA top"), FAULT_CONTROL_FLOW, "overflows");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sides_of_a_branch_run_apart),
        cmocka_unit_test(kepler_joins_after_the_instruction_with_the_suffix),
        cmocka_unit_test(break_and_continue_gather_their_lanes),
        cmocka_unit_test(a_call_returns_once_all_its_lanes_have),
        cmocka_unit_test(convergence_barriers_wait_for_all_but_those_that_broke_out),
        cmocka_unit_test(warp_sync_joins_lanes_and_ignores_those_that_exited),
        cmocka_unit_test(a_jump_table_sends_each_lane_its_own_way),
        cmocka_unit_test(a_block_barrier_orders_warps_and_counts_votes),
        cmocka_unit_test(a_spinning_lane_or_warp_gives_way),
        cmocka_unit_test(warps_at_different_barriers_deadlock),
        cmocka_unit_test(broken_control_flow_faults),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
