#include "rewriter/codegen/emit.h"

#include "encoder/encode.h"
#include "program/join.h"
#include "program/transfer.h"
#include "rewriter/codegen/operands.h"

typedef struct {
    const Function *function;
    const Allocation *allocation;
    Kernel *kernel;
    Error *error;
    int32_t *labels; // by block
    // By instruction of the source: where control that went there goes now, and where it is itself, or -1.
    int32_t *places, *positions;
    int32_t next_source; // those before it have been emitted or have gone
    int32_t next_place;
    int32_t after_call;
    // Instructions have gone since the last that has the compiler's place. The next one takes over their
    // waits.
    bool has_gap;
    uint8_t gap_waits;
    bool is_collective;
} Emitter;

static void set_guard(const Emitter *emitter, const Inst *inst, Instruction *instruction) {
    const Value *guard = inst->guard ? inst->guard->value : NULL;
    if (guard && guard->file == FILE_PREDICATE && !is_undefined(guard))
        instruction->guard = emitter->allocation->locations[guard->id] - LOCATION_PREDICATE;
    instruction->guard = guard ? instruction->guard : PT;
    instruction->guard_negated = guard && inst->guard->negated;
}

static bool set_registers(const Emitter *emitter, const Inst *inst, Instruction *instruction) {
    const Instruction *machine = inst->machine;
    uint8_t registers[MAX_OPERANDS];
    find_operand_registers(inst, emitter->allocation, registers);
    set_guard(emitter, inst, instruction);
    bool is_same =
        instruction->guard == machine->guard && instruction->guard_negated == machine->guard_negated;
    for (unsigned i = 0; i < machine->operand_count; i++)
        is_same &= registers[i] == machine->operands[i].reg;
    if (is_same)
        return true;
    Parts *parts = own_parts(instruction, NEW_RAW(emitter->kernel->arena, Parts, 1));
    for (unsigned i = 0; i < machine->operand_count; i++)
        parts->operands[i].reg = registers[i];
    return reselect_form(emitter->kernel->arch, parts, instruction) ||
           refuse_instruction(instruction, "cannot be encoded with its new registers", emitter->error);
}

// Lifting took Kepler's `.S` off the instruction. It goes back on if nothing has come between the two.
static bool rejoin(const Emitter *emitter, const Inst *inst, Instruction *instruction) {
    const Inst *next = inst->next;
    if (!inst->origin || !inst->origin->joins || instruction->joins || !next || next->origin ||
        !next->machine->joins)
        return false;
    Instruction join = *next->machine;
    set_guard(emitter, next, &join);
    return join.guard == instruction->guard && join.guard_negated == instruction->guard_negated &&
           set_join_flag(emitter->kernel->arena, emitter->kernel->arch, instruction, true);
}

static void skip_sources(Emitter *emitter, int32_t end) {
    for (; emitter->next_source < end; emitter->next_source++) {
        emitter->places[emitter->next_source] = emitter->next_place;
        emitter->positions[emitter->next_source] = -1;
        emitter->has_gap = true;
        emitter->gap_waits |= emitter->function->source->code.items[emitter->next_source].control.wait_mask;
    }
}

static bool is_unchanged(const Instruction *instruction, const Instruction *origin) {
    return instruction->form == origin->form && instruction->word.low == origin->word.low &&
           instruction->word.high == origin->word.high;
}

static void take_place(Emitter *emitter, const Instruction *origin, Instruction *instruction) {
    int32_t source = (int32_t)(origin - emitter->function->source->code.items);
    int32_t position = (int32_t)emitter->kernel->code.count;
    skip_sources(emitter, source);
    emitter->places[source] = emitter->next_place;
    emitter->positions[source] = position;
    emitter->next_source = source + 1;
    emitter->next_place = position + 1;
    instruction->marks |= is_unchanged(instruction, origin) ? 0 : INSTRUCTION_EDITED;
    instruction->origin = origin->origin;
    instruction->control = origin->control;
}

// The allocator's copies must stay out of the code that threads run in step.
static bool keeps_collective_whole(Emitter *emitter, const Instruction *instruction) {
    emitter->is_collective |= instruction->opcode == OP_WARPSYNC && has_modifier(instruction, MOD_COLLECTIVE);
    bool is_intruder = emitter->is_collective && instruction->origin == NO_ORIGIN;
    emitter->is_collective &= instruction->opcode != OP_ENDCOLLECTIVE;
    return !is_intruder ||
           refuse_instruction(instruction, "would run inside a collective operation", emitter->error);
}

// Labels are block numbers until all is emitted.
static bool emit_block(Emitter *emitter, const BasicBlock *block) {
    Instructions *code = &emitter->kernel->code;
    bool inherits_gap = emitter->has_gap;
    for (const Inst *inst = block->first; inst; inst = inst->next) {
        if (inst->op == IR_PHI || inst->op == IR_ENTRY)
            continue;
        Instruction instruction = *inst->machine;
        if (block->reachable && !set_registers(emitter, inst, &instruction))
            return false;
        bool has_rejoined = rejoin(emitter, inst, &instruction);
        instruction.target = inst->target ? (int32_t)inst->target->id : NO_TARGET;
        if (inst->origin) {
            take_place(emitter, inst->origin, &instruction);
        } else {
            instruction.origin = NO_ORIGIN;
            instruction.control = CONTROL_NONE;
            instruction.marks |= INSTRUCTION_EDITED;
        }
        if (emitter->has_gap && (inst->origin || inherits_gap)) {
            instruction.marks |= INSTRUCTION_AFTER_GAP;
            instruction.control.wait_mask |= emitter->gap_waits;
            emitter->has_gap = inherits_gap = false;
            emitter->gap_waits = 0;
        }
        if (!keeps_collective_whole(emitter, &instruction))
            return false;
        VEC_PUSH(emitter->kernel->arena, code, instruction);
        emitter->after_call = is_call(&instruction) ? (int32_t)code->count : emitter->after_call;
        inst = has_rejoined ? inst->next : inst;
    }
    skip_sources(emitter, block->source_end);
    return true;
}

// A call returns to the very next instruction, even if the allocator has put it in the call's own block.
static bool emit_blocks(Emitter *emitter) {
    bool follows_return_site = false;
    EACH_BLOCK_OF (block, emitter->function->blocks) {
        int32_t position = (int32_t)emitter->kernel->code.count;
        bool has_call = block->is_return_site && emitter->positions[block->source_first - 1] >= 0;
        emitter->labels[block->id] = has_call ? emitter->after_call : position;
        emitter->next_place = follows_return_site ? emitter->next_place : emitter->labels[block->id];
        follows_return_site = block->is_return_site;
        if (!emit_block(emitter, block))
            return false;
    }
    return true;
}

static void move_labels(const Emitter *emitter) {
    const Function *function = emitter->function;
    const Kernel *source = function->source;
    Kernel *kernel = emitter->kernel;
    VEC_EACH (instruction, &kernel->code)
        instruction->target =
            instruction->target == NO_TARGET ? NO_TARGET : emitter->labels[instruction->target];
    emitter->places[source->code.count] = (int32_t)kernel->code.count;
    VEC_EACH (place, &source->places)
        VEC_PUSH(kernel->arena, &kernel->places, (Place){place->offset, emitter->places[place->index]});
    // The block that a jump goes to is the last of those that start at its instruction.
    int32_t *jump_labels =
        NEW_RAW(kernel->arena, int32_t, source->jump_tables.count ? source->code.count + 1 : 0);
    for (size_t id = 0; source->jump_tables.count && id < function->blocks.count; id++)
        jump_labels[function->blocks.items[id]->source_first] = emitter->labels[id];
    VEC_EACH (table, &source->jump_tables) {
        JumpTable moved = *table;
        moved.branch = emitter->positions[table->branch];
        moved.targets = (Indices){0};
        VEC_EACH (target, &table->targets)
            VEC_PUSH(kernel->arena, &moved.targets, jump_labels[*target]);
        if (moved.branch >= 0)
            VEC_PUSH(kernel->arena, &kernel->jump_tables, moved);
    }
}

bool emit_kernel(const Function *function, const Allocation *allocation, Kernel *kernel, Error *error) {
    const Kernel *source = function->source;
    *kernel = (Kernel){source->arena, source->arch, source->function, .resources = function->resources,
                       .appended_constants = function->appended_constants};
    VEC_RESERVE(kernel->arena, &kernel->code, source->code.count);
    Emitter emitter = {function,
                       allocation,
                       kernel,
                       error,
                       NEW_RAW(function->arena, int32_t, function->blocks.count),
                       NEW_RAW(function->arena, int32_t, source->code.count + 1),
                       .positions = NEW_RAW(function->arena, int32_t, source->code.count)};
    if (!emit_blocks(&emitter))
        return false;
    move_labels(&emitter);
    return true;
}
