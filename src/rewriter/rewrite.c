#include "rewriter/rewrite.h"

#include "decoder/section.h"
#include "encoder/layout.h"
#include "flow/lift.h"
#include "hazard/check.h"
#include "hazard/control.h"
#include "hazard/schedule.h"
#include "rewriter/passes/merge.h"
#include "rewriter/passes/packed.h"
#include "rewriter/passes/passes.h"
#include "rewriter/passes/stack.h"
#include "rewriter/regression.h"
#include "rewriter/target/occupancy.h"

static const double SMALL_GAIN = 0.05;

// Lanes are packed while their masks are still there, and merging comes last because it may copy the code.
// The cheapest home for stack data is tried first, and each later pass sees what is left.
static const struct {
    Pass pass;
    void (*run)(Rewriter *rewriter);
} pipeline[] = {
    {PASS_PACKED, pack_lanes},  {PASS_REPACK, pass_repack}, {PASS_LOCAL, pass_local},
    {PASS_TABLES, pass_tables}, {PASS_SHARED, pass_shared}, {PASS_ARRAYS, pass_arrays},
    {PASS_PACKED, pass_packed}, {PASS_MERGE, pass_merge},
};

static KernelFigures measure(const Kernel *kernel, const LaunchContract *contract) {
    KernelFigures figures = {.instructions = count_instructions(kernel), .resources = kernel->resources};
    figures.local_accesses = count_local_accesses(kernel);
    // Without a contract, a kernel that demands one block shape still tells its size.
    uint32_t threads =
        block_threads(contract->block[0] ? contract->block : kernel->resources.required_threads);
    figures.resident_warps =
        resident_warps(kernel->arch, &kernel->resources, threads, contract->dynamic_shared_bytes);
    figures.max_warps = multiprocessor_of(kernel->arch)->warps;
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
static bool original_is_sound(Rewriter *rewriter, Cleared *cleared) {
    if (!find_graph(rewriter))
        return false;
    // Kepler's hardware minds every hazard but those of the texture unit.
    bool stalls_matter = rewriter->kernel->arch->family >= FAMILY_MAXWELL;
    if (!stalls_matter && !uses_texture_unit(rewriter->kernel))
        return true;
    Hazards hazards = hazard_check_for(rewriter->scratch, rewriter->kernel, rewriter->cfg,
                                       1U << HAZARD_WAIT | (unsigned)stalls_matter << HAZARD_STALL, cleared);
    return !hazards.count || FAIL(&rewriter->error, SASSFIX_UNSUPPORTED,
                                  "it fails the hazard check as it is: %s", hazards.items[0].message);
}

static void set_budget(Rewriter *rewriter) {
    const Kernel *kernel = rewriter->kernel;
    const LaunchContract *contract = &rewriter->plan->contract;
    // A kernel whose own bounds or size rule out the contract's block is not launched that way.
    uint32_t threads = block_threads(contract->block),
             required = block_threads(kernel->resources.required_threads);
    uint32_t bound = required ? required : block_threads(kernel->resources.max_threads);
    rewriter->threads = bound && threads ? MIN(threads, bound) : threads;
    uint32_t warps =
        resident_warps(kernel->arch, &kernel->resources, rewriter->threads, contract->dynamic_shared_bytes);
    rewriter->threads = warps && threads >= required ? rewriter->threads : 0;
    rewriter->register_budget = rewriter->shares_registers
                                    ? kernel->resources.registers
                                    : registers_allowed(kernel->arch, &kernel->resources, rewriter->threads,
                                                        contract->dynamic_shared_bytes, warps);
}

// What a rewrite is measured against when it is finished.
typedef struct {
    uint32_t unused_registers;
    double stalls;
} Baseline;

static bool fixed_more_than_copies(const Findings *findings) {
    VEC_EACH (finding, findings)
        if (finding->fixed && finding->pass != PASS_REPACK)
            return true;
    return false;
}

static bool promises_little(const Rewriter *rewriter) {
    double gain = 0;
    VEC_EACH (finding, rewriter->findings) {
        if (finding->fixed && is_forced(rewriter, finding->pass))
            return false;
        gain += finding->fixed ? finding->gain : 0;
    }
    return gain < SMALL_GAIN;
}

static bool finish_code(Rewriter *rewriter, const Baseline *baseline, Cleared *cleared) {
    Kernel *kernel = rewriter->kernel;
    Resources *resources = &kernel->resources;
    uint32_t needed = kernel_register_count(kernel);
    // The compiler's margin stays, in case it had a reason.
    if (!rewriter->shares_registers)
        resources->registers = MIN(resources->registers, needed + baseline->unused_registers);
    resources->registers = MAX(resources->registers, needed);
    Cfg *cfg = find_graph(rewriter);
    if (!cfg)
        return false;
    bool is_minor = promises_little(rewriter);
    if (is_minor && disturbs_tuned_loop(kernel, cfg))
        return FAIL(&rewriter->error, SASSFIX_UNSUPPORTED,
                    "so small a gain is not worth disturbing its tuned arithmetic loop");
    if (is_enabled(rewriter, PASS_SCHEDULE))
        schedule_blocks(rewriter->scratch, kernel, cfg);
    if (!control_rebuild(rewriter->scratch, kernel, cfg, &rewriter->error))
        return false;
    if (is_minor && !fixed_more_than_copies(rewriter->findings) &&
        weighted_stalls(kernel, cfg) > baseline->stalls)
        return FAIL(&rewriter->error, SASSFIX_UNSUPPORTED,
                    "with fewer instructions it would stall for longer");
    Hazards hazards = hazard_check_for(rewriter->scratch, kernel, cfg, ALL_HAZARDS, cleared);
    return !hazards.count || FAIL(&rewriter->error, SASSFIX_UNSUPPORTED,
                                  "the result failed the hazard check: %s", hazards.items[0].message);
}

static bool run_pipeline(Rewriter *rewriter, FunctionUpdate *update, RewriteReport *report) {
    Kernel *kernel = rewriter->kernel;
    Cleared cleared = {.arena = rewriter->arena};
    if (!inspect(rewriter) || !original_is_sound(rewriter, &cleared))
        return false;
    set_budget(rewriter);
    uint32_t claimed = kernel->resources.registers, needed = kernel_register_count(kernel);
    Baseline baseline = {claimed - MIN(claimed, needed), weighted_stalls(kernel, rewriter->cfg)};
    for (size_t i = 0; i < COUNT_OF(pipeline) && !rewriter->failed; i++)
        if (is_enabled(rewriter, pipeline[i].pass))
            pipeline[i].run(rewriter);
    bool substantial = fixed_more_than_copies(&report->findings);
    if (substantial || is_enabled(rewriter, PASS_REPACK))
        rename_finally(rewriter, substantial && is_enabled(rewriter, PASS_SCHEDULE));
    if (rewriter->failed || (!substantial && count_instructions(kernel) == report->before.instructions))
        return !rewriter->failed;
    if (!finish_code(rewriter, &baseline, &cleared))
        return false;
    KernelFigures after = measure(kernel, &rewriter->plan->contract);
    if (!substantial && after.instructions >= report->before.instructions)
        return FAIL(&rewriter->error, SASSFIX_UNSUPPORTED,
                    "the waits that it would need cost as much as was saved");
    report->changed = kernel_layout(rewriter->arena, kernel, update, &rewriter->error);
    report->after = report->changed ? after : report->before;
    return report->changed;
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
