// Finds instructions that can issue too soon after an earlier one, on any path.
#include "timing/distance.h"
#include "timing/paths.h"
#include "validator/hazards/checker.h"

// Kepler's hardware catches a short delay at a price, and the compiler accepts that in places: around the
// copies and funnel shifts that it adds late, at the edges of blocks, and between instructions that are
// apart.
static bool kepler_keeps_distance(const Checker *checker, const Step *step, Distance required) {
    const Instruction *earlier = &checker->kernel->code.items[step->earlier], *later = earlier + 1;
    const Block *block = block_at(checker->cfg, step->earlier);
    return step->later == step->earlier + 1 &&
           (step->earlier > block->first || required.location < LOCATION_UNIFORM) &&
           earlier->opcode != OP_MOV && step->later < block->end && later->opcode != OP_MOV &&
           later->opcode != OP_SHF;
}

static void check_step(void *context, const Step *step) {
    static const struct {
        const char *action, *earlier_action;
    } phrases[] = {[NEED_RESULT] = {"reads ", " writes it"},
                   [NEED_WRITE_ORDER] = {"writes ", " writes it"},
                   [NEED_SOURCE_READ] = {"writes ", " reads it"},
                   [NEED_BARRIER] = {"waits for a barrier", " sets it"},
                   [NEED_SETTLING] = {"issues", ""}};
    Checker *checker = context;
    const Arch *arch = checker->kernel->arch;
    Distance required =
        required_distance(arch, &checker->timings[step->earlier], &checker->timings[step->later],
                          step->exclusive ? DISTANCE_EXCLUSIVE : DISTANCE_LEAST);
    if (step->elapsed >= required.cycles ||
        (arch->family < FAMILY_MAXWELL && !kepler_keeps_distance(checker, step, required)))
        return;
    char name[8];
    checker_report(checker, HAZARD_STALL, step->later, "%s%s %u cycle%s after %s%s, but needs %u",
                   phrases[required.need].action,
                   required.need < NEED_BARRIER ? location_name(required.location, name) : "", step->elapsed,
                   step->elapsed == 1 ? "" : "s", checker_name(checker, step->earlier),
                   phrases[required.need].earlier_action, required.cycles);
}

void check_stalls(Checker *checker) {
    PathWalk walk = {checker->kernel, checker->cfg, checker->timings,
                     check_step,      checker,      .counts_delays = true};
    path_walk_begin(checker->scratch, &walk);
    VEC_EACH (block, &checker->cfg->blocks)
        for (int32_t index = block->first; block->reachable && index < block->end; index++) {
            const Timing *timing = &checker->timings[index];
            if (timing->stall < timing->traits.least_stall)
                checker_report(checker, HAZARD_STALL, index, "stalls for %u cycle%s, but needs %u",
                               timing->stall, timing->stall == 1 ? "" : "s", timing->traits.least_stall);
            walk_paths(&walk, index);
        }
}
