// Makes up launches, then forces paths, then compares regions, until every edit has been exercised.
#include "validator/emulated.h"
#include "validator/identical.h"
#include "validator/regions.h"
#include "validator/steering.h"

enum {
    LEAST_LAUNCHES = 9,
    MOST_LAUNCHES = 3 * LAUNCH_STYLES,
    WANTED_AGREEMENTS = 6,
    BUDGET_SHARE = 8,
    TIMEOUTS_BEFORE_CUTTING_LOOPS = 2,
    ATTEMPTS_PER_CHANGE = 6,
    WANTED_RUNS_PER_CHANGE = 24, // while the budget lasts: one run seldom shows every fault
    LAUNCHES_PER_PATH = 2,
    MOST_FRUITLESS_PATHS = 48,
    SHAKEN_PATHS = 32,
    MOST_CALLERS = 8,
};

typedef struct {
    Arena *arena;   // for the result
    Arena *scratch; // freed after each launch
    const EmulatedPair *pair;
    Testbed testbed;
    Roadmap *roadmap;
    VEC(LaunchRecipe) recipes; // one for each kernel that runs the function
    Random random;
    uint64_t allowance; // steps for one launch, and for each stage that only adds confidence
    Comparison *comparison;
    uint32_t agreements, races, timeouts;
    const char *obstacle; // why the last useless launch was useless
} Explorer;

typedef struct {
    MadeUpLaunch launch;
    const Plan *plan;
} Experiment;

typedef struct {
    Run run;
    uint64_t conditions; // see Steering
} Outcome;

static Outcome run_version(Explorer *explorer, const Experiment *experiment, Side side, uint64_t budget,
                           uint32_t undefined_word) {
    EmulatedLaunch launch;
    Outcome outcome = {.run.memory = made_up_prepare(explorer->scratch, &experiment->launch, side, &launch)};
    launch.step_budget = budget;
    launch.undefined_word = undefined_word;
    const Steering *steering =
        experiment->plan ? steering_attach(explorer->scratch, experiment->plan, side, &launch) : NULL;
    emulator_run(explorer->testbed.emulators[side], &launch, outcome.run.memory, &outcome.run.result);
    outcome.conditions = steering ? steering->conditions : 0;
    return outcome;
}

static bool outcomes_agree(const Outcome *a, const Outcome *b) {
    uint64_t address;
    return runs_compare(&a->run, &b->run, &address) == RUNS_AGREE && a->conditions == b->conditions;
}

// When only the bytes at `address` are in question, undefined values elsewhere do not matter.
static bool rests_on_undefined_values(Explorer *explorer, const Experiment *experiment, const Outcome *a,
                                      const uint64_t *address) {
    for (unsigned i = 0; i < OTHER_UNDEFINED_WORDS; i++) {
        Outcome again =
            run_version(explorer, experiment, A, follower_budget(&a->run), other_undefined_word(i));
        if (address ? run_load(&again.run, *address, 1) != run_load(&a->run, *address, 1) ||
                          again.run.result.steps != a->run.result.steps
                    : !outcomes_agree(a, &again))
            return true;
    }
    return false;
}

// Made-up sizes let threads overlap. Merged or reordered accesses may then settle the race another way.
static bool agrees_without_races(Explorer *explorer, Experiment experiment, const Outcome *a) {
    for (int axis = 0; axis < 3; axis++)
        experiment.launch.block[axis] = 1;
    Outcome alone = run_version(explorer, &experiment, A, follower_budget(&a->run), UNDEFINED_WORD);
    if (alone.run.result.outcome != RUN_FINISHED)
        return true;
    Outcome b = run_version(explorer, &experiment, B, follower_budget(&alone.run), UNDEFINED_WORD);
    return outcomes_agree(&alone, &b);
}

// Why a difference may be the fault of the made-up launch, and not of B. NULL when it stands.
static const char *find_excuse(Explorer *explorer, const Experiment *experiment, const Outcome *a,
                               const Outcome *b) {
    const Edits *edits = &explorer->testbed.edits;
    uint64_t address;
    RunDifference difference = runs_compare(&a->run, &b->run, &address);
    if (difference == RUNS_UNSUPPORTED)
        return runs_failure_text(explorer->testbed.arena, &a->run, &b->run);
    if (b->run.result.fault == FAULT_MISSING_WAIT && (edits->same_branches || !experiment->plan))
        return NULL;
    if (experiment->plan && !edits->same_branches)
        return "their branches differ, so a path cannot be forced in both";
    if (a->run.result.tolerated && !edits->same_accesses)
        return "A makes stray or misaligned accesses with made-up arguments";
    // Where the frame has moved, B reads other garbage than A, and may store it at addresses that A never
    // touches.
    bool one_byte = difference == RUNS_WRITE_OTHER_BYTES && edits->same_accesses;
    if (rests_on_undefined_values(explorer, experiment, a, one_byte ? &address : NULL))
        return "A's results rest on uninitialised values with made-up arguments";
    if (difference != RUNS_FAILED && !edits->same_global_accesses &&
        agrees_without_races(explorer, *experiment, a)) {
        explorer->races++;
        return "they differ only when several threads run, which may be a race between made-up addresses";
    }
    return NULL;
}

static void report_difference(Explorer *explorer, const Experiment *experiment, const Outcome *a,
                              const Outcome *b) {
    Arena *arena = explorer->arena;
    uint64_t address;
    RunDifference difference = runs_compare(&a->run, &b->run, &address);
    const char *what = "they compute different conditions";
    if (difference == RUNS_WRITE_OTHER_BYTES)
        what = arena_printf(arena, "%s: A has 0x%02x; B has 0x%02x",
                            made_up_address_text(arena, &experiment->launch, address),
                            (unsigned)run_load(&a->run, address, 1), (unsigned)run_load(&b->run, address, 1));
    else if (difference != RUNS_AGREE)
        what = runs_failure_text(arena, &a->run, &b->run);
    explorer->comparison->verdict = VERDICT_DIFFERENT;
    explorer->comparison->detail = arena_printf(arena, "%s%s: %s", made_up_text(arena, &experiment->launch),
                                                experiment->plan ? " on a forced path" : "", what);
}

// Code that never writes to global memory, such as a fragment, has no results. Only regions can compare it.
static bool has_results(const Explorer *explorer) {
    return !explorer->roadmap || roadmap_store_ahead(explorer->roadmap, 0);
}

// A run that writes nothing shows nothing of a change that could have led to a store.
static void credit_agreement(Explorer *explorer, const Experiment *experiment, const Run *a) {
    uint64_t written = run_written_bytes(explorer->scratch, a);
    const Roadmap *roadmap = has_results(explorer) ? explorer->roadmap : NULL;
    explorer->comparison->bytes_compared += written;
    explorer->agreements += written || !has_results(explorer);
    VEC_EACH (change, &explorer->testbed.edits.changes)
        if (testbed_change_ran(&explorer->testbed, change) &&
            (written || (roadmap && !roadmap_store_ahead(roadmap, change->place)))) {
            change->exercise = MAX(change->exercise, experiment->plan ? ON_FORCED_PATH : BY_LAUNCH);
            change->agreements++;
        }
}

static void note_obstacle(Explorer *explorer, const RunResult *result) {
    explorer->timeouts += result->outcome == RUN_OUT_OF_BUDGET;
    explorer->obstacle =
        result->outcome == RUN_OUT_OF_BUDGET
            ? "A ran out of steps, which --steps raises"
            : arena_printf(explorer->testbed.arena, "%s: %s",
                           result->outcome == RUN_FAULTED ? "A faults" : "the emulator cannot run A",
                           result->message);
}

static void try_launch(Explorer *explorer, const Plan *plan, bool small) {
    Comparison *comparison = explorer->comparison;
    uint32_t number = comparison->made_up_launches++;
    const LaunchRecipe *recipe = &explorer->recipes.items[number % explorer->recipes.count];
    ArenaMark mark = arena_mark(explorer->scratch);
    Experiment experiment = {launch_make_up(explorer->scratch, recipe, number, small), plan};
    uint64_t warps = align_up(volume(experiment.launch.block), WARP_LANES) / WARP_LANES;
    uint64_t budget = explorer->allowance + 2 * warps * explorer->testbed.edits.code[A].kernel.code.count;
    Outcome a = run_version(explorer, &experiment, A, budget, UNDEFINED_WORD);
    comparison->steps += a.run.result.steps;
    comparison->stand_ins |= a.run.result.ran;
    if (a.run.result.outcome == RUN_FINISHED) {
        Outcome b = run_version(explorer, &experiment, B, follower_budget(&a.run), UNDEFINED_WORD);
        if (outcomes_agree(&a, &b))
            credit_agreement(explorer, &experiment, &a.run);
        else if (!(explorer->obstacle = find_excuse(explorer, &experiment, &a, &b)))
            report_difference(explorer, &experiment, &a, &b);
    } else {
        note_obstacle(explorer, &a.run.result);
    }
    testbed_credit(&explorer->testbed, NOT_EXERCISED);
    arena_rewind(explorer->scratch, mark);
}

static bool found_difference(const Explorer *explorer) {
    return explorer->comparison->verdict == VERDICT_DIFFERENT;
}

static void try_free_launches(Explorer *explorer) {
    // Merged or reordered accesses are the edits that depend on where pointers lie.
    unsigned least = explorer->testbed.edits.same_global_accesses ? LEAST_LAUNCHES : LAUNCH_STYLES;
    for (unsigned i = 0; i < MOST_LAUNCHES && !found_difference(explorer); i++) {
        bool cheap = explorer->comparison->steps < explorer->allowance;
        if (i >= least && explorer->agreements >= WANTED_AGREEMENTS && !cheap)
            break;
        bool cut_loops = explorer->roadmap &&
                         (explorer->timeouts >= TIMEOUTS_BEFORE_CUTTING_LOOPS || launch_has_huge_sizes(i));
        try_launch(explorer,
                   cut_loops ? plan_empty(explorer->scratch, explorer->roadmap, &explorer->random) : NULL,
                   false);
        arena_free(explorer->scratch);
    }
}

// Of the changes that fewer than `wanted` runs exercised, the one that has had the least attention.
static Change *next_goal(Edits *edits, uint32_t wanted) {
    Change *goal = NULL;
    VEC_EACH (change, &edits->changes)
        if (change->agreements < wanted && change->attempts < ATTEMPTS_PER_CHANGE &&
            (!goal || change->attempts + change->agreements < goal->attempts + goal->agreements))
            goal = change;
    return goal;
}

static void try_forced_paths(Explorer *explorer, uint32_t wanted, uint64_t last_step) {
    Edits *edits = &explorer->testbed.edits;
    const int32_t *block_of = edits->code[A].cfg.block_of;
    unsigned fruitless = 0;
    for (Change *goal; (goal = next_goal(edits, wanted)) && fruitless < MOST_FRUITLESS_PATHS &&
                       explorer->comparison->steps < last_step && !found_difference(explorer);) {
        uint32_t before = goal->agreements;
        // One troublesome detour spoils a whole path, so after every other failure a path goes without.
        const Plan *plan = plan_path(explorer->scratch, explorer->roadmap, goal,
                                     fruitless % 2 ? 0 : before + 1, &explorer->random);
        for (unsigned i = 0; i < LAUNCHES_PER_PATH && !found_difference(explorer); i++)
            try_launch(explorer, plan, true);
        arena_free(explorer->scratch);
        if (goal->agreements > before)
            continue;
        fruitless++;
        VEC_EACH (change, &edits->changes)
            change->attempts += change == goal || (block_of[change->place] == block_of[goal->place] &&
                                                   !change->must_execute && !goal->must_execute);
    }
}

// A value can be computed in every run and still be thrown away by a select in all of them.
static void try_shaken_paths(Explorer *explorer, uint64_t last_step) {
    const Edits *edits = &explorer->testbed.edits;
    for (unsigned i = 0;
         i < SHAKEN_PATHS && explorer->comparison->steps < last_step && !found_difference(explorer); i++) {
        const Change *goal = &edits->changes.items[random_below(&explorer->random, edits->changes.count)];
        Plan *plan = plan_path(explorer->scratch, explorer->roadmap, goal, 0, &explorer->random);
        plan_shake(plan, &explorer->random);
        try_launch(explorer, plan, true);
        arena_free(explorer->scratch);
    }
}

static void try_paths(Explorer *explorer) {
    const Edits *edits = &explorer->testbed.edits;
    try_forced_paths(explorer, 1, UINT64_MAX);
    if (edits->same_branches)
        try_forced_paths(explorer, WANTED_RUNS_PER_CHANGE, explorer->comparison->steps + explorer->allowance);
    // An index that a comparison bounds may have been relied on where accesses changed.
    if (edits->same_branches && edits->same_accesses && edits->changes.count)
        try_shaken_paths(explorer, explorer->comparison->steps + explorer->allowance);
}

static void try_regions(Explorer *explorer) {
    Edits *edits = &explorer->testbed.edits;
    MadeUpLaunch launch = launch_make_up(explorer->scratch, explorer->recipes.items, 0, true);
    int32_t last_block[VERSIONS] = {-1, -1};
    VEC_EACH (change, &edits->changes) {
        int32_t block = edits->code[change->side].cfg.block_of[change->index];
        if (change->exercise != NOT_EXERCISED || block == last_block[change->side])
            continue;
        last_block[change->side] = block;
        bool agrees = region_agrees(&explorer->testbed, change, &launch);
        testbed_credit(&explorer->testbed, agrees ? AS_REGION : NOT_EXERCISED);
    }
}

static void conclude(Explorer *explorer) {
    Comparison *comparison = explorer->comparison;
    Edits *edits = &explorer->testbed.edits;
    const Change *left = NULL;
    VEC_EACH (change, &edits->changes)
        left = !left && change->exercise == NOT_EXERCISED ? change : left;
    comparison->edits = edits_coverage(edits);
    if (found_difference(explorer) || (!left && explorer->agreements > explorer->races))
        return;
    const char *what =
        left ? arena_printf(explorer->arena, "not exercised: %s", change_text(explorer->arena, edits, left))
             : "too few launches wrote results that could be compared";
    comparison->verdict = VERDICT_UNDECIDED;
    comparison->detail =
        explorer->obstacle ? arena_printf(explorer->arena, "%s; %s", what, explorer->obstacle) : what;
}

static bool calls_any(const Cubin *cubin, const CubinFunction *caller, const bool *callees) {
    for (size_t i = 0; i < caller->relocations.count; i++) {
        const CubinSymbol *symbol = &cubin->symbols.items[caller->relocations.items[i].symbol];
        if (symbol->kind == SYMBOL_CODE && callees[symbol->owner])
            return true;
    }
    return false;
}

static void find_recipes(Explorer *explorer, const CubinFunction *function) {
    const Cubin *const *cubins = explorer->pair->cubins;
    const CubinFunction *functions = cubins[A]->functions.items;
    Arena *arena = explorer->testbed.arena;
    size_t count = cubins[A]->functions.count;
    bool *runs_it = NEW(arena, bool, count);
    runs_it[function - functions] = true;
    for (bool grew = !function->is_kernel; grew;) {
        grew = false;
        for (size_t i = 0; i < count; i++)
            if (!runs_it[i] && calls_any(cubins[A], &functions[i], runs_it))
                grew = runs_it[i] = true;
    }
    for (size_t i = 0; i < count && explorer->recipes.count < MOST_CALLERS; i++)
        if (runs_it[i] && functions[i].is_kernel && find_function(cubins[B], functions[i].name))
            VEC_PUSH(arena, &explorer->recipes,
                     launch_recipe(arena, cubins, functions[i].name, explorer->pair->options));
}

// NULL when there are launches to make up.
static const char *find_lack_of_launches(const Explorer *explorer) {
    VEC_EACH (recipe, &explorer->recipes)
        for (Side side = A; side < VERSIONS; side++) {
            const uint32_t *required = recipe->kernels[side]->resources.required_threads;
            if (volume(required) && !is_valid_block(required))
                return "its kernel requires a block that no GPU can launch";
        }
    return explorer->recipes.count ? NULL : "no kernel of this cubin calls it";
}

static void explore(Explorer *explorer, Arena *arena, const char *name) {
    const Cubin *const *cubins = explorer->pair->cubins;
    const CubinFunction *a = find_function(cubins[A], name), *b = find_function(cubins[B], name);
    Comparison *comparison = explorer->comparison;
    Error error;
    *comparison = (Comparison){.verdict = VERDICT_DIFFERENT};
    if (!a || !b || !identical_parameters(a, b)) {
        comparison->detail = !a ? "only B has it" : !b ? "only A has it" : "their parameters differ";
        return;
    }
    comparison->verdict = VERDICT_UNDECIDED;
    if (!testbed_open(arena, cubins, name, &explorer->testbed, &error)) {
        comparison->detail = arena_printf(explorer->arena, "%s", error.message);
        return;
    }
    find_recipes(explorer, a);
    comparison->detail = find_lack_of_launches(explorer);
    if (comparison->detail)
        return;
    *comparison = (Comparison){.backend = BACKEND_EMULATOR};
    explorer->scratch = arena_child(arena);
    explorer->roadmap = roadmap_build(arena, &explorer->testbed.edits);
    try_free_launches(explorer);
    if (explorer->roadmap && has_results(explorer))
        try_paths(explorer);
    if (explorer->roadmap && !found_difference(explorer))
        try_regions(explorer);
    conclude(explorer);
}

void compare_made_up_launches(Arena *arena, const EmulatedPair *pair, const char *function,
                              Comparison *comparison) {
    Explorer explorer = {.arena = arena,
                         .pair = pair,
                         .random = {pair->options->seed},
                         .allowance = pair->options->step_budget / BUDGET_SHARE,
                         .comparison = comparison};
    Arena *scratch = arena_child(arena);
    explore(&explorer, scratch, function);
    arena_free(scratch);
}
