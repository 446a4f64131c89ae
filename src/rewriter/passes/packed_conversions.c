// Conversions of bytes and halves to float. The conversion can pick its own field from a word, which saves
// the shift before it; and where a loop is bound by the slow unit, a share of them moves to the others.
#include "rewriter/analysis/cost.h"
#include "rewriter/analysis/forecast.h"
#include "rewriter/passes/packed.h"
#include "rewriter/target/units.h"

// A loop must keep the slow unit busy for this much longer than it takes to issue.
static const double LEAST_IMBALANCE = 1.15;

typedef struct {
    Inst *inst;
    Arg lane;         // the integer, as a byte or a half of the word that it comes from
    bool is_extended; // its operand is the whole integer, so nothing need be extracted
    bool saves_shift; // that word is not its operand, and the operand has no other reader
    bool goes_fast;
} Conversion;

typedef VEC(Conversion) Conversions;

// Issue slots and operations of the slow unit in a loop's own blocks.
typedef struct {
    double slots, slow_operations, owed;
    unsigned candidates;
} LoopLoad;

static bool find_lane(const BitFacts *facts, const Bits *bits, Arg *lane) {
    Value *word = origin_word(facts, bits->at[0]);
    for (unsigned width = 8; word && width <= 16; width += 8) {
        *lane = field(word, origin_position(bits->at[0]), width, bits->at[31] != BIT_ZERO);
        Bit fill = lane->is_signed ? bits->at[width - 1] : BIT_ZERO;
        bool matches = lane->from % width == 0;
        for (unsigned at = 0; at < 32; at++)
            matches &= bits->at[at] == (at < width ? bits->at[0] + at : fill);
        if (matches)
            return true;
    }
    return false;
}

static bool study(const BitFacts *facts, Conversion *conversion) {
    const Inst *inst = conversion->inst;
    Value *operand = inst->args[0].value;
    Bits bits = input_bits(facts, &inst->args[0]), whole_operand = bits_of(facts, operand);
    // Taken as unsigned, a sign-extended word is a large number.
    if (!find_lane(facts, &bits, &conversion->lane) || (conversion->lane.is_signed && !inst->is_signed))
        return false;
    const Inst *shift = operation_of(operand);
    conversion->is_extended = bits_agree(&bits, &whole_operand) == UINT32_MAX;
    conversion->saves_shift = conversion->lane.value != operand && has_one_use(operand) && shift &&
                              shift->block == inst->block && is_removable(shift) && !is_plain_copy(shift);
    return true;
}

static Conversions find_conversions(Arena *arena, const Function *function) {
    Conversions conversions = {0};
    const BitFacts *facts = NULL;
    EACH_BLOCK (block, function)
        EACH_INST (inst, block) {
            // A byte or a half is exact in any rounding.
            bool converts = inst->op == IR_TO_FLOAT || inst->op == IR_ROUNDED_TO_FLOAT;
            if (!converts || !uses_slow_unit(inst) || inst->effects || inst->result_count > 1 ||
                inst->args[0].value->file != FILE_GENERAL)
                continue;
            facts = facts ? facts : find_bits(arena, function);
            Conversion conversion = {.inst = inst};
            if (study(facts, &conversion))
                VEC_PUSH(arena, &conversions, conversion);
        }
    return conversions;
}

// By loop header.
static LoopLoad *measure_loops(Arena *arena, const Function *function, const Conversions *conversions) {
    LoopLoad *loads = NEW(arena, LoopLoad, function->blocks.count);
    VEC_EACH (conversion, conversions) {
        const BasicBlock *loop = conversion->inst->block->loop;
        if (loop) {
            loads[loop->id].slots -= conversion->saves_shift;
            loads[loop->id].candidates++;
        }
    }
    EACH_BLOCK (block, function)
        if (block->loop && loads[block->loop->id].candidates)
            EACH_INST (inst, block) {
                loads[block->loop->id].slots += inst->op != IR_PHI;
                loads[block->loop->id].slow_operations += uses_slow_unit(inst);
            }
    return loads;
}

// Moves as many as even out the slow unit and the issue slots, spread through the loop so that the two
// kinds overlap. Returns the largest share of the kernel's time that this saves in one loop.
static double choose_fast_ones(Arena *arena, const Function *function, const Target *target,
                               Conversions *conversions) {
    LoopLoad *loads = measure_loops(arena, function, conversions);
    double cycles = target->features.slow_unit_cycles, all_slots = insts_run(function), gain = 0;
    double extra_slots = target->features.converts_fast_in_one ? 1 : 2;
    VEC_EACH (conversion, conversions) {
        const BasicBlock *loop = conversion->inst->block->loop;
        LoopLoad *load = loop ? &loads[loop->id] : NULL;
        if (!load || load->slow_operations * cycles < load->slots * LEAST_IMBALANCE)
            continue;
        double excess = load->slow_operations * cycles - load->slots;
        double share = is_forced(target, PASS_PACKED)
                           ? 1
                           : MIN(1, (excess / (cycles + extra_slots) + 0.5) / load->candidates);
        load->owed += share;
        conversion->goes_fast = load->owed >= 0.5;
        load->owed -= conversion->goes_fast;
        double weight = load->slots * block_frequency(loop) / all_slots;
        gain = MAX(gain, weight * share * load->candidates / load->slow_operations / 2);
    }
    return gain;
}

// A word lives longer only where the operand then goes, so this needs no further register.
static void rebuild_conversion(Function *function, const Conversion *conversion) {
    Inst *inst = conversion->inst;
    Arg integer = conversion->saves_shift   ? conversion->lane
                  : conversion->is_extended ? whole(inst->args[0].value)
                                            : inst->args[0];
    Builder builder = builder_in_place_of(function, inst);
    Value *result = build_to_float(&builder, integer,
                                   conversion->goes_fast ? CONVERT_ON_FAST_UNIT : CONVERT_ON_SLOW_UNIT);
    replace_inst(function, inst, &result);
}

static const Conversion *first_change(const Conversions *conversions) {
    VEC_EACH (conversion, conversions)
        if (conversion->goes_fast || conversion->saves_shift)
            return conversion;
    return NULL;
}

bool speed_up_conversions(Arena *scratch, Function *function, const Target *target, Remarks *remarks) {
    Conversions conversions = find_conversions(scratch, function);
    double gain = conversions.count ? choose_fast_ones(scratch, function, target, &conversions) : 0;
    const Conversion *first = first_change(&conversions);
    if (!first)
        return false;
    Finding *finding =
        add_remark(remarks, PASS_PACKED, first->inst, "bytes or halves are converted to float one by one",
                   "convert with __byte_perm into the mantissa of 2^23, and subtract that");
    double cost_before = base_cost(function);
    unsigned folded = 0, moved = 0;
    // Backwards, as one conversion's word may be the result of another.
    for (size_t i = conversions.count; i-- > 0;) {
        const Conversion *conversion = &conversions.items[i];
        if (conversion->goes_fast || conversion->saves_shift) {
            rebuild_conversion(function, conversion);
            *(conversion->goes_fast ? &moved : &folded) += 1;
        }
    }
    remove_dead_code(function);
    finding->fixed = true;
    finding->outcome =
        arena_printf(remarks->arena, "%u left the slow unit, and %u lost their shift", moved, folded);
    finding->gain = moved ? gain : gain_of_fewer_instructions(cost_before, base_cost(function));
    return true;
}
