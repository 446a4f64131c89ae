#include "rewriter/passes/stack/forward.h"

#include "rewriter/passes/stack/edit.h"
#include "rewriter/passes/stack/pressure.h"

// Each block is walked backwards, so it is known which values are live anyway.
typedef struct {
    const Frame *frame;
    const BasicBlock **live_in; // by value: the block in which it is live at the walk's place
    Pressures pressures;
    uint32_t room;
    uint32_t longer_lives; // values that now live on into other blocks, and count as live everywhere
} Forwarder;

static void mark_live(Forwarder *forwarder, const Value *value, const BasicBlock *block) {
    if (value->id < forwarder->frame->pointers.value_count)
        forwarder->live_in[value->id] = block;
}

static bool is_at_hand(const Forwarder *forwarder, const Value *value, const BasicBlock *block) {
    return !value || !value->def || forwarder->live_in[value->id] == block;
}

// Takes a register for each word that needs one. False, with nothing taken, if there are too few.
static bool reserve_registers(Forwarder *forwarder, const FrameAccess *load, const Contents *words) {
    const BasicBlock *block = load->inst->block;
    Pressures *pressures = &forwarder->pressures;
    uint32_t from_here = 0, from_afar = 0;
    for (const Contents *word = words; word < words + words_of(load); word++)
        if (!is_at_hand(forwarder, word->value, block))
            ++*(word->value->def->block == block ? &from_here : &from_afar);
    uint32_t in_block = pressures->in[block->id].general + from_here;
    uint32_t most = MAX(pressures->most.general, in_block),
             longer_lives = forwarder->longer_lives + from_afar;
    if (from_here + from_afar && (from_afar ? most : in_block) + longer_lives > forwarder->room)
        return false;
    pressures->in[block->id].general = in_block;
    pressures->most.general = most;
    forwarder->longer_lives = longer_lives;
    return true;
}

static bool forward_load(Forwarder *forwarder, const FrameAccess *load) {
    const Frame *frame = forwarder->frame;
    Contents words[MAX_ACCESS_WORDS];
    for (unsigned part = 0; part < words_of(load); part++)
        if (!join_contents(frame, load->contents + 4 * part, MIN(load->bytes, 4U), &words[part]) ||
            (words[part].value && !is_freely_usable(words[part].value)))
            return false;
    if (!reserve_registers(forwarder, load, words))
        return false;
    Value *loaded[MAX_ACCESS_WORDS];
    for (unsigned part = 0; part < words_of(load); part++) {
        Value *value = words[part].value ? words[part].value : immediate(frame->function, words[part].number);
        mark_live(forwarder, value, load->inst->block);
        loaded[part] = build_loaded_bytes(frame, load, value, words[part].byte);
    }
    replace_access(frame, load, loaded);
    return true;
}

static bool forward_in_block(Forwarder *forwarder, const BasicBlock *block) {
    const FrameBlock *accesses = &forwarder->frame->blocks[block->id];
    size_t left = accesses->count;
    bool changed = false;
    EACH_INST_BACKWARDS (inst, block) {
        if (!left)
            break;
        const FrameAccess *access = accesses->items[left - 1].inst == inst ? &accesses->items[--left] : NULL;
        if (access && !access->is_store && !is_indexed(access) && forward_load(forwarder, access))
            changed = true;
        else
            EACH_ARG (arg, inst)
                mark_live(forwarder, arg->value, block);
    }
    return changed;
}

// A load's contents may be the result of an earlier load, so the later one is replaced first.
bool forward_stores(Frame *frame, const Target *target) {
    const Function *function = frame->function;
    bool has_fixed_load = false, changed = false;
    VEC_EACH (access, &frame->accesses)
        has_fixed_load |= !access->is_store && !is_indexed(access);
    if (!has_fixed_load)
        return false;
    find_frame_contents(frame);
    const Values *live_out = find_live_out(frame->arena, function);
    Forwarder forwarder = {frame, NEW(frame->arena, const BasicBlock *, frame->pointers.value_count),
                           find_pressures(frame->arena, function),
                           .room = room_for_values(frame, target, function->register_budget, false)};
    for (size_t rank = function->order.count; rank-- > 0;) {
        const BasicBlock *block = function->order.items[rank];
        VEC_EACH (value, &live_out[block->id])
            mark_live(&forwarder, *value, block);
        changed |= forward_in_block(&forwarder, block);
    }
    return changed;
}
