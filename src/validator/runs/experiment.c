#include "validator/runs/experiment.h"

#include <stdio.h>

#include "validator/runs/emulated_launch.h"

enum { MOST_LONE_THREADS = 64 };

typedef struct {
    MadeUpLaunch launch;
    const Plan *plan;
    uint32_t lone_thread; // see EmulatedLaunch
} Experiment;

typedef struct {
    Run run;
    uint64_t conditions; // see Steering, also for the rest
    bool broke_choice, forced_guess;
} Outcome;

// False, with the reason in the run's result, when a given launch's buffers cannot be set up.
static bool prepare(Experiments *series, const MadeUpLaunch *made_up, Side side, EmulatedLaunch *launch,
                    Run *run) {
    PreparedLaunch *prepared;
    Error error;
    if (!made_up->given) {
        run->memory = made_up_prepare(series->scratch, made_up, side, launch);
        return true;
    }
    if (!launch_prepare(series->scratch, series->testbed->emulators[side], series->testbed->cubins[side],
                        made_up->given, &prepared, &error)) {
        run->result.outcome = RUN_UNSUPPORTED;
        snprintf(run->result.message, sizeof run->result.message, "%.200s", error.message);
        return false;
    }
    *launch = prepared->launch;
    made_up_configure(made_up, side, launch);
    run->memory = prepared->memory;
    return true;
}

static Outcome run_version(Experiments *series, const Experiment *experiment, Side side, uint64_t budget,
                           uint32_t undefined_word) {
    EmulatedLaunch launch;
    Outcome outcome = {0};
    if (!prepare(series, &experiment->launch, side, &launch, &outcome.run))
        return outcome;
    launch.step_budget = budget;
    launch.undefined_word = undefined_word;
    launch.lone_thread = experiment->lone_thread;
    const Steering *steering =
        experiment->plan ? steering_attach(series->scratch, experiment->plan, side, &launch) : NULL;
    emulator_run(series->testbed->emulators[side], &launch, outcome.run.memory, &outcome.run.result);
    outcome.conditions = steering ? steering->conditions : 0;
    outcome.broke_choice = steering && steering->broke_choice;
    outcome.forced_guess = steering && steering->forced_guess;
    return outcome;
}

static bool outcomes_agree(const Outcome *a, const Outcome *b) {
    uint64_t address;
    return runs_compare(&a->run, &b->run, &address) == RUNS_AGREE && a->conditions == b->conditions;
}

// When only the bytes at `address` are in question, undefined values elsewhere do not matter.
static bool rests_on_undefined_values(Experiments *series, const Experiment *experiment, const Outcome *a,
                                      const uint64_t *address) {
    for (unsigned i = 0; i < OTHER_UNDEFINED_WORDS; i++) {
        Outcome again = run_version(series, experiment, A, follower_budget(&a->run), other_undefined_word(i));
        if (address ? run_load(&again.run, *address, 1) != run_load(&a->run, *address, 1) ||
                          again.run.result.steps != a->run.result.steps
                    : !outcomes_agree(a, &again))
            return true;
    }
    return false;
}

// Made-up sizes let threads overlap. Merged or reordered accesses may then settle the race another way.
static bool agrees_without_races(Experiments *series, Experiment experiment, const Outcome *a) {
    uint64_t threads = volume(experiment.launch.block), tried = MIN(threads, (uint64_t)MOST_LONE_THREADS);
    bool agrees = true;
    for (uint64_t i = 0; agrees && i < tried; i++) {
        ArenaMark mark = arena_mark(series->scratch);
        experiment.lone_thread = threads - i * threads / tried;
        Outcome alone = run_version(series, &experiment, A, follower_budget(&a->run), UNDEFINED_WORD);
        if (alone.run.result.outcome == RUN_FINISHED) {
            Outcome b = run_version(series, &experiment, B, follower_budget(&alone.run), UNDEFINED_WORD);
            agrees = outcomes_agree(&alone, &b);
        }
        arena_rewind(series->scratch, mark);
        if (alone.run.result.outcome != RUN_FINISHED)
            break;
    }
    return agrees;
}

static Cleanness cleanness_of(const Run *run) {
    uint32_t faults = run->result.tolerated & ADDRESS_FAULTS;
    return !faults ? RUN_WAS_CLEAN : faults == FAULT_BIT(FAULT_MISALIGNED) ? RUN_WAS_MISALIGNED : RUN_STRAYED;
}

// Runs with stray accesses cannot count when they agree and be set aside when they do not. What ran in this
// one must be exercised in a cleaner one.
static void suspect_changes(Testbed *testbed, const Run *a) {
    VEC_EACH (change, &testbed->edits.changes) {
        if (!testbed_change_ran(testbed, change))
            continue;
        change->differed_in = MAX(change->differed_in, cleanness_of(a));
        if (change->agreed_in <= change->differed_in) {
            change->exercise = NOT_EXERCISED;
            change->agreements = 0;
        }
    }
}

// Why a difference may be the fault of the made-up launch, and not of B. NULL when it stands.
static const char *find_excuse(Experiments *series, const Experiment *experiment, const Outcome *a,
                               const Outcome *b) {
    const Edits *edits = &series->testbed->edits;
    uint64_t address;
    RunDifference difference = runs_compare(&a->run, &b->run, &address);
    if (difference == RUNS_UNSUPPORTED)
        return runs_failure_text(series->testbed->arena, &a->run, &b->run);
    if (b->run.result.fault == FAULT_MISSING_WAIT && (edits->same_branches || !experiment->plan))
        return NULL;
    bool was_forced = a->conditions || b->conditions;
    if (was_forced && !edits->same_branches)
        return "their branches differ, so a path cannot be forced in both";
    if (was_forced && edits->is_specialised)
        return "they differ only on a forced path, which B's entry test may rule out";
    if (series->lenient)
        return "they differ with made-up arguments";
    if (a->broke_choice)
        return "they differ only on a path whose forced comparisons contradict one another";
    if (a->run.result.tolerated && !edits->same_accesses) {
        suspect_changes(series->testbed, &a->run);
        return "A makes stray or misaligned accesses with made-up arguments";
    }
    // Where the frame has moved, B reads other garbage than A, and may store it at addresses that A never
    // touches.
    bool one_byte = difference == RUNS_WRITE_OTHER_BYTES && edits->same_accesses;
    if (rests_on_undefined_values(series, experiment, a, one_byte ? &address : NULL))
        return "A's results rest on uninitialised values with made-up arguments";
    if (difference != RUNS_FAILED && !edits->same_global_accesses && !experiment->lone_thread &&
        agrees_without_races(series, *experiment, a)) {
        series->races++;
        return "they differ only when several threads run, which may be a race between made-up addresses";
    }
    return NULL;
}

// Why a difference that has no excuse may still be none. Such causes look just like a fault.
static const char *find_doubt(const Experiments *series, const Outcome *a) {
    if (a->forced_guess)
        return "their comparisons may be wrongly paired";
    // B may find any value there, and only a few were tried in A.
    if (a->conditions && a->run.result.ran & RAN_UNDEFINED_STACK && !series->testbed->edits.same_accesses)
        return "that path makes A read stack words that it never wrote";
    return NULL;
}

static void report_difference(Experiments *series, const Experiment *experiment, const Outcome *a,
                              const Outcome *b) {
    Arena *arena = series->arena;
    uint64_t address;
    RunDifference difference = runs_compare(&a->run, &b->run, &address);
    const char *what = "they compute different conditions";
    if (difference == RUNS_WRITE_OTHER_BYTES)
        what = arena_printf(arena, "%s: A has 0x%02x; B has 0x%02x",
                            made_up_address_text(arena, &experiment->launch, address),
                            (unsigned)run_load(&a->run, address, 1), (unsigned)run_load(&b->run, address, 1));
    else if (difference != RUNS_AGREE)
        what = runs_failure_text(arena, &a->run, &b->run);
    // Later runs may still find a difference that is sure.
    const char *doubt = find_doubt(series, a);
    series->comparison->verdict = doubt ? VERDICT_UNDECIDED : VERDICT_DIFFERENT;
    if (doubt)
        what = arena_printf(arena, "%s, but %s", what, doubt);
    series->comparison->detail = arena_printf(arena, "%s%s: %s", made_up_text(arena, &experiment->launch),
                                              experiment->plan ? " on a forced path" : "", what);
}

bool experiments_have_results(const Experiments *series) {
    return !series->roadmap || roadmap_store_ahead(series->roadmap, 0);
}

// A run that writes nothing shows nothing of a change that could have led to a store.
static bool was_observed(const Experiments *series, const Change *change, const Run *a, uint64_t written) {
    const Roadmap *roadmap = series->roadmap;
    return written || (roadmap && a->result.traps && roadmap_reports_at(roadmap, change->place)) ||
           (roadmap && experiments_have_results(series) && !roadmap_store_ahead(roadmap, change->place));
}

static void credit_agreement(Experiments *series, const Experiment *experiment, const Run *a) {
    uint64_t written = run_written_bytes(a);
    series->comparison->bytes_compared += written;
    series->agreements += written || a->result.traps || !experiments_have_results(series);
    VEC_EACH (change, &series->testbed->edits.changes)
        if (testbed_change_ran(series->testbed, change) && was_observed(series, change, a, written) &&
            cleanness_of(a) > change->differed_in) {
            change->agreed_in = MAX(change->agreed_in, cleanness_of(a));
            change->exercise = MAX(change->exercise, experiment->plan ? ON_FORCED_PATH : BY_LAUNCH);
            change->agreements++;
        }
    conditions_note_runs(series->conditions, true);
}

static void note_obstacle(Experiments *series, const RunResult *result) {
    series->timeouts += result->outcome == RUN_OUT_OF_BUDGET;
    series->obstacle =
        result->outcome == RUN_OUT_OF_BUDGET
            ? "A ran out of steps, which --steps raises"
            : arena_printf(series->testbed->arena, "%s: %s",
                           result->outcome == RUN_FAULTED ? "A faults" : "the emulator cannot run A",
                           result->message);
}

void experiments_discard_runs(Experiments *series) {
    testbed_credit(series->testbed, NOT_EXERCISED);
    conditions_note_runs(series->conditions, false);
}

static void waste_launch(Experiments *series) {
    series->wasted++;
    experiments_discard_runs(series);
}

// Returns whether they agree.
static bool follow(Experiments *series, const Experiment *experiment, const Outcome *a) {
    Outcome b = run_version(series, experiment, B, follower_budget(&a->run), UNDEFINED_WORD);
    if (outcomes_agree(a, &b))
        return true;
    if (!(series->obstacle = find_excuse(series, experiment, a, &b)))
        report_difference(series, experiment, a, &b);
    return false;
}

void experiment_run(Experiments *series, const MadeUpLaunch *launch, const Plan *plan) {
    ArenaMark mark = arena_mark(series->scratch);
    Experiment experiment = {*launch, plan, launch->lone_thread};
    uint64_t warps = warps_in_cluster(launch->block, launch->recipe->kernels[A]);
    uint64_t budget = series->allowance + 2 * warps * series->testbed->edits.code[A].kernel.code.count;
    Outcome a = run_version(series, &experiment, A, budget, UNDEFINED_WORD);
    series->comparison->made_up_launches++;
    series->comparison->steps += a.run.result.steps;
    series->comparison->stand_ins |= a.run.result.ran;
    if (a.run.result.outcome != RUN_FINISHED)
        note_obstacle(series, &a.run.result);
    if (a.run.result.outcome == RUN_FINISHED && follow(series, &experiment, &a))
        credit_agreement(series, &experiment, &a.run);
    else
        waste_launch(series);
    arena_rewind(series->scratch, mark);
}
