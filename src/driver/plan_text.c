#include "driver/plan_text.h"

#include "base/text.h"
#include "driver/settings.h"

static const char *join_passes(Arena *arena, uint32_t passes, const char *prefix) {
    Text text = {.arena = arena};
    for (Pass pass = 0; pass < PASS_COUNT; pass++)
        if (passes >> pass & 1)
            text_printf(&text, "%s%s%s", text.size ? "," : "", prefix, pass_name(pass));
    return text_string(&text);
}

const char *pass_list_text(Arena *arena, uint32_t passes) {
    if (!passes || passes == ALL_PASSES)
        return passes ? "all" : "none";
    bool most_are_on = 2 * __builtin_popcount(passes) > PASS_COUNT;
    return most_are_on ? join_passes(arena, ALL_PASSES & ~passes, "-") : join_passes(arena, passes, "");
}

const char *block_text(Arena *arena, const LaunchContract *contract) {
    const uint32_t *block = contract->block;
    if (contract->declared_block)
        return "auto";
    return block[1] ? arena_printf(arena, "%ux%ux%u", block[0], block[1], block[2])
                    : arena_printf(arena, "%u", block[0]);
}

const char *plan_options_text(Arena *arena, const RewritePlan *plan) {
    const LaunchContract *contract = &plan->contract;
    Text text = {.arena = arena};
    if (plan->passes != ALL_PASSES)
        text_printf(&text, " --passes %s", pass_list_text(arena, plan->passes));
    if (plan->forced)
        text_printf(&text, " --force %s", pass_list_text(arena, plan->forced));
    if (has_block_hint(contract))
        text_printf(&text, " --block %s", block_text(arena, contract));
    if (contract->promises_dynamic_shared)
        text_printf(&text, " --dynamic-shared %u", contract->dynamic_shared_bytes);
    if (contract->cooperative)
        text_puts(&text, " --cooperative");
    return text.size ? text.data + 1 : "";
}
