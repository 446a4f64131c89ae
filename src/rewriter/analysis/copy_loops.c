#include "rewriter/analysis/copy_loops.h"

#include "rewriter/target/wide.h"

// The first is for all of a function's loops together.
enum { MAX_EFFORT = 1 << 18, MAX_ARGUMENTS = 8, MAX_PHIS = 16 };

static Held held_number(uint32_t word) {
    return (Held){HOLDS_NUMBER, .word = word};
}

static Held held_by(CopyLoop *loop, Value *value) {
    if (value->def && value->def->block == loop->block)
        return loop->held[value->id];
    uint32_t constant;
    if (constant_of(value, &constant))
        return held_number(constant);
    const Pointer *pointer =
        value->def && !value->def->guard ? pointer_seen(&loop->frame->pointers, (Seen){value, true}) : NULL;
    if (!pointer || pointer->is_generic || !is_exact_range(pointer->offset))
        return (Held){0};
    loop->held[value->id] = (Held){HOLDS_ADDRESS, .word = (uint32_t)pointer->offset.low};
    loop->base = value->file == FILE_GENERAL ? value : loop->base;
    return loop->held[value->id];
}

static Held address_of(CopyLoop *loop, const Inst *access) {
    Held sum = held_number((uint32_t)access->memory.offset);
    for (const Arg *input = access->args; input < access->args + INPUT_DATA; input++) {
        Held term = held_by(loop, input->value);
        bool is_base = term.kind == HOLDS_ADDRESS && sum.kind == HOLDS_NUMBER;
        if (!is_whole(input) || (term.kind != HOLDS_NUMBER && !is_base))
            return (Held){0};
        sum = (Held){is_base ? HOLDS_ADDRESS : sum.kind, .word = sum.word + term.word};
    }
    return sum;
}

static bool run_load(CopyLoop *loop, const Inst *load) {
    Held address = address_of(loop, load);
    const Memory *memory = &load->memory;
    if (!reads_plain_bank(load) || address.kind != HOLDS_NUMBER || address.word > UINT16_MAX ||
        address.word % memory->bytes)
        return false;
    for (unsigned part = 0; part < load->output_count; part++)
        loop->held[load->results[part]->id] = (Held){
            HOLDS_BANK_BYTES, bank_content(memory->bank, address.word + 4 * part), MIN(memory->bytes, 4)};
    return true;
}

static bool run_store(CopyLoop *loop, const Inst *store) {
    Held address = address_of(loop, store);
    uint32_t size = 4 * loop->frame->words, first = address.word + size, bytes = store->memory.bytes;
    if (store->memory.space != SPACE_LOCAL || address.kind != HOLDS_ADDRESS || first >= size ||
        first + bytes > size)
        return false;
    for (uint32_t byte = 0; byte < bytes; byte++) {
        Held data = held_by(loop, store->args[INPUT_DATA + byte / 4].value);
        const Arg *input = &store->args[INPUT_DATA + byte / 4];
        if (data.kind != HOLDS_BANK_BYTES || input->from % 8 || input->shift || input->negated ||
            8 * (byte % 4 + 1) > input->width || input->from / 8 + byte % 4 >= data.bytes)
            return false;
        loop->contents[first + byte] = data.word + input->from / 8 + byte % 4;
    }
    loop->stores++;
    loop->widest_store = MAX(loop->widest_store, bytes);
    return true;
}

// An address may have numbers added to it, and be tested for equality with another.
static Held run_on_addresses(const Inst *inst, unsigned addresses, const uint32_t *words) {
    if (inst->op == IR_COMPARE && addresses == 3 && is_whole(&inst->args[0]) && is_whole(&inst->args[1]) &&
        (inst->condition == IF_EQUAL || inst->condition == IF_NOT_EQUAL))
        return held_number(evaluate(inst, words));
    unsigned position = (unsigned)__builtin_ctz(addresses);
    bool adds = inst->op == IR_SUM || (inst->op == IR_PRODUCT && position >= 2);
    if (!adds || addresses != 1U << position || !is_whole(&inst->args[position]) ||
        inst->args[position].negated)
        return (Held){0};
    return (Held){HOLDS_ADDRESS, .word = evaluate(inst, words)};
}

static Held run_arithmetic(CopyLoop *loop, const Value *result) {
    const Inst *inst = result->def;
    unsigned number = result_number(result), addresses = 0;
    if (inst->op == IR_COPY && number < inst->output_count && !inst->args[number].negated &&
        inst->result_width == 32)
        return held_by(loop, inst->args[number].value);
    uint32_t words[MAX_ARGUMENTS] = {0}, word;
    if (inst->arg_count > MAX_ARGUMENTS)
        return (Held){0};
    for (uint32_t i = 0; i < inst->arg_count; i++) {
        Held held = held_by(loop, inst->args[i].value);
        if (held.kind != HOLDS_NUMBER && held.kind != HOLDS_ADDRESS)
            return (Held){0};
        addresses |= (unsigned)(held.kind == HOLDS_ADDRESS) << i;
        words[i] = held.word;
    }
    if (!number && can_evaluate(inst) && inst->result_width == 32)
        return addresses ? run_on_addresses(inst, addresses, words) : held_number(evaluate(inst, words));
    return !addresses && evaluate_wide(result, words, &word) ? held_number(word) : (Held){0};
}

// All phis read their inputs before any is written.
static bool enter_trip(CopyLoop *loop, unsigned predecessor) {
    Held inputs[MAX_PHIS];
    unsigned count = 0;
    EACH_PHI (phi, loop->block) {
        if (count == MAX_PHIS)
            return false;
        inputs[count++] = held_by(loop, phi->args[predecessor].value);
    }
    const Inst *phi = loop->block->first;
    for (unsigned i = 0; i < count; i++, phi = phi->next)
        loop->held[phi->results[0]->id] = inputs[i];
    return true;
}

static bool run_trip(CopyLoop *loop) {
    EACH_INST (inst, loop->block) {
        if (++loop->effort > MAX_EFFORT)
            return false;
        if (is_access(inst) && !(inst->op == IR_LOAD ? run_load : run_store)(loop, inst))
            return false;
        if (!is_access(inst) && inst->op != IR_PHI)
            EACH_RESULT (result, inst)
                loop->held[result->id] = run_arithmetic(loop, result);
    }
    return true;
}

bool has_shape_of_copy(const BasicBlock *block) {
    const Inst *last = block->last;
    if (block->loop_depth != 1 || block->predecessors.count != 2 || block->successors.count != 2 || !last ||
        last->op != IR_BRANCH || last->target != block || !last->guard || last->effects & EFFECT_PINNED)
        return false;
    bool loads = false, stores = false;
    for (const Inst *inst = block->first; inst != last; inst = inst->next) {
        if (inst->guard || inst->effects & ~(inst->op == IR_STORE ? EFFECT_WRITES : 0))
            return false;
        loads |= inst->op == IR_LOAD;
        stores |= inst->op == IR_STORE;
    }
    return loads && stores;
}

bool is_used_after_loop(const Value *value) {
    EACH_USE (use, value)
        if (use->user->block != value->def->block)
            return true;
    return false;
}

static bool has_known_outputs(const CopyLoop *loop) {
    EACH_INST (inst, loop->block)
        EACH_RESULT (result, inst) {
            Held held = loop->held[result->id];
            if (is_used_after_loop(result) && (result->file != FILE_GENERAL || !can_replace_uses(result) ||
                                               (held.kind != HOLDS_NUMBER && held.kind != HOLDS_ADDRESS)))
                return false;
        }
    return true;
}

CopyLoop copy_loops_begin(const Frame *frame) {
    return (CopyLoop){.frame = frame};
}

bool run_copy_loop(CopyLoop *loop, BasicBlock *block) {
    const Frame *frame = loop->frame;
    if (!has_shape_of_copy(block) || loop->effort > MAX_EFFORT)
        return false;
    // Values that an earlier loop's replacement made have no entry, as they are neither in this loop nor
    // traced.
    Held *held = loop->held ? loop->held : NEW(frame->arena, Held, frame->pointers.value_count);
    *loop = (CopyLoop){frame, held, loop->effort + frame->words, block,
                       .contents = NEW(frame->arena, Content, 4 * (size_t)frame->words)};
    unsigned latch = block->predecessors.items[1] == block;
    const Arg *guard = block->last->guard;
    for (unsigned from = !latch; enter_trip(loop, from) && run_trip(loop); from = latch) {
        Held test = held_by(loop, guard->value);
        if (test.kind != HOLDS_NUMBER)
            return false;
        if (test.word == guard->negated)
            return loop->base && has_known_outputs(loop);
    }
    return false;
}
