#include "rewriter/codegen/schedule/dependences.h"
#include "support/sass.h"
#include "support/testing.h"

// What the scheduler expects one warp to take for the code as it stands.
static uint32_t estimated_cycles(const Kernel *kernel) {
    Graph graph = {kernel->arch, kernel->code.items,
                   timings_build(test_arena(), kernel, 0, kernel->code.count), .count = kernel->code.count};
    graph_build(test_arena(), &graph);
    Clock clock;
    clock_start(&clock);
    for (unsigned node = 0; node < graph.count; node++)
        clock_issue(&graph, &clock, node, operands_ready(&graph, &clock, node));
    return clock.now;
}

static void the_estimate_sees_which_loads_overlap(void **state) {
    (void)state;
    Kernel *chained = sass_kernel(90, "LDS R0, [R2]; LDS R4, [R0]; FADD R5, R0, R4; EXIT");
    Kernel *parallel = sass_kernel(90, "LDS R0, [R2]; LDS R4, [R3]; FADD R5, R0, R4; EXIT");
    assert_int_equal(estimated_cycles(chained), 58);
    assert_int_equal(estimated_cycles(parallel), 34);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_estimate_sees_which_loads_overlap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
