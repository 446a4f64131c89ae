#include "validator/runs/explore.h"

#include "validator/runs/entry_test.h"
#include "validator/runs/experiment.h"
#include "validator/runs/regions.h"

enum {
    LEAST_LAUNCHES = 9,
    MOST_LAUNCHES = 3 * LAUNCH_STYLES,
    VARIATIONS_OF_GIVEN_LAUNCH = 4,
    WANTED_AGREEMENTS = 6,
    BUDGET_SHARE = 8,
    TIMEOUTS_BEFORE_CUTTING_LOOPS = 2,
    WASTE_BEFORE_TAMING = 4,
    MOST_TAME_LAUNCHES = 800,
    MOST_AIMED_LAUNCHES = 8,
    MOST_LAUNCHES_FOR_OUTCOMES = 400,
    LEAST_NEAR_LAUNCHES = 4 * LAUNCH_STYLES,
    NEAR_ALLOWANCES = 4,
    ATTEMPTS_PER_CHANGE = 6,
    WANTED_RUNS_PER_CHANGE = 24, // while the budget lasts: one run seldom shows every fault
    LAUNCHES_PER_PATH = 2,
    MOST_FRUITLESS_PATHS = 48,
    SHAKEN_PATHS = 32,
    MOST_SEQUENCES = 256,
    MOST_CALLERS = 8,
    MOST_LONG_LAUNCHES = 12,
    LONG_ALLOWANCES = 32,
};

typedef struct {
    Experiments series; // its allowance is also that of each stage that only adds confidence
    Edits *edits;
    VEC(LaunchRecipe) recipes; // one for each kernel that runs the function
    const Launch *given;       // that launches are variations of, or NULL
    uint32_t next_number;
    Random random;
} Explorer;

static uint64_t steps_taken(const Explorer *explorer) {
    return explorer->series.comparison->steps;
}

static uint64_t end_of_allowance(const Explorer *explorer) {
    return steps_taken(explorer) + explorer->series.allowance;
}

static bool may_go_on(const Explorer *explorer, uint64_t last_step) {
    return steps_taken(explorer) < last_step && !found_difference(&explorer->series);
}

static MadeUpLaunch next_launch(Explorer *explorer, bool small) {
    uint32_t number = explorer->next_number++;
    const LaunchRecipe *recipe = &explorer->recipes.items[number % explorer->recipes.count];
    if (explorer->given)
        return launch_vary(recipe, number, explorer->given);
    MadeUpLaunch launch = launch_make_up(explorer->series.scratch, recipe, number, small);
    if (explorer->series.wasted >= WASTE_BEFORE_TAMING && random_below(&explorer->random, 2))
        made_up_tame(explorer->series.scratch, &launch, true);
    meet_tested_words(explorer->series.scratch, &launch);
    return launch;
}

// Lets the launch take its own course, unless it is likely to loop for too long.
static void try_unsteered(Explorer *explorer, const MadeUpLaunch *launch, bool is_long) {
    Experiments *series = &explorer->series;
    bool cut_loops = series->roadmap && (is_long || series->timeouts >= TIMEOUTS_BEFORE_CUTTING_LOOPS ||
                                         (!launch->given && launch_has_huge_sizes(launch->number)));
    experiment_run(series, launch,
                   cut_loops ? plan_empty(series->scratch, series->roadmap, &explorer->random) : NULL);
    arena_free(series->scratch);
}

static void try_free_launches(Explorer *explorer) {
    // Merged or reordered accesses are the edits that depend on where pointers lie.
    unsigned least = explorer->edits->same_global_accesses ? LEAST_LAUNCHES : LAUNCH_STYLES;
    unsigned most = explorer->given ? VARIATIONS_OF_GIVEN_LAUNCH : MOST_LAUNCHES;
    uint64_t last_step = end_of_allowance(explorer);
    for (unsigned i = 0; i < most && !found_difference(&explorer->series); i++) {
        if (i >= least && explorer->series.agreements >= WANTED_AGREEMENTS && !may_go_on(explorer, last_step))
            break;
        MadeUpLaunch launch = next_launch(explorer, false);
        try_unsteered(explorer, &launch, false);
    }
}

// B must also be right just outside the block that it was rewritten for.
static void try_neighbour_blocks(Explorer *explorer) {
    const LaunchRecipe *recipe = explorer->recipes.items;
    const uint32_t *edge = recipe->block[0] ? recipe->block : recipe->options->block;
    for (unsigned i = 0; i < NEIGHBOUR_BLOCKS && edge[0] && !found_difference(&explorer->series); i++) {
        MadeUpLaunch launch = next_launch(explorer, true);
        neighbour_block(edge, i, launch.block);
        if (recipe_allows_block(launch.recipe, launch.block))
            try_unsteered(explorer, &launch, false);
    }
}

static bool miss_test(Explorer *explorer, MadeUpLaunch *launch, size_t number) {
    const TestedWords *tested = &launch->recipe->tested;
    if (tested->count)
        miss_tested_word(explorer->series.scratch, launch, &tested->items[number % tested->count]);
    return tested->count && recipe_allows_block(launch->recipe, launch->block) &&
           grid_fits_clusters(launch->grid, launch->recipe->kernels[A]);
}

// Likewise just outside the values that it was rewritten for.
static void try_neighbour_values(Explorer *explorer) {
    for (size_t i = 0; i < explorer->edits->tested.count && !found_difference(&explorer->series); i++) {
        MadeUpLaunch launch = next_launch(explorer, true);
        if (miss_test(explorer, &launch, i))
            try_unsteered(explorer, &launch, false);
    }
}

static void try_literals(Explorer *explorer) {
    Literals literals = conditions_literals(explorer->series.conditions);
    size_t launches = MIN(2 * literals.count, (size_t)MOST_AIMED_LAUNCHES);
    uint64_t last_step = end_of_allowance(explorer);
    for (size_t i = 0; i < launches && may_go_on(explorer, last_step); i++) {
        MadeUpLaunch launch = next_launch(explorer, true);
        made_up_aim_at(explorer->series.scratch, &launch,
                       literals.items[i / 2 * literals.count / (launches / 2)]);
        if (!launch.given)
            meet_tested_words(explorer->series.scratch, &launch);
        try_unsteered(explorer, &launch, true);
    }
}

// An index that is the same in every lane picks one entry of a table in each launch, and one entry may be
// special.
static void try_other_outcomes(Explorer *explorer) {
    uint64_t last_step = end_of_allowance(explorer);
    for (unsigned i = 0; i < MOST_LAUNCHES_FOR_OUTCOMES && may_go_on(explorer, last_step) &&
                         conditions_are_one_sided(explorer->series.conditions);
         i++) {
        MadeUpLaunch launch = next_launch(explorer, true);
        try_unsteered(explorer, &launch, false);
    }
}

// The tests at B's entry have no counterpart in A and cannot be forced, so the launch must meet them by
// itself.
static MadeUpLaunch next_launch_into(Explorer *explorer, int copy) {
    MadeUpLaunch launch = next_launch(explorer, true);
    if (explorer->edits->copy_count == 1 || explorer->given)
        return launch;
    for (unsigned i = 0; i < LAUNCH_STYLES && copy_entered(explorer->series.testbed, &launch) != copy; i++) {
        MadeUpLaunch outside = launch;
        if (miss_test(explorer, &outside, launch.number) &&
            copy_entered(explorer->series.testbed, &outside) == copy) {
            launch = outside;
            break;
        }
        neighbour_block(launch.recipe->block, i, launch.block);
        if (launch.recipe->block[0] && recipe_allows_block(launch.recipe, launch.block) &&
            copy_entered(explorer->series.testbed, &launch) == copy)
            break;
        launch = next_launch(explorer, true);
    }
    experiments_discard_runs(&explorer->series);
    return launch;
}

static void try_plan(Explorer *explorer, const Plan *plan, const Change *goal) {
    MadeUpLaunch launch = next_launch_into(explorer, goal->copy);
    experiment_run(&explorer->series, &launch, plan);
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
    Experiments *series = &explorer->series;
    const int32_t *block_of = explorer->edits->code[A].cfg.block_of;
    unsigned fruitless = 0;
    for (Change *goal; (goal = next_goal(explorer->edits, wanted)) && fruitless < MOST_FRUITLESS_PATHS &&
                       may_go_on(explorer, last_step);) {
        uint32_t before = goal->agreements;
        // One troublesome detour spoils a whole path, so after every other failure a path goes without.
        const Plan *plan = plan_path(series->scratch, series->roadmap, goal, fruitless % 2 ? 0 : before + 1,
                                     &explorer->random);
        for (unsigned i = 0; i < LAUNCHES_PER_PATH && !found_difference(series); i++)
            try_plan(explorer, plan, goal);
        arena_free(series->scratch);
        if (goal->agreements > before)
            continue;
        fruitless++;
        VEC_EACH (change, &explorer->edits->changes)
            change->attempts += change == goal ||
                                (block_of[change->place] == block_of[goal->place] &&
                                 change->copy == goal->copy && !change->must_execute && !goal->must_execute);
    }
}

// A value can be computed in every run and still be thrown away by a select in all of them.
static void try_shaken_paths(Explorer *explorer, uint64_t last_step) {
    Experiments *series = &explorer->series;
    const Edits *edits = explorer->edits;
    for (unsigned i = 0; i < SHAKEN_PATHS && may_go_on(explorer, last_step); i++) {
        const Change *goal = &edits->changes.items[random_below(&explorer->random, edits->changes.count)];
        Plan *plan = plan_path(series->scratch, series->roadmap, goal, 0, &explorer->random);
        plan_shake(plan, &explorer->random);
        try_plan(explorer, plan, goal);
        arena_free(series->scratch);
    }
}

static void try_paths(Explorer *explorer) {
    const Edits *edits = explorer->edits;
    if (!explorer->series.roadmap || !experiments_have_results(&explorer->series))
        return;
    try_forced_paths(explorer, 1, UINT64_MAX);
    if (edits->same_branches)
        try_forced_paths(explorer, WANTED_RUNS_PER_CHANGE, end_of_allowance(explorer));
    // An index that a comparison bounds may have been relied on where accesses changed.
    if (edits->same_branches && edits->same_accesses && edits->changes.count)
        try_shaken_paths(explorer, end_of_allowance(explorer));
}

static const Change *first_unexercised(const Explorer *explorer) {
    VEC_EACH (change, &explorer->edits->changes)
        if (change->exercise == NOT_EXERCISED)
            return change;
    return NULL;
}

// B's tests of addresses have no counterpart in A and cannot be forced, so the pointers must meet them. Some
// launches are made even when every edit has run, as a wrong test shows only at some distances.
static void try_near_pointers(Explorer *explorer) {
    Experiments *series = &explorer->series;
    uint64_t last_step = steps_taken(explorer) + NEAR_ALLOWANCES * series->allowance;
    if (!explorer->edits->adds_votes)
        return;
    for (unsigned i = 0; i < MOST_LAUNCHES_FOR_OUTCOMES && may_go_on(explorer, last_step); i++) {
        if (i >= LEAST_NEAR_LAUNCHES && !first_unexercised(explorer) &&
            !conditions_are_one_sided(series->conditions))
            break;
        MadeUpLaunch launch = next_launch(explorer, true);
        made_up_bring_near(series->scratch, &launch);
        try_unsteered(explorer, &launch, false);
    }
}

// Forcing a loop round can run an index out of its array. Data that takes it round by itself does not.
static void try_tame_launches(Explorer *explorer) {
    Experiments *series = &explorer->series;
    uint64_t last_step = end_of_allowance(explorer) + series->allowance;
    for (unsigned i = 0; i < MOST_TAME_LAUNCHES && series->wasted && first_unexercised(explorer) &&
                         may_go_on(explorer, i < MOST_LAUNCHES ? UINT64_MAX : last_step);
         i++) {
        int copy = first_unexercised(explorer)->copy;
        MadeUpLaunch launch = next_launch_into(explorer, copy);
        made_up_tame(series->scratch, &launch, i < MOST_LAUNCHES || random_below(&explorer->random, 2));
        if (!copy || is_specialised_copy(explorer->edits, copy))
            meet_tested_words(series->scratch, &launch);
        experiment_run(series, &launch, NULL);
        arena_free(series->scratch);
    }
}

// Sizes that B was rewritten for cannot be made small, and its loops need not be A's, to be cut short. So one
// thread runs them to their ends.
static void try_long_launches(Explorer *explorer) {
    Experiments *series = &explorer->series;
    if (!explorer->edits->is_specialised || !series->timeouts)
        return;
    series->allowance *= LONG_ALLOWANCES;
    uint64_t last_step = end_of_allowance(explorer) + series->allowance;
    for (unsigned i = 0;
         i < MOST_LONG_LAUNCHES && first_unexercised(explorer) && may_go_on(explorer, last_step); i++) {
        MadeUpLaunch launch = next_launch(explorer, true);
        launch.lone_thread = 1 + (i ? random_below(&explorer->random, (uint32_t)volume(launch.block)) : 0);
        experiment_run(series, &launch, NULL);
        arena_free(series->scratch);
    }
    series->allowance /= LONG_ALLOWANCES;
}

// A loop that strides over the block or the grid makes most trips when those have one thread.
static void try_single_threads(Explorer *explorer) {
    uint64_t last_step = end_of_allowance(explorer);
    for (unsigned i = 0;
         i < MOST_LAUNCHES && explorer->edits->main_loop_tests && may_go_on(explorer, last_step) &&
         (i < LEAST_LAUNCHES || first_unexercised(explorer));
         i++) {
        MadeUpLaunch launch = next_launch(explorer, true);
        const uint32_t single[3] = {1, 1, 1};
        if (launch.given || launch_has_huge_sizes(launch.number) ||
            !recipe_allows_block(launch.recipe, single))
            continue;
        memcpy(launch.block, single, sizeof single);
        meet_tested_words(explorer->series.scratch, &launch);
        try_unsteered(explorer, &launch, false);
    }
}

// Where B has unrolled a loop over an array, a late copy is reached only after many branches went its way.
static void try_sequences(Explorer *explorer) {
    Experiments *series = &explorer->series;
    if (!series->roadmap || explorer->edits->same_branches || !explorer->edits->uses_stack_less)
        return;
    uint64_t last_step = end_of_allowance(explorer);
    for (unsigned i = 0; i < MOST_SEQUENCES && first_unexercised(explorer) && may_go_on(explorer, last_step);
         i++) {
        try_plan(explorer, plan_sequence(series->scratch, series->roadmap, &explorer->random),
                 first_unexercised(explorer));
        arena_free(series->scratch);
    }
}

static void try_regions(Explorer *explorer) {
    Experiments *series = &explorer->series;
    if (!series->roadmap || found_difference(series))
        return;
    MadeUpLaunch launch = launch_make_up(series->scratch, explorer->recipes.items, 0, true);
    int32_t last_block[VERSIONS] = {-1, -1};
    VEC_EACH (change, &explorer->edits->changes) {
        int32_t block = explorer->edits->code[change->side].cfg.block_of[change->index];
        if (change->exercise != NOT_EXERCISED || block == last_block[change->side])
            continue;
        last_block[change->side] = block;
        bool agrees = region_agrees(series->testbed, change, &launch);
        testbed_credit(series->testbed, agrees ? AS_REGION : NOT_EXERCISED);
    }
    experiments_discard_runs(series);
}

static void try_made_up_launches(Explorer *explorer) {
    try_free_launches(explorer);
    try_neighbour_blocks(explorer);
    try_neighbour_values(explorer);
    try_single_threads(explorer);
    try_near_pointers(explorer);
    try_literals(explorer);
    try_other_outcomes(explorer);
    try_paths(explorer);
    try_regions(explorer);
    try_tame_launches(explorer);
    try_sequences(explorer);
    try_long_launches(explorer);
}

// Why the runs so far do not cover every edit, or NULL.
static const char *find_gap(const Explorer *explorer) {
    const Experiments *series = &explorer->series;
    const Change *left = first_unexercised(explorer);
    if (!left && series->agreements > series->races)
        return NULL;
    const char *what =
        left ? arena_printf(series->arena, "not exercised: %s",
                            instruction_text(series->arena, explorer->edits, left->side, left->index))
             : "too few launches wrote results that could be compared";
    return series->obstacle ? arena_printf(series->arena, "%s; %s", what, series->obstacle) : what;
}

static bool calls_any(const Cubin *cubin, const CubinFunction *caller, const bool *callees) {
    for (size_t i = 0; i < caller->relocations.count; i++) {
        const CubinSymbol *symbol = &cubin->symbols.items[caller->relocations.items[i].symbol];
        if (symbol->kind == SYMBOL_CODE && callees[symbol->owner])
            return true;
    }
    return false;
}

static void find_recipes(Explorer *explorer, const ValidationOptions *options) {
    const Testbed *testbed = explorer->series.testbed;
    const Cubin *const *cubins = testbed->cubins;
    const CubinFunction *functions = cubins[A]->functions.items,
                        *function = explorer->edits->code[A].function;
    size_t count = cubins[A]->functions.count;
    bool *runs_it = NEW(testbed->arena, bool, count);
    runs_it[function - functions] = true;
    for (bool grew = !function->is_kernel; grew;) {
        grew = false;
        for (size_t i = 0; i < count; i++)
            if (!runs_it[i] && calls_any(cubins[A], &functions[i], runs_it))
                grew = runs_it[i] = true;
    }
    for (size_t i = 0; i < count && explorer->recipes.count < MOST_CALLERS; i++)
        if (runs_it[i] && functions[i].is_kernel && find_function(cubins[B], functions[i].name))
            VEC_PUSH(testbed->arena, &explorer->recipes,
                     launch_recipe(testbed->arena, cubins, functions[i].name, options));
}

// NULL when there are launches to make up.
static const char *find_lack_of_launches(const Explorer *explorer) {
    VEC_EACH (recipe, &explorer->recipes)
        for (Side side = A; side < VERSIONS; side++) {
            const CubinFunction *kernel = recipe->kernels[side];
            if (volume(kernel->resources.required_threads) &&
                !is_valid_block(kernel->resources.required_threads))
                return "its kernel requires a block that no GPU can launch";
            if (kernel->cluster[0] && !grid_fits_clusters(kernel->cluster, kernel))
                return "its kernel requires a cluster that no GPU can launch";
        }
    return explorer->recipes.count ? NULL : "no kernel of this cubin calls it";
}

static Explorer explorer_begin(Arena *arena, Testbed *testbed, const ValidationOptions *options,
                               Comparison *comparison) {
    *comparison = (Comparison){.backend = BACKEND_EMULATOR};
    Explorer explorer = {.series = {.arena = arena,
                                    .scratch = arena_child(testbed->arena),
                                    .testbed = testbed,
                                    .roadmap = roadmap_build(testbed->arena, &testbed->edits),
                                    .conditions = conditions_watch(testbed->arena, testbed),
                                    .allowance = options->step_budget / BUDGET_SHARE,
                                    .comparison = comparison},
                         .edits = &testbed->edits,
                         .random = {options->seed}};
    find_recipes(&explorer, options);
    return explorer;
}

static void find_hint(Explorer *explorer) {
    LaunchRecipe *recipe = explorer->recipes.items;
    uint32_t block[3] = {0};
    recipe->tested = explorer->edits->tested;
    if (find_tested_block(explorer->series.testbed, recipe, block))
        memcpy(recipe->block, block, sizeof block);
    experiments_discard_runs(&explorer->series);
}

void explore(Arena *arena, Testbed *testbed, const ValidationOptions *options, Comparison *comparison) {
    Explorer explorer = explorer_begin(arena, testbed, options, comparison);
    const char *doubt = find_lack_of_launches(&explorer);
    if (doubt) {
        *comparison = (Comparison){.verdict = VERDICT_UNDECIDED, .detail = doubt};
        return;
    }
    find_hint(&explorer);
    try_made_up_launches(&explorer);
    comparison->edits = edits_coverage(explorer.edits);
    if (found_difference(&explorer.series))
        return;
    doubt = find_gap(&explorer);
    leave_undecided(comparison,
                    doubt ? doubt : conditions_doubt(arena, explorer.series.conditions, ANY_LAUNCH));
}

// The launch's own arguments may keep it from code that other blocks reach. Two compilations need not agree
// on others, as when one assumes more alignment, so those only serve to exercise edits.
static void try_other_arguments(Explorer *explorer) {
    explorer->given = NULL;
    explorer->series.lenient = true;
    explorer->series.timeouts = explorer->next_number = 0;
    VEC_EACH (change, &explorer->edits->changes)
        change->attempts = 0;
    find_hint(explorer);
    try_made_up_launches(explorer);
}

void explore_around(Arena *arena, Testbed *testbed, const ValidationOptions *options, const Launch *launch,
                    Comparison *comparison) {
    Comparison around;
    Explorer explorer = explorer_begin(arena, testbed, options, &around);
    Experiments *series = &explorer.series;
    bool is_sampled = comparison->blocks_run < comparison->grid_blocks,
         is_rewrite = explorer.edits->same_branches;
    explorer.given = launch;
    series->agreements = comparison->backend == BACKEND_EMULATOR;
    experiments_discard_runs(series);
    try_free_launches(&explorer);
    try_literals(&explorer);
    if (is_rewrite)
        try_paths(&explorer);
    // A whole grid is grounds enough for two compilations, which differ nearly everywhere, and for code that
    // only a GPU can run.
    bool needs_every_edit = is_sampled || (is_rewrite && series->agreements);
    Scope scope = is_rewrite ? ANY_LAUNCH : is_sampled ? OTHER_BLOCKS : NOTHING_MORE;
    if (needs_every_edit && !found_difference(series) &&
        (find_gap(&explorer) || conditions_doubt(arena, series->conditions, scope)))
        try_other_arguments(&explorer);
    comparison->made_up_launches = around.made_up_launches;
    comparison->edits = edits_coverage(explorer.edits);
    const char *doubt = around.detail || !needs_every_edit ? around.detail : find_gap(&explorer);
    leave_undecided(comparison, doubt ? doubt : conditions_doubt(arena, series->conditions, scope));
}
