#include "rewriter/passes/stack/hoist.h"

#include "rewriter/ir/edit.h"
#include "rewriter/ir/evaluate.h"

// Of the arithmetic that leads to a test, and of the uses of a value that are looked at.
enum { MAX_DEPTH = 4, MAX_USES = 32 };

// `places`, by instruction, rise along every path without a loop. A block's phis share one, and a moved
// instruction takes that of the one that it follows.
typedef struct {
    uint32_t *places;
    uint32_t first_id;
} Hoister;

static Inst *later_of(const Hoister *hoister, Inst *a, Inst *b) {
    return !a || (b && hoister->places[b->id] > hoister->places[a->id]) ? b : a;
}

static bool can_move(const Inst *inst) {
    EACH_ARG (arg, inst)
        if (!is_freely_usable(arg->value))
            return false;
    return can_evaluate(inst) && !inst->effects && !inst->guard && inst->result_count == 1 &&
           is_freely_usable(inst->results[0]);
}

// The last instruction that the value needs, and that cannot move. NULL when there is none.
static Inst *last_obstacle(const Hoister *hoister, const Value *value, unsigned depth) {
    if (!value->def || depth == MAX_DEPTH || !can_move(value->def))
        return value->def;
    Inst *last = NULL;
    EACH_ARG (arg, value->def)
        last = later_of(hoister, last, last_obstacle(hoister, arg->value, depth + 1));
    return last;
}

// The input's definition, or its last use before the select. No register is freed before that.
static Inst *last_touch(const Hoister *hoister, const Arg *input) {
    const Inst *select = input->user;
    Inst *last = input->value->def;
    unsigned count = 0;
    EACH_USE (use, input->value) {
        if (!last || ++count > MAX_USES)
            break;
        Inst *user = use->user;
        if (user->op != IR_PHI && hoister->places[user->id] < hoister->places[select->id] &&
            dominates(user->block, select->block))
            last = later_of(hoister, last, user);
    }
    return last;
}

// With all that it needs and that comes later than the anchor.
static void move_after(const Hoister *hoister, Inst *inst, const Inst *anchor) {
    uint32_t place = hoister->places[anchor->id];
    if (!inst || hoister->places[inst->id] <= place)
        return;
    EACH_ARG (arg, inst)
        move_after(hoister, arg->value->def, anchor);
    Inst *next = anchor->next;
    while (next && hoister->places[next->id] == place)
        next = next->next;
    if (next != inst)
        move_inst(anchor->block, next, inst);
    hoister->places[inst->id] = place;
}

// Each load has made its own tests of the index's bits. An earlier one spares a predicate.
static void share_test(const Hoister *hoister, Arg *predicate) {
    const Inst *test = predicate->value->def;
    unsigned count = 0;
    if (!test || test->id < hoister->first_id || test->op != IR_COMPARE || test->args[0].width != 1)
        return;
    EACH_USE (use, test->args[0].value) {
        const Inst *other = use->user;
        if (++count > MAX_USES)
            return;
        if (other->id >= hoister->first_id && other->op == IR_COMPARE && use == other->args &&
            use->width == 1 && use->from == test->args[0].from && other->id < test->id &&
            hoister->places[other->id] < hoister->places[predicate->user->id] &&
            other->block->loop == test->block->loop && dominates(other->block, predicate->user->block))
            set_arg(predicate, other->results[0]);
    }
}

static void hoist(const Hoister *hoister, Inst *select) {
    Inst *anchor =
        later_of(hoister, last_touch(hoister, &select->args[0]), last_touch(hoister, &select->args[1]));
    if (!anchor)
        return;
    share_test(hoister, &select->args[2]);
    anchor = later_of(hoister, anchor, last_obstacle(hoister, select->args[2].value, 0));
    if (anchor->block->loop == select->block->loop && !(anchor->effects & (EFFECT_CONTROL | EFFECT_PINNED)))
        move_after(hoister, select, anchor);
}

void hoist_selects(Function *function, uint32_t first_id) {
    Arena *scratch = arena_child(function->arena);
    Hoister hoister = {NEW(scratch, uint32_t, function->inst_count), first_id};
    Insts selects = {0};
    uint32_t place = 0;
    EACH_BLOCK (block, function) {
        place++;
        EACH_INST (inst, block) {
            hoister.places[inst->id] = place += inst->op != IR_PHI;
            if (inst->op == IR_SELECT && inst->id >= first_id && can_move(inst))
                VEC_PUSH(scratch, &selects, inst);
        }
    }
    VEC_EACH (select, &selects)
        hoist(&hoister, *select);
    arena_free(scratch);
}
