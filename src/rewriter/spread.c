// The compiler reuses a register as soon as its order of instructions allows, which ties that order down.
#include "rewriter/spread.h"

#include "base/bits.h"
#include "rewriter/room.h"
#include "rewriter/target/memory.h"

// In points, two to an instruction: how early a load may want to start, and the slack worth seeking for
// others.
enum { LOAD_LEAD = 256, SLACK = 12, MAX_ADDRESS_DEPTH = 4 };

typedef struct {
    Webs *webs;
    const Block *block;
} Spreader;

static bool try_free_place(Webs *webs, Web *web, const uint64_t *free, int distance) {
    for (int reg = web->lowest + distance; reg <= web->highest + distance; reg++)
        if (reg >= (int)webs->register_count || !bits_hold(free, (unsigned)reg))
            return false;
    return try_place(webs, web, distance, webs->register_count);
}

// Finds the web registers that are also free for `lead` points before it, and keeps them so if `reserve`.
static bool give_room(Spreader *spreader, Web *web, uint32_t lead, uint32_t trail, bool reserve) {
    Webs *webs = spreader->webs;
    if (web->frozen)
        return true;
    trace_web(webs, web);
    if (web->spans_blocks || !web->lifetime_count)
        return true;
    Lifetime span = {.start = UINT32_MAX};
    for (uint32_t i = 0; i < web->lifetime_count; i++) {
        span.start = MIN(span.start, web->lifetimes[i].start);
        span.end = MAX(span.end, web->lifetimes[i].end);
    }
    span.start -= MIN(lead, span.start - 2 * (uint32_t)spreader->block->first);
    span.end = MIN(span.end + trail, 2 * (uint32_t)spreader->block->end - 1);
    visit_web(webs, web, 0, VACATE);
    uint64_t free[REGISTER_SET_WORDS];
    find_free_registers(webs, &span, free);
    // Its own place first, then those of the same bank.
    bool placed = try_free_place(webs, web, free, 0);
    for (int step = MAX(web->alignment, 2); !placed && step >= web->alignment; step /= 2)
        EACH_BIT (reg, free, REGISTER_SET_WORDS)
            placed = placed || (!((reg - web->lowest) & (step - 1)) &&
                                try_free_place(webs, web, free, (int)reg - web->lowest));
    for (int reg = web->lowest; placed && reserve && reg <= web->highest; reg++)
        reserve_points(webs, (unsigned)(reg + web->distance), &span);
    if (placed)
        return web->frozen = true;
    visit_web(webs, web, 0, OCCUPY);
    return false;
}

// The instruction's result, and what in the block computes its operands.
static void free_to_start_early(Spreader *spreader, int32_t index, unsigned depth) {
    const Analysis *analysis = spreader->webs->analysis;
    const Values *values = &analysis->values;
    ValueId result = register_result(values, index);
    if (!result || !is_register(value_of(analysis, result)->location) ||
        !give_room(spreader, web_of(spreader->webs, result), LOAD_LEAD, 0, true) ||
        depth == MAX_ADDRESS_DEPTH)
        return;
    EACH_READ (read, values, index) {
        const Value *input = value_of(analysis, read->value);
        if (input->kind == VALUE_RESULT && input->site >= spreader->block->first && input->site < index &&
            is_pure(&analysis->kernel->code.items[input->site]))
            free_to_start_early(spreader, input->site, depth + 1);
    }
}

static bool has_new_code(const Kernel *kernel, int32_t first, int32_t end) {
    for (int32_t index = first; index < end; index++)
        if (kernel->code.items[index].origin == NO_ORIGIN)
            return true;
    return false;
}

static void spread_block(Spreader *spreader) {
    const Analysis *analysis = spreader->webs->analysis;
    const Instruction *code = analysis->kernel->code.items;
    const Block *block = spreader->block;

    for (int32_t index = block->first; index < block->end; index++) {
        MemoryAccess access;
        if (describe_access(&code[index], &access) && !access.is_store && access.space <= SPACE_GLOBAL)
            free_to_start_early(spreader, index, 0);
    }
    for (ValueId id = analysis->values.first_result[block->first];
         id < analysis->values.first_result[block->end]; id++)
        if (is_register(value_of(analysis, id)->location))
            give_room(spreader, web_of(spreader->webs, id), SLACK, SLACK / 2, false);
}

uint32_t spreading_limit(const Rewriter *rewriter) {
    const Kernel *kernel = rewriter->kernel;
    // A few more registers do nearly all that can be done.
    uint32_t limit = MIN((uint32_t)align_up(kernel->resources.registers + 1, 16), rewriter->register_budget);
    return limit > kernel->arch->reserved_registers && has_new_code(kernel, 0, (int32_t)kernel->code.count)
               ? limit
               : 0;
}

void spread_webs(Webs *webs) {
    const Cfg *cfg = &webs->analysis->cfg;
    VEC_EACH (number, &cfg->order) {
        const Block *block = &cfg->blocks.items[*number];
        if (has_new_code(webs->analysis->kernel, block->first, block->end))
            spread_block(&(Spreader){webs, block});
    }
}
