// Versions whose results agree in ordinary runs, and that are not the same for all that.
#include "support/sass.h"
#include "support/testing.h"
#include "support/verdicts.h"
#include "validator/edits/edits.h"
#include "validator/launch/variables.h"

#define LAUNCH(configuration)                                                                                \
    "{\"kernel\": \"kernel\", " configuration                                                                \
    ", \"args\": [{\"buffer\": \"u64\", \"count\": 1024, \"fill\": \"output\"},"                             \
    "{\"buffer\": \"u64\", \"count\": 1024, \"fill\": \"random\"}, {\"i32\": 1}, {\"i32\": 2}]}"
#define SMALL_LAUNCH LAUNCH("\"grid\": 4, \"block\": 32")

// In either order, with a launch and without.
static void assert_never_same(const Cubin *a, const Cubin *b) {
    const Cubin *orders[][2] = {{a, b}, {b, a}};
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        assert_int_not_equal(compare_cubins(orders[i][A], orders[i][B]).verdict, VERDICT_SAME);
        assert_int_not_equal(compare_on_launch(orders[i][A], orders[i][B], SMALL_LAUNCH).verdict,
                             VERDICT_SAME);
    }
}

static void synchronisation_counts(void **state) {
    (void)state;
    const char *const pairs[][2] = {
        {KERNEL("BAR.SYNC 0x0"), KERNEL("NOP")},
        {KERNEL("BAR.SYNC 0x0; BAR.SYNC 0x0"), KERNEL("BAR.SYNC 0x0")},
        {KERNEL("BAR.SYNC 0x0"), KERNEL("BAR.SYNC 0x1")},
        {KERNEL("MEMBAR.GL"), KERNEL("NOP")},
        {KERNEL("MEMBAR.GL"), KERNEL("MEMBAR.CTA")},
        {KERNEL("STG.E [R2+0x4], R4; MEMBAR.GL"), KERNEL("MEMBAR.GL; STG.E [R2+0x4], R4")},
        {KERNEL("ST.E [R2+0x4], R4; MEMBAR.GL; MEMBAR.GL"),
         KERNEL("MEMBAR.GL; STG.E [R2+0x4], R4; MEMBAR.GL")},
        {KERNEL("RED.E.ADD [R2+0x4], R4"), KERNEL("LDG.E R8, [R2+0x4]; IADD R8, R8, R4; STG.E [R2+0x4], R8")},
        {KERNEL("LDG.E.CV R5, [R6]"), KERNEL("LDG.E R5, [R6]")},
        {KERNEL("STG.E.WT [R2+0x4], R4"), KERNEL("STG.E [R2+0x4], R4")},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        assert_never_same(sass_cubin(50, pairs[i][A]), sass_cubin(50, pairs[i][B]));
    expect(VERDICT_SAME, NULL, KERNEL("MEMBAR.GL; " LOW_BYTE), KERNEL(LOW_BYTE_AGAIN "; MEMBAR.GL"));
    expect(VERDICT_SAME, NULL, KERNEL("ST.E [R2+0x4], R4; MEMBAR.GL"),
           KERNEL("STG.E [R2+0x4], R4; MEMBAR.GL"));
}

// The first warp writes what all read, so the order in which warps usually run hides it.
static void a_barrier_in_the_wrong_place_is_a_difference(void **state) {
    (void)state;
#define SHARING(middle)                                                                                      \
    ".shared 4096\n" KERNEL("SHL R8, R0, 0x2; LOP32I.AND R9, R8, 0x7c; " middle "; LDS R5, [R9]")
    expect(VERDICT_DIFFERENT, NULL, SHARING("STS [R8], R4; BAR.SYNC 0x0"),
           SHARING("BAR.SYNC 0x0; STS [R8], R4"));
}

// The two comparisons differ only in their operands, so forcing one in place of the other would show.
static void renamed_predicates_are_no_difference(void **state) {
    (void)state;
#define TWO_TESTS(first, second, guard)                                                                      \
    KERNEL("ISETP.LT.AND " first ", PT, R4, R0, PT; ISETP.LT.AND " second ", PT, R0, R4, PT\n"               \
           "@" first " IADD R5, R4, R0; @" guard " BRA done; LOP32I.XOR R5, R5, 0x55")
    expect(VERDICT_SAME, NULL, TWO_TESTS("P0", "P1", "P1"), TWO_TESTS("P1", "P0", "P0"));
    expect(VERDICT_DIFFERENT, NULL, TWO_TESTS("P0", "P1", "P1"), TWO_TESTS("P1", "P0", "P1"));
}

// The code before `other` does not lead there. It leaves the same value in R8 of one version as in R9 of the
// other.
static void comparisons_are_paired_along_branches(void **state) {
    (void)state;
#define AFTER_OTHER_ARM(scratch)                                                                             \
    KERNEL("IADD32I R8, R4, 0x1; IADD32I R9, R4, 0x2; LOP.AND.NZ P2, RZ, R0, 0x1; @P2 BRA other\n"           \
           "SHL " scratch ", R4, 0x1; IADD R5, R0, " scratch "; BRA done\n"                                  \
           "other: ISETP.LT.AND P0, PT, R8, R0, PT; ISETP.LT.AND P1, PT, R9, R0, PT\n"                       \
           "@P0 IADD32I R5, R5, 0x1; @P1 LOP32I.XOR R5, R5, 0x55")
    expect(VERDICT_SAME, NULL, AFTER_OTHER_ARM("R8"), AFTER_OTHER_ARM("R9"));
}

// Value keys ignore guards, so the moves that never run make each comparison look like the other.
static void a_guessed_pair_proves_no_difference(void **state) {
    (void)state;
#define TWO_GUARDS(moves)                                                                                    \
    KERNEL("MOV32I R10, 0x7; MOV R8, R4; MOV R9, R10\n" moves                                                \
           "; ISETP.LT.AND P0, PT, R8, R0, PT; ISETP.LT.AND P1, PT, R9, R0, PT\n"                            \
           "@P0 IADD32I R5, R5, 0x1; @P1 LOP32I.XOR R5, R5, 0x54")
    expect(VERDICT_UNDECIDED, "wrongly paired", TWO_GUARDS("NOP"),
           TWO_GUARDS("@!PT MOV R8, R10; @!PT MOV R9, R4"));
}

#define HASH "IMUL32I R8, R4, 0x1e3779b1; IADD32I R8, R8, 0x12345679\n"
#define IF_HASH_IS(value, then) KERNEL(HASH "ISETP.EQ.AND P0, PT, R8, " value ", PT; @P0 " then)
#define TRAP_IF_HASH_IS(value) IF_HASH_IS(value, "BRA trap; BRA done; trap: BPT.TRAP 0x1")

static void rare_values_count(void **state) {
    (void)state;
    const char *const pairs[][2] = {
        {IF_HASH_IS("0x12345", "MOV R5, R4"), IF_HASH_IS("0x12346", "MOV R5, R4")},
        {TRAP_IF_HASH_IS("0x12345"), TRAP_IF_HASH_IS("0x12346")},
        {IF_HASH_IS("0x12345", "MOV R5, R4"), KERNEL(HASH)},
        {TRAP_IF_HASH_IS("0x12345"), KERNEL(HASH)},
        {IF_HASH_IS("0x5", "MOV R5, R4"), KERNEL(HASH)},
        {KERNEL(HASH "ICMP.EQ R5, R4, R5, R8"), KERNEL(HASH)},
        {KERNEL(HASH "LOP.AND.Z P0, RZ, R8, -0x2; @P0 MOV R5, R4"),
         KERNEL(HASH "LOP.AND.Z P0, RZ, R8, -0x3; @P0 MOV R5, R4")},
        {KERNEL(HASH "IMNMX.U32 R5, R8, -0x10, PT"), KERNEL(HASH "IMNMX.U32 R5, R8, -0x11, PT")},
        {KERNEL(HASH "ISET.EQ.AND R9, R8, 0x5, PT; LOP32I.AND R5, R9, 0x1"),
         KERNEL(HASH "ISET.EQ.AND R9, R8, 0x5, PT; LOP32I.AND R5, R9, 0x2")},
        {IF_HASH_IS("0x12345", "EXIT"), KERNEL(HASH)},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        assert_never_same(sass_cubin(50, pairs[i][A]), sass_cubin(50, pairs[i][B]));
    expect(VERDICT_SAME, NULL, KERNEL(HASH "ISETP.EQ.AND P0, PT, R8, 0x12345, PT; P2R R9, PR, RZ, 0x1"),
           KERNEL(HASH));
    expect(VERDICT_DIFFERENT, NULL, KERNEL("ISETP.LT.AND P0, PT, R4, 0x54321, PT; SEL R5, R0, RZ, P0"),
           KERNEL("ISETP.LE.AND P0, PT, R4, 0x54322, PT; SEL R5, R0, RZ, P0"));
}

static void a_comparison_may_take_its_number_from_elsewhere(void **state) {
    (void)state;
#define TESTING(operands)                                                                                    \
    KERNEL(HASH "MOV32I R9, 0x12345; ISETP.EQ.AND P0, PT, " operands ", PT; @P0 MOV R5, R4")
    expect(VERDICT_SAME, NULL, TESTING("R9, R8"), TESTING("R8, 0x12345"));
    assert_never_same(sass_cubin(50, TESTING("R9, R8")), sass_cubin(50, TESTING("R8, 0x12346")));
}

static void a_repeated_comparison_may_go(void **state) {
    (void)state;
#define TESTS_TWICE(second)                                                                                  \
    KERNEL(HASH "IADD32I R9, R8, 0x1; ISETP.EQ.AND P0, PT, R8, 0x5, PT; SEL R5, R0, R4, P0\n" second         \
                "; SEL R5, R4, R5, P0")
    expect(VERDICT_SAME, NULL, TESTS_TWICE("ISETP.EQ.AND P1, PT, R8, 0x5, PT; SEL R4, RZ, R4, P1"),
           TESTS_TWICE("SEL R4, RZ, R4, P0"));
    assert_never_same(sass_cubin(50, TESTS_TWICE("ISETP.EQ.AND P1, PT, R9, 0x5, PT; SEL R4, RZ, R4, P1")),
                      sass_cubin(50, TESTS_TWICE("SEL R4, RZ, R4, P0")));
}

static void a_block_with_other_registers_throughout_is_found(void **state) {
    (void)state;
#define RARELY_USING(scratch)                                                                                \
    IF_HASH_IS("0x12345", "BRA rare; BRA done; rare: ISETP.NE.AND P1, PT, R8, 0x777, PT; @P1 BRA done\n"     \
                          "SHL " scratch ", R4, 0x1; IADD R5, R0, " scratch)
    Edits edits;
    const Cubin *cubins[VERSIONS] = {sass_cubin(50, RARELY_USING("R9")), sass_cubin(50, RARELY_USING("R10"))};
    assert_true(edits_find(test_arena(), cubins, "kernel", &edits));
    assert_int_equal(edits.changes.count, 4);
    VEC_EACH (change, &edits.changes)
        assert_int_equal(edits.code[A].cfg.block_of[change->place],
                         edits.code[A].cfg.block_of[change->index]);
}

static void blocks_that_did_not_run_need_grounds(void **state) {
    (void)state;
#define IN_FEW_BLOCKS(edit)                                                                                  \
    KERNEL("S2R R8, SR_CTAID.X; IADD32I R8, R8, -0x4c4b40; ISETP.LT.U32.AND P0, PT, R8, 0x2, PT; @P0 " edit)
    const char *launch = LAUNCH("\"grid\": 100000000, \"block\": 32");
    const Cubin *a = sass_cubin(50, IN_FEW_BLOCKS(LOW_BYTE));
    Comparison comparison = compare_on_launch(a, sass_cubin(50, IN_FEW_BLOCKS(LOW_BYTE_AGAIN)), launch);
    assert_verdict(comparison, VERDICT_SAME, NULL);
    assert_true(comparison.blocks_run < comparison.grid_blocks);
    assert_verdict(compare_on_launch(a, sass_cubin(50, IN_FEW_BLOCKS(LOW_SEVEN_BITS)), launch),
                   VERDICT_UNDECIDED, "forced path");
    assert_verdict(compare_on_launch(sass_cubin(50, KERNEL("NOP")), a, launch), VERDICT_UNDECIDED,
                   "the other way");
}

static Cubin *plain_cubin(int sm) {
    return sass_cubin(sm, ".parameters 8 8 4 4\n.registers 32\nEXIT");
}

static void declared_shapes_count(void **state) {
    (void)state;
    Cubin *others[] = {plain_cubin(90), plain_cubin(90), plain_cubin(90), plain_cubin(90)};
    memcpy(others[0]->functions.items->resources.max_threads, (uint32_t[]){64, 1, 1}, 3 * sizeof(uint32_t));
    memcpy(others[1]->functions.items->resources.required_threads, (uint32_t[]){32, 1, 1},
           3 * sizeof(uint32_t));
    memcpy(others[2]->functions.items->cluster, (uint32_t[]){2, 1, 1}, 3 * sizeof(uint32_t));
    others[3]->functions.items->max_cluster = 2;
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_never_same(plain_cubin(90), others[i]);
    assert_verdict(compare_on_launch(plain_cubin(90), others[2], LAUNCH("\"grid\": 3, \"block\": 32")),
                   VERDICT_DIFFERENT, "whole clusters");
}

static Cubin *with_resources(int sm, uint32_t registers, uint32_t shared_bytes) {
    Cubin *cubin = plain_cubin(sm);
    cubin->functions.items->resources.registers = registers;
    cubin->functions.items->resources.shared_bytes = shared_bytes;
    return cubin;
}

static void registers_may_not_cost_a_launch(void **state) {
    (void)state;
    const char *launch = LAUNCH("\"grid\": 1, \"block\": 1024");
    assert_verdict(compare_on_launch(plain_cubin(50), with_resources(50, 64, 0), launch), VERDICT_SAME, NULL);
    assert_verdict(compare_on_launch(plain_cubin(50), with_resources(50, 65, 0), launch), VERDICT_DIFFERENT,
                   "at most 896 threads");
    assert_verdict(compare_on_launch(plain_cubin(53), with_resources(53, 40, 0), launch), VERDICT_DIFFERENT,
                   "at most 768 threads");
    assert_verdict(compare_cubins(plain_cubin(50), with_resources(50, 65, 0)), VERDICT_DIFFERENT,
                   "more than 896 threads");
    Cubin *capped = plain_cubin(50);
    capped->functions.items->resources.register_limit = 32;
    assert_verdict(compare_cubins(capped, with_resources(50, 40, 0)), VERDICT_DIFFERENT, "cap of 32");
}

static void shared_memory_may_not_cost_a_launch(void **state) {
    (void)state;
#define ASKING_FOR(bytes) LAUNCH("\"grid\": 1, \"block\": 32, \"shared_bytes\": " bytes)
    assert_verdict(compare_cubins(plain_cubin(80), with_resources(80, 32, 8192)), VERDICT_DIFFERENT,
                   "more than 40960 bytes");
    assert_verdict(compare_on_launch(plain_cubin(80), with_resources(80, 32, 8192), ASKING_FOR("45000")),
                   VERDICT_DIFFERENT, "limit of 49152");
    // sm_86 runs this code too, and has less than sm_80.
    assert_verdict(compare_on_launch(plain_cubin(80), with_resources(80, 32, 8192), ASKING_FOR("98304")),
                   VERDICT_DIFFERENT, "limit of 101376");
    assert_verdict(compare_on_launch(plain_cubin(50), plain_cubin(50), ASKING_FOR("50000")),
                   VERDICT_UNDECIDED, "A cannot be launched");
}

static void a_cooperative_grid_must_stay_resident(void **state) {
    (void)state;
    const char *launch = LAUNCH("\"grid\": 64, \"block\": 256, \"cooperative\": true");
    assert_verdict(compare_on_launch(plain_cubin(80), with_resources(80, 40, 0), launch), VERDICT_UNDECIDED,
                   "resident");
    assert_verdict(compare_on_launch(plain_cubin(75), with_resources(75, 64, 0), launch), VERDICT_SAME, NULL);
}

static void a_stack_in_shared_memory_is_a_condition(void **state) {
    (void)state;
    const Cubin *a = sass_cubin(50, KERNEL("STL [R1], R4; LDL R5, [R1]"));
    const Cubin *b = sass_cubin(
        50, ".shared 4096\n" KERNEL(
                "MOV R8, c[0x0][0x8]; S2R R9, SR_TID.Y; S2R R10, SR_TID.Z; MOV R11, c[0x0][0xc]\n"
                "IMAD R9, R10, R11, R9; IMAD R8, R9, R8, R0; SHL R8, R8, 0x2; STS [R8], R4; LDS R5, [R8]"));
    Comparison comparison = compare_cubins(a, b);
    assert_verdict(comparison, VERDICT_SAME, NULL);
    assert_non_null(strstr(comparison.condition, "more than 45056 bytes"));
    CubinPair *pair =
        cubin_pair_open(test_arena(), validator_open(test_arena(), &(ValidationOptions){0}), a, b);
    cubin_pair_set_hints(pair, (uint32_t[3]){0}, true, 46000);
    validate_without_launch(pair, "kernel", &comparison);
    assert_verdict(comparison, VERDICT_DIFFERENT, "more than 45056 bytes");
}

static Cubin *with_variable(DataSpace space, const char *name, uint64_t size, uint8_t last_byte) {
    Cubin *cubin = sass_cubin(50, KERNEL(LOW_BYTE));
    uint8_t *initial = NEW(test_arena(), uint8_t, size);
    initial[size - 1] = last_byte;
    VEC_PUSH(
        test_arena(), &cubin->data,
        (CubinData){.space = space, .bank = 3, .function = -1, .size = size, .initial = {initial, size}});
    VEC_PUSH(test_arena(), &cubin->symbols,
             (CubinSymbol){.name = name,
                           .kind = SYMBOL_DATA,
                           .is_object = true,
                           .owner = cubin->data.count - 1,
                           .size = size});
    return cubin;
}

static void variables_count(void **state) {
    (void)state;
    for (DataSpace space = DATA_GLOBAL; space <= DATA_CONSTANT; space++) {
        const Cubin *a = with_variable(space, "table", 64, 0);
        assert_never_same(a, with_variable(space, "table", 64, 1));
        assert_never_same(a, with_variable(space, "table", 32, 0));
        assert_never_same(a, with_variable(space, "chair", 64, 0));
        assert_true(identical_data(test_arena(), a, with_variable(space, "table", 64, 0)));
    }
}

static void values_that_the_launch_sets_do_not(void **state) {
    (void)state;
#define SETTING(count)                                                                                       \
    LAUNCH("\"grid\": 1, \"block\": 32, \"globals\": [{\"name\": \"table\", \"count\": " count               \
           ", \"fill\": \"zero\"}]")
    const Cubin *a = with_variable(DATA_GLOBAL, "table", 64, 1),
                *b = with_variable(DATA_GLOBAL, "table", 64, 2);
    assert_verdict(compare_on_launch(a, b, SETTING("64")), VERDICT_SAME, NULL);
    assert_verdict(compare_on_launch(a, b, SETTING("63")), VERDICT_UNDECIDED,
                   "table starts with other values");
}

static void every_entry_of_a_table_of_literals_counts(void **state) {
    (void)state;
    static const uint8_t tables[VERSIONS][8] = {{1, 2, 3, 4, 5}, {1, 2, 3, 4, 6}};
    Cubin *cubins[VERSIONS];
    for (Side side = A; side < VERSIONS; side++) {
        cubins[side] = sass_cubin(50, KERNEL(HASH "ICMP.EQ R8, R8, RZ, R8; LDC R5, c[0x2][R8]"));
        cubins[side]->functions.items->constant_banks[COMPILER_BANK] = (Bytes){tables[side], sizeof *tables};
    }
    assert_verdict(compare_cubins(cubins[A], cubins[B]), VERDICT_UNDECIDED, "other entries");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(synchronisation_counts),
        cmocka_unit_test(renamed_predicates_are_no_difference),
        cmocka_unit_test(a_barrier_in_the_wrong_place_is_a_difference),
        cmocka_unit_test(comparisons_are_paired_along_branches),
        cmocka_unit_test(a_guessed_pair_proves_no_difference),
        cmocka_unit_test(rare_values_count),
        cmocka_unit_test(a_comparison_may_take_its_number_from_elsewhere),
        cmocka_unit_test(a_repeated_comparison_may_go),
        cmocka_unit_test(a_block_with_other_registers_throughout_is_found),
        cmocka_unit_test(blocks_that_did_not_run_need_grounds),
        cmocka_unit_test(declared_shapes_count),
        cmocka_unit_test(registers_may_not_cost_a_launch),
        cmocka_unit_test(shared_memory_may_not_cost_a_launch),
        cmocka_unit_test(a_cooperative_grid_must_stay_resident),
        cmocka_unit_test(a_stack_in_shared_memory_is_a_condition),
        cmocka_unit_test(variables_count),
        cmocka_unit_test(values_that_the_launch_sets_do_not),
        cmocka_unit_test(every_entry_of_a_table_of_literals_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
