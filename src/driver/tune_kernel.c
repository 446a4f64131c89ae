// Climbs from the default plan: times the versions one decision away, moves to a clear winner, and repeats.
#include "driver/tune_kernel.h"

#include "driver/outcome.h"
#include "driver/plan_text.h"
#include "rewriter/rewrite.h"

enum { MAX_STEPS = 3 };

typedef struct {
    Arena *arena, *scratch;
    const GpuModule *original;
    const CubinFunction *kernel;
    const TuneOptions *options;
    VEC(GpuTrial *) trials;         // by launch
    VEC(const GpuModule *) modules; // by candidate
    TunedKernel *result;
} Search;

static bool was_tried(const Search *search, Bytes image) {
    VEC_EACH (module, &search->modules) {
        Bytes tried = (*module)->cubin->image;
        if (tried.size == image.size && !memcmp(tried.data, image.data, image.size))
            return true;
    }
    return false;
}

// The cubin with the kernel rewritten by the candidate's plan; empty when that gives nothing new.
static Bytes build_version(const Search *search, Candidate *candidate) {
    const Cubin *cubin = search->original->cubin;
    Arena *work = arena_child(search->scratch);
    FunctionUpdate *updates = NEW(work, FunctionUpdate, cubin->functions.count);
    RewriteReport report = {0};
    Bytes image, kept = {0};
    Error unwritable;
    rewrite_function(work, cubin, search->kernel, &candidate->plan,
                     &updates[search->kernel - cubin->functions.items], &report);
    if (report.changed && cubin_write(work, cubin, updates, &image, &unwritable) &&
        !was_tried(search, image)) {
        kept = (Bytes){arena_copy(search->scratch, image.data, image.size), image.size};
        candidate->entry_test = keep_text(search->arena, report.entry_test);
    }
    arena_free(work);
    return kept;
}

static bool compare_on_all_launches(const Search *search, const GpuModule *module, Comparison *comparison,
                                    Error *error) {
    for (size_t i = 0; i < search->trials.count && comparison->verdict == VERDICT_SAME; i++)
        if (!gpu_trial_compare(search->trials.items[i], module, comparison, error))
            return false;
    if (module->gpu->lost)
        return FAIL(error, SASSFIX_DEVICE_ERROR, "%s", comparison->detail);
    comparison->detail = keep_text(search->arena, comparison->detail);
    return true;
}

static bool try_plan(Search *search, const RewritePlan *plan, Error *error) {
    Candidate candidate = {.plan = *plan};
    Bytes image = build_version(search, &candidate);
    if (!image.size)
        return true;
    if (search->options->progress)
        search->options->progress(search->kernel->name, search->modules.count);
    Cubin *cubin = NEW(search->scratch, Cubin, 1);
    GpuModule *module;
    if (!cubin_open(search->scratch, image, cubin, error) ||
        !gpu_load(search->scratch, search->original->gpu, cubin, &module, error) ||
        !compare_on_all_launches(search, module, &candidate.comparison, error)) {
        const char *options = plan_options_text(search->scratch, plan);
        error_add_context(error, "the version with %s", *options ? options : "the default options");
        return false;
    }
    candidate.result = result_fingerprint(find_function(cubin, search->kernel->name));
    VEC_PUSH(search->scratch, &search->modules, module);
    VEC_PUSH(search->arena, &search->result->candidates, candidate);
    return true;
}

// The candidates that are timed side by side, the original first, and their timings by launch.
typedef struct {
    VEC(size_t) runners;
    Timing *timings;
} Race;

static bool time_race(const Search *search, Race *race, Error *error) {
    size_t count = race->runners.count, launches = search->trials.count;
    const GpuModule **modules = NEW(search->scratch, const GpuModule *, count);
    Timing *of_launch = NEW(search->scratch, Timing, count);
    race->timings = NEW(search->scratch, Timing, count * launches);
    for (size_t i = 0; i < count; i++)
        modules[i] = search->modules.items[race->runners.items[i]];
    for (size_t launch = 0; launch < launches; launch++) {
        if (!gpu_trial_time(search->trials.items[launch], modules, count, search->options->timing_rounds,
                            of_launch, error))
            return false;
        for (size_t i = 0; i < count; i++)
            race->timings[i * launches + launch] = of_launch[i];
    }
    return true;
}

static void judge_race(const Search *search, const Race *race) {
    TunedKernel *result = search->result;
    size_t launches = search->trials.count;
    const Timing *original = race->timings, *best = original;
    result->winner = 0;
    for (size_t i = 0; i < race->runners.count; i++) {
        const Timing *timings = &race->timings[i * launches];
        Candidate *candidate = &result->candidates.items[race->runners.items[i]];
        candidate->milliseconds = total_ms(timings, launches);
        candidate->speedup =
            candidate->milliseconds > 0 ? total_ms(original, launches) / candidate->milliseconds : 1;
        candidate->spread = 0;
        for (size_t launch = 0; launch < launches; launch++)
            candidate->spread = MAX(candidate->spread, timings[launch].spread);
        if (is_clear_win(timings, best, original, launches)) {
            best = timings;
            result->winner = race->runners.items[i];
        }
    }
}

// Races the sound candidates from `first_new` on against the original and the winner so far.
static bool run_race(const Search *search, size_t first_new, Error *error) {
    const TunedKernel *result = search->result;
    Race race = {0};
    for (size_t i = 0; i < result->candidates.count; i++)
        if ((i == 0 || i == result->winner || i >= first_new) &&
            result->candidates.items[i].comparison.verdict == VERDICT_SAME)
            VEC_PUSH(search->scratch, &race.runners, i);
    if (!time_race(search, &race, error))
        return false;
    judge_race(search, &race);
    return true;
}

static bool climb(Search *search, const LaunchContract *contract, Error *error) {
    TunedKernel *result = search->result;
    RewritePlan centre = search->options->settings->plan;
    uint32_t allowed = centre.passes |= centre.forced;
    for (unsigned step = 0; step < MAX_STEPS; step++) {
        size_t first_new = result->candidates.count, last_winner = result->winner;
        Plans plans = neighbouring_plans(search->scratch, &centre, allowed, contract);
        VEC_EACH (plan, &plans)
            if (!try_plan(search, plan, error))
                return false;
        if (step && result->candidates.count == first_new)
            break;
        if (!run_race(search, first_new, error))
            return false;
        if (result->winner == last_winner || !result->winner)
            break;
        centre = result->candidates.items[result->winner].plan;
    }
    return true;
}

bool tune_kernel(Arena *arena, Arena *scratch, const GpuModule *original, const CubinFunction *kernel,
                 const KernelLaunches *launches, const TuneOptions *options, TunedKernel *result,
                 Error *error) {
    *result =
        (TunedKernel){keep_text(arena, kernel->name), original->cubin->sm, .launch_count = launches->count};
    Search search = {arena, scratch, original, kernel, options, .result = result};
    VEC_PUSH(scratch, &search.modules, original);
    LaunchContract contract =
        contract_of_launches(launches, &options->settings->plan.contract, &kernel->resources);
    if (options->without_contract)
        memset(contract.block, 0, sizeof contract.block);
    VEC_PUSH(arena, &result->candidates,
             (Candidate){.plan.contract.has_dynamic_shared = contract.has_dynamic_shared,
                         .result = result_fingerprint(kernel)});
    VEC_EACH (launch, launches) {
        GpuTrial *trial;
        if (!gpu_trial_begin(scratch, original, *launch, &trial, error))
            return false;
        VEC_PUSH(scratch, &search.trials, trial);
    }
    return climb(&search, &contract, error);
}
