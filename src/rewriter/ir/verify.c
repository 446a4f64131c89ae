#include "rewriter/ir/verify.h"

#include "rewriter/ir/evaluate.h"

// Each check gives NULL, or the fault.
typedef struct {
    uint32_t *places;     // of each instruction in its block, from 1
    uint32_t *use_counts; // of each value: the arguments that name it
    bool *has_checked_uses;
} Verifier;

static size_t occurrences(const BasicBlocks *list, const BasicBlock *block) {
    size_t count = 0;
    EACH_BLOCK_OF (member, *list)
        count += member == block;
    return count;
}

static const char *check_edges(const BasicBlock *block) {
    if (!block->reachable && (block->predecessors.count || block->successors.count))
        return "it is unreachable, but has edges";
    if (!block->id && block->predecessors.count)
        return "the entry has a predecessor";
    EACH_BLOCK_OF (successor, block->successors)
        if (occurrences(&successor->predecessors, block) != occurrences(&block->successors, successor))
            return "a successor does not list it as a predecessor";
    EACH_BLOCK_OF (predecessor, block->predecessors)
        if (!occurrences(&predecessor->successors, block))
            return "a predecessor does not list it as a successor";
    return NULL;
}

static const char *check_place(const BasicBlock *block, const Inst *inst) {
    if (inst->block != block || (inst->next ? inst->next->previous : block->last) != inst)
        return "it is not linked into its block";
    if (inst->op == IR_PHI && inst->previous && inst->previous->op != IR_PHI)
        return "phis must come first";
    if (inst->op == IR_ENTRY && (block->id || inst->previous))
        return "it must start the function";
    if (inst->op == IR_BRANCH && inst->next)
        return "a branch must end its block";
    if (inst->op == IR_BRANCH && !occurrences(&block->successors, inst->target))
        return "its target is no successor of its block";
    return NULL;
}

static bool has_right_input_count(const Inst *inst) {
    unsigned count = inst->input_count;
    switch (inst->op) {
    case IR_OPAQUE:
    case IR_ENTRY:
    case IR_SPECIAL:
    case IR_BRANCH:
        return !count;
    case IR_PHI:
        return count == inst->block->predecessors.count;
    case IR_COPY:
        return count && count == inst->output_count;
    case IR_SUM:
        return count <= MAX_INPUTS;
    case IR_PRODUCT:
    case IR_MERGED_PRODUCT:
        return count >= 2 && count <= MAX_INPUTS;
    case IR_UNPACK:
    case IR_TO_FLOAT:
    case IR_ROUNDED_TO_FLOAT:
        return count == 1;
    case IR_PERMUTE:
    case IR_MINIMUM:
    case IR_MAXIMUM:
    case IR_HIGH_PRODUCT:
        return count == 2;
    case IR_LOAD:
        return count == INPUT_DATA;
    case IR_STORE:
        return count == INPUT_DATA + (inst->memory.bytes + 3U) / 4;
    default:
        return count == 3;
    }
}

static bool is_predicate(const Value *value) {
    return value->file == FILE_PREDICATE || value->file == FILE_UNIFORM_PREDICATE;
}

static const char *check_results(const Inst *inst) {
    if (inst->output_count > inst->result_count || (inst->op == IR_PHI && inst->result_count != 1) ||
        (inst->op != IR_PHI && inst->output_count != output_count_for(inst)))
        return "it has the wrong number of results";
    bool gives_predicates = inst->op == IR_COMPARE || inst->op == IR_PREDICATE_LOGIC || inst->op == IR_UNPACK;
    for (unsigned i = 0; i < inst->result_count; i++) {
        const Value *result = inst->results[i];
        if (result->def != inst)
            return "a result has another definition";
        bool is_typed = i < inst->output_count && inst->op != IR_COPY && inst->op != IR_PHI;
        if (!is_in_register(result) ||
            (is_typed && !(gives_predicates ? is_predicate(result) : is_register_word(result))))
            return "a result is in the wrong file";
    }
    return NULL;
}

static bool is_in_right_file(const Inst *inst, const Arg *arg) {
    const Value *value = arg->value;
    unsigned number = (unsigned)(arg - inst->args);
    if (arg->role == ARG_OPERAND)
        return true;
    const Value *result = arg->role == ARG_OLD ? inst->results[arg - inst->olds]
                          : inst->op == IR_PHI ? inst->results[0]
                                               : NULL;
    if (result && is_in_register(value))
        return value->file == result->file;
    if (result ? is_predicate(result) : arg->role == ARG_GUARD || is_predicate_input(inst, number))
        return is_predicate(value) || (value->file == FILE_IMMEDIATE && value->constant <= 1);
    if (inst->op == IR_CARRY_SUM && number == 2)
        return value->file == FILE_CARRY;
    return is_register_word(value) || !is_in_register(value);
}

static bool has_right_role(const Inst *inst, const Arg *arg) {
    ArgRole role = arg < inst->args + inst->input_count        ? ARG_INPUT
                   : arg < inst->args + operand_count_of(inst) ? ARG_OPERAND
                   : arg == inst->guard                        ? ARG_GUARD
                                                               : ARG_OLD;
    return arg->user == inst && arg->role == role;
}

// A phi reads each input at the end of its predecessor.
static bool is_dominated(const Verifier *verifier, const Inst *inst, const Arg *arg) {
    const Inst *def = arg->value->def;
    if (inst->op == IR_PHI)
        return dominates(def->block, inst->block->predecessors.items[arg - inst->args]);
    return def->block == inst->block ? verifier->places[def->id] < verifier->places[inst->id]
                                     : def->block->reachable && dominates(def->block, inst->block);
}

static const char *check_args(const Verifier *verifier, const Inst *inst) {
    if (inst->guard &&
        (inst->op == IR_PHI || inst->guard + 1 + inst->result_count != inst->args + inst->arg_count))
        return inst->op == IR_PHI ? "a phi has a guard" : "it lacks an old value for each result";
    EACH_ARG (arg, inst) {
        const Inst *def = arg->value->def;
        if (!has_right_role(inst, arg))
            return "an argument has the wrong user or role";
        if (!is_in_right_file(inst, arg))
            return "an argument is in the wrong file";
        if (!arg->width || arg->from + arg->width > 32 || arg->shift > 31)
            return "an input's field lies outside its word";
        if ((inst->op == IR_PHI || inst->op == IR_COPY) && !is_whole(arg))
            return "its inputs must be whole";
        if (def && !def->block)
            return "it reads a value whose definition was removed";
        if (def && !is_dominated(verifier, inst, arg))
            return "it reads a value whose definition does not dominate it";
    }
    return NULL;
}

static bool has_right_uses(const Verifier *verifier, const Value *value) {
    if (verifier->has_checked_uses[value->id])
        return true;
    verifier->has_checked_uses[value->id] = true;
    uint32_t left = verifier->use_counts[value->id];
    const Arg *previous = NULL;
    EACH_USE (use, value) {
        if (!left-- || use->value != value || use->previous_use != previous || !use->user->block)
            return false;
        previous = use;
    }
    return !left;
}

static const char *check_use_lists(const Verifier *verifier, const Inst *inst) {
    EACH_RESULT (result, inst)
        if (!has_right_uses(verifier, result))
            return "the use list of a result is wrong";
    EACH_ARG (arg, inst)
        if (!has_right_uses(verifier, arg->value))
            return "the use list of an argument is wrong";
    return NULL;
}

static const char *check_inst(const Verifier *verifier, const BasicBlock *block, const Inst *inst) {
    const char *fault = check_place(block, inst);
    if (!fault && !has_right_input_count(inst))
        fault = inst->op == IR_PHI ? "it needs one input for each predecessor"
                                   : "it has the wrong number of inputs";
    if (!fault && inst->op == IR_OPAQUE && !inst->machine)
        fault = "it has no machine instruction";
    fault = fault ? fault : check_results(inst);
    fault = fault ? fault : check_args(verifier, inst);
    return fault ? fault : check_use_lists(verifier, inst);
}

static bool check_block(const Verifier *verifier, const BasicBlock *block, Error *error) {
    const char *fault = check_edges(block);
    if (fault)
        return FAIL(error, SASSFIX_BAD_INPUT, "b%u: %s", block->id, fault);
    EACH_INST (inst, block) {
        fault = check_inst(verifier, block, inst);
        if (fault)
            return FAIL(error, SASSFIX_BAD_INPUT, "b%u, instruction %u (%s): %s", block->id,
                        verifier->places[inst->id],
                        inst->op == IR_OPAQUE && inst->machine ? opcode_name(inst->machine->opcode)
                                                               : op_name(inst->op),
                        fault);
    }
    return true;
}

bool verify_function(const Function *function, Error *error) {
    Arena *scratch = arena_child(function->arena);
    Verifier verifier = {NEW(scratch, uint32_t, function->inst_count),
                         NEW(scratch, uint32_t, function->value_count),
                         NEW(scratch, bool, function->value_count)};
    EACH_BLOCK_OF (block, function->blocks) {
        uint32_t place = 0;
        EACH_INST (inst, block) {
            verifier.places[inst->id] = ++place;
            EACH_ARG (arg, inst)
                verifier.use_counts[arg->value->id]++;
        }
    }
    bool is_sound = true;
    EACH_BLOCK_OF (block, function->blocks)
        is_sound = is_sound && check_block(&verifier, block, error);
    arena_free(scratch);
    return is_sound;
}
