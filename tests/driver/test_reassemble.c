// What the assembler does to a function's resources, which no listing shows.
#include "driver/edit_listing.h"
#include "driver/reassemble.h"
#include "support/fixtures.h"
#include "support/sass.h"
#include "support/testing.h"

// Assembles the function with `line` before its first instruction.
static bool insert(const char *path, const char *name, const char *line, Reassembly *result, Error *error) {
    Bytes image = fixture_bytes(path);
    const Cubin *cubin = opened_cubin(image);
    Text listing = {.arena = test_arena()};
    list_function_for_editing(test_arena(), arch_find(cubin->sm), function_named(cubin, name), &listing);
    const char *code = strstr(listing.data, "/*");
    const char *text =
        arena_printf(test_arena(), "%.*s%s\n%s", (int)(code - listing.data), listing.data, line, code);
    Binary binary;
    assert_true(binary_open(test_arena(), image, 0, &binary, error));
    return reassemble(test_arena(), &binary, (Bytes){(const uint8_t *)text, strlen(text)}, false, result,
                      error);
}

static uint32_t barriers_after(const char *path, const char *line) {
    Reassembly result;
    Error error;
    if (!insert(path, "brx_ptx", line, &result, &error))
        fail_msg("%s", error.message);
    return opened_cubin(result.image)->functions.items[0].resources.barriers;
}

static void new_barriers_are_allocated(void **state) {
    (void)state;
    static const char *const paths[] = {SAMPLE_CUBIN("brx_ptx.sm_35"), SAMPLE_CUBIN("brx_ptx.sm_50"),
                                        SAMPLE_CUBIN("brx_ptx.sm_90")};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        assert_int_equal(barriers_after(paths[i], "NOP"), 0);
        assert_int_equal(barriers_after(paths[i], "BAR.SYNC 0x3"), 4);
        assert_int_equal(barriers_after(paths[i], "BAR.SYNC R2, 0x20"), 16);
    }
}

static void a_callee_cannot_take_more_barriers(void **state) {
    (void)state;
    const char *path = SAMPLE_CUBIN("rdc_linked.sm_90");
    const CubinFunction *callee = opened_cubin(fixture_bytes(path))->functions.items;
    while (callee->is_kernel)
        callee++;
    Reassembly result;
    Error error;
    assert_false(insert(path, callee->name, "BAR.SYNC 0x3", &result, &error));
    assert_non_null(strstr(error.message, "only a kernel can take more barriers"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(new_barriers_are_allocated),
        cmocka_unit_test(a_callee_cannot_take_more_barriers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
