#include "rewriter/registers.h"

#include <stdlib.h>

#include "encoder/encode.h"
#include "encoder/layout.h"
#include "rewriter/analysis/liveness.h"
#include "rewriter/target/occupancy.h"

// Renaming a register with more accesses than this may upset the banks of a carefully tuned loop.
enum { MAX_TUNED_ACCESSES = 16 };

// Values that must be renamed together, by the same distance: the sides of phis, and tuples.
typedef struct {
    ValueId parent;
    uint32_t first_lifetime; // a list through Webs.next_lifetime, counted from 1
    uint32_t accesses, start;
    int16_t distance;
    uint8_t lowest, highest, alignment;
    bool frozen, spans_blocks;
} Web;

typedef struct {
    Rewriter *rewriter;
    const Analysis *analysis;
    Liveness liveness;
    Web *webs; // by value; valid at roots
    uint32_t *next_lifetime;
    uint64_t *busy; // by register, a bit for each point
    size_t words;
    unsigned register_count;
    unsigned compiler_registers; // those below this were in use before the pass added its temporaries
} Webs;

static Web *web_of(Webs *webs, ValueId id) {
    while (webs->webs[id].parent != id)
        id = webs->webs[id].parent = webs->webs[webs->webs[id].parent].parent;
    return &webs->webs[id];
}

static void unite(Webs *webs, ValueId a, ValueId b) {
    ValueId root = web_of(webs, a)->parent;
    web_of(webs, b)->parent = root;
}

static void unite_operands(Webs *webs, int32_t index) {
    const Values *values = &webs->analysis->values;
    ValueId in_operand[MAX_OPERANDS] = {0};
    for (const Read *read = values->reads.items + values->first_read[index];
         read < values->reads.items + values->first_read[index + 1]; read++) {
        if (!is_register(read->location) || read->operand >= MAX_OPERANDS)
            continue;
        if (in_operand[read->operand])
            unite(webs, in_operand[read->operand], read->value);
        in_operand[read->operand] = read->value;
    }
    for (ValueId id = values->first_result[index]; id < values->first_result[index + 1]; id++) {
        const Value *value = value_of(webs->analysis, id);
        if (!is_register(value->location) || value->operand >= MAX_OPERANDS)
            continue;
        if (in_operand[value->operand])
            unite(webs, in_operand[value->operand], id);
        in_operand[value->operand] = id;
        if (value->kind == VALUE_MERGE && webs->analysis->demanded[id])
            unite(webs, id, value->previous);
    }
}

static void note_access(Webs *webs, ValueId id, int32_t index, unsigned operand) {
    const Instruction *instruction = &webs->analysis->kernel->code.items[index];
    Location location = value_of(webs->analysis, id)->location;
    if (!is_register(location))
        return;
    Web *web = web_of(webs, id);
    web->accesses++;
    web->start = MIN(web->start, (uint32_t)index);
    web->lowest = (uint8_t)MIN(web->lowest, location);
    web->highest = (uint8_t)MAX(web->highest, location);
    unsigned width = operand < MAX_OPERANDS ? instruction->operands[operand].width : 0;
    web->alignment = (uint8_t)MAX(web->alignment, width > 2 ? 4 : width);
    // Pinned instructions have their registers named in attributes. A register that is read but holds
    // nothing on entry to a subroutine or a function may be part of a calling convention.
    web->frozen |= !width || instruction->marks & INSTRUCTION_PINNED ||
                   instruction->form->unit == UNIT_TENSOR || instruction->form->unit == UNIT_FLOW ||
                   (location == STACK_POINTER && webs->analysis->has_stack_pointer) ||
                   instruction->operands[operand].reg + width > RZ;
}

typedef enum { TEST, OCCUPY, VACATE } Action;

// For TEST, returns whether the points are all free.
static bool visit_points(uint64_t *points, const Lifetime *lifetime, Action action) {
    for (uint32_t word = lifetime->start / 64; word <= lifetime->end / 64; word++) {
        uint64_t mask = word == lifetime->start / 64 ? UINT64_MAX << lifetime->start % 64 : UINT64_MAX;
        mask &= word == lifetime->end / 64 ? low_mask(lifetime->end % 64 + 1) : UINT64_MAX;
        if (action == TEST && points[word] & mask)
            return false;
        points[word] = action == OCCUPY ? points[word] | mask : points[word] & ~mask;
    }
    return true;
}

static bool visit_web(Webs *webs, const Web *web, int distance, Action action) {
    for (uint32_t at = web->first_lifetime; at; at = webs->next_lifetime[at]) {
        const Lifetime *lifetime = &webs->liveness.lifetimes.items[at - 1];
        size_t reg = (size_t)(value_of(webs->analysis, lifetime->value)->location + distance);
        if (!visit_points(webs->busy + reg * webs->words, lifetime, action))
            return false;
    }
    return true;
}

static void find_webs(Webs *webs) {
    const Analysis *analysis = webs->analysis;
    const Values *values = &analysis->values;
    for (ValueId id = 0; id < values->all.count; id++)
        webs->webs[id] = (Web){.parent = id, .start = UINT32_MAX, .lowest = RZ, .alignment = 1};
    for (int32_t index = 0; index < (int32_t)analysis->kernel->code.count; index++)
        unite_operands(webs, index);
    for (ValueId phi = values->first_phi[0]; phi < values->all.count; phi++)
        for (size_t i = 0; analysis->demanded[phi] && i < phi_input_count(values, phi); i++)
            if (phi_input(values, phi, i))
                unite(webs, phi, phi_input(values, phi, i));
    VEC_EACH (read, &values->reads)
        note_access(webs, read->value, read->instruction, read->operand);
    for (ValueId id = values->first_result[0]; id < values->first_phi[0]; id++)
        note_access(webs, id, value_of(analysis, id)->site, value_of(analysis, id)->operand);
    for (unsigned slot = 0; !analysis->kernel->function->is_kernel && slot < values->slot_count; slot++)
        web_of(webs, slot + 1)->frozen = true; // the caller's arguments
}

static bool build_webs(Rewriter *rewriter, uint32_t limit, Webs *webs) {
    const Analysis *analysis = analyse(rewriter);
    if (!analysis)
        return false;
    const Kernel *kernel = rewriter->kernel;
    Arena *arena = rewriter->scratch;
    *webs = (Webs){rewriter, analysis, .words = kernel->code.count / 32 + 1};
    webs->register_count = MAX(limit, kernel_register_count(kernel)) - kernel->arch->reserved_registers;
    webs->compiler_registers =
        kernel->resources.registers - MIN(kernel->resources.registers, kernel->arch->reserved_registers);
    liveness_build(analysis, &webs->liveness);
    webs->webs = NEW_RAW(arena, Web, analysis->values.all.count);
    find_webs(webs);
    webs->busy = NEW(arena, uint64_t, (webs->register_count + STACK_POINTER + 1) * webs->words);
    webs->next_lifetime = NEW_RAW(arena, uint32_t, webs->liveness.lifetimes.count + 1);
    for (uint32_t at = 1; at <= webs->liveness.lifetimes.count; at++) {
        const Lifetime *lifetime = &webs->liveness.lifetimes.items[at - 1];
        Web *web = web_of(webs, lifetime->value);
        webs->next_lifetime[at] = web->first_lifetime;
        web->first_lifetime = at;
        web->spans_blocks |= analysis->cfg.block_of[lifetime->start / 2] !=
                             analysis->cfg.block_of[MIN(web->start, (uint32_t)kernel->code.count - 1)];
        visit_points(webs->busy + value_of(analysis, lifetime->value)->location * webs->words, lifetime,
                     OCCUPY);
    }
    // Where other sections are involved, a register that this code never names may be theirs.
    for (unsigned reg = 0; reg < webs->register_count; reg++)
        if ((reg == STACK_POINTER && analysis->has_stack_pointer) ||
            (rewriter->shares_registers && analysis->values.slot_of[reg] < 0))
            memset(webs->busy + reg * webs->words, 0xff, webs->words * sizeof *webs->busy);
    return true;
}

// The web must have been vacated.
static bool try_place(Webs *webs, Web *web, int distance, unsigned register_count) {
    if (distance % web->alignment || web->lowest + distance < 0 ||
        web->highest + distance >= (int)register_count || !visit_web(webs, web, distance, TEST))
        return false;
    web->distance = (int16_t)distance;
    return visit_web(webs, web, distance, OCCUPY);
}

static bool rename_instruction(Webs *webs, Edit *edit, int32_t index) {
    const Values *values = &webs->analysis->values;
    int distances[MAX_OPERANDS] = {0}, moved = 0;
    for (const Read *read = values->reads.items + values->first_read[index];
         read < values->reads.items + values->first_read[index + 1]; read++)
        if (is_register(read->location) && read->operand < MAX_OPERANDS)
            moved |= distances[read->operand] = web_of(webs, read->value)->distance;
    for (ValueId id = values->first_result[index]; id < values->first_result[index + 1]; id++)
        if (is_register(value_of(webs->analysis, id)->location) &&
            value_of(webs->analysis, id)->operand < MAX_OPERANDS)
            moved |= distances[value_of(webs->analysis, id)->operand] = web_of(webs, id)->distance;
    if (!moved || edit->deleted[index])
        return true;
    Instruction renamed = edit->kernel->code.items[index];
    for (unsigned i = 0; i < renamed.operand_count; i++)
        renamed.operands[i].reg += distances[i];
    if (!reselect_form(edit->kernel->arch, &renamed))
        return false;
    edit_replace(edit, index, &renamed);
    return true;
}

static bool apply_renaming(Webs *webs, Edit *edit) {
    Rewriter *rewriter = webs->rewriter;
    for (int32_t index = 0; index < (int32_t)rewriter->kernel->code.count; index++) {
        if (!rename_instruction(webs, edit, index)) {
            rewriter->failed = true;
            return FAIL(&rewriter->error, SASSFIX_UNSUPPORTED, "%s cannot take a renamed register",
                        opcode_name(rewriter->kernel->code.items[index].opcode));
        }
    }
    return commit(rewriter, edit);
}

static bool try_move(Webs *webs, Web *web, int distance) {
    if (web->frozen || (web->accesses > MAX_TUNED_ACCESSES && web->lowest < webs->compiler_registers))
        return false;
    visit_web(webs, web, 0, VACATE);
    if (try_place(webs, web, distance, webs->register_count))
        return true;
    visit_web(webs, web, 0, OCCUPY);
    return false;
}

bool coalesce_copies(Rewriter *rewriter, const Copies *copies) {
    Webs webs;
    if (!copies->count || !build_webs(rewriter, 0, &webs))
        return false;
    Edit edit = edit_begin(rewriter->scratch, rewriter->kernel);
    VEC_EACH (copy, copies) {
        ValueId result = register_result(&webs.analysis->values, copy->index);
        Web *to = web_of(&webs, result), *from = web_of(&webs, copy->source);
        int distance = value_of(webs.analysis, result)->location + to->distance -
                       value_of(webs.analysis, copy->source)->location - from->distance;
        bool is_temporary = to->lowest >= webs.compiler_registers; // those give way first
        if (distance && (to == from || !((is_temporary && try_move(&webs, to, -distance)) ||
                                         try_move(&webs, from, distance) || try_move(&webs, to, -distance))))
            continue;
        to->frozen = from->frozen = true;
        edit_delete(&edit, copy->index);
    }
    return edit.changes && apply_renaming(&webs, &edit);
}

// Tuples and long lives first, since they have the fewest places to go; then in code order.
static int compare_webs(const void *first, const void *second) {
    const Web *a = *(Web *const *)first, *b = *(Web *const *)second;
    if (a->alignment != b->alignment)
        return b->alignment - a->alignment;
    if (a->spans_blocks != b->spans_blocks)
        return b->spans_blocks - a->spans_blocks;
    return a->start != b->start ? (a->start < b->start ? -1 : 1) : (a < b ? -1 : 1);
}

static bool place_from(Webs *webs, Web *web, unsigned first, unsigned register_count) {
    for (unsigned tried = 0; tried < register_count; tried++)
        if (try_place(webs, web, (int)((first + tried) % register_count) - web->lowest, register_count))
            return true;
    return false;
}

// Places anew the webs that reach register `from` or beyond. Taking registers in turn keeps neighbouring
// temporaries apart, so that they do not wait for each other; taking the lowest packs them tighter.
static bool place_webs(Webs *webs, unsigned from, unsigned register_count, bool in_turn) {
    VEC(Web *) homeless = {0};
    for (ValueId id = 0; id < webs->analysis->values.all.count; id++) {
        Web *web = &webs->webs[id];
        if (web->parent != id || !web->accesses || web->highest < from ||
            (web->frozen && web->highest < register_count))
            continue;
        if (web->frozen)
            return false;
        visit_web(webs, web, 0, VACATE);
        VEC_PUSH(webs->rewriter->scratch, &homeless, web);
    }
    if (homeless.count)
        qsort(homeless.items, homeless.count, sizeof *homeless.items, compare_webs);
    // The hardware hands registers out in steps, so the rest of the compiler's last step costs nothing.
    unsigned reserved = webs->analysis->kernel->arch->reserved_registers, next = 0;
    unsigned preferred =
        MIN((unsigned)align_up(webs->compiler_registers + reserved + 1, REGISTER_STEP) - reserved,
            register_count);
    VEC_EACH (web, &homeless) {
        if (!place_from(webs, *web, next, preferred) && !place_from(webs, *web, next, register_count))
            return false;
        next = in_turn ? (unsigned)((*web)->highest + (*web)->distance + 1) : 0;
    }
    return true;
}

bool fit_registers(Rewriter *rewriter, uint32_t limit) {
    const Kernel *kernel = rewriter->kernel;
    if (rewriter->failed || kernel_register_count(kernel) <= MIN(limit, kernel->resources.registers))
        return !rewriter->failed;
    unsigned register_count = limit - MIN(limit, kernel->arch->reserved_registers);
    // Disturb as little as will do: first the temporaries alone, then everything.
    for (unsigned attempt = 0; attempt < 3; attempt++) {
        Webs webs;
        if (!build_webs(rewriter, limit, &webs))
            return false;
        if (place_webs(&webs, attempt < 2 ? MIN(webs.compiler_registers, register_count) : 0, register_count,
                       attempt == 0)) {
            Edit edit = edit_begin(rewriter->scratch, rewriter->kernel);
            apply_renaming(&webs, &edit);
            return !rewriter->failed;
        }
    }
    return kernel_register_count(kernel) <= limit;
}
