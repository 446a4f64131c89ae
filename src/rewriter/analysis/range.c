#include "rewriter/analysis/range.h"

#include <stdlib.h>

#include "rewriter/analysis/guards.h"
#include "rewriter/target/stack.h"

enum { MAX_DEPTH = 12, MAX_ENUMERATED_BITS = 10, MAX_STEPS = 32 };

static uint32_t common_divisor(uint64_t a, uint64_t b) {
    return b ? common_divisor(b, a % b) : (uint32_t)a;
}

// Wrapping round 2^32 keeps remainders only by powers of two.
Range range_without_bounds(Range range) {
    uint32_t stride = range.stride ? MIN(range.stride & -range.stride, 1U << 16) : 1U << 16;
    return (Range){range.low & (stride - 1), 0, stride, false};
}

static Range checked(Range range) {
    return range.bounded && range.low >= INT32_MIN && range.high <= INT32_MAX ? range
                                                                              : range_without_bounds(range);
}

Range range_add(Range a, Range b) {
    return checked(
        (Range){a.low + b.low, a.high + b.high, common_divisor(a.stride, b.stride), a.bounded && b.bounded});
}

Range range_join(Range a, Range b) {
    uint32_t stride = common_divisor(common_divisor(a.stride, b.stride), (uint64_t)llabs(a.low - b.low));
    return checked((Range){MIN(a.low, b.low), MAX(a.high, b.high), stride, a.bounded && b.bounded});
}

static Range range_scale(Range range, int64_t factor) {
    uint64_t stride = range.stride * (uint64_t)llabs(factor);
    if (!range.bounded || stride > INT32_MAX)
        return factor ? range_without_bounds((Range){range.low * factor, 0, (uint32_t)stride, false})
                      : range_exactly(0);
    return checked((Range){MIN(range.low * factor, range.high * factor),
                           MAX(range.low * factor, range.high * factor), (uint32_t)stride, true});
}

static Range range_of_known(Known known) {
    uint32_t unknown = ~known_mask(known);
    if (!unknown)
        return range_exactly((int32_t)known.ones);
    Range range = {(int32_t)known.ones, (int32_t)~known.zeros, unknown & -unknown, true};
    return unknown >> 31 ? range_without_bounds(range) : range;
}

static Range narrower(Range a, Range b) {
    if (a.bounded != b.bounded)
        return a.bounded ? a : b;
    return (a.bounded ? a.high - a.low <= b.high - b.low : a.stride >= b.stride) ? a : b;
}

const BitFacts *bits_for(Ranges *ranges) {
    if (!ranges->bits) {
        ranges->bits = find_bits(ranges->arena, ranges->function);
        ranges->of_output = NEW(ranges->arena, const Range *, ranges->function->value_count);
    }
    return ranges->bits;
}

static Known known_as_seen(Ranges *ranges, Seen seen) {
    return (seen.is_output ? known_of_output : known_of)(bits_for(ranges), seen.value);
}

typedef struct {
    const Value *value;
    Inst operation;              // IR_OPAQUE for a constant or the argument
    unsigned inputs[MAX_INPUTS]; // earlier steps
    uint32_t result;
} Step;

// A value as a short program over one argument with few unknown bits. Remainders of the thread index, which
// the compiler computes by multiplying, have no bounds that intervals can find, but every case can be tried.
typedef struct {
    Ranges *ranges;
    Step steps[MAX_STEPS];
    unsigned count;
    Step *argument;
    uint32_t largest_argument;
} Formula;

static Inst operation_for(Seen seen) {
    const Inst *def = operation_of(seen.value);
    if (seen.is_output && is_upper_product(seen.value))
        return (Inst){.op = IR_HIGH_PRODUCT, .args = seen.value->def->args, .input_count = 2};
    bool is_arithmetic = def && can_evaluate(def) && def->op != IR_SELECT && def->result_width == 32;
    return seen.is_output && is_arithmetic ? *def : (Inst){.op = IR_OPAQUE};
}

static bool add_step(Formula *formula, Seen seen, unsigned depth, unsigned *number) {
    const Value *value = seen.is_output ? seen.value : NULL; // only outputs are shared between steps
    for (*number = 0; value && *number < formula->count; ++*number)
        if (formula->steps[*number].value == value)
            return true;
    Known known = known_as_seen(formula->ranges, seen);
    bool is_constant = known_mask(known) == UINT32_MAX;
    Step step = {value, is_constant ? (Inst){.op = IR_OPAQUE} : operation_for(seen), .result = known.ones};
    for (unsigned i = 0; i < step.operation.input_count; i++)
        if (depth == MAX_DEPTH ||
            !add_step(formula, seen_by(&step.operation.args[i]), depth + 1, &step.inputs[i]))
            return false;
    if (formula->count == MAX_STEPS)
        return false;
    if (!is_constant && step.operation.op == IR_OPAQUE) {
        if (formula->argument || ~known.zeros >> MAX_ENUMERATED_BITS)
            return false;
        formula->argument = &formula->steps[formula->count];
        formula->largest_argument = ~known.zeros;
    }
    *number = formula->count++;
    formula->steps[*number] = step;
    return true;
}

static Range run_formula(Formula *formula, uint32_t argument) {
    formula->argument->result = argument;
    for (Step *step = formula->steps; step < formula->steps + formula->count; step++) {
        uint32_t words[MAX_INPUTS] = {0};
        for (unsigned i = 0; i < step->operation.input_count; i++)
            words[i] = formula->steps[step->inputs[i]].result;
        if (step->operation.op != IR_OPAQUE)
            step->result = evaluate(&step->operation, words);
    }
    return range_exactly((int32_t)formula->steps[formula->count - 1].result);
}

static bool enumerate(Ranges *ranges, Seen seen, Range *range) {
    Formula formula = {.ranges = ranges};
    unsigned last;
    if (!add_step(&formula, seen, 0, &last) || !formula.argument)
        return false;
    *range = run_formula(&formula, 0);
    for (uint32_t argument = formula.largest_argument; argument; argument--)
        *range = range_join(*range, run_formula(&formula, argument));
    return true;
}

static Range find_range(Ranges *ranges, Seen seen, unsigned depth);

static Range input_range(Ranges *ranges, const Arg *input, unsigned depth) {
    uint32_t constant;
    if (constant_of(input->value, &constant))
        return range_exactly((int32_t)(apply_view(input, constant) * (input->negated ? UINT32_MAX : 1)));
    Seen seen = seen_by(input);
    Arg field = *input;
    field.shift = 0;
    int64_t half = (int64_t)1 << (input->width - 1);
    Range range = range_of_known(known_through_view(&field, known_as_seen(ranges, seen)));
    if (input->width == 32)
        range = find_range(ranges, seen, depth + 1);
    else if (input->is_signed)
        range = narrower(range, (Range){-half, half - 1, 1, true});
    return range_scale(range, (input->negated ? -1 : 1) * ((int64_t)1 << input->shift));
}

static Range sum_range(Ranges *ranges, const Inst *inst, unsigned skipped, unsigned depth) {
    Range sum = range_exactly(0);
    bool multiplies = inst->op == IR_PRODUCT;
    if (multiplies) {
        Range a = input_range(ranges, &inst->args[0], depth), b = input_range(ranges, &inst->args[1], depth);
        sum = is_exact_range(b)   ? range_scale(a, b.low)
              : is_exact_range(a) ? range_scale(b, a.low)
                                  : range_of_known((Known){0});
    }
    for (unsigned i = multiplies ? 2 : 0; i < inst->input_count; i++)
        if (!(skipped >> i & 1))
            sum = range_add(sum, input_range(ranges, &inst->args[i], depth));
    return sum;
}

static Range extreme_range(const Inst *inst, Range a, Range b) {
    Range any = {inst->is_signed ? INT32_MIN : 0, inst->is_signed ? INT32_MAX : (int64_t)UINT32_MAX, 1, true};
    a = a.bounded && a.low >= any.low ? a : any;
    b = b.bounded && b.low >= any.low ? b : any;
    Range range = inst->op == IR_MINIMUM ? (Range){MIN(a.low, b.low), MIN(a.high, b.high), 1, true}
                                         : (Range){MAX(a.low, b.low), MAX(a.high, b.high), 1, true};
    range.stride = range.low != range.high;
    return checked(range);
}

// The upper word of a product is less than either factor.
static Range high_product_range(Range a, Range b) {
    int64_t bound = INT64_MAX;
    if (a.bounded && a.low >= 0)
        bound = a.high;
    if (b.bounded && b.low >= 0)
        bound = MIN(bound, b.high);
    return bound == INT64_MAX ? range_of_known((Known){0}) : (Range){0, MAX(bound - 1, 0), bound > 1, true};
}

static Range operation_range(Ranges *ranges, const Inst *inst, unsigned depth) {
    if (inst->op == IR_COPY || inst->op == IR_SUM || inst->op == IR_PRODUCT)
        return sum_range(ranges, inst, 0, depth);
    if (inst->op != IR_SELECT && inst->op != IR_MINIMUM && inst->op != IR_MAXIMUM &&
        inst->op != IR_HIGH_PRODUCT)
        return range_of_known((Known){0});
    Range a = input_range(ranges, &inst->args[0], depth), b = input_range(ranges, &inst->args[1], depth);
    if (inst->op == IR_HIGH_PRODUCT)
        return high_product_range(a, b);
    return inst->op == IR_SELECT ? range_join(a, b) : extreme_range(inst, a, b);
}

static Range find_range(Ranges *ranges, Seen seen, unsigned depth) {
    Range range = range_of_known(known_as_seen(ranges, seen)), tried;
    const Inst *def = seen.is_output ? operation_of(seen.value) : NULL;
    if (!def || !can_evaluate(def) || def->result_width < 32)
        return range;
    const Range **found = &ranges->of_output[seen.value->id];
    if (*found || depth >= MAX_DEPTH)
        return *found ? **found : range;
    range = narrower(operation_range(ranges, def, depth), range);
    if ((!range.bounded || range.low < 0 || def->op == IR_HIGH_PRODUCT) && enumerate(ranges, seen, &tried))
        range = tried;
    *found = arena_copy(ranges->arena, &range, sizeof range);
    return range;
}

Range range_of_input(Ranges *ranges, const Arg *input) {
    return input_range(ranges, input, 0);
}

Range range_of_terms(Ranges *ranges, const Inst *inst, unsigned skipped) {
    return sum_range(ranges, inst, skipped, 0);
}
