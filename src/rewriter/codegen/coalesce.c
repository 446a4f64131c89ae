#include "rewriter/codegen/coalesce.h"

// The compiler may have tuned the bank of a register that it uses often, so that one stays.
enum { MOST_HINTED_ACCESSES = 16, MOST_ACCESSES = 64, DEEPEST_LOOP = 4 };

bool is_coalescible(const Inst *inst, const LoweringOptions *options) {
    return is_plain_copy(inst) && is_allocated(inst->results[0]) &&
           inst->args[0].value->file == inst->results[0]->file && (options->coalesces || !inst->machine);
}

// Whether nothing but `host` takes the registers that the bundle would have at `base`.
static bool has_room(const RegisterFile *file, const Bundle *bundle, int base, const Bundle *host) {
    VEC_EACH (range, &bundle->ranges)
        for (uint32_t point = range->from; point < range->to; point++) {
            if (!is_taken(file, base + range->lane, point))
                continue;
            const LiveRange *hosts = range_after(host, base + range->lane - host->base, point);
            if (!hosts || hosts->from > point)
                return false;
            point = hosts->to - 1;
        }
    return true;
}

static bool try_move(Arena *arena, RegisterFile *file, const Member *moving, const Member *staying,
                     bool minds_hints) {
    Bundle *bundle = moving->bundle, *host = staying->bundle;
    int shift = staying->lane - moving->lane, base = host->base + shift;
    unsigned most = minds_hints && bundle->hint != NO_BASE ? MOST_HINTED_ACCESSES : MOST_ACCESSES;
    if (bundle->accesses > most || !is_allowed(file, bundle, base) || !can_merge(host, bundle, shift))
        return false;
    vacate(file, bundle);
    bool fits = has_room(file, bundle, base, host);
    bundle->base = fits ? base : bundle->base;
    occupy(file, bundle);
    if (fits)
        merge_bundles(arena, host, bundle, shift);
    return fits;
}

static void coalesce_copy(Bundles *bundles, RegisterFile *files, const Inst *copy,
                          const LoweringOptions *options) {
    const Member *to = &bundles->members[copy->results[0]->id],
                 *from = &bundles->members[copy->args[0].value->id];
    if (!from->bundle || from->bundle == to->bundle || from->bundle->base == NO_BASE ||
        to->bundle->base == NO_BASE)
        return;
    RegisterFile *file = &files[to->bundle->file];
    const Member *lesser = to->bundle->accesses <= from->bundle->accesses ? to : from,
                 *greater = lesser == to ? from : to;
    bool minds_hints = copy->machine && !options->ignores_hints;
    if (!try_move(bundles->arena, file, lesser, greater, minds_hints))
        try_move(bundles->arena, file, greater, lesser, minds_hints);
}

static int general_registers_in_use(const Bundles *bundles) {
    int count = 0;
    EACH_BLOCK (block, bundles->function)
        EACH_INST (inst, block)
            EACH_RESULT (result, inst) {
                const Bundle *bundle =
                    result->file == FILE_GENERAL ? bundles->members[result->id].bundle : NULL;
                if (bundle && bundle->base != NO_BASE)
                    count = MAX(count, bundle->base + bundle->high + 1);
            }
    return count;
}

// One copy is not worth a further register, so the file ends where its use does.
void coalesce_copies(Bundles *bundles, RegisterFile *files, const LoweringOptions *options) {
    const Function *function = bundles->function;
    int paid_for = (int)function->resources.registers - (int)function->arch->reserved_registers;
    files[FILE_GENERAL].count =
        MIN(files[FILE_GENERAL].count, MAX(paid_for, general_registers_in_use(bundles)));
    for (unsigned depth = DEEPEST_LOOP + 1; depth-- > 0;)
        EACH_BLOCK (block, bundles->function)
            if (MIN(block->loop_depth, (unsigned)DEEPEST_LOOP) == depth)
                EACH_INST (inst, block)
                    if (is_coalescible(inst, options))
                        coalesce_copy(bundles, files, inst, options);
}
