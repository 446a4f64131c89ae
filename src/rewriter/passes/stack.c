#include "rewriter/passes/stack.h"

#include "encoder/encode.h"
#include "rewriter/analysis/liveness.h"

// Keeps shadow offsets positive where the code masks them as if they were addresses.
enum { MASKING_BIAS = 0x1000 };
// Each one costs an analysis of the whole kernel.
enum { MAX_VISITED_ARRAYS = 16 };

uint32_t count_local_accesses(const Kernel *kernel) {
    uint32_t count = 0;
    VEC_EACH (instruction, &kernel->code)
        count += uses_local_memory(instruction);
    return count;
}

Frame *analyse_frame(Rewriter *rewriter) {
    if (!rewriter->frame && count_local_accesses(rewriter->kernel) && analyse(rewriter)) {
        rewriter->frame = NEW(rewriter->scratch, Frame, 1);
        frame_build(rewriter->analysis, rewriter->frame);
    }
    return rewriter->failed ? NULL : rewriter->frame;
}

void visit_arrays(Rewriter *rewriter,
                  bool (*consider)(Rewriter *rewriter, Frame *frame, const FrameArray *array)) {
    size_t kept = 0;
    for (unsigned visits = 0; visits < MAX_VISITED_ARRAYS; visits++) {
        Frame *frame = analyse_frame(rewriter);
        if (!frame || kept >= frame->arrays.count)
            return;
        kept += !consider(rewriter, frame, &frame->arrays.items[kept]);
    }
}

Finding *add_array_finding(Rewriter *rewriter, Pass pass, const FrameArray *array) {
    const char *fault = arena_printf(
        rewriter->arena, "a private array of %u bytes is indexed at run time, so it lives in local memory",
        4 * (array->end_word - array->first_word));
    return add_finding(
        rewriter, pass, array->index, fault,
        "keep it in shared memory, one column for each thread, or unroll until every index is constant");
}

FrameEdit frame_edit_begin(Rewriter *rewriter, Frame *frame) {
    FrameEdit change = {rewriter, frame, edit_begin(rewriter->scratch, rewriter->kernel),
                        .next_temporary = first_temporary(rewriter)};
    change.scratch = change.next_temporary;
    for (unsigned i = 0; i < SCRATCH_REGISTERS; i++)
        take_temporary(&change);
    return change;
}

unsigned take_temporary(FrameEdit *change) {
    const Arch *arch = change->rewriter->kernel->arch;
    change->failed |= change->next_temporary + arch->reserved_registers >= arch->max_registers;
    return change->failed ? 0 : change->next_temporary++;
}

Builder builder_for_access(const FrameEdit *change, const FrameAccess *access) {
    const Kernel *kernel = change->rewriter->kernel;
    return builder_begin(change->rewriter->scratch, kernel->arch, &kernel->code.items[access->index]);
}

void replace_access(FrameEdit *change, const FrameAccess *access, const Builder *builder) {
    change->failed |= !builder_replace(builder, &change->edit, access->index);
}

bool frame_edit_finish(FrameEdit *change, const Kernel *saved, uint32_t register_limit) {
    Rewriter *rewriter = change->rewriter;
    if (!change->failed && commit(rewriter, &change->edit) && settle_frame(rewriter, register_limit))
        return true;
    restore(rewriter, saved);
    return false;
}

unsigned data_register(const FrameEdit *change, const FrameAccess *access, unsigned part) {
    unsigned reg = change->rewriter->kernel->code.items[access->index].operands[access->memory.data].reg;
    return reg == RZ ? RZ : reg + part;
}

static unsigned shadow_of(FrameEdit *change, Location location) {
    change->failed |= !is_register(location);
    if (!change->failed && !change->shadows[location])
        change->shadows[location] = (uint8_t)take_temporary(change);
    return change->failed ? 0 : change->shadows[location];
}

static uint32_t shadow_offset(const FrameEdit *change, const Pointer *pointer) {
    return (uint32_t)pointer->offset.low + 4 * change->frame->words + change->bias;
}

static void add_shadow(FrameEdit *change, int32_t index, ValueId result) {
    const Values *values = &change->frame->analysis->values;
    const Pointer *pointers = change->frame->pointers.of_value;
    Instruction shadow = change->rewriter->kernel->code.items[index];
    unsigned to = shadow_of(change, values->all.items[result].location);
    if (is_exact_range(pointers[result].offset) && !pointers[result].is_generic) {
        Builder builder = builder_begin(change->rewriter->scratch, values->kernel->arch, &shadow);
        build_move(&builder, to, from_immediate(shadow_offset(change, &pointers[result])));
        change->failed |= !builder_insert_before(&builder, &change->edit, index);
        return;
    }
    shadow.operands[values->all.items[result].operand].reg = (uint8_t)to;
    for (Operand *operand = shadow.operands; operand < shadow.operands + shadow.operand_count; operand++)
        if (operand->kind == OPERAND_PREDICATE && operand->flags & OPERAND_WRITTEN)
            operand->reg = PT; // an unused carry, which might be the original's guard
    bool reads_pointer = false;
    for (const Read *read = values->reads.items + values->first_read[index];
         read < values->reads.items + values->first_read[index + 1]; read++) {
        const Pointer *pointer = &pointers[read->value];
        reads_pointer |= pointer->is_pointer;
        if (pointer->is_pointer && !is_register(read->location) && is_exact_range(pointer->offset) &&
            !pointer->is_generic && shadow.operands[read->operand].flags == OPERAND_READ)
            shadow.operands[read->operand] = (Operand){
                .kind = OPERAND_INTEGER, .flags = OPERAND_READ, .value = shadow_offset(change, pointer)};
        else if (pointer->is_pointer)
            shadow.operands[read->operand].reg = (uint8_t)shadow_of(change, read->location);
    }
    for (unsigned i = 0; i < shadow.modifier_count; i++) // only the original may end a divergent path
        shadow.modifiers[i] = shadow.modifiers[i] == MOD_S ? MOD_NONE : shadow.modifiers[i];
    change->failed |=
        !reads_pointer || shadow.marks & INSTRUCTION_PINNED || !reselect_form(values->kernel->arch, &shadow);
    edit_insert_before(&change->edit, index, &shadow);
}

static void add_shadows(FrameEdit *change) {
    const Values *values = &change->frame->analysis->values;
    const Pointer *pointers = change->frame->pointers.of_value;
    change->has_shadows = true;
    for (ValueId id = 1; id < values->all.count; id++)
        if (pointers[id].is_generic && !is_exact_range(pointers[id].offset))
            change->bias = MASKING_BIAS;
    for (ValueId id = values->first_result[0]; id < values->first_phi[0]; id++) {
        const Value *value = &values->all.items[id];
        if (pointers[id].is_pointer && value->kind == VALUE_RESULT && is_register(value->location))
            add_shadow(change, value->site, id);
    }
}

Index index_of(FrameEdit *change, const FrameAccess *access, Builder *builder) {
    if (!change->has_shadows)
        add_shadows(change);
    const Values *values = &change->frame->analysis->values;
    const Operand *address = &values->kernel->code.items[access->index].operands[access->memory.address];
    const Pointer *pointers = change->frame->pointers.of_value;
    Index index = {address->reg, (int32_t)(address->value - change->bias)};
    if (address->reg == RZ ||
        !pointers[operand_value(values, access->index, access->memory.address, 0)].is_pointer) {
        const Pointer *uniform =
            &pointers[value_before(values, access->index, LOCATION_UNIFORM + address->ureg)];
        change->failed |= !is_exact_range(uniform->offset);
        index.addend += (int32_t)shadow_offset(change, uniform);
        return index;
    }
    index.reg = shadow_of(change, address->reg);
    if (address->ureg != URZ) {
        build_add(builder, change->scratch, index.reg, (Source){SOURCE_UNIFORM, address->ureg, 0});
        index.reg = change->scratch;
    }
    return index;
}

unsigned take_predicate(FrameEdit *change, const FrameAccess *access, unsigned *taken) {
    if (!change->busy_predicates)
        change->busy_predicates = find_busy_predicates(change->frame->analysis);
    unsigned free = ~(change->busy_predicates[access->index] | *taken) & (unsigned)low_mask(PT);
    change->failed |= !free;
    unsigned predicate = free ? 31 - (unsigned)__builtin_clz(free) : 0;
    *taken |= 1U << predicate;
    return predicate;
}

typedef struct {
    FrameEdit *change;
    const FrameAccess *access;
    Selection *selection;
    const Source *leaves;
    Builder *builder;
    unsigned levels[32]; // a temporary for each depth
} Tree;

static uint32_t index_value(const Tree *tree, unsigned place) {
    return tree->access->first + place * tree->access->stride - (uint32_t)tree->selection->index.addend;
}

static unsigned predicate_for_bit(Tree *tree, unsigned bit) {
    Selection *selection = tree->selection;
    if (!selection->predicates[bit]) {
        selection->predicates[bit] =
            (uint8_t)(1 + take_predicate(tree->change, tree->access, &selection->taken));
        build_test_bits(tree->builder, selection->predicates[bit] - 1U, selection->index.reg, 1U << bit,
                        tree->change->scratch + 1);
    }
    return selection->predicates[bit] - 1U;
}

// Splits the set of places by the lowest bit of the index that tells them apart.
static Source select_among(Tree *tree, uint32_t places, unsigned depth) {
    unsigned first = (unsigned)__builtin_ctz(places);
    uint32_t differing = 0, with_bit = 0;
    bool is_alike = true;
    for (uint32_t rest = places; rest; rest &= rest - 1) {
        differing |= index_value(tree, first) ^ index_value(tree, (unsigned)__builtin_ctz(rest));
        is_alike &= !memcmp(&tree->leaves[first], &tree->leaves[__builtin_ctz(rest)], sizeof(Source));
    }
    if (is_alike)
        return tree->leaves[first];
    unsigned bit = (unsigned)__builtin_ctz(differing);
    for (uint32_t rest = places; rest; rest &= rest - 1)
        with_bit |= (index_value(tree, (unsigned)__builtin_ctz(rest)) >> bit & 1) << __builtin_ctz(rest);
    Source set = select_among(tree, with_bit, depth),
           clear = select_among(tree, places & ~with_bit, depth + 1);
    if (!tree->levels[depth])
        tree->levels[depth] = take_temporary(tree->change);
    build_select(tree->builder, tree->levels[depth], predicate_for_bit(tree, bit), set, clear);
    return from_register(tree->levels[depth]);
}

void build_selection(FrameEdit *change, const FrameAccess *access, Selection *selection, const Source *leaves,
                     unsigned to, Builder *builder) {
    // The tree only computes, so it needs no guard; its temporaries are free again afterwards.
    Builder unguarded = builder_begin(builder->arena, builder->arch, NULL);
    Tree tree = {change, access, selection, leaves, &unguarded, {0}};
    unsigned next_temporary = change->next_temporary;
    Source result = select_among(&tree, (uint32_t)low_mask(place_count(access)), 0);
    change->next_temporary = next_temporary;
    VEC_EACH (instruction, &unguarded.code)
        VEC_PUSH(builder->arena, &builder->code, *instruction);
    builder->failed |= unguarded.failed;
    build_move(builder, to, result);
}
