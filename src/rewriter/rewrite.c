#include "rewriter/rewrite.h"

#include <math.h>

#include "decoder/section.h"
#include "encoder/layout.h"
#include "flow/lift.h"
#include "hazard/check.h"
#include "hazard/control.h"
#include "hazard/schedule.h"
#include "rewriter/budget.h"
#include "rewriter/passes/merge.h"
#include "rewriter/passes/packed.h"
#include "rewriter/passes/passes.h"
#include "rewriter/passes/stack.h"
#include "rewriter/regression.h"
#include "rewriter/target/occupancy.h"

static const double SMALL_GAIN = 0.05;

// Lanes are packed while their masks are still there, and merging comes last because it may keep a copy.
// The cheapest home for stack data is tried first, and each later pass sees what is left.
static const struct {
    Pass pass;
    void (*run)(Rewriter *rewriter);
} pipeline[] = {
    {PASS_PACKED, pack_lanes},  {PASS_REPACK, pass_repack}, {PASS_LOCAL, pass_local},
    {PASS_TABLES, pass_tables}, {PASS_SHARED, pass_shared}, {PASS_ARRAYS, pass_arrays},
    {PASS_PACKED, pass_packed}, {PASS_MERGE, pass_merge},
};

static void measure_resources(const Kernel *kernel, const LaunchContract *contract, KernelFigures *figures) {
    // Without a hint, a kernel that demands one block shape still tells its size.
    uint32_t threads = hinted_threads(kernel->arch, &kernel->resources, contract);
    threads = threads ? threads : block_threads(kernel->resources.required_threads);
    figures->resources = kernel->resources;
    figures->resident_warps =
        resident_warps(kernel->arch, &kernel->resources, threads, contract->dynamic_shared_bytes);
    figures->max_warps = multiprocessor_of(kernel->arch)->warps;
}

static KernelFigures measure(const Kernel *kernel, const LaunchContract *contract) {
    KernelFigures figures = {.instructions = count_instructions(kernel),
                             .local_accesses = count_local_accesses(kernel)};
    measure_resources(kernel, contract, &figures);
    return figures;
}

static bool inspect(Rewriter *rewriter) {
    const Kernel *kernel = rewriter->kernel;
    if (kernel->resources.registers > RZ + kernel->arch->reserved_registers)
        return FAIL(&rewriter->error, SASSFIX_UNSUPPORTED, "it claims %u registers, which no GPU has",
                    kernel->resources.registers);
    rewriter->shares_registers = !kernel->function->is_kernel;
    for (int32_t index = 0; index < (int32_t)kernel->code.count; index++) {
        const Instruction *instruction = &kernel->code.items[index];
        if (instruction->opcode == OP_USETMAXREG)
            return FAIL(&rewriter->error, SASSFIX_UNSUPPORTED, "it changes its register count while it runs");
        if (instruction->opcode == OP_WARPGROUP)
            return FAIL(&rewriter->error, SASSFIX_UNSUPPORTED,
                        "its warpgroup matrix operations use registers in the background");
        rewriter->shares_registers |= instruction->form->unit == UNIT_FLOW && leaves_section(kernel, index);
    }
    return true;
}

static bool uses_texture_unit(const Kernel *kernel) {
    VEC_EACH (instruction, &kernel->code)
        if (instruction->form->unit == UNIT_TEXTURE)
            return true;
    return false;
}

// Code that seems to have a hazard relies on something that the rules do not know, and an edit might undo it.
static bool original_is_sound(Rewriter *rewriter) {
    if (!find_graph(rewriter))
        return false;
    // Kepler's hardware minds every hazard but those of the texture unit.
    bool stalls_matter = rewriter->kernel->arch->family >= FAMILY_MAXWELL;
    if (!stalls_matter && !uses_texture_unit(rewriter->kernel))
        return true;
    Hazards hazards = hazard_check(rewriter->scratch, rewriter->kernel, rewriter->cfg);
    VEC_EACH (hazard, &hazards)
        if (hazard->kind == HAZARD_WAIT || (hazard->kind == HAZARD_STALL && stalls_matter))
            return FAIL(&rewriter->error, SASSFIX_UNSUPPORTED, "it fails the hazard check as it is: %s",
                        hazard->message);
    return true;
}

// What a rewrite is measured against when it is finished.
typedef struct {
    uint32_t instructions, needed_registers, unused_registers;
    double stalls;
} Baseline;

// Whether the user wants the rewrite however little it promises.
static bool takes_any_gain(const Rewriter *rewriter) {
    VEC_EACH (finding, rewriter->findings)
        if (finding->fixed && is_forced(rewriter, finding->pass))
            return true;
    return rewriter->plan->min_gain <= 0;
}

// Each fix saves its share of the time that those before it left.
static double promised_gain(const Findings *findings) {
    double left = 1;
    VEC_EACH (finding, findings)
        left *= finding->fixed ? 1 - MIN(finding->gain, 1.0) : 1;
    return 1 - left;
}

static bool promises_enough(Rewriter *rewriter) {
    double gain = promised_gain(rewriter->findings), least = rewriter->plan->min_gain;
    if (takes_any_gain(rewriter) || gain >= least)
        return true;
    VEC_EACH (finding, rewriter->findings)
        finding->declined |= finding->fixed;
    // Rounded down, so that it never reads as the limit itself.
    return FAIL(&rewriter->error, SASSFIX_UNSUPPORTED, "it would gain about %.1f%%, less than --min-gain %g",
                floor(1000 * gain) / 10, 100 * least);
}

static bool rebuild_timing(Rewriter *rewriter, Kernel *kernel, Cfg *cfg) {
    if (is_enabled(rewriter, PASS_SCHEDULE))
        schedule_blocks(rewriter->scratch, kernel, cfg);
    return control_rebuild(rewriter->scratch, kernel, cfg, &rewriter->error);
}

static bool has_assumptions(const Rewriter *rewriter) {
    return rewriter->assumptions.block[0] || rewriter->assumptions.pointer_count;
}

static bool add_entry_tests(Rewriter *rewriter) {
    if (!prepend_tests(rewriter->scratch, rewriter->kernel, &rewriter->assumptions))
        return FAIL(&rewriter->error, SASSFIX_UNSUPPORTED, "its entry test cannot be encoded");
    forget_analysis(rewriter);
    return true;
}

// The original joins the new code only now, so that it keeps every instruction and control code.
static bool add_fallbacks(Rewriter *rewriter) {
    Kernel *kernel = rewriter->kernel, *unmerged = rewriter->unmerged, original;
    Cfg cfg;
    if (!kernel_lift(rewriter->arena, kernel->arch, kernel->function, &original, &rewriter->error) ||
        (unmerged && !(cfg_build(rewriter->scratch, unmerged, &cfg, &rewriter->error) &&
                       rebuild_timing(rewriter, unmerged, &cfg))))
        return false;
    const Kernel *misaligned = unmerged ? unmerged : &original;
    bool fits = append_fallbacks(kernel, rewriter->assumptions.block[0] ? &original : NULL,
                                 rewriter->assumptions.pointer_count ? misaligned : NULL);
    forget_analysis(rewriter);
    return fits || FAIL(&rewriter->error, SASSFIX_UNSUPPORTED,
                        "its constant bank has no room for a second jump table");
}

static bool count_registers(Rewriter *rewriter, const Baseline *baseline) {
    Resources *resources = &rewriter->kernel->resources;
    uint32_t needed = kernel_register_count(rewriter->kernel);
    // The compiler's margin stays, in case it had a reason.
    if (!rewriter->shares_registers)
        resources->registers = MIN(resources->registers, needed + baseline->unused_registers);
    resources->registers = MAX(resources->registers, needed);
    return needed <= MAX(rewriter->register_ceiling, baseline->needed_registers) ||
           FAIL(&rewriter->error, SASSFIX_UNSUPPORTED, "it would need %u registers, and may have %u", needed,
                rewriter->register_ceiling);
}

// Times the new code, unless it then proves to risk more than it gains.
static bool finish_code(Rewriter *rewriter, const Baseline *baseline) {
    Kernel *kernel = rewriter->kernel;
    if (!count_registers(rewriter, baseline) || !find_graph(rewriter))
        return false;
    Cfg *cfg = rewriter->cfg;
    bool is_minor = !takes_any_gain(rewriter) && promised_gain(rewriter->findings) < SMALL_GAIN;
    if (is_minor && disturbs_tuned_loop(kernel, cfg))
        return FAIL(&rewriter->error, SASSFIX_UNSUPPORTED,
                    "so small a gain is not worth disturbing its tuned arithmetic loop");
    if (!rebuild_timing(rewriter, kernel, cfg))
        return false;
    if (takes_any_gain(rewriter) || fixed_more_than_copies(rewriter->findings))
        return true;
    if (is_minor && weighted_stalls(kernel, cfg) > baseline->stalls)
        return FAIL(&rewriter->error, SASSFIX_UNSUPPORTED,
                    "with fewer instructions it would stall for longer");
    return count_instructions(kernel) < baseline->instructions ||
           FAIL(&rewriter->error, SASSFIX_UNSUPPORTED,
                "the waits that it would need cost as much as was saved");
}

static bool result_is_sound(Rewriter *rewriter) {
    if (!find_graph(rewriter))
        return false;
    Hazards hazards = hazard_check(rewriter->scratch, rewriter->kernel, rewriter->cfg);
    return !hazards.count || FAIL(&rewriter->error, SASSFIX_UNSUPPORTED,
                                  "the result failed the hazard check: %s", hazards.items[0].message);
}

static bool run_pipeline(Rewriter *rewriter, FunctionUpdate *update, RewriteReport *report) {
    Kernel *kernel = rewriter->kernel;
    const LaunchContract *contract = &rewriter->plan->contract;
    if (!inspect(rewriter) || !original_is_sound(rewriter))
        return false;
    set_budget(rewriter);
    uint32_t claimed = kernel->resources.registers, needed = kernel_register_count(kernel);
    Baseline baseline = {report->before.instructions, needed, claimed - MIN(claimed, needed),
                         weighted_stalls(kernel, rewriter->cfg)};
    for (size_t i = 0; i < COUNT_OF(pipeline) && !rewriter->failed; i++)
        if (is_enabled(rewriter, pipeline[i].pass))
            pipeline[i].run(rewriter);
    bool substantial = fixed_more_than_copies(&report->findings);
    if (substantial || is_enabled(rewriter, PASS_REPACK))
        rename_finally(rewriter, substantial && is_enabled(rewriter, PASS_SCHEDULE));
    if (rewriter->failed || (!substantial && count_instructions(kernel) == baseline.instructions))
        return !rewriter->failed;
    if (!promises_enough(rewriter) || (has_assumptions(rewriter) && !add_entry_tests(rewriter)) ||
        !finish_code(rewriter, &baseline))
        return false;
    KernelFigures after = measure(kernel, contract); // of what a launch that passes the tests runs
    if ((has_assumptions(rewriter) && !add_fallbacks(rewriter)) || !result_is_sound(rewriter) ||
        !kernel_layout(rewriter->arena, kernel, update, &rewriter->error))
        return false;
    measure_resources(kernel, contract, &after);
    report->changed = true;
    report->after = after;
    report->entry_test = describe_assumptions(rewriter->arena, kernel->function, &rewriter->assumptions);
    return true;
}

// Code that cannot be lifted still has figures, though they count the branch that pads it.
static void measure_unlifted(Arena *scratch, const Arch *arch, const CubinFunction *function,
                             const LaunchContract *contract, RewriteReport *report) {
    if (function->code.size / arch->word_bytes > MAX_KERNEL_INSTRUCTIONS)
        return;
    Kernel flat = {.arch = arch, .resources = function->resources};
    decode_section(scratch, arch, function->code, &flat.code);
    report->before = report->after = measure(&flat, contract);
}

void rewrite_function_cached(Arena *arena, ShapeCache *cache, const Cubin *cubin,
                             const CubinFunction *function, const RewritePlan *plan, FunctionUpdate *update,
                             RewriteReport *report) {
    *update = (FunctionUpdate){0};
    *report =
        (RewriteReport){.before.resources = function->resources, .after.resources = function->resources};
    Rewriter rewriter = {arena,
                         &report->kernel,
                         plan,
                         &report->findings,
                         arena_child(arena),
                         arena_child(arena),
                         .error = {SASSFIX_OK, ""}};
    const Arch *arch = arch_find(cubin->sm);
    bool succeeded = arch ? kernel_lift_cached(arena, cache, arch, function, &report->kernel, &rewriter.error)
                          : FAIL(&rewriter.error, SASSFIX_UNSUPPORTED, "sm_%d is not supported", cubin->sm);
    if (succeeded) {
        report->before = report->after = measure(&report->kernel, &plan->contract);
        succeeded = !plan->passes || run_pipeline(&rewriter, update, report);
    } else if (arch) {
        measure_unlifted(rewriter.scratch, arch, function, &plan->contract, report);
    }
    arena_free(rewriter.scratch);
    arena_free(rewriter.graph_arena);
    if (succeeded)
        return;
    *update = (FunctionUpdate){0};
    report->refusal = arena_printf(arena, "%s", rewriter.error.message);
    VEC_EACH (finding, &report->findings) {
        finding->outcome = finding->fixed ? report->refusal : finding->outcome;
        finding->fixed = false;
    }
}
