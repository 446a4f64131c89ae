#include "rewriter/analysis/pitches.h"

enum { MAX_CANDIDATES = 64, MAX_ORIGIN_STEPS = 32 };

struct Pitches {
    Arena *arena;
    const Alignments *proven, *best;
    Values candidates; // the words of the parameters that the code reads
    uint8_t *required; // by value: how many of its low bits must be known
    Values pending;
};

static bool is_parameter_word(const Function *function, const Value *value) {
    return value && value->file == FILE_BANK && value->bank == 0 &&
           value->bank_offset >= function->source->function->parameter_base;
}

bool may_be_pointer_parameter(const Function *function, const Value *value) {
    if (!is_parameter_word(function, value) || value->bank_offset % 8)
        return false;
    const CubinFunction *kernel = function->source->function;
    VEC_EACH (parameter, &kernel->parameters)
        if (kernel->parameter_base + parameter->offset == value->bank_offset)
            return parameter->size >= 8;
    return true;
}

static const Value *origin_of(const Function *function, const Value *value, int *steps_left) {
    const Inst *def = value->def;
    if (!def)
        return may_be_pointer_parameter(function, value) ? value : NULL;
    unsigned number = result_number(value);
    if (--*steps_left < 0 || number >= def->output_count)
        return NULL;
    if (def->op == IR_LOAD)
        return def->memory.bytes >= 8 && number % 2 == 0 ? value : NULL;
    if (def->op == IR_COPY)
        return origin_of(function, def->args[number].value, steps_left);
    if (def->op != IR_SUM && def->op != IR_PRODUCT && def->op != IR_PHI)
        return NULL;
    for (unsigned i = def->op == IR_PRODUCT ? 2 : 0; i < def->input_count; i++) {
        const Arg *input = &def->args[i];
        bool goes_round = def->op == IR_PHI && def->block->predecessors.items[i]->rank >= def->block->rank;
        const Value *origin = is_whole(input) && !input->negated && !goes_round
                                  ? origin_of(function, input->value, steps_left)
                                  : NULL;
        if (origin)
            return origin;
    }
    return NULL;
}

const Value *pointer_origin(const Function *function, const Value *address) {
    int steps_left = MAX_ORIGIN_STEPS;
    return origin_of(function, address, &steps_left);
}

Pitches *find_pitches(Arena *arena, const Function *function, const Alignments *alignments) {
    Pitches *pitches = NEW(arena, Pitches, 1);
    *pitches = (Pitches){arena, alignments, .required = NEW(arena, uint8_t, function->value_count)};
    bool *is_listed = NEW(arena, bool, function->value_count);
    AlignedWords all = {0};
    EACH_BLOCK (block, function)
        EACH_INST (inst, block)
            EACH_INPUT (input, inst) {
                Value *word = input->value;
                if (!is_parameter_word(function, word) || is_listed[word->id] || all.count == MAX_CANDIDATES)
                    continue;
                is_listed[word->id] = true;
                VEC_PUSH(arena, &pitches->candidates, word);
                VEC_PUSH(arena, &all, (AlignedPointer){word->bank_offset, WIDEST_ACCESS});
            }
    pitches->best = assume_alignments(arena, alignments, all);
    return pitches;
}

const Alignments *best_alignments(const Pitches *pitches) {
    return pitches->best;
}

static void require_of_input(Pitches *pitches, const Arg *input, unsigned bits) {
    Value *value = input->value;
    Residue proven = residue_of_input(pitches->proven, input);
    if (input->from || bits <= input->shift || (!proven.root && proven.bits >= bits) ||
        bits - input->shift <= pitches->required[value->id])
        return;
    pitches->required[value->id] = (uint8_t)(bits - input->shift);
    VEC_PUSH(pitches->arena, &pitches->pending, value);
}

// The factor that can bring more zeros is asked first, and the other for what is then lacking.
static void require_of_factors(Pitches *pitches, const Inst *product, unsigned bits) {
    unsigned has[2], more[2];
    for (unsigned i = 0; i < 2; i++) {
        has[i] = trailing_zeros_of(residue_of_input(pitches->proven, &product->args[i]));
        more[i] = MAX(trailing_zeros_of(residue_of_input(pitches->best, &product->args[i])), has[i]) - has[i];
    }
    unsigned lacking = bits - MIN(bits, has[0] + has[1]), first = more[1] >= more[0];
    for (unsigned turn = 0; turn < 2; turn++) {
        unsigned i = first ^ turn, taken = MIN(lacking, more[i]);
        if (taken)
            require_of_input(pitches, &product->args[i], has[i] + taken);
        lacking -= taken;
    }
}

static void require_of_definition(Pitches *pitches, const Value *value) {
    const Inst *def = value->def;
    unsigned bits = pitches->required[value->id], number = result_number(value);
    if (residue_of(pitches->best, value).root == value && !def->guard)
        return;
    if (def->guard)
        require_of_input(pitches, &def->olds[number], bits);
    if (def->op == IR_COPY && number < def->output_count)
        require_of_input(pitches, &def->args[number], bits);
    if (number || (def->op != IR_SUM && def->op != IR_PHI && def->op != IR_PRODUCT))
        return;
    if (def->op == IR_PRODUCT)
        require_of_factors(pitches, def, bits);
    for (unsigned i = def->op == IR_PRODUCT ? 2 : 0; i < def->input_count; i++)
        require_of_input(pitches, &def->args[i], bits);
}

void require_alignment(Pitches *pitches, const Inst *access, unsigned bits) {
    require_of_input(pitches, &access->args[INPUT_BASE], bits);
    require_of_input(pitches, &access->args[INPUT_UNIFORM_BASE], bits);
    while (pitches->pending.count) {
        const Value *value = pitches->pending.items[--pitches->pending.count];
        if (value->def)
            require_of_definition(pitches, value);
    }
}

AlignedWords required_words(const Pitches *pitches) {
    AlignedWords words = {0};
    VEC_EACH (word, &pitches->candidates)
        if (pitches->required[(*word)->id])
            VEC_PUSH(pitches->arena, &words,
                     (AlignedPointer){(*word)->bank_offset, 1U << pitches->required[(*word)->id]});
    return words;
}
