// Kernels that differ in name alone are rewritten once, and each must get what it would have got alone.
#include "cubin/duplicates.h"
#include "driver/batch.h"
#include "support/fixtures.h"
#include "support/sass.h"
#include "support/testing.h"

static bool are_duplicates(const CubinFunction *a, const CubinFunction *b) {
    CubinFunction pair[2];
    memcpy(pair, a, sizeof *a);
    memcpy(pair + 1, b, sizeof *b);
    const Duplicates *found = cubin_find_duplicates(test_arena(), &(Cubin){.functions = {pair, 2, 2}});
    assert_int_equal(found[0].next, !found[1].is_first);
    return found[0].next;
}

#define DUPLICATES CUBIN_FIXTURE("duplicates.sm_90.cubin")

static void duplicates_differ_in_their_names_alone(void **state) {
    (void)state;
    const Cubin *cubin = opened_cubin(fixture_bytes(DUPLICATES));
    const CubinFunction *first = function_named(cubin, "first");
    CubinFunction *second = arena_copy(test_arena(), function_named(cubin, "second"), sizeof *second);
    assert_true(are_duplicates(first, second));
    assert_false(are_duplicates(first, function_named(cubin, "bounded")));
    Bytes *parts[] = {&second->code, &second->constant_banks[0]};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        uint8_t *copy = arena_copy(test_arena(), parts[i]->data, parts[i]->size);
        parts[i]->data = copy;
        copy[parts[i]->size - 1] ^= 1;
        assert_false(are_duplicates(first, second));
        copy[parts[i]->size - 1] ^= 1;
        assert_true(are_duplicates(first, second));
    }
    second->parameters.items[1].size = 4;
    assert_false(are_duplicates(first, second));
}

static const char *give_one_a_block(void *chosen, Arena *arena, const Cubin *cubin,
                                    const CubinFunction *function, RewritePlan *plan) {
    (void)arena, (void)cubin;
    plan->contract.block[0] = strcmp(function->name, chosen) ? 0 : 128;
    return NULL;
}

static void each_duplicate_follows_its_own_plan(void **state) {
    (void)state;
    Bytes input = fixture_bytes(DUPLICATES);
    const Cubin *before = opened_cubin(input);
    VEC_EACH (chosen, &before->functions) {
        Settings settings = default_settings();
        BatchHooks hooks = {.context = (void *)chosen->name, .choose_plan = give_one_a_block};
        Binary binary;
        BatchResult result;
        Error error;
        assert_true(binary_open(test_arena(), input, 0, &binary, &error));
        assert_true(batch_rewrite(test_arena(), &binary, &settings, &hooks, &result, &error));
        const Cubin *after = opened_cubin(result.image);
        VEC_EACH (function, &before->functions) {
            RewritePlan plan = settings.plan;
            give_one_a_block(hooks.context, NULL, before, function, &plan);
            FunctionUpdate alone;
            RewriteReport report;
            rewrite_function(test_arena(), before, function, &plan, &alone, &report);
            const CubinFunction *written = function_named(after, function->name);
            assert_true(bytes_equal(written->code, report.changed ? alone.code : function->code));
            assert_int_equal(written->resources.shared_bytes != 0, function == chosen);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(duplicates_differ_in_their_names_alone),
        cmocka_unit_test(each_duplicate_follows_its_own_plan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
