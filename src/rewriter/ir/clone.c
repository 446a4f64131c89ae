#include "rewriter/ir/clone.h"

#include "rewriter/ir/edit.h"

typedef struct {
    Function *clone;
    Value **values; // by the original's value
} Cloner;

static Value *value_for(const Cloner *cloner, const Value *value) {
    if (value->file == FILE_IMMEDIATE)
        return immediate(cloner->clone, value->constant);
    if (value->file == FILE_BANK)
        return bank_word(cloner->clone, value->bank, value->bank_offset);
    Value **copy = &cloner->values[value->id];
    if (!*copy) {
        *copy = new_value(cloner->clone, value->file);
        (*copy)->slot = value->slot;
        (*copy)->hint = value->hint;
    }
    return *copy;
}

static BasicBlock *block_for(const Cloner *cloner, const BasicBlock *block) {
    return block ? cloner->clone->blocks.items[block->id] : NULL;
}

static BasicBlocks blocks_for(const Cloner *cloner, const BasicBlocks *blocks) {
    BasicBlocks copies = {0};
    EACH_BLOCK_OF (block, *blocks)
        VEC_PUSH(cloner->clone->arena, &copies, block_for(cloner, block));
    return copies;
}

static Inst *clone_inst(const Cloner *cloner, const Inst *inst) {
    Arena *arena = cloner->clone->arena;
    Inst model = *inst;
    model.args = NEW_RAW(arena, Arg, inst->arg_count);
    for (uint32_t i = 0; i < inst->arg_count; i++) {
        model.args[i] = inst->args[i];
        model.args[i].value = value_for(cloner, inst->args[i].value);
    }
    model.results = NEW_RAW(arena, Value *, inst->result_count);
    for (unsigned i = 0; i < inst->result_count; i++)
        model.results[i] = value_for(cloner, inst->results[i]);
    if (inst->guard) {
        model.guard = model.args + (inst->guard - inst->args);
        model.olds = model.args + (inst->olds - inst->args);
    }
    model.target = block_for(cloner, inst->target);
    return new_inst(cloner->clone, &model);
}

static void clone_block(const Cloner *cloner, const BasicBlock *block) {
    BasicBlock *copy = block_for(cloner, block);
    *copy = *block;
    copy->first = copy->last = NULL;
    copy->predecessors = blocks_for(cloner, &block->predecessors);
    copy->successors = blocks_for(cloner, &block->successors);
    copy->dominator = block_for(cloner, block->dominator);
    copy->loop = block_for(cloner, block->loop);
    EACH_INST (inst, block)
        insert_inst(copy, NULL, clone_inst(cloner, inst));
    copy->is_changed = block->is_changed;
}

Function *clone_function(Arena *arena, const Function *function) {
    Function *clone = new_function(arena, function->source), empty = *clone;
    *clone = *function;
    clone->arena = arena;
    clone->inst_arena = empty.inst_arena;
    clone->constants = empty.constants;
    clone->blocks = empty.blocks;
    clone->value_count = clone->inst_count = 0;
    Cloner cloner = {clone, NEW(arena, Value *, function->value_count)};
    while (clone->blocks.count < function->blocks.count)
        new_block(clone);
    EACH_BLOCK_OF (block, function->blocks)
        clone_block(&cloner, block);
    clone->order = blocks_for(&cloner, &function->order);
    clone->tree_order = blocks_for(&cloner, &function->tree_order);
    return clone;
}
