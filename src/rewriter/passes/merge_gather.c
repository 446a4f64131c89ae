#include "rewriter/passes/merge_gather.h"

#include "encoder/encode.h"
#include "rewriter/target/build_global.h"

enum { MAX_CLONES = 12, MAX_GATHERED = 4 };

// Copies of instructions that run early, with their results in temporaries.
typedef struct {
    const Analysis *analysis;
    int32_t site; // they go before this instruction
    unsigned count, next_temporary;
    struct {
        int32_t original;
        Instruction copy;
    } clones[MAX_CLONES];
} Hoist;

static const Instruction *clone_early(Hoist *hoist, int32_t index, unsigned depth);

// Where the value is at the site, or -1.
static int early_location(Hoist *hoist, const Read *read, unsigned depth) {
    if (value_before(&hoist->analysis->values, hoist->site, read->location) == read->value)
        return read->location;
    const Value *value = value_of(hoist->analysis, read->value);
    if (value->kind != VALUE_RESULT || !is_register(read->location) || value->site < hoist->site ||
        value->site > read->instruction || !is_pure(&hoist->analysis->kernel->code.items[value->site]))
        return -1;
    const Instruction *clone = clone_early(hoist, value->site, depth + 1);
    return clone ? clone->operands[value->operand].reg + value->part : -1;
}

static bool rename_sources(Hoist *hoist, int32_t index, Parts *parts, unsigned depth) {
    const Values *values = &hoist->analysis->values;
    EACH_READ (read, values, index) {
        int location = early_location(hoist, read, depth);
        if (location < 0)
            return false;
        if (!is_register(read->location))
            continue;
        if (!read->part)
            parts->operands[read->operand].reg = (uint8_t)location;
        else if (location != parts->operands[read->operand].reg + read->part)
            return false;
    }
    return true;
}

// NULL unless all that it reads can be had at the site, and it writes one register or pair and nothing else.
static const Instruction *clone_early(Hoist *hoist, int32_t index, unsigned depth) {
    for (unsigned i = 0; i < hoist->count; i++)
        if (hoist->clones[i].original == index)
            return &hoist->clones[i].copy;
    const Kernel *kernel = hoist->analysis->kernel;
    Instruction copy = kernel->code.items[index];
    Parts *parts = own_parts(&copy, NEW_RAW(hoist->analysis->arena, Parts, 1));
    Accesses accesses;
    instruction_accesses(&copy, &accesses);
    MemoryAccess access;
    unsigned result = describe_access(&copy, &access) ? access.data : 0;
    if (depth > MAX_CLONES || is_guarded(&copy) || ends_block(&copy) || copy.marks & INSTRUCTION_PINNED ||
        accesses.write_count != 1 || accesses.writes[0].operand != result ||
        !is_register(accesses.writes[0].first) || accesses.writes[0].count > 2 ||
        copy.operands[result].flags & OPERAND_READ || !rename_sources(hoist, index, parts, depth) ||
        hoist->count == MAX_CLONES ||
        hoist->next_temporary + 2 > kernel->arch->max_registers - kernel->arch->reserved_registers)
        return NULL;
    parts->operands[result].reg = (uint8_t)hoist->next_temporary;
    if (!reselect_form(kernel->arch, parts, &copy))
        return NULL;
    hoist->next_temporary += 2;
    hoist->clones[hoist->count].original = index;
    hoist->clones[hoist->count].copy = copy;
    return &hoist->clones[hoist->count++].copy;
}

static bool reads_only(const Instruction *instruction, MemoryAccess *access) {
    return describe_access(instruction, access) && access->is_read_only && access->is_weak &&
           instruction->form->unit == UNIT_LOAD && !is_guarded(instruction);
}

static void gather_block(Rewriter *rewriter, Edit *edit, const Block *block, unsigned first_free) {
    const Kernel *kernel = rewriter->kernel;
    const Instruction *code = kernel->code.items;
    Hoist hoist = {.analysis = rewriter->analysis, .site = -1, .next_temporary = first_free};
    MemoryAccess access;
    for (int32_t index = block->first, gathered = 1; index < block->end && gathered < MAX_GATHERED; index++) {
        if (hoist.site >= 0 && !is_transparent_to_memory(kernel->arch, &code[index]) &&
            !describe_access(&code[index], &access))
            break;
        if (!reads_only(&code[index], &access) || access.bytes > 4)
            continue;
        if (hoist.site < 0) {
            hoist.site = index;
            continue;
        }
        unsigned known = hoist.count;
        const Instruction *early = clone_early(&hoist, index, 0);
        Builder move = builder_begin(edit->arena, kernel->arch, NULL);
        if (early)
            build_move(&move, code[index].operands[access.data].reg,
                       from_register(early->operands[access.data].reg));
        if (!early || !builder_replace(&move, edit, index))
            break;
        for (gathered++; known < hoist.count; known++)
            edit_insert_before(edit, hoist.site, &hoist.clones[known].copy);
    }
}

void gather_loads(Rewriter *rewriter) {
    const Analysis *analysis = analyse(rewriter);
    if (!analysis)
        return;
    Kernel old = snapshot(rewriter);
    unsigned first_free = first_temporary(rewriter);
    Edit edit = edit_begin(rewriter->scratch, rewriter->kernel);
    VEC_EACH (block, &analysis->cfg.blocks) {
        bool has_wide_load = false;
        MemoryAccess access;
        for (int32_t index = block->first; block->loop_depth && index < block->end; index++)
            has_wide_load |= reads_only(&old.code.items[index], &access) && access.bytes > 4;
        if (has_wide_load)
            gather_block(rewriter, &edit, block, first_free);
    }
    if (commit(rewriter, &edit) && (!settle(rewriter, rewriter->register_budget) ||
                                    count_instructions(rewriter->kernel) > count_instructions(&old)))
        restore(rewriter, &old);
}
