#include "validator/uses.h"

static bool ranges_hold(const LocationRange *ranges, unsigned count, Location location) {
    for (unsigned i = 0; i < count; i++)
        if ((unsigned)(location - ranges[i].first) < ranges[i].count)
            return true;
    return false;
}

static bool reads_location(const Instruction *instruction, Location location) {
    Accesses accesses;
    instruction_accesses(instruction, &accesses);
    return ranges_hold(accesses.reads, accesses.read_count, location);
}

static bool writes_location(const Instruction *instruction, Location location) {
    Accesses accesses;
    instruction_accesses(instruction, &accesses);
    return ranges_hold(accesses.writes, accesses.write_count, location);
}

int32_t find_guard_source(const Kernel *kernel, int32_t index) {
    const Instruction *guarded = &kernel->code.items[index];
    Location guard =
        (guarded->form->uniform_guard ? LOCATION_UNIFORM_PREDICATE : LOCATION_PREDICATE) + guarded->guard;
    do
        index--;
    while (index >= 0 && !writes_location(&kernel->code.items[index], guard));
    return index;
}

bool accesses_memory(const Instruction *instruction) {
    return instruction->form && instruction->form->unit >= UNIT_LOAD &&
           instruction->form->unit <= UNIT_ATOMIC;
}

bool accesses_shared_memory(const Instruction *instruction) {
    Opcode opcode = instruction->opcode;
    return opcode == OP_LDS || opcode == OP_STS || opcode == OP_ATOMS || opcode == OP_LDSM ||
           opcode == OP_STSM || opcode == OP_LDSLK || opcode == OP_STSCUL;
}

bool accesses_global_memory(const Instruction *instruction) {
    return accesses_memory(instruction) && instruction->opcode != OP_LDL && instruction->opcode != OP_STL &&
           !accesses_shared_memory(instruction);
}

bool is_live_from(Arena *arena, const Kernel *kernel, const Cfg *cfg, int32_t start, Location location) {
    bool *seen = NEW(arena, bool, cfg->blocks.count);
    Indices work = {0};
    VEC_PUSH(arena, &work, start);
    while (work.count) {
        int32_t index = work.items[--work.count];
        Block *block = &cfg->blocks.items[cfg->block_of[index]];
        bool overwritten = false;
        for (; index < block->end && !overwritten; index++) {
            const Instruction *instruction = &kernel->code.items[index];
            if (reads_location(instruction, location) || leaves_section(kernel, index))
                return true;
            overwritten = !is_guarded(instruction) && writes_location(instruction, location);
        }
        VEC_EACH (successor, &block->successors)
            if (!overwritten && !seen[*successor]) {
                seen[*successor] = true;
                VEC_PUSH(arena, &work, cfg->blocks.items[*successor].first);
            }
    }
    return false;
}
