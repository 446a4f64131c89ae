#include "rewriter/analysis/forecast.h"

uint32_t *number_insts(Arena *arena, const Function *function) {
    uint32_t *numbers = NEW(arena, uint32_t, function->inst_count), count = 0;
    EACH_BLOCK (block, function)
        EACH_INST (inst, block)
            numbers[inst->id] = count++;
    return numbers;
}

double insts_run(const Function *function) {
    double run = 0;
    EACH_BLOCK (block, function)
        EACH_INST (inst, block)
            run += inst->op == IR_PHI || inst->op == IR_ENTRY ? 0 : block_frequency(block);
    return run;
}

uint32_t values_allowed(const Function *function, const Target *target) {
    uint32_t values = registers_for_values(function, function->register_budget);
    return values - MIN(values, target->register_margin);
}

Forecast forecast_begin(Arena *arena, const Function *function, const Pressures *pressures,
                        const uint32_t *numbers) {
    return (Forecast){function, pressures, numbers, NEW(arena, int32_t, function->inst_count + 1)};
}

bool forecast_fits(const Forecast *forecast, uint32_t allowed) {
    int32_t more = 0;
    EACH_BLOCK (block, forecast->function)
        EACH_INST (inst, block) {
            more += forecast->steps[forecast->numbers[inst->id]];
            if (more > 0 && forecast->pressures->at[inst->id].general + more > allowed)
                return false;
        }
    return true;
}
