#include "rewriter/rewrite.h"

#include <math.h>

#include "decoder/section.h"
#include "encoder/layout.h"
#include "flow/lift.h"
#include "hazard/check.h"
#include "hazard/control.h"
#include "hazard/schedule.h"
#include "rewriter/budget.h"
#include "rewriter/codegen/lower.h"
#include "rewriter/lift/lift.h"
#include "rewriter/pipeline.h"
#include "rewriter/regression.h"
#include "rewriter/versions.h"

static const double SMALL_GAIN = 0.05;
// Passes only estimate how many registers their work needs. When the allocator finds that it needs more, they
// run again and leave this many unused.
static const uint32_t REGISTER_MARGINS[] = {0, 1, 2, 4};

typedef struct {
    Arena *arena;
    const RewritePlan *plan;
    Kernel original;
    Cfg cfg; // the original's
    Error error;
} Rewriter;

// One run of the passes, and the code that came of it.
typedef struct {
    Pipeline pipeline;
    bool has_code; // false when there was nothing to gain
    Kernel kernel;
    Cfg cfg;
} Version;

static bool is_supported(const Kernel *kernel, Error *error) {
    if (kernel->resources.registers > RZ + kernel->arch->reserved_registers)
        return FAIL(error, SASSFIX_UNSUPPORTED, "it claims %u registers, which no GPU has",
                    kernel->resources.registers);
    VEC_EACH (instruction, &kernel->code) {
        if (instruction->opcode == OP_USETMAXREG)
            return FAIL(error, SASSFIX_UNSUPPORTED, "it changes its register count while it runs");
        if (instruction->opcode == OP_WARPGROUP)
            return FAIL(error, SASSFIX_UNSUPPORTED,
                        "its warpgroup matrix operations use registers in the background");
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
    const Kernel *kernel = &rewriter->original;
    // Kepler's hardware minds every hazard but those of the texture unit.
    bool stalls_matter = kernel->arch->family >= FAMILY_MAXWELL;
    if (!stalls_matter && !uses_texture_unit(kernel))
        return true;
    Hazards hazards = hazard_check(rewriter->arena, kernel, &rewriter->cfg);
    VEC_EACH (hazard, &hazards)
        if (hazard->kind == HAZARD_WAIT || (hazard->kind == HAZARD_STALL && stalls_matter))
            return FAIL(&rewriter->error, SASSFIX_UNSUPPORTED, "it fails the hazard check as it is: %s",
                        hazard->message);
    return true;
}

static bool result_is_sound(Rewriter *rewriter, const Kernel *kernel) {
    Cfg cfg;
    if (!cfg_build(rewriter->arena, kernel, &cfg, &rewriter->error))
        return false;
    Hazards hazards = hazard_check(rewriter->arena, kernel, &cfg);
    return !hazards.count || FAIL(&rewriter->error, SASSFIX_UNSUPPORTED,
                                  "the result failed the hazard check: %s", hazards.items[0].message);
}

// Whether it mends a fault, and does more than tidy the compiler's code.
static bool is_substantial(const Pipeline *pipeline) {
    return passes_that_acted(&pipeline->remarks.findings) & ~SCALAR_PASSES;
}

static bool is_demanded(const Pipeline *pipeline) {
    const RewritePlan *plan = pipeline->target.plan;
    return plan->reallocate || passes_that_acted(&pipeline->remarks.findings) & plan->forced;
}

// Whether the user wants the rewrite however little it promises.
static bool takes_any_gain(const Pipeline *pipeline) {
    return is_demanded(pipeline) || pipeline->target.plan->min_gain <= 0;
}

static bool decline(Pipeline *pipeline, Error *error) {
    VEC_EACH (finding, &pipeline->remarks.findings)
        finding->declined |= finding->fixed;
    // Rounded down, so that it never reads as the limit itself.
    return FAIL(error, SASSFIX_UNSUPPORTED, "it would gain about %.1f%%, less than --min-gain %g",
                floor(1000 * promised_gain(&pipeline->remarks.findings)) / 10,
                100 * pipeline->target.plan->min_gain);
}

// Most kernels are spared lowering, as their fixes would not be enough even if the allocator removed every
// copy.
static bool is_worth_lowering(const Pipeline *pipeline) {
    const RewritePlan *plan = pipeline->target.plan;
    double copies =
        is_enabled(plan, PASS_REPACK) ? most_gain_from_copies(&pipeline->gains, pipeline->function) : 0;
    if (is_demanded(pipeline) ||
        (copies > 0 && (is_forced(&pipeline->target, PASS_REPACK) || has_needless_copy(pipeline->function))))
        return true;
    const Findings *findings = &pipeline->remarks.findings;
    return (copies > 0 || passes_that_acted(findings)) && promised_gain(findings) + copies >= plan->min_gain;
}

static bool optimise(Rewriter *rewriter, uint32_t register_margin, bool may_assume_alignment,
                     Pipeline *pipeline) {
    Arena *arena = rewriter->arena;
    *pipeline = (Pipeline){.remarks.arena = arena, .listing.arena = arena};
    if (!lift_function(arena, &rewriter->original, &rewriter->cfg, &pipeline->function, &rewriter->error))
        return false;
    Function *function = pipeline->function;
    pipeline->target = target_for(function, &rewriter->cfg, rewriter->plan);
    pipeline->target.register_margin = register_margin;
    pipeline->target.may_assume_alignment = may_assume_alignment;
    function->register_budget = initial_register_budget(&pipeline->target, &function->resources);
    return run_passes(pipeline, &rewriter->error);
}

static bool lower(Rewriter *rewriter, Version *version) {
    const RewritePlan *plan = rewriter->plan;
    Pipeline *pipeline = &version->pipeline;
    Function *function = pipeline->function;
    bool reallocates = plan->reallocate;
    if (reallocates) // a pass may have traded warps for registers
        function->register_budget =
            MIN(function->register_budget,
                initial_register_budget(&pipeline->target, &rewriter->original.resources));
    LoweringOptions options = {.coalesces = is_substantial(pipeline) || is_enabled(plan, PASS_REPACK),
                               .spreads = reallocates ||
                                          (is_substantial(pipeline) && is_enabled(plan, PASS_SCHEDULE)),
                               .ignores_hints = reallocates,
                               .may_spill = reallocates};
    version->has_code = lower_function(function, &options, &version->kernel, &rewriter->error) &&
                        cfg_build(rewriter->arena, &version->kernel, &version->cfg, &rewriter->error);
    if (version->has_code)
        credit_allocator(&pipeline->gains, function, &version->kernel, plan, &pipeline->remarks);
    return version->has_code;
}

// Succeeds with no code when there is too little to gain.
static bool compile(Rewriter *rewriter, uint32_t least_margin, bool may_assume_alignment, Version *version) {
    ArenaMark start = arena_mark(rewriter->arena);
    for (size_t attempt = 0; attempt < COUNT_OF(REGISTER_MARGINS); attempt++) {
        if (REGISTER_MARGINS[attempt] < least_margin)
            continue;
        arena_rewind(rewriter->arena, start);
        if (!optimise(rewriter, REGISTER_MARGINS[attempt], may_assume_alignment, &version->pipeline))
            return false;
        if (!is_worth_lowering(&version->pipeline) || lower(rewriter, version))
            return true;
        if (rewriter->error.status != SASSFIX_TOO_LARGE)
            return false;
    }
    return false;
}

static bool promises_enough(Rewriter *rewriter, Version *version) {
    Pipeline *pipeline = &version->pipeline;
    double gain = promised_gain(&pipeline->remarks.findings);
    if (is_demanded(pipeline))
        return true;
    if (!version->has_code || gain < rewriter->plan->min_gain)
        return decline(pipeline, &rewriter->error);
    return gain > 0 || is_substantial(pipeline) ||
           count_instructions(&version->kernel) < count_instructions(&rewriter->original) ||
           FAIL(&rewriter->error, SASSFIX_UNSUPPORTED,
                "the copies that it would need cost as much as was saved");
}

static bool count_registers(Rewriter *rewriter, Version *version) {
    const Function *function = version->pipeline.function;
    uint32_t claimed = rewriter->original.resources.registers,
             ceiling = version->pipeline.target.register_ceiling;
    uint32_t needed_before = kernel_register_count(&rewriter->original),
             needed = kernel_register_count(&version->kernel);
    // The compiler's margin stays, in case it had a reason.
    uint32_t count =
        function->shares_registers ? claimed : MIN(claimed, needed + claimed - MIN(claimed, needed_before));
    if (rewriter->plan->reallocate && !function->shares_registers)
        count = MIN(count, function->register_budget);
    version->kernel.resources.registers = MAX(count, needed);
    return needed <= MAX(ceiling, needed_before) ||
           FAIL(&rewriter->error, SASSFIX_UNSUPPORTED, "it would need %u registers, and may have %u", needed,
                ceiling);
}

static bool rebuild_timing(Rewriter *rewriter, Version *version) {
    Kernel *kernel = &version->kernel;
    if (rewriter->plan->reallocate) // every block counts as changed
        VEC_EACH (block, &version->cfg.blocks)
            kernel->code.items[block->first].marks |= block->reachable ? INSTRUCTION_AFTER_GAP : 0;
    if (rewriter->plan->reallocate || is_enabled(rewriter->plan, PASS_SCHEDULE))
        schedule_blocks(rewriter->arena, kernel, &version->cfg);
    return control_rebuild(rewriter->arena, kernel, &version->cfg, &rewriter->error);
}

// Times the new code, unless it then proves to risk more than it gains.
static bool finish_code(Rewriter *rewriter, Version *version) {
    const Pipeline *pipeline = &version->pipeline;
    const Kernel *kernel = &version->kernel, *original = &rewriter->original;
    bool is_minor = !takes_any_gain(pipeline) && promised_gain(&pipeline->remarks.findings) < SMALL_GAIN;
    if (!count_registers(rewriter, version))
        return false;
    if (is_minor && disturbs_tuned_loop(kernel, &version->cfg))
        return FAIL(&rewriter->error, SASSFIX_UNSUPPORTED,
                    "so small a gain is not worth disturbing its tuned arithmetic loop");
    if (!rebuild_timing(rewriter, version))
        return false;
    if (takes_any_gain(pipeline) || is_substantial(pipeline))
        return true;
    if (is_minor && weighted_stalls(kernel, &version->cfg) > weighted_stalls(original, &rewriter->cfg))
        return FAIL(&rewriter->error, SASSFIX_UNSUPPORTED,
                    "with fewer instructions it would stall for longer");
    return count_instructions(kernel) < count_instructions(original) ||
           FAIL(&rewriter->error, SASSFIX_UNSUPPORTED,
                "the waits that it would need cost as much as was saved");
}

static bool add_entry_tests(Rewriter *rewriter, Version *version) {
    const Assumptions *assumptions = &version->pipeline.function->assumptions;
    if (!has_assumptions(assumptions))
        return true;
    if (!prepend_tests(&version->kernel, assumptions))
        return FAIL(&rewriter->error, SASSFIX_UNSUPPORTED, "its entry test cannot be encoded");
    return cfg_build(rewriter->arena, &version->kernel, &version->cfg, &rewriter->error);
}

// The code for pointers that fail the first version's test: what the other passes make, or else the original.
static const Kernel *compile_for_misaligned(Rewriter *rewriter, const Pipeline *first) {
    if (!(passes_that_acted(&first->remarks.findings) & ~SCALAR_PASSES & ~(1U << PASS_MERGE)))
        return &rewriter->original;
    Version *version = NEW(rewriter->arena, Version, 1);
    bool is_usable = compile(rewriter, first->target.register_margin, false, version) && version->has_code &&
                     is_substantial(&version->pipeline) &&
                     can_stand_behind(version->pipeline.function, first->function) &&
                     count_registers(rewriter, version) && rebuild_timing(rewriter, version);
    return is_usable ? &version->kernel : &rewriter->original;
}

// The original joins the new code only now, so that it keeps every instruction and control code.
static bool add_fallbacks(Rewriter *rewriter, Version *version) {
    const Assumptions *assumptions = &version->pipeline.function->assumptions;
    return append_fallbacks(&version->kernel, assumptions->block[0] ? &rewriter->original : NULL,
                            assumptions->pointer_count ? compile_for_misaligned(rewriter, &version->pipeline)
                                                       : NULL) ||
           FAIL(&rewriter->error, SASSFIX_UNSUPPORTED,
                "its constant bank has no room for a second jump table");
}

static bool rewrite(Rewriter *rewriter, Version *version, FunctionUpdate *update, RewriteReport *report) {
    const LaunchContract *contract = &rewriter->plan->contract;
    if (!is_supported(&rewriter->original, &rewriter->error) ||
        !cfg_build(rewriter->arena, &rewriter->original, &rewriter->cfg, &rewriter->error) ||
        !compile(rewriter, 0, true, version))
        return false;
    if (!passes_that_acted(&version->pipeline.remarks.findings) && !rewriter->plan->reallocate)
        return true;
    if (!promises_enough(rewriter, version) || !original_is_sound(rewriter) ||
        !add_entry_tests(rewriter, version) || !finish_code(rewriter, version))
        return false;
    Kernel *kernel = &version->kernel;
    KernelFigures after = measure_kernel(kernel, contract); // of what a launch that passes the tests runs
    if (!add_fallbacks(rewriter, version) || !result_is_sound(rewriter, kernel) ||
        !kernel_layout(rewriter->arena, kernel, update, &rewriter->error))
        return false;
    measure_resources(kernel, contract, &after);
    report->changed = true;
    report->after = after;
    report->kernel = *kernel;
    report->entry_test =
        describe_assumptions(rewriter->arena, kernel->function, &version->pipeline.function->assumptions);
    return true;
}

// Code that cannot be lifted still has figures, though they count the branch that pads it.
static void measure_unlifted(Arena *arena, const Arch *arch, const CubinFunction *function,
                             const LaunchContract *contract, RewriteReport *report) {
    if (function->code.size / arch->word_bytes > MAX_KERNEL_INSTRUCTIONS)
        return;
    Kernel flat = {.arch = arch, .resources = function->resources};
    decode_section(arena, arch, function->code, &flat.code);
    report->before = report->after = measure_kernel(&flat, contract);
}

void rewrite_function(Arena *arena, const Cubin *cubin, const CubinFunction *function,
                      const RewritePlan *plan, FunctionUpdate *update, RewriteReport *report) {
    *update = (FunctionUpdate){0};
    *report =
        (RewriteReport){.before.resources = function->resources, .after.resources = function->resources};
    Rewriter rewriter = {arena, plan, .error = {SASSFIX_OK, ""}};
    Version version = {0};
    const Arch *arch = arch_find(cubin->sm);
    bool succeeded = arch ? kernel_lift(arena, arch, function, &rewriter.original, &rewriter.error)
                          : FAIL(&rewriter.error, SASSFIX_UNSUPPORTED, "sm_%d is not supported", cubin->sm);
    if (succeeded) {
        report->kernel = rewriter.original;
        report->before = report->after = measure_kernel(&rewriter.original, &plan->contract);
        succeeded = !(plan->passes || plan->reallocate || plan->print_after) ||
                    rewrite(&rewriter, &version, update, report);
    } else if (arch) {
        measure_unlifted(arena, arch, function, &plan->contract, report);
    }
    report->findings = version.pipeline.remarks.findings;
    report->ir = version.pipeline.listing.data;
    if (succeeded)
        return;
    *update = (FunctionUpdate){0};
    report->refusal = arena_printf(arena, "%s", rewriter.error.message);
    VEC_EACH (finding, &report->findings) {
        finding->outcome = finding->fixed ? report->refusal : finding->outcome;
        finding->fixed = false;
    }
}
