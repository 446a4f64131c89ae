#include "rewriter/analysis/range.h"

#include <stdlib.h>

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

// A value as a short program over one input with few unknown bits. Remainders of the thread index, which the
// compiler computes by multiplying, have no bounds that intervals can find, but every case can be tried.
typedef struct {
    const Analysis *analysis;
    ValueId ids[MAX_STEPS];
    Operation steps[MAX_STEPS]; // an input's `value` is the number of an earlier step
    unsigned count;
    int root;
} Formula;

static int add_step(Formula *formula, ValueId id, unsigned depth);

static bool upper_product_of(const Analysis *analysis, ValueId id, Operation *operation) {
    const Value *value = value_of(analysis, id);
    if (value->kind != VALUE_RESULT || value->part != 1 ||
        !gives_upper_product(&analysis->kernel->code.items[value->site], analysis->operations[value->site]))
        return false;
    *operation = *analysis->operations[value->site];
    operation->kind = OPERATION_HIGH_PRODUCT;
    return true;
}

static int add_step(Formula *formula, ValueId id, unsigned depth) {
    for (unsigned step = 0; step < formula->count; step++)
        if (formula->ids[step] == id)
            return (int)step;
    if (is_bank_word(id) || depth > MAX_DEPTH)
        return -1;
    const Operation *described = operation_of(formula->analysis, id);
    Operation operation = described ? *described : (Operation){.kind = OPERATION_OTHER};
    bool is_root = !upper_product_of(formula->analysis, id, &operation) &&
                   (operation.kind == OPERATION_OTHER || operation.kind == OPERATION_SELECT ||
                    operation.kind == OPERATION_PAIR || operation.result_width < 32);
    for (unsigned i = 0; !is_root && i < operation.input_count; i++) {
        int step =
            operation.inputs[i].is_constant ? 0 : add_step(formula, operation.inputs[i].value, depth + 1);
        if (step < 0)
            return -1;
        operation.inputs[i].value = (ValueId)step;
    }
    if (formula->count == MAX_STEPS ||
        (is_root && (formula->root >= 0 || ~formula->analysis->known[id].zeros >> MAX_ENUMERATED_BITS)))
        return -1;
    formula->root = is_root ? (int)formula->count : formula->root;
    formula->ids[formula->count] = id;
    formula->steps[formula->count] = operation;
    return (int)formula->count++;
}

static uint32_t run_formula(const Formula *formula, uint32_t argument) {
    uint32_t results[MAX_STEPS] = {0}, result = 0;
    for (unsigned step = 0; step < formula->count; step++) {
        const Operation *operation = &formula->steps[step];
        uint32_t inputs[MAX_INPUTS] = {0};
        for (unsigned i = 0; (int)step != formula->root && i < operation->input_count; i++) {
            const Input *input = &operation->inputs[i];
            inputs[i] = input->is_constant
                            ? input->constant
                            : apply_view(input, results[input->value]) * (input->negated ? UINT32_MAX : 1);
        }
        result = results[step] = (int)step == formula->root ? argument : apply_operation(operation, inputs);
    }
    return result;
}

static bool enumerate(const Analysis *analysis, ValueId id, Range *range) {
    Formula formula = {.analysis = analysis, .root = -1};
    if (add_step(&formula, id, 0) < 0 || formula.root < 0)
        return false;
    *range = range_exactly((int32_t)run_formula(&formula, 0));
    for (uint32_t argument = ~analysis->known[formula.ids[formula.root]].zeros; argument; argument--)
        *range = range_join(*range, range_exactly((int32_t)run_formula(&formula, argument)));
    return true;
}

static Range find_range(Ranges *ranges, ValueId id, unsigned depth);

static Range input_range(Ranges *ranges, const Input *input, unsigned depth) {
    if (input->is_constant)
        return range_exactly((int32_t)input->constant);
    Input field = *input;
    field.shift = 0;
    field.negated = false;
    Range range = range_of_known(known_of_input(ranges->analysis, &field));
    if (input->width == 32)
        range = find_range(ranges, input->value, depth + 1);
    else if (input->is_signed)
        range = narrower(range, (Range){-((int64_t)1 << (input->width - 1)),
                                        ((int64_t)1 << (input->width - 1)) - 1, 1, true});
    return range_scale(range, (input->negated ? -1 : 1) * ((int64_t)1 << input->shift));
}

static Range sum_range(Ranges *ranges, const Operation *operation, unsigned skipped, unsigned depth) {
    Range sum = range_exactly(0);
    bool multiplies = operation->kind == OPERATION_PRODUCT;
    if (multiplies) {
        Range a = input_range(ranges, &operation->inputs[0], depth),
              b = input_range(ranges, &operation->inputs[1], depth);
        sum = is_exact_range(b) ? range_scale(a, b.low) : range_of_known((Known){0});
    }
    for (unsigned i = multiplies ? 2 : 0; i < operation->input_count; i++)
        if (!(skipped >> i & 1))
            sum = range_add(sum, input_range(ranges, &operation->inputs[i], depth));
    return sum;
}

static Range extreme_range(Ranges *ranges, const Operation *operation, unsigned depth) {
    Range a = input_range(ranges, &operation->inputs[0], depth),
          b = input_range(ranges, &operation->inputs[1], depth);
    Range any = {operation->result_signed ? INT32_MIN : 0,
                 operation->result_signed ? INT32_MAX : (int64_t)UINT32_MAX, 1, true};
    a = a.bounded && a.low >= any.low ? a : any;
    b = b.bounded && b.low >= any.low ? b : any;
    Range range = operation->kind == OPERATION_MINIMUM
                      ? (Range){MIN(a.low, b.low), MIN(a.high, b.high), 1, true}
                      : (Range){MAX(a.low, b.low), MAX(a.high, b.high), 1, true};
    range.stride = range.low != range.high;
    return checked(range);
}

static Range find_range(Ranges *ranges, ValueId id, unsigned depth) {
    if (!id || is_bank_word(id))
        return id ? range_of_known((Known){0}) : range_exactly(0);
    if (ranges->found[id])
        return ranges->of_value[id];
    Range range = range_of_known(ranges->analysis->known[id]), tried;
    const Operation *operation = depth < MAX_DEPTH ? operation_of(ranges->analysis, id) : NULL;
    OperationKind kind = operation && operation->result_width == 32 ? operation->kind : OPERATION_OTHER;
    if (kind == OPERATION_SUM || kind == OPERATION_PRODUCT)
        range = narrower(sum_range(ranges, operation, 0, depth), range);
    else if (kind == OPERATION_MINIMUM || kind == OPERATION_MAXIMUM)
        range = narrower(extreme_range(ranges, operation, depth), range);
    else if (kind == OPERATION_SELECT)
        range = narrower(range_join(input_range(ranges, &operation->inputs[0], depth),
                                    input_range(ranges, &operation->inputs[1], depth)),
                         range);
    if (kind != OPERATION_OTHER && (!range.bounded || range.low < 0) &&
        enumerate(ranges->analysis, id, &tried))
        range = tried;
    ranges->found[id] = true;
    return ranges->of_value[id] = range;
}

Ranges ranges_begin(const Analysis *analysis) {
    size_t count = analysis->values.all.count;
    return (Ranges){analysis, NEW_RAW(analysis->arena, Range, count), NEW(analysis->arena, bool, count)};
}

Range range_of_value(Ranges *ranges, ValueId id) {
    return find_range(ranges, id, 0);
}

Range range_of_terms(Ranges *ranges, const Operation *operation, unsigned skipped) {
    return sum_range(ranges, operation, skipped, 0);
}
