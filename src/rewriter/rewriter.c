#include "rewriter/rewriter.h"

#include "isa/memo.h"
#include "rewriter/passes/passes.h"
#include "rewriter/registers.h"

Cfg *find_graph(Rewriter *rewriter) {
    if (!rewriter->cfg && !rewriter->failed) {
        arena_free(rewriter->graph_arena);
        rewriter->cfg = NEW(rewriter->graph_arena, Cfg, 1);
        rewriter->failed =
            !cfg_build(rewriter->graph_arena, rewriter->kernel, rewriter->cfg, &rewriter->error);
    }
    return rewriter->failed ? NULL : rewriter->cfg;
}

Analysis *analyse(Rewriter *rewriter) {
    if (!rewriter->analysis && find_graph(rewriter)) {
        rewriter->analysis = NEW(rewriter->scratch, Analysis, 1);
        rewriter->failed = !analysis_build(rewriter->scratch, rewriter->kernel, rewriter->cfg,
                                           rewriter->analysis, &rewriter->error);
    }
    return rewriter->failed ? NULL : rewriter->analysis;
}

static void empty_scratch(Rewriter *rewriter) {
    rewriter->analysis = NULL;
    rewriter->frame = NULL;
    rewriter->copies = NULL;
    rewriter->opcodes = NULL;
    rewriter->reads = (ReadLists){0};
    arena_free(rewriter->scratch);
}

void forget_analysis(Rewriter *rewriter) {
    rewriter->cfg = NULL;
    empty_scratch(rewriter);
}

bool commit(Rewriter *rewriter, Edit *edit) {
    if (!edit_commit(edit))
        return false;
    if (rewriter->cfg && !edit_move_blocks(edit, rewriter->graph_arena, rewriter->cfg))
        rewriter->cfg = NULL;
    empty_scratch(rewriter);
    return true;
}

#define COPY_VEC(arena, vec)                                                                                 \
    ((vec)->items = arena_copy(arena, (vec)->items, (vec)->count * sizeof *(vec)->items),                    \
     (vec)->capacity = (vec)->count)

static Kernel copy_kernel(Arena *arena, Kernel kernel) {
    COPY_VEC(arena, &kernel.code);
    COPY_VEC(arena, &kernel.places);
    COPY_VEC(arena, &kernel.jump_tables);
    VEC_EACH (table, &kernel.jump_tables)
        COPY_VEC(arena, &table->targets);
    return kernel;
}

Kernel snapshot(const Rewriter *rewriter) {
    return copy_kernel(rewriter->arena, *rewriter->kernel);
}

void restore(Rewriter *rewriter, const Kernel *saved) {
    *rewriter->kernel = copy_kernel(rewriter->arena, *saved);
    forget_analysis(rewriter);
}

unsigned first_temporary(const Rewriter *rewriter) {
    const Kernel *kernel = rewriter->kernel;
    unsigned named = kernel_register_count(kernel) - kernel->arch->reserved_registers;
    return (unsigned)align_up(MAX(named, STACK_POINTER + 1U), 4);
}

bool settle(Rewriter *rewriter, uint32_t register_limit) {
    simplify(rewriter);
    if (!fit_registers(rewriter, register_limit))
        return false;
    Resources *resources = &rewriter->kernel->resources;
    uint32_t needed = kernel_register_count(rewriter->kernel);
    resources->registers = MAX(resources->registers, needed);
    return true;
}

Finding *add_finding(Rewriter *rewriter, Pass pass, int32_t index, const char *fault,
                     const char *source_fix) {
    const Instruction *code = rewriter->kernel->code.items;
    while (index > 0 && code[index].origin == NO_ORIGIN)
        index--;
    uint32_t offset = code[index].origin == NO_ORIGIN ? 0 : code[index].origin;
    VEC_PUSH(
        rewriter->arena, rewriter->findings,
        (Finding){.pass = pass, .offset = offset, .fault = fault, .outcome = "", .source_fix = source_fix});
    return &rewriter->findings->items[rewriter->findings->count - 1];
}

bool fixed_more_than_copies(const Findings *findings) {
    VEC_EACH (finding, findings)
        if (finding->fixed && finding->pass != PASS_REPACK)
            return true;
    return false;
}

uint32_t count_instructions(const Kernel *kernel) {
    uint32_t count = 0;
    VEC_EACH (instruction, &kernel->code)
        count += instruction->opcode != OP_NOP;
    return count;
}
