#include <stdatomic.h>

#include "driver/pool.h"
#include "support/sass.h"
#include "support/testing.h"

enum { JOBS = 40, TASKS = 5, WEIGHT = 10, LIMIT = 25, NO_FAILURE = JOBS };

typedef struct {
    atomic_int done[JOBS], under_way;
    atomic_bool broken;
    size_t first_failing_job;
} Record;

static uint64_t weigh(void *context, size_t job) {
    (void)context;
    return job == 7 ? 100 * LIMIT : WEIGHT;
}

static size_t count_tasks(void *context, size_t job, unsigned stage) {
    (void)context;
    return stage == 1 ? job % TASKS : 1;
}

static bool run(void *context, Worker *worker, size_t job, unsigned stage, size_t task, Error *error) {
    (void)task;
    Record *record = context;
    if (job == record->first_failing_job)
        arena_alloc(&worker->scratch, SIZE_MAX, 2);
    if (job > record->first_failing_job)
        return FAIL(error, SASSFIX_BAD_INPUT, "later");
    int earlier = record->done[job]++;
    if (stage == 0 && (earlier != 0 || ++record->under_way > LIMIT / WEIGHT))
        record->broken = true;
    record->under_way -= stage == 2;
    if (stage == 2 && earlier != 1 + (int)(job % TASKS))
        record->broken = true;
    return true;
}

static bool run_pool(Record *record, Error *error) {
    return pool_run(test_arena(), &(Pool){JOBS, 3, 6, record, LIMIT, weigh, count_tasks, NULL, run}, error);
}

static void stages_run_in_order_within_the_weight_limit(void **state) {
    (void)state;
    Record record = {.first_failing_job = NO_FAILURE};
    Error error;
    assert_true(run_pool(&record, &error));
    assert_false(record.broken);
    for (size_t job = 0; job < JOBS; job++)
        assert_int_equal(record.done[job], 2 + job % TASKS);
}

static void the_earliest_failure_is_reported(void **state) {
    (void)state;
    Record record = {.first_failing_job = 20};
    Error error;
    assert_false(run_pool(&record, &error));
    assert_int_equal(error.status, SASSFIX_NO_MEMORY);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stages_run_in_order_within_the_weight_limit),
        cmocka_unit_test(the_earliest_failure_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
