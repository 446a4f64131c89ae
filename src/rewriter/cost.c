#include "rewriter/cost.h"

#include <math.h>

#include "rewriter/analysis/dependence.h"
#include "rewriter/target/launch.h"

static const double SLOW_PATH_SHARE = 1e-4;
static const double COST_ISSUE = 0.3, COST_GLOBAL = 4;
// Local stores are written through to L2, one sector for each distinct word; loads mostly hit in L1.
static const double LOCAL_LOAD = 1.5, LOCAL_LOAD_SPREAD = 0.3, LOCAL_STORE = 6, LOCAL_STORE_SPREAD = 4.5;
// An instruction that goes has often only filled a slot in which its warp would have waited anyway.
static const double REMOVAL_YIELD = 0.5;
enum { SMALL_TABLE_WORDS = 8 };

static bool enters_slow_path(const Analysis *analysis, const Block *block) {
    if (block->predecessors.count != 1)
        return false;
    const Block *before = &analysis->cfg.blocks.items[block->predecessors.items[0]];
    const Value *condition = value_of(analysis, branch_condition(analysis, before));
    bool when_huge, is_taken = before->end != block->first;
    return condition->kind == VALUE_RESULT &&
           tests_for_huge_argument(analysis->kernel, &analysis->kernel->code.items[condition->site],
                                   &when_huge) &&
           when_huge == (is_taken != analysis->kernel->code.items[before->end - 1].guard_negated);
}

static double *find_frequencies(const Analysis *analysis) {
    const Cfg *cfg = &analysis->cfg;
    double *frequency = NEW(analysis->arena, double, cfg->blocks.count);
    bool *is_cold = NEW(analysis->arena, bool, cfg->blocks.count);
    VEC_EACH (number, &cfg->order) {
        const Block *block = &cfg->blocks.items[*number];
        // Predecessors later in the order close loops, and count as cold until they are seen.
        is_cold[*number] = *number != 0;
        VEC_EACH (predecessor, &block->predecessors)
            is_cold[*number] &= is_cold[*predecessor] || frequency[*predecessor] == 0;
        is_cold[*number] |= enters_slow_path(analysis, block);
        frequency[*number] = loop_frequency(block) * (is_cold[*number] ? SLOW_PATH_SHARE : 1);
    }
    return frequency;
}

static void mark_results(const Values *values, int32_t index, bool *marked) {
    memset(marked + values->first_result[index], true,
           values->first_result[index + 1] - values->first_result[index]);
}

static ValueId address_of(const Analysis *analysis, int32_t index, const MemoryAccess *access) {
    return operand_value(&analysis->values, index, access->address, 0);
}

double distinct_places(const Costs *costs, const FrameAccess *access) {
    if (!is_indexed(access) ||
        !costs->varies[address_of(costs->frame->analysis, access->index, &access->memory)])
        return 1;
    double places = place_count(access);
    return places * (1 - pow(1 - 1 / places, WARP_LANES));
}

double local_cost(const Costs *costs, const FrameAccess *access, uint32_t first, uint32_t end) {
    if (access->first / 4 >= end || end_word(access) <= first)
        return 0;
    uint32_t words =
        is_indexed(access) ? words_of(access) : MIN(end, end_word(access)) - MAX(first, access->first / 4);
    uint32_t reach = end_word(access) - access->first / 4;
    double others = MIN(distinct_places(costs, access), reach) - 1;
    return frequency_of(costs, access) * words *
           (access->memory.is_store ? LOCAL_STORE + LOCAL_STORE_SPREAD * others
                                    : LOCAL_LOAD + LOCAL_LOAD_SPREAD * others);
}

static bool is_global(const Instruction *instruction, MemoryAccess *access) {
    return describe_access(instruction, access) &&
           (access->space == SPACE_GLOBAL || access->space == SPACE_GENERIC);
}

static double cost_of_instruction(const Instruction *instruction) {
    MemoryAccess access;
    return is_global(instruction, &access) ? COST_GLOBAL : COST_ISSUE;
}

double base_cost(const Analysis *analysis) {
    const double *frequency = find_frequencies(analysis);
    double total = 0;
    for (int32_t index = 0; index < (int32_t)analysis->kernel->code.count; index++) {
        const Instruction *instruction = &analysis->kernel->code.items[index];
        double cost = instruction->opcode == OP_NOP ? 0 : cost_of_instruction(instruction);
        MemoryAccess access;
        if (uses_local_memory(instruction) && describe_access(instruction, &access))
            cost += ceil(access.bytes / 4.0) * (access.is_store ? LOCAL_STORE : LOCAL_LOAD);
        total += frequency[analysis->cfg.block_of[index]] * cost;
    }
    return total;
}

double gain_of_fewer_instructions(double cost_before, double cost_after) {
    return cost_after < cost_before ? REMOVAL_YIELD * (cost_before - cost_after) / cost_before : 0;
}

static Costs costs_build(const Frame *frame) {
    const Analysis *analysis = frame->analysis;
    Costs costs = {frame, find_frequencies(analysis), NEW(analysis->arena, bool, analysis->values.all.count),
                   0};
    for (int32_t index = 0; index < (int32_t)analysis->kernel->code.count; index++) {
        const Instruction *instruction = &analysis->kernel->code.items[index];
        if (reads_thread_identity(instruction) || uses_local_memory(instruction) ||
            instruction->form->unit == UNIT_ATOMIC)
            mark_results(&analysis->values, index, costs.varies);
        costs.total += costs.frequency[analysis->cfg.block_of[index]] * cost_of_instruction(instruction);
    }
    ValueList addresses = {0};
    VEC_EACH (access, &frame->accesses)
        if (is_indexed(access))
            VEC_PUSH(analysis->arena, &addresses, address_of(analysis, access->index, &access->memory));
    mark_dependents(analysis, costs.varies, &addresses, true);
    VEC_EACH (access, &frame->accesses)
        costs.total += local_cost(&costs, access, 0, frame->words);
    return costs;
}

const Costs *costs_of(Frame *frame) {
    if (!frame->costs) {
        Costs costs = costs_build(frame);
        frame->costs = arena_copy(frame->analysis->arena, &costs, sizeof costs);
    }
    return frame->costs;
}

static bool steers_global_loads(const Frame *frame, const FrameArray *array) {
    const Analysis *analysis = frame->analysis;
    ValueList addresses = {0};
    VEC_EACH (block, &analysis->cfg.blocks)
        for (int32_t index = block->first; block->loop_depth && index < block->end; index++) {
            MemoryAccess access;
            if (is_global(&analysis->kernel->code.items[index], &access) && !access.is_store)
                VEC_PUSH(analysis->arena, &addresses, address_of(analysis, index, &access));
        }
    if (!addresses.count)
        return false;
    bool *loaded = NEW(analysis->arena, bool, analysis->values.all.count);
    VEC_EACH (access, &frame->accesses)
        if (is_indexed(access) && &frame->arrays.items[frame->array_of[access->first / 4]] == array)
            mark_results(&analysis->values, access->index, loaded);
    mark_dependents(analysis, loaded, &addresses, false);
    VEC_EACH (address, &addresses)
        if (loaded[*address])
            return true;
    return false;
}

const char *reason_to_stay(const Costs *costs, const FrameArray *array) {
    if (!array->has_indexed_store && array->smallest_access < 4 &&
        array->end_word - array->first_word <= SMALL_TABLE_WORDS)
        return "a small read-only table of bytes stays in L1 and spreads over few words";
    if (array->has_indexed_store && steers_global_loads(costs->frame, array))
        return "it steers global loads in a loop, as a traversal stack does; those set the pace and need the "
               "cache";
    return NULL;
}

double occupancy_penalty(uint32_t warps_before, uint32_t warps_after) {
    return pow((double)warps_before / warps_after, 0.4);
}
