#include "rewriter/lift/lift.h"

#include "program/transfer.h"
#include "rewriter/ir/builder.h"
#include "rewriter/ir/graph.h"
#include "rewriter/lift/guards.h"
#include "rewriter/lift/instruction.h"

// Each block has sets of registers, and each join may have a phi for every one.
enum { MAX_BLOCKS = 95055 };

// Where control arrives in the IR when it goes to one of the kernel's blocks.
typedef struct {
    BasicBlock *block;
    BasicBlock *return_site; // an empty block before it, if it follows a call
} Arrival;

static BasicBlock *add_block(Function *function, const Block *source, int32_t end) {
    BasicBlock *block = new_block(function);
    block->source_first = source->first;
    block->source_end = end;
    block->loop_depth = source->loop_depth;
    return block;
}

// The entry and the return sites are blocks of their own, so that code can go there and nowhere else.
static Arrival *add_blocks(Arena *scratch, Function *function, const Cfg *cfg) {
    Arrival *arrivals = NEW(scratch, Arrival, cfg->blocks.count + 1);
    add_block(function, &(Block){0}, 0);
    for (size_t number = 0; number < cfg->blocks.count; number++) {
        const Block *block = &cfg->blocks.items[number];
        if (number && is_call(&function->source->code.items[block->first - 1])) {
            arrivals[number].return_site = add_block(function, block, block->first);
            arrivals[number].return_site->is_return_site = true;
        }
        arrivals[number].block = add_block(function, block, block->end);
    }
    int32_t end = (int32_t)function->source->code.count;
    arrivals[cfg->blocks.count].block = add_block(function, &(Block){.first = end}, end); // the padding
    return arrivals;
}

// A return goes there, and so does a call that falls through.
static bool goes_to_return_site(const Kernel *kernel, const Block *from, const Block *to) {
    const Instruction *last = &kernel->code.items[from->end - 1];
    return transfer_of(last) == TRANSFER_RETURN || (from->end == to->first && last->target != to->first);
}

static void add_edges(Function *function, const Cfg *cfg, const Arrival *arrivals) {
    add_edge(function, function->blocks.items[0], arrivals[0].block);
    for (size_t number = 0; number < cfg->blocks.count; number++) {
        const Block *block = &cfg->blocks.items[number];
        VEC_EACH (successor, &block->successors) {
            const Arrival *arrival = &arrivals[*successor];
            bool returns = arrival->return_site &&
                           goes_to_return_site(function->source, block, &cfg->blocks.items[*successor]);
            if (returns && !arrival->return_site->successors.count)
                add_edge(function, arrival->return_site, arrival->block);
            add_edge(function, arrivals[number].block, returns ? arrival->return_site : arrival->block);
        }
        arrivals[number].block->loop = block->loop < 0 ? NULL : arrivals[block->loop].block;
        if (arrivals[number].return_site)
            arrivals[number].return_site->loop = arrivals[number].block->loop;
    }
}

static bool loads_stack_pointer(const Arch *arch, const Instruction *instruction) {
    const Operand *source = find_operand_of_kind(instruction, OPERAND_CONSTANT),
                  *result = instruction->operands;
    return source && !source->bank && source->value == arch->stack_constant &&
           result->kind == OPERAND_REGISTER && result->reg == STACK_POINTER;
}

static void survey(Lifter *lifter) {
    Function *function = lifter->function;
    const Kernel *kernel = function->source;
    bool *is_collective = NEW_RAW(lifter->scratch, bool, kernel->code.count), inside = false;
    function->shares_registers = !kernel->function->is_kernel;
    function->has_stack_pointer = function->shares_registers || kernel->resources.stack_bytes;
    for (int32_t index = 0; index < (int32_t)kernel->code.count; index++) {
        const Instruction *instruction = &kernel->code.items[index];
        inside |= instruction->opcode == OP_WARPSYNC && has_modifier(instruction, MOD_COLLECTIVE);
        is_collective[index] = inside;
        inside &= instruction->opcode != OP_ENDCOLLECTIVE;
        function->shares_registers |= may_transfer(instruction) && leaves_section(kernel, index);
        function->has_stack_pointer =
            function->has_stack_pointer || loads_stack_pointer(kernel->arch, instruction);
    }
    lifter->is_collective = is_collective;
}

static void name_registers(Lifter *lifter, const LocationRange *ranges, unsigned count, bool *is_named) {
    for (const LocationRange *range = ranges; range < ranges + count; range++)
        for (Location location = range->first; location < range->first + range->count; location++) {
            if (!is_named[location])
                VEC_PUSH(lifter->scratch, &lifter->named, location);
            is_named[location] = true;
        }
}

static void find_named_registers(Lifter *lifter) {
    bool is_named[LOCATION_COUNT] = {0};
    VEC_EACH (instruction, &lifter->function->source->code) {
        Accesses accesses;
        instruction_accesses(instruction, &accesses);
        name_registers(lifter, accesses.reads, accesses.read_count, is_named);
        name_registers(lifter, accesses.writes, accesses.write_count, is_named);
    }
    const Function *function = lifter->function;
    for (Location location = 0; function->knows_callees && location < LOCATION_COUNT; location++)
        if (!is_named[location] && is_settled_by_calls(function, location) &&
            !is_preserved_by_calls(function->arch, location))
            VEC_PUSH(lifter->scratch, &lifter->named, location);
}

static void find_callees(Lifter *lifter) {
    Function *function = lifter->function;
    const Kernel *kernel = function->source;
    lifter->callees = NEW(lifter->scratch, Callee, kernel->code.count);
    function->knows_callees = function->has_plain_callees = kernel->function->is_kernel;
    EACH_BLOCK (block, function) {
        int32_t last = block->source_end - 1;
        if (last < block->source_first || !leaves_section(kernel, last))
            continue;
        lifter->callees[last] = find_callee(function, block, last);
        function->knows_callees &= lifter->callees[last].kind != CALLEE_UNKNOWN;
        function->has_plain_callees &= lifter->callees[last].kind >= CALLEE_DRIVER;
    }
}

static void note_accesses(Lifter *lifter, const BasicBlock *block, int32_t index) {
    const Kernel *kernel = lifter->function->source;
    const Instruction *instruction = &kernel->code.items[index];
    Accesses accesses;
    instruction_accesses(instruction, &accesses);
    for (const LocationRange *read = accesses.reads; read < accesses.reads + accesses.read_count; read++)
        for (unsigned part = 0; part < read->count; part++)
            note_read(lifter->variables, block, read->first + part);
    for (const LocationRange *write = accesses.writes; write < accesses.writes + accesses.write_count;
         write++)
        for (unsigned part = 0; part < write->count; part++) {
            if (is_guarded(instruction))
                note_read(lifter->variables, block, write->first + part);
            note_write(lifter->variables, block, write->first + part);
        }
    if (may_transfer(instruction) && leaves_section(kernel, index))
        VEC_EACH (location, &lifter->named) {
            if (call_reads(lifter, index, *location) || is_guarded(instruction))
                note_read(lifter->variables, block, *location);
            if (call_writes(lifter, index, *location))
                note_write(lifter->variables, block, *location);
        }
}

// A kernel's registers start out undefined. A device function's hold its caller's values.
static void define_entry_values(Lifter *lifter, BasicBlock *entry) {
    Value **results = NEW_RAW(lifter->scratch, Value *, lifter->named.count);
    for (size_t i = 0; i < lifter->named.count; i++) {
        Location location = lifter->named.items[i];
        results[i] = new_register_value(lifter->function, location);
        results[i]->slot.fixed = location;
        write_variable(lifter->variables, location, results[i]);
    }
    Inst model = {
        .op = IR_ENTRY, .effects = EFFECT_PINNED, .results = results, .result_count = lifter->named.count};
    insert_inst(entry, NULL, new_inst(lifter->function, &model));
}

static void lift_reachable_code(Lifter *lifter) {
    Function *function = lifter->function;
    lifter->variables = variables_begin(lifter->scratch, function, LOCATION_COUNT, new_register_value);
    EACH_BLOCK (block, function)
        for (int32_t index = block->source_first; index < block->source_end; index++)
            note_accesses(lifter, block, index);
    place_phis(lifter->variables);
    EACH_BLOCK_OF (block, function->tree_order) {
        enter_block(lifter->variables, block);
        if (!block->dominator && !function->source->function->is_kernel)
            define_entry_values(lifter, block);
        for (int32_t index = block->source_first; index < block->source_end; index++) {
            Accesses accesses;
            instruction_accesses(&function->source->code.items[index], &accesses);
            lift_instruction(lifter, block, index, &accesses);
        }
        leave_block(lifter->variables, block);
    }
}

// It never runs, but it keeps its bytes.
static void keep_unreachable_code(Function *function, BasicBlock *block) {
    for (int32_t index = block->source_first; index < block->source_end; index++) {
        const Instruction *instruction = &function->source->code.items[index];
        Inst model = {
            .op = IR_OPAQUE, .effects = EFFECT_PINNED, .machine = instruction, .origin = instruction};
        insert_inst(block, NULL, new_inst(function, &model));
    }
}

static void resolve_labels(const Function *function, const Cfg *cfg, const Arrival *arrivals) {
    EACH_BLOCK_OF (block, function->blocks)
        EACH_INST (inst, block) {
            int32_t label = inst->origin ? inst->origin->target : NO_TARGET;
            if (label == NO_TARGET)
                continue;
            bool is_end = (size_t)label == function->source->code.count;
            const Arrival *arrival = &arrivals[is_end ? (int32_t)cfg->blocks.count : cfg->block_of[label]];
            bool returns = arrival->return_site && holds_return_address(inst->origin);
            inst->target = returns ? arrival->return_site : arrival->block;
            inst->effects |= inst->effects ? 0 : EFFECT_PINNED;
        }
}

bool lift_function(Arena *arena, const Kernel *kernel, const Cfg *cfg, Function **lifted, Error *error) {
    if (cfg->blocks.count > MAX_BLOCKS)
        return FAIL(error, SASSFIX_TOO_LARGE, "its %zu basic blocks are past the analysis limit of %d",
                    cfg->blocks.count, MAX_BLOCKS);
    Function *function = *lifted = new_function(arena, kernel);
    Lifter lifter = {arena_child(arena), .function = function};
    const Arrival *arrivals = add_blocks(lifter.scratch, function, cfg);
    add_edges(function, cfg, arrivals);
    update_graph(function);
    survey(&lifter);
    if (function->shares_registers) {
        find_callees(&lifter);
        find_named_registers(&lifter);
    }
    lift_reachable_code(&lifter);
    EACH_BLOCK_OF (block, function->blocks)
        if (!block->reachable)
            keep_unreachable_code(function, block);
    resolve_labels(function, cfg, arrivals);
    drop_unseen_old_values(function);
    EACH_BLOCK_OF (block, function->blocks)
        block->is_changed = false;
    arena_free(lifter.scratch);
    return true;
}
