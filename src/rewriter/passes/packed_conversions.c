// Conversions of bytes and halves to float. The conversion can pick its own field from a word, which saves
// the shift before it; and where a loop is bound by the slow unit, a share of them moves to the others.
#include "rewriter/census.h"
#include "rewriter/cost.h"
#include "rewriter/passes/packed.h"

// A loop must keep the slow unit busy for this much longer than it takes to issue.
static const double LEAST_IMBALANCE = 1.15;

typedef struct {
    int32_t index, loop;
    ValueId word; // holds the integer in `lane`
    Lane lane;
    bool is_extended; // its operand is the whole integer, so nothing need be extracted
    bool saves_shift; // `word` is not its operand, and the operand has no other reader
    bool goes_fast;
} Conversion;

typedef VEC(Conversion) Conversions;

// Issue slots and operations of the slow unit in a loop's own blocks.
typedef struct {
    double slots, slow_operations, owed;
    unsigned candidates;
} LoopLoad;

static bool is_lane_of_word(const Bits *bits, Lane lane) {
    Bit fill = lane.is_signed ? bits->at[lane.width - 1] : BIT_ZERO;
    Bit differences = 0;
    for (unsigned at = 0; at < 32; at++)
        differences |= bits->at[at] ^ (at < lane.width ? bits->at[0] + at : fill);
    return !differences && lane.from % lane.width == 0;
}

static bool find_lane(const Bits *bits, Lane *lane) {
    for (unsigned width = 8; width <= 16 && bits->at[0] > BIT_ONE; width += 8) {
        *lane = (Lane){bits->at[0] % 32, width, bits->at[31] != BIT_ZERO};
        if (is_lane_of_word(bits, *lane))
            return true;
    }
    return false;
}

static bool study(Packing *packing, int32_t index, Conversion *conversion) {
    const Analysis *analysis = packing->analysis;
    const Operation *operation = analysis->operations[index];
    const Input *input = &operation->inputs[0];
    if (operation->input_count != 1 || input->is_constant || analysis->fixed[index])
        return false;
    Bits bits, whole;
    input_bits(analysis, input, &bits);
    *conversion = (Conversion){index, block_at(&analysis->cfg, index)->loop, .word = bits.at[0] / 32};
    // Taken as unsigned, a sign-extended word is a large number.
    if (!find_lane(&bits, &conversion->lane) ||
        (conversion->lane.is_signed && input->width == 32 &&
         has_modifier(&analysis->kernel->code.items[index], MOD_U32)) ||
        !can_keep(analysis, conversion->word))
        return false;
    bits_of(analysis, input->value, &whole);
    conversion->is_extended = bits_agree(&bits, &whole) == UINT32_MAX;
    const Value *operand = value_of(analysis, input->value);
    conversion->saves_shift = conversion->word != input->value && !analysis->flows_on[input->value] &&
                              operand->kind == VALUE_RESULT &&
                              analysis->cfg.block_of[operand->site] == analysis->cfg.block_of[index] &&
                              operation_of(analysis, input->value) &&
                              operation_of(analysis, input->value)->kind != OPERATION_OTHER &&
                              count_readers(packing, input->value) == 1;
    return true;
}

static Conversions find_conversions(Packing *packing, const Indices *candidates) {
    const Analysis *analysis = packing->analysis;
    Conversions conversions = {0};
    VEC_EACH (index, candidates) {
        Conversion conversion;
        if (is_plain_conversion(&analysis->kernel->code.items[*index]) &&
            is_reachable(&analysis->cfg, *index) && study(packing, *index, &conversion))
            VEC_PUSH(packing->rewriter->scratch, &conversions, conversion);
    }
    return conversions;
}

static LoopLoad *measure_loops(Rewriter *rewriter, const Analysis *analysis, const Conversions *conversions) {
    LoopLoad *loads = NEW(rewriter->scratch, LoopLoad, analysis->cfg.blocks.count);
    VEC_EACH (conversion, conversions)
        if (conversion->loop >= 0) {
            loads[conversion->loop].slots -= conversion->saves_shift;
            loads[conversion->loop].candidates++;
        }
    VEC_EACH (block, &analysis->cfg.blocks) {
        if (block->loop < 0 || !loads[block->loop].candidates)
            continue;
        unsigned slow_operations = 0;
        for (int32_t index = block->first; index < block->end; index++)
            slow_operations += analysis->kernel->code.items[index].form->unit == UNIT_SFU;
        loads[block->loop].slots += block->end - block->first;
        loads[block->loop].slow_operations += slow_operations;
    }
    return loads;
}

// Moves as many as even out the slow unit and the issue slots, spread through the loop so that the two
// kinds overlap. Returns the largest share of the kernel's time that this saves in one loop.
static double choose_fast_ones(Rewriter *rewriter, const Analysis *analysis, Conversions *conversions) {
    const Arch *arch = analysis->kernel->arch;
    LoopLoad *loads = measure_loops(rewriter, analysis, conversions);
    double cycles = slow_unit_cycles(arch), extra_slots = arch->sm >= 86 ? 1 : 2, gain = 0;
    double all_slots = instructions_run(&analysis->cfg);
    VEC_EACH (conversion, conversions) {
        LoopLoad *load = conversion->loop < 0 ? NULL : &loads[conversion->loop];
        if (!load || load->slow_operations * cycles < load->slots * LEAST_IMBALANCE)
            continue;
        double excess = load->slow_operations * cycles - load->slots;
        double share = is_forced(rewriter, PASS_PACKED)
                           ? 1
                           : MIN(1, (excess / (cycles + extra_slots) + 0.5) / load->candidates);
        load->owed += share;
        conversion->goes_fast = load->owed >= 0.5;
        load->owed -= conversion->goes_fast;
        double weight =
            load->slots * loop_frequency(&analysis->cfg.blocks.items[conversion->loop]) / all_slots;
        gain = MAX(gain, weight * share * load->candidates / load->slow_operations / 2);
    }
    return gain;
}

static unsigned register_of_word(Packing *packing, const Conversion *conversion) {
    Location location = value_of(packing->analysis, conversion->word)->location;
    return value_before(&packing->analysis->values, conversion->index, location) == conversion->word
               ? location
               : keep_value(packing, conversion->word);
}

static void rebuild_conversion(Packing *packing, const Conversion *conversion) {
    const Instruction *instruction = &packing->analysis->kernel->code.items[conversion->index];
    unsigned to = instruction->operands[0].reg, operand = instruction->operands[1].reg;
    Lane lane = conversion->lane;
    Builder builder = packing_builder(packing, instruction);
    if (!conversion->goes_fast) {
        build_slow_conversion(&builder, to, register_of_word(packing, conversion), lane);
    } else if (conversion->is_extended && !conversion->saves_shift) {
        build_fast_conversion(&builder, to, operand);
    } else {
        build_extract(&builder, to, register_of_word(packing, conversion), lane.from, lane.width,
                      lane.is_signed);
        build_fast_conversion(&builder, to, to);
    }
    replace_built(packing, &builder, conversion->index);
}

static void report(Rewriter *rewriter, uint32_t offset, unsigned folded, unsigned moved, double gain) {
    Finding *finding =
        add_packed_finding(rewriter, offset, "bytes or halves are converted to float one by one",
                           "convert with __byte_perm into the mantissa of 2^23, and subtract that");

    finding->outcome =
        arena_printf(rewriter->arena, "%u left the slow unit, and %u lost their shift", moved, folded);
    finding->gain = gain;
}

static bool has_conversion(const Kernel *kernel, const Indices *candidates) {
    VEC_EACH (index, candidates)
        if (is_plain_conversion(&kernel->code.items[*index]) &&
            kernel->code.items[*index].operands[0].reg != RZ)
            return true;
    return false;
}

void speed_up_conversions(Rewriter *rewriter) {
    Packing packing;
    Indices candidates = find_with_opcode(rewriter, OP_I2F);
    if (!has_conversion(rewriter->kernel, &candidates) || !packing_begin(rewriter, &packing))
        return;
    Conversions conversions = find_conversions(&packing, &candidates);
    if (!conversions.count)
        return;
    double gain = choose_fast_ones(rewriter, packing.analysis, &conversions);
    double cost_before = base_cost(packing.analysis);
    uint32_t before = current_length(rewriter), offset = NO_ORIGIN;
    unsigned folded = 0, moved = 0;
    VEC_EACH (conversion, &conversions) {
        if (!conversion->goes_fast && !conversion->saves_shift)
            continue;
        packing_save(&packing);
        if (!temporaries_left(&packing))
            break;
        offset = MIN(offset, rewriter->kernel->code.items[conversion->index].origin);
        rebuild_conversion(&packing, conversion);
        *(conversion->goes_fast ? &moved : &folded) += 1;
    }
    if (!packing_finish(&packing))
        return;
    uint32_t after = current_length(rewriter);
    if (!moved && after >= before)
        restore(rewriter, &packing.saved);
    else if (analyse(rewriter))
        report(rewriter, offset, folded, moved,
               moved ? gain : gain_of_fewer_instructions(cost_before, base_cost(rewriter->analysis)));
}
