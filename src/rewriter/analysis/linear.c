#include "rewriter/analysis/linear.h"

#include "rewriter/ir/evaluate.h"

// A term that the code computes after the point is computed again, with at most this many instructions.
enum { MAX_REPEATED = 8, MAX_DEPTH = 24 };

typedef struct {
    uint32_t epoch;
    const Linear *form; // NULL when there is none
    uint32_t built_epoch;
    Value *built; // a general register that has the value at the point
} Memo;

struct Linearizer {
    Arena *arena;
    const uint32_t *numbers;
    const Inst *point;
    bool looks_far;
    uint32_t epoch;
    Memo *memos; // by value
};

Linearizer *linearizer_begin(Arena *arena, const Function *function, const uint32_t *numbers) {
    Linearizer *linearizer = NEW(arena, Linearizer, 1);
    *linearizer = (Linearizer){arena, numbers, .memos = NEW(arena, Memo, function->value_count)};
    return linearizer;
}

void set_linear_point(Linearizer *linearizer, const Inst *point, bool looks_far) {
    linearizer->point = point;
    linearizer->looks_far = looks_far;
    linearizer->epoch++;
}

static bool same_field(const Term *a, const Term *b) {
    return a->value == b->value && a->from == b->from && a->width == b->width && a->is_signed == b->is_signed;
}

bool add_linear(Linear *sum, const Linear *other, uint32_t factor) {
    sum->constant += factor * other->constant;
    for (const Term *term = other->terms; term < other->terms + other->count; term++) {
        Term *own = sum->terms;
        while (own < sum->terms + sum->count && !same_field(own, term))
            own++;
        if (own == sum->terms + MAX_TERMS)
            return false;
        if (own == sum->terms + sum->count) {
            *own = *term;
            own->factor = 0;
            sum->count++;
        }
        own->factor += factor * term->factor;
        if (!own->factor)
            *own = sum->terms[--sum->count];
    }
    return true;
}

static bool comes_later(const Linearizer *linearizer, const Value *value) {
    const Inst *def = value->def, *point = linearizer->point;
    return def && def->block == point->block &&
           linearizer->numbers[def->id] >= linearizer->numbers[point->id];
}

// The instruction whose operation gives the value wherever that is read, or NULL.
static const Inst *arithmetic_of(const Value *value) {
    const Inst *def = value->def;
    if (!def || def->effects || def->result_width != 32 || keeps_old_value_of(def, result_number(value)))
        return NULL;
    return def->op == IR_COPY || (operation_of(value) && can_evaluate(def)) ? def : NULL;
}

static bool is_word(const Value *value) {
    return !is_in_register(value) || (value->def && is_register_word(value));
}

// The instructions that it takes to have the value at the point; more than `limit` if that cannot be done.
static unsigned repetitions(const Linearizer *linearizer, const Value *value, unsigned limit) {
    if (!is_word(value))
        return limit + 1;
    if (!comes_later(linearizer, value))
        return 0;
    const Inst *def = arithmetic_of(value);
    if (!def || !limit)
        return limit + 1;
    if (def->op == IR_COPY)
        return 1 + repetitions(linearizer, def->args[result_number(value)].value, limit - 1);
    unsigned count = 1;
    for (unsigned i = 0; i < def->input_count && count <= limit; i++)
        count += repetitions(linearizer, def->args[i].value, limit - count);
    return count;
}

static bool as_term(const Linearizer *linearizer, Arg arg, Linear *form) {
    *form =
        (Linear){.count = 1, .terms = {{arg.value, arg.from, arg.width, arg.is_signed && arg.width < 32, 1}}};
    return repetitions(linearizer, arg.value, MAX_REPEATED) <= MAX_REPEATED;
}

static bool linear_value(Linearizer *linearizer, Value *value, unsigned depth, Linear *form);

static bool add_input(Linearizer *linearizer, const Arg *input, uint32_t factor, unsigned depth,
                      Linear *sum) {
    Linear form;
    uint32_t constant;
    factor = input->negated ? -factor : factor;
    if (constant_of(input->value, &constant)) {
        sum->constant += factor * apply_view(input, constant);
        return true;
    }
    bool is_multiple = !input->from && input->width + input->shift >= 32;
    return (is_multiple ? linear_value(linearizer, input->value, depth, &form)
                        : as_term(linearizer, *input, &form)) &&
           add_linear(sum, &form, factor << input->shift);
}

static bool add_product(Linearizer *linearizer, const Inst *product, unsigned depth, Linear *sum) {
    for (unsigned i = 0; i < 2; i++) {
        Linear factor = {0};
        if (add_input(linearizer, &product->args[i], 1, depth, &factor) && !factor.count)
            return add_input(linearizer, &product->args[!i], factor.constant, depth, sum);
    }
    return false;
}

// In terms of its instruction's inputs.
static bool expand(Linearizer *linearizer, const Value *value, unsigned depth, Linear *form) {
    const Inst *def = arithmetic_of(value);
    *form = (Linear){0};
    if (!def || depth > MAX_DEPTH)
        return false;
    bool is_near = linearizer->looks_far || def->block == linearizer->point->block;
    if (def->op == IR_COPY) {
        const Arg *source = &def->args[result_number(value)];
        return (is_near || !is_in_register(source->value)) && add_input(linearizer, source, 1, depth, form);
    }
    if (!is_near ||
        (def->op != IR_SUM && (def->op != IR_PRODUCT || !add_product(linearizer, def, depth, form))))
        return false;
    for (unsigned i = def->op == IR_SUM ? 0 : 2; i < def->input_count; i++)
        if (!add_input(linearizer, &def->args[i], 1, depth, form))
            return false;
    return true;
}

// A uniform value is sure to be in its register at the point only if a later instruction reads it.
static bool reads_uniform(const Linear *form) {
    for (unsigned i = 0; i < form->count; i++)
        if (!is_freely_usable(form->terms[i].value))
            return true;
    return false;
}

static bool linear_value(Linearizer *linearizer, Value *value, unsigned depth, Linear *form) {
    Memo *memo = &linearizer->memos[value->id];
    if (memo->epoch != linearizer->epoch) {
        bool is_known = (expand(linearizer, value, depth + 1, form) &&
                         (linearizer->looks_far || comes_later(linearizer, value) || !reads_uniform(form))) ||
                        as_term(linearizer, whole(value), form);
        *memo = (Memo){linearizer->epoch,
                       .form = is_known ? arena_copy(linearizer->arena, form, sizeof *form) : NULL};
    }
    if (memo->form)
        *form = *memo->form;
    return memo->form;
}

bool linear_address(Linearizer *linearizer, const Inst *access, Linear *address) {
    *address = (Linear){.constant = (uint32_t)access->memory.offset};
    return add_input(linearizer, &access->args[INPUT_BASE], 1, 0, address) &&
           add_input(linearizer, &access->args[INPUT_UNIFORM_BASE], 1, 0, address);
}

unsigned linear_cost(const Linearizer *linearizer, const Linear *form) {
    unsigned cost = form->count;
    for (unsigned i = 0; i < form->count; i++)
        cost += repetitions(linearizer, form->terms[i].value, MAX_REPEATED);
    return cost;
}

static Value *build_at_point(const Linearizer *linearizer, Builder *builder, Value *value);

static Value *build_again(const Linearizer *linearizer, Builder *builder, Value *value) {
    if (!comes_later(linearizer, value))
        return value->file == FILE_UNIFORM || value->file == FILE_BANK ? build_copy(builder, value) : value;
    const Inst *def = value->def;
    if (def->op == IR_COPY)
        return build_at_point(linearizer, builder, def->args[result_number(value)].value);
    Arg inputs[MAX_INPUTS];
    for (unsigned i = 0; i < def->input_count; i++) {
        inputs[i] = def->args[i];
        inputs[i].value = build_at_point(linearizer, builder, inputs[i].value);
        inputs[i].slot = NO_SLOT;
    }
    Inst model = {.op = def->op,
                  .args = inputs,
                  .input_count = def->input_count,
                  .result_count = 1,
                  .control = def->control,
                  .is_signed = def->is_signed};
    return build_inst(builder, model, FILE_GENERAL)->results[0];
}

static Value *build_at_point(const Linearizer *linearizer, Builder *builder, Value *value) {
    Memo *memo = &linearizer->memos[value->id];
    if (memo->built_epoch != linearizer->epoch) {
        memo->built = build_again(linearizer, builder, value);
        memo->built_epoch = linearizer->epoch;
    }
    return memo->built;
}

Value *build_linear(const Linearizer *linearizer, Builder *builder, const Linear *form) {
    Value *sum = immediate(builder->function, form->constant);
    for (const Term *term = form->terms; term < form->terms + form->count; term++) {
        Arg input =
            field(build_at_point(linearizer, builder, term->value), term->from, term->width, term->is_signed);
        bool is_negative = (int32_t)term->factor < 0;
        uint32_t size = is_negative ? -term->factor : term->factor;
        Arg scaled = shifted_left(input, (unsigned)__builtin_ctz(size));
        sum = size & (size - 1)
                  ? build_multiply_add(builder, input, number(builder, term->factor), whole(sum))
                  : build_add(builder, is_negative ? negation(scaled) : scaled, whole(sum));
    }
    return sum;
}
