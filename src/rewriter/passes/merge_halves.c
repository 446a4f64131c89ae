#include "rewriter/passes/merge_halves.h"

#include <stdlib.h>

#include "rewriter/passes/merge_widen.h"

// Fewer words do not pay for their address.
enum { LEAST_WORDS = 4 };
enum { MAX_HALVES = 2 * MAX_SPAN_WORDS + 1, MAX_WAIT = 128 };

static bool is_candidate(const AccessList *list, const Access *access) {
    const Inst *load = access->inst;
    return access->may_merge && load->op == IR_LOAD && load->memory.bytes == 2 && access->offset % 2 == 0 &&
           has_plain_address(load) && load->args[INPUT_BASE_HIGH].value->file == FILE_GENERAL &&
           load->memory.like && !loads_through_texture_unit(load->memory.like) &&
           proven_residue(list->alignments, load).bits < 2;
}

// The longest span around the access at `first`, among those that may run in its place.
static Span find_span(const AccessList *list, size_t first, const bool *is_taken) {
    const Access *leader = &list->accesses.items[first];
    Inst *by_offset[2 * MAX_HALVES + 1] = {0};
    for (size_t i = first; i < MIN(first + MERGE_WINDOW, list->accesses.count); i++) {
        const Access *access = &list->accesses.items[i];
        const Inst *inst = access->inst;
        if (access->run != leader->run || inst->block != leader->inst->block ||
            (!leader->inst->memory.is_read_only &&
             (inst->op == IR_STORE || inst->memory.space == SPACE_SHARED)))
            break;
        int64_t distance = (access->offset - leader->offset) / 2;
        if (!is_taken[inst->id] && llabs(distance) < MAX_HALVES && have_one_base(leader, access) &&
            is_candidate(list, access))
            by_offset[MAX_HALVES + distance] = access->inst;
    }
    unsigned low = MAX_HALVES, count = 0;
    while (by_offset[low - 1])
        low--;
    Span span = {.earliest = leader->inst};
    for (; count < MAX_HALVES && by_offset[low + count]; count++)
        span.halves[count] = by_offset[low + count];
    span.words = (count - 1) / 2;
    return span;
}

// The load's first user, if that comes soon and is no load, which may itself be replaced. Else the load.
static Inst *find_need(Inst *load) {
    Inst *inst = load->next;
    for (int steps = 0; inst && steps < MAX_WAIT; steps++, inst = inst->next)
        EACH_ARG (arg, inst)
            if (arg->value == load->results[0])
                return inst->op == IR_LOAD ? load : inst;
    return load;
}

static void find_needs(Span *span, const uint32_t *numbers) {
    for (unsigned half = 1; half < 2 * span->words; half++) {
        Inst *need = span->needed_at[half] = find_need(span->halves[half]);
        if (half == 1 || numbers[need->id] < numbers[span->first_needed_at->id])
            span->first_needed_at = need;
    }
}

// Until its halves are needed, a word is live in their place. The words' address is live at the start.
static void add_span_ranges(Forecast *forecast, const Span *span) {
    const uint32_t *numbers = forecast->numbers;
    uint32_t start = numbers[span->earliest->id], end = 0;
    add_live_range(forecast, start, start + 1, 1);
    for (unsigned half = 1; half < 2 * span->words; half++) {
        uint32_t needed = numbers[span->needed_at[half]->id];
        add_live_range(forecast, numbers[span->halves[half]->id], needed, -1);
        end = half % 2 ? needed : MAX(end, needed);
        if (half % 2 == 0 || half + 1 == 2 * span->words)
            add_live_range(forecast, start, end, 1);
    }
}

SpanPlan plan_spans(const AccessList *list, const Target *target) {
    SpanPlan plan = {0};
    if (!list->alignments)
        return plan;
    bool *is_taken = NEW(list->arena, bool, list->function->inst_count);
    for (size_t i = 0; i < list->accesses.count; i++) {
        const Access *access = &list->accesses.items[i];
        if (is_taken[access->inst->id] || !is_candidate(list, access))
            continue;
        Span span = find_span(list, i, is_taken);
        if (span.words < LEAST_WORDS)
            continue;
        find_needs(&span, list->numbers);
        is_taken[span.earliest->id] = true;
        for (unsigned half = 0; half <= 2 * span.words; half++)
            is_taken[span.halves[half]->id] = true;
        VEC_PUSH(list->arena, &plan.spans, span);
        plan.saved += span.words - 1;
        plan.saved_weight += (span.words - 1) * block_frequency(access->inst->block);
    }
    if (!plan.saved)
        return plan;
    Pressures pressures = find_pressures(list->arena, list->function);
    Forecast forecast = forecast_begin(list->arena, list->function, &pressures, list->numbers);
    VEC_EACH (span, &plan.spans)
        add_span_ranges(&forecast, span);
    bool fits =
        pressures.most.predicates < PT && forecast_fits(&forecast, values_allowed(list->function, target));
    return fits ? plan : (SpanPlan){0};
}

// The words start at the first half if that is aligned, and else at the second.
static void build_word_loads(Builder *builder, const Span *span, Value **words) {
    const Inst *model = span->earliest;
    Value *low = model->args[INPUT_BASE].value, *high = model->args[INPUT_BASE_HIGH].value;
    Memory memory = model->memory;
    memory.bytes = 4;
    memory.is_signed = false;
    memory.offset = span->halves[0]->memory.offset;
    Value *rounded;
    if (memory.offset % 4) {
        rounded = build_and(builder, low, ~3U);
        memory.offset += 2;
    } else {
        rounded = build_and(builder, build_add(builder, whole(low), number(builder, 2)), ~3U);
        // Rounding up carries if it clears the top bit.
        Value *cleared =
            build_logic(builder, TABLE_A & ~TABLE_B, low, rounded, immediate(builder->function, 0));
        high = build_add(builder, field(cleared, 31, 1, false), whole(high));
    }
    for (unsigned word = 0; word < span->words; word++, memory.offset += 4) {
        Inst *load = build_access_like(builder, model, memory, NULL);
        set_arg(&load->args[INPUT_BASE], rounded);
        set_arg(&load->args[INPUT_BASE_HIGH], high);
        words[word] = load->results[0];
    }
}

void load_span_by_words(Function *function, const Span *span) {
    Builder builder = builder_before(function, span->earliest);
    Value *words[MAX_SPAN_WORDS];
    build_word_loads(&builder, span, words);
    Arg is_aligned = whole(build_test_bit(&builder, span->earliest->args[INPUT_BASE].value, 1));
    is_aligned.negated = span->halves[0]->memory.offset % 4 == 0;
    // Each word comes to hold halves 2n + 1 and 2n + 2.
    for (unsigned word = 0; word < span->words; word++) {
        Builder guarded = builder_before(function, span->first_needed_at);
        guarded.guard = is_aligned;
        Value *shifted = build_permute(&guarded, 0x5432, words[word], words[MIN(word + 1, span->words - 1)]);
        set_arg(&shifted->def->olds[0], words[word]);
        words[word] = shifted;
    }
    for (unsigned half = 1; half < 2 * span->words; half++) {
        Inst *load = span->halves[half];
        builder = builder_before(function, span->needed_at[half]);
        Value *piece = build_view(
            &builder, field(words[(half - 1) / 2], (half - 1) % 2 * 16, 16, load->memory.is_signed));
        replace_inst(function, load, &piece);
    }
}
