#include "support/sass.h"
#include "support/testing.h"
#include "validator/hazards/check.h"

static Hazards hazards_of(const Kernel *kernel) {
    Cfg cfg;
    Error error;
    assert_true(cfg_build(test_arena(), kernel, &cfg, &error));
    return hazard_check(test_arena(), kernel, &cfg);
}

static void assert_clean(int sm, const char *text) {
    Hazards hazards = hazards_of(sass_kernel(sm, text));
    if (hazards.count)
        fail_msg("%s", hazards.items[0].message);
}

static void assert_hazard(int sm, const char *text, const char *message) {
    Hazards hazards = hazards_of(sass_kernel(sm, text));
    assert_int_equal(hazards.count, 1);
    assert_string_equal(hazards.items[0].message, message);
}

static void each_distance_is_enough_and_one_less_is_not(void **state) {
    (void)state;
    static const struct {
        int sm, cycles;
        const char *first, *second;
    } pairs[] = {
        {35, 9, "IADD R0, R2, R3", "SHL R4, R0, 0x1"},
        {30, 13, "ISETP.LT.AND P0, PT, R2, R3, PT", "@P0 IADD R4, R2, R3"},
        {50, 6, "IADD R0, R2, R3", "XMAD R4, R0, R2, RZ"},
        {50, 4, "IADD R0, R2, R3", "STS [R0], R2"},
        {50, 2, "IADD R0, R2, R3", "STL [R0], R2"},
        {50, 4, "IADD R0, R2, R3", "LDC R4, c[0x2][R0]"},
        {50, 6, "MOV R4, R2", "DMUL R6, R4, R2"},
        {52, 4, "MOV R4, R2", "DSETP.GT.AND P0, PT, R4, R2, PT"},
        {61, 6, "MOV R4, R2", "DSETP.GT.AND P0, PT, R4, R2, PT"},
        {61, 6, "IADD R0.CC, R2, R3", "IADD.X R4, R2, R3"},
        {52, 13, "ISETP.LT.AND P0, PT, R2, R3, PT", "SEL R4, R2, R3, P0"},
        {70, 8, "MOV R0, R2", "STS [R0], R2"},
        {75, 12, "ISETP.LT.AND P0, PT, R2, R3, PT", "@P0 MOV R4, R2"},
        {80, 5, "IMAD.WIDE R4, R2, R3, R6", "MOV R0, R4"},
        {86, 6, "UIADD3 UR4, UR5, 0x1, URZ", "MOV R0, UR4"},
        {90, 4, "SHF.L.U32 R0, R2, 0x1, RZ", "LOP3.LUT R4, R0, R2, RZ, 0xc0, !PT"},
        {90, 5, "IMAD R0, R2, R3, RZ", "MOV R4, R0"},
        {90, 4, "VIADD R0, R2, 0x1", "FADD R4, R0, R2"},
        {90, 3, "IMAD.WIDE R4, R2, R3, R6", "MOV R0, R4"},
        {90, 5, "IMAD.WIDE R4, R2, R3, R6", "MOV R0, R5"},
        {90, 5, "R2P PR, R2, 0x3", "SEL R4, R2, R3, P0"},
        {90, 13, "ELECT P0, UR4, PT", "@P0 MOV R4, R2"},
        {90, 5, "HSET2.BF.EQ.AND R0, R2, R3, PT", "HFMA2 R4, R0, R2, R3"},
        {90, 5, "HMUL2 R0, R2, R3", "HADD2.F32 R4, -RZ, R0.H0_H0"},
        {90, 6, "UCGABAR_ARV", "UCGABAR_WAIT"},
        {90, 8, "DADD R4, R2, R6", "DMUL R6, R4, R4"},
        {90, 4, "ISETP.LT.AND P0, PT, R2, R3, PT", "SEL R4, R2, R3, P0"},
        {90, 13, "ISETP.LT.AND P0, PT, R2, R3, PT", "VOTE.ANY R4, PT, P0"},
        {90, 12, "UIADD3 UR4, UR5, 0x1, URZ", "ULDC UR6, c[0x0][UR4]"},
        {90, 6, "@P0 MOV R0, R2", "LDS R0, [R3]"},
        {90, 6, "BAR.SYNC.DEFER_BLOCKING 0x0", "STS [R0], R2"},
        {90, 5, "MOV R0, R2", "LDS R0, [R0]"},
        {100, 6, "MOV R0, R2", "LDS R0, [R0]"},
        {100, 12, "ISETP.LT.AND P0, PT, R2, R3, PT", "FCHK P0, R2, R3"},
        {103, 6, "MOV R4, R2", "DMUL R6, R4, R2"},
        {120, 5, "MOV R0, R2", "LOP3.LUT R4, R0, R2, RZ, 0xc0, !PT"},
        {120, 4, "IADD.64 R0, R2, R4", "IADD.64 R6, R0, R4"},
        {120, 6, "IADD.64 R0, R2, R4", "ISETP.LT.U64.AND P0, PT, R0, R4, PT"},
        {120, 6, "ISETP.LT.U64.AND P0, PT, R0, R4, PT", "SEL.64 R6, R0, R4, P0"},
        {120, 14, "ISETP.LT.U64.AND P0, PT, R0, R4, PT", "@P0 IADD.64 R6, R0, R4"},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        for (int missing = 0; missing <= 1; missing++) {
            int stall = pairs[i].cycles - missing;
            const char *code = pairs[i].sm < 50 ? arena_printf(test_arena(), "k=%#x", 0x20 + stall - 1)
                                                : arena_printf(test_arena(), "s=%d y", stall);
            const char *text =
                arena_printf(test_arena(), "NOP; [%s] %s; %s; EXIT", code, pairs[i].first, pairs[i].second);
            if (hazards_of(sass_kernel(pairs[i].sm, text)).count != (size_t)missing)
                fail_msg("sm_%d: %s", pairs[i].sm, text);
        }
}

static void distances_are_followed_round_loops(void **state) {
    (void)state;
    assert_hazard(90,
                  "top: [s=1] @P0 MOV R0, R2\n"
                  "     [s=5] ISETP.LT.AND P0, PT, R2, R3, PT\n"
                  "     [s=5] @P1 BRA top\n"
                  "     EXIT",
                  "0x0000: MOV reads P0 10 cycles after ISETP at 0x0010 writes it, but needs 13");
}

static void a_later_write_does_not_hide_a_slow_one(void **state) {
    (void)state;
    assert_hazard(90, "[s=2 y] DADD R4, R2, R6; [s=4 y] MOV R4, R2; [s=1 y] MOV R0, R4; EXIT",
                  "0x0020: MOV reads R4 6 cycles after DADD at 0x0000 writes it, but needs 10");
}

static void a_widening_may_overwrite_a_zeroed_pair_at_once(void **state) {
    (void)state;
    assert_clean(90, "[s=1] CS2R R4, SRZ; [s=6] @P0 HADD2.F32 R5, -RZ, R2.H0_H0; EXIT");
}

static void a_long_stall_counts_only_with_a_yield(void **state) {
    (void)state;
    assert_hazard(90, "[s=13] ISETP.LT.AND P0, PT, R2, R3, PT; @P0 MOV R4, R2; EXIT",
                  "0x0010: MOV reads P0 1 cycle after ISETP at 0x0000 writes it, but needs 13");
    assert_clean(50, "[s=1] ISETP.LT.AND P0, PT, R2, R3, PT; [s=15] BAR.SYNC 0x0; @P0 MOV R4, R2; EXIT");
    assert_clean(50, "[s=13] IADD R0, R2, R3; [s=6] MOV R4, R0; EXIT");
    assert_hazard(50, "[s=12] IADD R0, R2, R3; [s=6] MOV R4, R0; EXIT",
                  "0x0010: MOV reads R0 1 cycle after IADD at 0x0008 writes it, but needs 6");
}

static void an_fp64_predicate_needs_its_stalls_besides_the_barrier(void **state) {
    (void)state;
    assert_clean(70, "[s=15 y wr=0] DSETP.GT.AND P0, PT, R4, R2, PT; [s=5 wait=0] @P0 MOV R6, R2; EXIT");
    assert_hazard(70, "[s=14 y wr=0] DSETP.GT.AND P0, PT, R4, R2, PT; [s=5 wait=0] @P0 MOV R6, R2; EXIT",
                  "0x0010: MOV reads P0 14 cycles after DSETP at 0x0000 writes it, but needs 15");
}

static void a_collective_reads_its_mask_late_on_blackwell(void **state) {
    (void)state;
#define COLLECTIVE_AFTER(stall)                                                                              \
    "[s=" stall " y] MOV R2, 0xffffffff; WARPSYNC.COLLECTIVE R2, end; ENDCOLLECTIVE; end: EXIT"
    assert_clean(90, COLLECTIVE_AFTER("4"));
    assert_clean(100, COLLECTIVE_AFTER("7"));
    assert_hazard(100, COLLECTIVE_AFTER("6"),
                  "0x0010: WARPSYNC reads R2 6 cycles after MOV at 0x0000 writes it, but needs 7");
}

static void r2p_reads_the_predicates_outside_its_mask(void **state) {
    (void)state;
    assert_hazard(90, "[s=2] ISETP.LT.AND P4, PT, R2, R3, PT; [s=5] R2P PR, R0, 0x3; EXIT",
                  "0x0010: R2P reads P4 2 cycles after ISETP at 0x0000 writes it, but needs 4");
    assert_hazard(
        90, "[s=9 wr=0] FCHK P0, R2, R3; [s=5] R2P PR, R0, 0xc; EXIT",
        "0x0010: R2P reads P0, which FCHK at 0x0000 may still write, and nothing waits for barrier 0");
}

static void a_barrier_takes_two_cycles_to_set(void **state) {
    (void)state;
    assert_hazard(90, "[s=1 wr=0] LDS R0, [R2]; [s=5 wait=0] MOV R3, R0; EXIT",
                  "0x0010: MOV waits for a barrier 1 cycle after LDS at 0x0000 sets it, but needs 2");
}

static void results_and_sources_need_a_wait_on_every_path(void **state) {
    (void)state;
    assert_hazard(
        90,
        "      [s=2 wr=2] LDG.E R0, [R2]\n"
        "      [s=5] @P0 BRA join\n"
        "      [s=5 wait=2] MOV R4, R0\n"
        "join: [s=5] MOV R5, R0\n"
        "      EXIT",
        "0x0030: MOV reads R0, which LDG at 0x0000 may still write, and nothing waits for barrier 2");
    assert_hazard(50, "[s=2] STG.E [R2], R0; [s=6] MOV R3, RZ; EXIT",
                  "0x0010: MOV writes R3, which STG at 0x0008 may still read, and no barrier covers it");
    assert_clean(50, "[s=2 wr=3] LDG.E R0, [R2]; [s=6 wait=3] MOV R3, RZ; EXIT");
}

static void only_an_ordered_queue_covers_earlier_results(void **state) {
    (void)state;
    assert_clean(90, "[s=4] LDS R0, [R2]; [s=2 wr=0] LDS R4, [R3]; [s=5 wait=0] MOV R5, R0; EXIT");
    assert_hazard(90, "[s=4] LDS R0, [R2]; [s=2 wr=0] LDL R4, [R3]; [s=5 wait=0] MOV R5, R0; EXIT",
                  "0x0020: MOV reads R0, which LDS at 0x0000 may still write, and no barrier covers it");
    const char *global = "[s=4] LDG.E R0, [R2]; [s=2 wr=0] LDG.E R4, [R2]; [s=6 wait=0] MOV R5, R0; EXIT";
    assert_clean(50, global);
    assert_int_equal(hazards_of(sass_kernel(90, global)).count, 1);
}

static void only_a_blocking_barrier_frees_the_sources_of_stores(void **state) {
    (void)state;
    assert_clean(75, "[s=2] STS [R2], R0; [s=5] BAR.SYNC 0x0; [s=5] MOV R0, RZ; EXIT");
    assert_hazard(
        90, "[s=2 rd=0] STS [R2], R0; [s=5] BAR.SYNC.DEFER_BLOCKING 0x0; [s=5] MOV R0, RZ; EXIT",
        "0x0020: MOV writes R0, which STS at 0x0000 may still read, and nothing waits for barrier 0");
    assert_int_equal(
        hazards_of(sass_kernel(75, "[s=2] STS [R2], R0; [s=5] BAR.ARV 0x0, 0x40; [s=5] MOV R0, RZ; EXIT"))
            .count,
        1);
}

static void opposite_guards_exclude_each_other_until_the_predicate_changes(void **state) {
    (void)state;
    assert_clean(90, "[s=1 wr=0] @P0 LDS R0, [R2]; [s=5] @!P0 MOV R0, RZ; EXIT");
    assert_hazard(
        90,
        "[s=1 wr=0] @P0 LDS R0, [R2]\n"
        "[s=13 y] ISETP.LT.AND P0, PT, R4, R3, PT\n"
        "[s=5] @!P0 MOV R0, RZ; EXIT",
        "0x0020: MOV writes R0, which LDS at 0x0000 may still write, and nothing waits for barrier 0");
}

static void counts_free_only_the_older_operations(void **state) {
    (void)state;
    assert_hazard(
        50,
        "[s=1 wr=5] LDG.E R0, [R2]\n"
        "[s=2 wr=5] LDG.E R4, [R2+0x4]\n"
        "[s=3] DEPBAR.LE SB5, 0x1\n"
        "[s=6] MOV R5, R0\n"
        "[s=6] MOV R6, R4; EXIT",
        "0x0030: MOV reads R4, which LDG at 0x0010 may still write, and nothing waits for barrier 5");
    assert_hazard(35, "LDG.E.T R0, [R2]; LDG.E.P R4, [R6]; TEXDEPBAR 0x1; MOV R5, R0; MOV R6, R4; EXIT",
                  "0x0028: MOV reads R4, which LDG at 0x0010 may still write, and no TEXDEPBAR with a count "
                  "below 1 lies between");
}

static void pascal_halves_need_barriers(void **state) {
    (void)state;
    assert_hazard(60, "[s=6] HADD2 R0, R2, R3; [s=6] MOV R4, R0; EXIT",
                  "0x0010: MOV reads R0, which HADD2 at 0x0008 may still write, and no barrier covers it");
}

static void an_atomic_answers_with_its_read_barrier(void **state) {
    (void)state;
    assert_clean(90, "[s=2 rd=0] ATOM.E.ADD.STRONG.GPU P0, RZ, [R2], R4; [s=5 wait=0] @P0 EXIT; EXIT");
}

static void a_reused_operand_must_not_be_overwritten(void **state) {
    (void)state;
    assert_hazard(90, "[s=4] FADD R0, R0.reuse, R2; [s=4] FMUL R3, R0, R2; EXIT",
                  "0x0010: FMUL reuses the R0 of FADD at 0x0000, which FADD at 0x0000 overwrites");
}

static void registers_must_be_counted_and_aligned(void **state) {
    (void)state;
    Kernel *kernel = sass_kernel(90, "MOV R14, RZ; EXIT");
    kernel->resources.registers = 16;
    assert_string_equal(hazards_of(kernel).items[0].message,
                        "0x0000: MOV uses R14, which needs a register count of 17, but the count is 16");
    kernel = sass_kernel(90, "USETMAXREG.TRY_ALLOC.CTAPOOL UP0, 0x18; MOV R14, RZ; EXIT");
    kernel->resources.registers = 16;
    assert_int_equal(hazards_of(kernel).count, 0);
    assert_hazard(50, "LDS.128 R2, [R0]; EXIT",
                  "0x0008: LDS uses 4 registers from R2, which is not a multiple of 4");
}

static void a_reduction_without_a_barrier_is_covered_by_the_next(void **state) {
    (void)state;
    const char *start = "[s=2] REDUX.MAX UR4, R6; [s=2 wr=1] REDUX.XOR UR5, R7";
    assert_clean(90, arena_printf(test_arena(), "%s; [s=1 wait=1] MOV R6, UR4; EXIT", start));
    assert_hazard(
        90, arena_printf(test_arena(), "%s; [s=1] MOV R6, RZ; EXIT", start),
        "0x0020: MOV writes R6, which REDUX at 0x0000 may still read, and nothing waits for barrier 1");
}

static void a_memory_barrier_reads_in_order_with_accesses(void **state) {
    (void)state;
    const char *start = "[s=2] SYNCS.ARRIVE.TRANS64.A1T0 RZ, [R6+URZ], RZ; [s=2 wr=1] LDS R0, [R2]";
    assert_clean(90, arena_printf(test_arena(), "%s; [s=1 wait=1] MOV R6, RZ; EXIT", start));
    assert_hazard(
        90, arena_printf(test_arena(), "%s; [s=1] MOV R6, RZ; EXIT", start),
        "0x0020: MOV writes R6, which SYNCS at 0x0000 may still read, and nothing waits for barrier 1");
}

static void an_arrival_at_the_clusters_barrier_holds_up_no_access(void **state) {
    (void)state;
    assert_clean(90, "[s=1] UCGABAR_ARV; [s=1] STS [R0], R2; EXIT");
}

static void a_yield_with_no_stall_covers_a_tensor_operation(void **state) {
    (void)state;
    assert_clean(90, "[s=0 y] HMMA.16816.F32 R4, R8, R12, R4; [s=1] MOV R0, R4; EXIT");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_distance_is_enough_and_one_less_is_not),
        cmocka_unit_test(distances_are_followed_round_loops),
        cmocka_unit_test(a_later_write_does_not_hide_a_slow_one),
        cmocka_unit_test(a_widening_may_overwrite_a_zeroed_pair_at_once),
        cmocka_unit_test(a_long_stall_counts_only_with_a_yield),
        cmocka_unit_test(an_fp64_predicate_needs_its_stalls_besides_the_barrier),
        cmocka_unit_test(a_collective_reads_its_mask_late_on_blackwell),
        cmocka_unit_test(r2p_reads_the_predicates_outside_its_mask),
        cmocka_unit_test(a_barrier_takes_two_cycles_to_set),
        cmocka_unit_test(results_and_sources_need_a_wait_on_every_path),
        cmocka_unit_test(only_an_ordered_queue_covers_earlier_results),
        cmocka_unit_test(only_a_blocking_barrier_frees_the_sources_of_stores),
        cmocka_unit_test(opposite_guards_exclude_each_other_until_the_predicate_changes),
        cmocka_unit_test(counts_free_only_the_older_operations),
        cmocka_unit_test(pascal_halves_need_barriers),
        cmocka_unit_test(an_atomic_answers_with_its_read_barrier),
        cmocka_unit_test(a_reused_operand_must_not_be_overwritten),
        cmocka_unit_test(a_reduction_without_a_barrier_is_covered_by_the_next),
        cmocka_unit_test(a_memory_barrier_reads_in_order_with_accesses),
        cmocka_unit_test(an_arrival_at_the_clusters_barrier_holds_up_no_access),
        cmocka_unit_test(a_yield_with_no_stall_covers_a_tensor_operation),
        cmocka_unit_test(registers_must_be_counted_and_aligned),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
