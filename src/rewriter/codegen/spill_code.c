#include "rewriter/codegen/spill_code.h"

#include "rewriter/codegen/coalesce.h"
#include "rewriter/codegen/select.h"
#include "rewriter/ir/builder.h"

enum { FRAME_ALIGNMENT = 16 };

// Either may be NULL.
typedef struct {
    Inst *load, *adjustment;
} Prologue;

static bool is_adjustment(const Function *function, const Inst *inst, const Inst *load) {
    uint32_t distance;
    return load && inst->op == IR_SUM && inst->input_count == 2 && inst->arg_count == 2 &&
           inst->args[0].value == load->results[0] && is_whole(&inst->args[0]) && !inst->args[0].negated &&
           constant_of(inst->args[1].value, &distance) && is_whole(&inst->args[1]) &&
           !inst->args[1].negated && -distance == function->resources.frame_bytes;
}

// Only the adjustment may read the driver's pointer, as the frame's place is about to change.
static bool find_prologue(const Function *function, Prologue *prologue) {
    *prologue = (Prologue){0};
    EACH_BLOCK (block, function)
        EACH_INST (inst, block) {
            if (!(inst->effects & EFFECT_STACK))
                continue;
            if (inst->effects != EFFECT_STACK || inst->result_count != 1)
                return false;
            if (!prologue->load && inst->op == IR_COPY && inst->arg_count == 1 &&
                inst->args[0].value->file == FILE_BANK)
                prologue->load = inst;
            else if (!prologue->adjustment && is_adjustment(function, inst, prologue->load))
                prologue->adjustment = inst;
            else
                return false;
        }
    if (prologue->load)
        EACH_USE (use, prologue->load->results[0])
            if (use->user != prologue->adjustment)
                return false;
    return prologue->adjustment || !function->resources.frame_bytes;
}

bool can_spill(const Function *function) {
    Prologue prologue;
    return !function->shares_registers &&
           function->resources.stack_bytes == function->resources.frame_bytes &&
           find_prologue(function, &prologue);
}

// The spills go above the old frame, whose offsets then stay. The new prologue comes before any of them.
static Value *grow_frame(Function *function, Allocation *allocation) {
    Prologue old;
    find_prologue(function, &old);
    Resources *resources = &function->resources;
    resources->stack_bytes = resources->frame_bytes +=
        align_up(4 * (uint64_t)allocation->slot_count, FRAME_ALIGNMENT);
    Builder builder = builder_at_start(function, function->blocks.items[0]);
    uint32_t known = function->value_count;
    Value *top = build_copy(&builder, bank_word(function, 0, function->arch->stack_constant));
    Value *pointer = build_add(&builder, whole(top), number(&builder, -resources->frame_bytes));
    select_in_place(function, top->def);
    select_in_place(function, pointer->def);
    uint32_t *locations = NEW(function->arena, uint32_t, function->value_count);
    allocation->locations = memcpy(locations, allocation->locations, known * sizeof *locations);
    locations[top->id] = locations[pointer->id] = STACK_POINTER;
    if (old.adjustment)
        remove_inst(old.adjustment);
    if (old.load)
        remove_inst(old.load);
    return pointer;
}

typedef struct {
    Function *function;
    const Allocation *allocation;
    Value *stack_pointer;
    uint32_t first_offset; // of the spills
} Lowering;

static Inst spill_access(const Lowering *lowering, Op op, uint32_t location) {
    Memory memory = {SPACE_LOCAL, 4, .is_weak = true,
                     .offset = (int32_t)(lowering->first_offset + 4 * (location - FIRST_SPILL_SLOT))};
    return (Inst){.op = op,
                  .effects = access_effects(op, &memory),
                  .memory = memory,
                  .input_count = INPUT_DATA + (op == IR_STORE)};
}

// What the copy is when its two sides are of different kinds, with its inputs in `inputs`.
static Inst conversion_for(const Lowering *lowering, const Inst *copy, Arg inputs[static INPUT_DATA + 1]) {
    Value *to = copy->results[0], *from = copy->args[0].value;
    Arg zero = whole(immediate(lowering->function, 0)), one = whole(immediate(lowering->function, 1));
    const uint32_t *locations = lowering->allocation->locations;
    if (to->file == FILE_PREDICATE) {
        memcpy(inputs, (Arg[]){whole(from), zero, one}, 3 * sizeof(Arg));
        return (Inst){.op = IR_COMPARE, .input_count = 3, .control = JOIN_AND, .condition = IF_NOT_EQUAL};
    }
    if (from->file == FILE_PREDICATE) {
        memcpy(inputs, (Arg[]){one, zero, whole(from)}, 3 * sizeof(Arg));
        return (Inst){.op = IR_SELECT, .input_count = 3};
    }
    memcpy(inputs, (Arg[]){whole(lowering->stack_pointer), zero, zero, whole(from)},
           (INPUT_DATA + 1) * sizeof(Arg));
    return locations[to->id] >= FIRST_SPILL_SLOT ? spill_access(lowering, IR_STORE, locations[to->id])
                                                 : spill_access(lowering, IR_LOAD, locations[from->id]);
}

static bool is_spilled(const Allocation *allocation, const Value *value) {
    return is_allocated(value) && !is_undefined(value) &&
           allocation->locations[value->id] >= FIRST_SPILL_SLOT;
}

static void lower_copy(const Lowering *lowering, Inst *copy) {
    Value *to = copy->results[0], *from = copy->args[0].value;
    bool converts = is_allocated(from) && from->file != to->file;
    if (!converts && !is_spilled(lowering->allocation, to) && !is_spilled(lowering->allocation, from)) {
        select_in_place(lowering->function, copy);
        return;
    }
    Arg inputs[INPUT_DATA + 1];
    Inst model = conversion_for(lowering, copy, inputs);
    model.args = inputs;
    model.results = &to;
    model.result_count = model.output_count = model.op != IR_STORE;
    Builder builder = builder_before(lowering->function, copy);
    select_in_place(lowering->function, build_inst(&builder, model, to->file));
    remove_inst(copy);
}

void lower_copies(Function *function, const LoweringOptions *options, Allocation *allocation) {
    Lowering lowering = {function, allocation, .first_offset = function->resources.frame_bytes};
    if (allocation->slot_count)
        lowering.stack_pointer = grow_frame(function, allocation);
    EACH_BLOCK (block, function)
        EACH_INST (inst, block) {
            if (!is_plain_copy(inst))
                continue;
            const Value *to = inst->results[0], *from = inst->args[0].value;
            if (is_coalescible(inst, options) &&
                (is_undefined(from) || allocation->locations[to->id] == allocation->locations[from->id]))
                remove_inst(inst);
            else if (!inst->machine)
                lower_copy(&lowering, inst);
        }
}
