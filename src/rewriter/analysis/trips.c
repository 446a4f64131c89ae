#include "rewriter/analysis/trips.h"

#include "rewriter/analysis/constants.h"
#include "rewriter/ir/evaluate.h"

// For each value that is worked out, so that the time is linear.
enum { MAX_STEPS = 48 };
// Stack addresses are only compared with each other, so any top serves that leaves room for the frame.
enum { SOME_STACK_TOP = 0x800000 };

typedef struct {
    const Value *value;
    Constant now, next;
    bool was_unknown;
} Counter;

typedef struct {
    const Pointers *pointers;
    VEC(Counter) counters;
} Run;

static Constant value_within(const Run *run, const Arg *use, unsigned *steps) {
    Seen seen = seen_by(use);
    const Pointer *pointer = pointer_seen(run->pointers, seen);
    if (pointer && pointer->is_generic)
        return (Constant){0};
    if (pointer && is_exact_range(pointer->offset))
        return (Constant){true, SOME_STACK_TOP + (uint32_t)pointer->offset.low};
    if (seen.value->is_constant)
        return (Constant){true, seen.value->constant};
    const Inst *def = seen.value->def;
    if (!def || !seen.is_output || ++*steps > MAX_STEPS)
        return (Constant){0};
    if (def->op == IR_PHI)
        VEC_EACH (counter, &run->counters)
            if (counter->value == seen.value)
                return counter->now;
    if (def->op == IR_COPY && def->output_count > 1 && result_number(seen.value) < def->output_count)
        return value_within(run, &def->args[result_number(seen.value)], steps);
    if (!operation_of(seen.value) || !can_evaluate(def) || def->result_width < 32)
        return (Constant){0};
    uint32_t words[MAX_INPUTS] = {0};
    for (unsigned i = 0; i < def->input_count; i++) {
        Constant input = value_within(run, &def->args[i], steps);
        if (!input.is_known)
            return input;
        words[i] = input.number;
    }
    return (Constant){true, evaluate(def, words)};
}

// Before the use's view and negation.
static Constant value_of(const Run *run, const Arg *use) {
    return value_within(run, use, &(unsigned){0});
}

// The same from every predecessor but the latch.
static Constant first_value(const Pointers *pointers, const Inst *phi, const BasicBlock *latch) {
    Constant first = {0};
    EACH_ARG (arg, phi) {
        if (phi->block->predecessors.items[arg - phi->args] == latch)
            continue;
        Constant input = value_of(&(Run){.pointers = pointers}, arg);
        if (!input.is_known || (first.is_known && first.number != input.number))
            return (Constant){0};
        first = input;
    }
    return first;
}

static const BasicBlock *only_latch(const BasicBlock *header, size_t *position) {
    const BasicBlock *latch = NULL;
    for (size_t i = 0; i < header->predecessors.count; i++) {
        const BasicBlock *predecessor = header->predecessors.items[i];
        if (predecessor->rank < header->rank)
            continue;
        if (latch || !dominates(header, predecessor))
            return NULL;
        latch = predecessor;
        *position = i;
    }
    return latch;
}

static void advance(Run *run, size_t latch_position) {
    VEC_EACH (counter, &run->counters)
        counter->next = value_of(run, &counter->value->def->args[latch_position]);
    VEC_EACH (counter, &run->counters) {
        counter->now = counter->next;
        counter->was_unknown |= !counter->now.is_known;
    }
}

bool find_counted_loop(Arena *arena, const Pointers *pointers, const BasicBlock *header, uint32_t most_trips,
                       CountedLoop *loop) {
    size_t position = 0;
    *loop = (CountedLoop){header, .latch = only_latch(header, &position)};
    const Inst *branch = loop->latch ? loop->latch->last : NULL;
    if (!branch || branch->op != IR_BRANCH || !branch->guard || branch->target != header)
        return false;
    Run run = {.pointers = pointers};
    EACH_PHI (phi, header) {
        Counter counter = {phi->results[0], .now = first_value(pointers, phi, loop->latch)};
        if (counter.now.is_known)
            VEC_PUSH(arena, &run.counters, counter);
    }
    for (loop->trips = 1;; loop->trips++) {
        Constant guard = value_of(&run, branch->guard);
        if (!guard.is_known || loop->trips > most_trips)
            return false;
        if (guard.number == branch->guard->negated)
            break;
        advance(&run, position);
    }
    VEC_EACH (counter, &run.counters)
        if (!counter->was_unknown)
            VEC_PUSH(arena, &loop->counters, (Value *)counter->value);
    return true;
}

static bool follows_within(const CountedLoop *loop, const Value *value, unsigned *steps) {
    VEC_EACH (counter, &loop->counters)
        if (*counter == value)
            return true;
    const Inst *def = value->def;
    if (!def || ++*steps > MAX_STEPS || !(can_evaluate(def) || def->op == IR_PHI) ||
        def->block->rank < loop->header->rank)
        return false;
    EACH_INPUT (input, def) {
        bool goes_back =
            def->op == IR_PHI && def->block->predecessors.items[input - def->args]->rank >= def->block->rank;
        if (!goes_back && follows_within(loop, input->value, steps))
            return true;
    }
    return false;
}

bool follows_counter(const CountedLoop *loop, const Value *value) {
    return follows_within(loop, value, &(unsigned){0});
}
