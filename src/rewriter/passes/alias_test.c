#include "rewriter/passes/alias_test.h"

#include "rewriter/target/warp.h"

enum { MAX_WIDTH = 1 << 24, MAX_STRIDES = 1 << 12 };

static uint32_t greatest_common_divisor(uint32_t a, uint32_t b) {
    return b ? greatest_common_divisor(b, a % b) : a;
}

// Writes `step` as k times a stride with the least factors. They must all be positive: a step that adds one
// value and subtracts another is likely the distance between two arrays.
static bool find_stride(const Linear *step, Linear *stride, int64_t *k) {
    bool is_negative = (int32_t)step->terms[0].factor < 0;
    uint32_t divisor = 0;
    *stride = *step;
    for (Term *term = stride->terms; term < stride->terms + stride->count; term++) {
        if (((int32_t)term->factor < 0) != is_negative)
            return false;
        term->factor = is_negative ? -term->factor : term->factor;
        divisor = greatest_common_divisor(term->factor, divisor);
    }
    for (unsigned i = 0; divisor && i < stride->count; i++)
        stride->terms[i].factor /= divisor;
    *k = is_negative ? -(int64_t)divisor : divisor;
    return true;
}

static bool are_equal(const Linear *a, const Linear *b) {
    Linear difference = *a;
    return add_linear(&difference, b, UINT32_MAX) && !difference.count;
}

// Takes in a span of one distance, unless it is of another progression.
static bool widen(Span *span, const Span *single) {
    Linear step = single->origin, stride = span->stride;
    int64_t k = 0;
    if (!add_linear(&step, &span->origin, UINT32_MAX) || (step.count && !find_stride(&step, &stride, &k)) ||
        (span->stride.count && !are_equal(&stride, &span->stride)))
        return false;
    Span wider = {span->origin,
                  stride,
                  MIN(span->least_k, k),
                  MAX(span->most_k, k),
                  MIN(span->least_c, single->least_c),
                  MAX(span->most_c, single->most_c)};
    if (wider.most_k - wider.least_k > MAX_STRIDES || wider.most_c - wider.least_c > MAX_WIDTH ||
        span->origin.count + stride.count > MAX_TERMS)
        return false;
    *span = wider;
    return true;
}

bool require_apart(OverlapTest *test, const Extent *store, const Extent *load) {
    Span single = {.origin = load->address};
    if (!add_linear(&single.origin, &store->address, UINT32_MAX))
        return false;
    int64_t distance = (int32_t)single.origin.constant;
    single.origin.constant = 0;
    single.least_c = distance - (store->bytes - 1);
    single.most_c = distance + (load->bytes - 1);
    if (!single.origin.count)
        return single.least_c > 0 || single.most_c < 0;
    for (unsigned i = 0; i < test->count; i++)
        if (widen(&test->spans[i], &single))
            return true;
    if (test->count == MAX_SPANS)
        return false;
    test->spans[test->count++] = single;
    return true;
}

unsigned overlap_test_cost(const OverlapTest *test, const Linearizer *linearizer) {
    enum { VOTE_AND_BRANCHES = 3, STRIDE_BOUNDS = 2 };
    unsigned cost = test->count ? VOTE_AND_BRANCHES : 0;
    for (const Span *span = test->spans; span < test->spans + test->count; span++)
        cost += linear_cost(linearizer, &span->origin) + 1 +
                (span->stride.count ? linear_cost(linearizer, &span->stride) + STRIDE_BOUNDS : 0);
    return cost;
}

// The distances lie from the least one up to `strides * stride + width` past it, modulo 2^32. So none is zero
// if the way from the least one up to zero is longer than that. A negative stride counts as huge, and fails.
static Value *build_span_test(const Span *span, const Linearizer *linearizer, Builder *builder,
                              const Arg *also) {
    Linear way = {.constant = (uint32_t)-span->least_c};
    add_linear(&way, &span->origin, UINT32_MAX);
    add_linear(&way, &span->stride, (uint32_t)-span->least_k);
    Arg to_zero = whole(build_linear(linearizer, builder, &way));
    uint32_t width = (uint32_t)(span->most_c - span->least_c),
             strides = (uint32_t)(span->most_k - span->least_k);
    if (!strides)
        return build_compare(builder, IF_GREATER, false, to_zero, number(builder, width), also);
    // Both sides are divided by 2 * strides, so that nothing overflows. The way is rounded down, the rest up.
    Arg factors[] = {to_zero, number(builder, (1U << 31) / strides)};
    Value *share = build_operation(builder, IR_HIGH_PRODUCT, 0, factors, COUNT_OF(factors));
    Arg half_stride = field(build_linear(linearizer, builder, &span->stride), 1, 31, false);
    Value *needed = build_add(builder, half_stride, number(builder, width / (2 * strides) + 1));
    return build_compare(builder, IF_GREATER, false, whole(share), whole(needed), also);
}

Value *build_overlap_test(const OverlapTest *test, const Linearizer *linearizer, Builder *builder) {
    Arg passes = number(builder, 1);
    for (unsigned i = 0; i < test->count; i++)
        passes = whole(build_span_test(&test->spans[i], linearizer, builder, &passes));
    return build_vote_all(builder, passes.value);
}
