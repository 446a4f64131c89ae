#include "base/text.h"
#include "program/cfg.h"
#include "support/sass.h"
#include "support/testing.h"

static Cfg graph_of(int sm, const char *text) {
    Cfg cfg;
    Error error;
    if (!cfg_build(test_arena(), sass_kernel(sm, text), &cfg, &error))
        fail_msg("%s", error.message);
    return cfg;
}

// Each reachable block as "first>successors", by instruction index and in code order.
static void assert_edges(int sm, const char *text, const char *expected) {
    Cfg cfg = graph_of(sm, text);
    Text edges = {.arena = test_arena()};
    VEC_EACH (block, &cfg.blocks) {
        if (block->reachable)
            text_printf(&edges, "%s%d>", edges.size ? " " : "", block->first);
        const char *separator = "";
        for (int32_t other = 0; other < (int32_t)cfg.blocks.count; other++)
            VEC_EACH (successor, &block->successors)
                if (*successor == other) {
                    text_printf(&edges, "%s%d", separator, cfg.blocks.items[other].first);
                    separator = ",";
                }
    }
    assert_string_equal(text_string(&edges), expected);
}

static void assert_refused(int sm, const char *text, const char *reason) {
    Cfg cfg;
    Error error;
    assert_false(cfg_build(test_arena(), sass_kernel(sm, text), &cfg, &error));
    assert_int_equal(error.status, SASSFIX_UNSUPPORTED);
    assert_non_null(strstr(error.message, reason));
}

static void every_kind_of_condition_falls_through(void **state) {
    (void)state;
    assert_edges(90, "BRA end; NOP; end: EXIT", "0>2 2>");
    assert_edges(90, "@P0 BRA end; NOP; end: EXIT", "0>1,2 1>2 2>");
    assert_edges(90, "BRA P1, end; NOP; end: EXIT", "0>1,2 1>2 2>");
    assert_edges(80, "BRA.DIV UR4, end; NOP; end: EXIT", "0>1,2 1>2 2>");
    assert_edges(90, "WARPSYNC.COLLECTIVE R2, end; ENDCOLLECTIVE; end: EXIT", "0>1,2 1>2 2>");
    assert_edges(35, "BRA CC.NEU, end; NOP; end: EXIT", "0>1,2 1>2 2>");
    assert_edges(50, "EXIT CC.EQ; @!P0 EXIT; EXIT; EXIT", "0>1 1>2 2>");
}

static void a_trap_does_not_fall_into_a_subroutine(void **state) {
    (void)state;
    assert_edges(35, "CAL f; @P0 EXIT; BPT.TRAP 0x1; f: RET", "0>3 1>2 2> 3>1");
    assert_edges(50, "CAL f; @P0 EXIT; JCAL 0x0; f: RET", "0>3 1>2 2> 3>1");
    assert_edges(90, "MOV R4, back; CALL.REL.NOINC f; back: @P0 EXIT; BPT.TRAP 0x1; f: RET.REL.NODEC R4 0x0",
                 "0>4 2>3 3> 4>2");
    assert_refused(50, "CAL f; NOP; f: RET", "without a call");
}

static void convergence_barriers_make_no_edges(void **state) {
    (void)state;
    assert_edges(90, "BSSY B0, end; @P0 BREAK B0; BSYNC B0; end: EXIT", "0>3 3>");
}

static void sync_and_break_follow_the_stack(void **state) {
    (void)state;
    assert_edges(50, "SSY a; SSY b; @P0 SYNC; SYNC; b: SYNC; a: EXIT", "0>3,4 3>4 4>5 5>");
    assert_edges(50, "PBK out; top: SSY join; @P0 BRK; SYNC; join: BRA top; out: EXIT",
                 "0>1 1>3,5 3>4 4>1 5>");
    assert_edges(50, "top: PCNT next; @P0 CONT; CONT; next: @P1 BRA top; EXIT", "0>2,3 2>3 3>0,4 4>");
    assert_edges(35, "SSY end; @P0 NOP.S; MOV.S R0, R1; MOV R0, R2; end: EXIT", "0>2,4 2>4 4>");
    assert_edges(30, "SSY end; MOV.S R0, R1; MOV R0, R2; end: EXIT", "0>3 3>");
}

static void broken_stacks_are_refused(void **state) {
    (void)state;
    assert_refused(50, "SYNC; EXIT", "no matching");
    assert_refused(50, "SSY end; BRK; end: EXIT", "no matching");
    assert_refused(50, "top: SSY end; @P0 BRA top; end: EXIT", "too many convergence stacks");
    assert_refused(50, "RET", "without a call");
    Text nest = {.arena = test_arena()};
    for (int i = 0; i <= 1024; i++)
        text_puts(&nest, "SSY end;");
    text_puts(&nest, "end: EXIT");
    assert_refused(50, nest.data, "too deeply");
}

static void returns_go_to_their_own_callers(void **state) {
    (void)state;
    assert_edges(50, "CAL f; CAL g; CAL f; EXIT; f: @P0 RET; RET; g: RET",
                 "0>4 1>6 2>4 3> 4>1,3,5 5>1,3 6>2");
    assert_edges(90, "MOV R4, back; CALL.REL.NOINC f; back: EXIT; f: RET.REL.NODEC R4 0x0", "0>3 2> 3>2");
}

static void a_call_without_a_return_address_is_a_jump(void **state) {
    (void)state;
    assert_edges(80, "top: @P0 CALL.REL.NOINC out; BRA top; out: EXIT", "0>1,2 1>0 2>");
}

static bool cfg_dominates(const Cfg *cfg, int32_t dominator, int32_t block) {
    const Block *above = &cfg->blocks.items[dominator], *below = &cfg->blocks.items[block];
    return below->reachable && above->tree_first <= below->tree_first && below->tree_first < above->tree_end;
}

static void dominators_of_a_diamond(void **state) {
    (void)state;
    Cfg cfg = graph_of(90, "@P0 BRA right; BRA end; NOP; right: NOP; end: EXIT");
    assert_int_equal(cfg.blocks.items[4].dominator, 0);
    assert_true(cfg_dominates(&cfg, 0, 4) && cfg_dominates(&cfg, 3, 3));
    assert_false(cfg_dominates(&cfg, 1, 4) || cfg_dominates(&cfg, 3, 4) || cfg_dominates(&cfg, 4, 0));
    assert_false(cfg_dominates(&cfg, 0, 2) || cfg_dominates(&cfg, 2, 4)); // unreachable
    assert_int_equal(cfg.order.count, 4);
}

static void loops_nest_and_count_in_callees(void **state) {
    (void)state;
    Cfg cfg =
        graph_of(50, "CAL once; CAL once; outer: NOP; inner: CAL hot; @P0 BRA inner; @P1 BRA outer; EXIT;"
                     "once: RET; hot: @P2 BRA hot; RET");
    const uint32_t depths[] = {0, 0, 1, 2, 2, 1, 0, 0, 3, 2};
    const int32_t headers[] = {-1, -1, 2, 3, 3, 2, -1, -1, 8, -1};
    assert_int_equal(cfg.blocks.count, COUNT_OF(depths));
    for (size_t i = 0; i < COUNT_OF(depths); i++) {
        assert_int_equal(cfg.blocks.items[i].loop_depth, depths[i]);
        assert_int_equal(cfg.blocks.items[i].loop, headers[i]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_condition_falls_through),
        cmocka_unit_test(a_trap_does_not_fall_into_a_subroutine),
        cmocka_unit_test(convergence_barriers_make_no_edges),
        cmocka_unit_test(sync_and_break_follow_the_stack),
        cmocka_unit_test(broken_stacks_are_refused),
        cmocka_unit_test(returns_go_to_their_own_callers),
        cmocka_unit_test(a_call_without_a_return_address_is_a_jump),
        cmocka_unit_test(dominators_of_a_diamond),
        cmocka_unit_test(loops_nest_and_count_in_callees),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
