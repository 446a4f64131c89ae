#include "validator/allocation.h"

typedef struct {
    Arena *arena;
    const AllocatedBlock *blocks;
    uint32_t place_count;
    uint32_t *index_of; // by place: where a state keeps it. Places that nothing writes share index 0
    uint32_t state_size;
    uint32_t **at_entry; // by block: the value in each place; NULL until a path reaches it
    bool *is_checked;    // with that state
    uint32_t *state, *on_edge;
} Checker;

static bool fail_at(const AllocatedStep *step, const char *what, Error *error) {
    return FAIL(error, SASSFIX_UNSUPPORTED, "its register allocation failed the check: %s near 0x%x", what,
                step->offset);
}

static bool index_places(Checker *checker, const AllocatedStep *step, Error *error) {
    for (uint32_t i = 0; i < step->read_count; i++)
        if (step->reads[i].place >= checker->place_count)
            return fail_at(step, "a source has no register", error);
    for (uint32_t i = 0; i < step->write_count; i++) {
        uint32_t place = step->writes[i].place;
        if (place >= checker->place_count)
            return fail_at(step, "a result has no register", error);
        if (!checker->index_of[place])
            checker->index_of[place] = checker->state_size++;
    }
    return true;
}

static bool run_step(const Checker *checker, const AllocatedStep *step, uint32_t *state, Error *error) {
    uint32_t found = ANY_VALUE;
    for (uint32_t i = 0; i < step->read_count; i++) {
        found = state[checker->index_of[step->reads[i].place]];
        if (step->reads[i].value != ANY_VALUE && step->reads[i].value != found)
            return fail_at(step, "a read may see another value", error);
    }
    for (uint32_t i = 0; i < step->write_count; i++)
        state[checker->index_of[step->writes[i].place]] = step->is_move ? found : step->writes[i].value;
    return true;
}

// A place keeps its value at the start of a block only if every path brings the same.
static void arrive(Checker *checker, uint32_t block, const uint32_t *state) {
    uint32_t *known = checker->at_entry[block];
    if (!known) {
        checker->at_entry[block] = arena_copy(checker->arena, state, checker->state_size * sizeof *state);
        return;
    }
    for (uint32_t i = 0; i < checker->state_size; i++)
        if (known[i] != state[i] && known[i] != ANY_VALUE) {
            known[i] = ANY_VALUE;
            checker->is_checked[block] = false;
        }
}

// States only lose values, so a read that fails now would fail in the end too.
static bool check_block(Checker *checker, size_t number, Error *error) {
    const AllocatedBlock *block = &checker->blocks[number];
    size_t bytes = checker->state_size * sizeof *checker->state;
    checker->is_checked[number] = true;
    memcpy(checker->state, checker->at_entry[number], bytes);
    VEC_EACH (step, &block->steps)
        if (!run_step(checker, step, checker->state, error))
            return false;
    VEC_EACH (edge, &block->edges) {
        memcpy(checker->on_edge, checker->state, bytes);
        if (!run_step(checker, &edge->phis, checker->on_edge, error))
            return false;
        arrive(checker, edge->target, checker->on_edge);
    }
    return true;
}

bool check_allocation(Arena *arena, const AllocatedBlock *blocks, size_t block_count, uint32_t place_count,
                      Error *error) {
    Checker checker = {arena,
                       blocks,
                       place_count,
                       NEW(arena, uint32_t, place_count),
                       .state_size = 1,
                       .at_entry = NEW(arena, uint32_t *, block_count),
                       .is_checked = NEW(arena, bool, block_count)};
    for (const AllocatedBlock *block = blocks; block < blocks + block_count; block++) {
        VEC_EACH (step, &block->steps)
            if (!index_places(&checker, step, error))
                return false;
        VEC_EACH (edge, &block->edges)
            if (!index_places(&checker, &edge->phis, error))
                return false;
    }
    checker.state = NEW(arena, uint32_t, checker.state_size);
    checker.on_edge = NEW(arena, uint32_t, checker.state_size);
    arrive(&checker, 0, checker.state);
    for (bool again = true; again;) {
        again = false;
        for (size_t number = 0; number < block_count; number++) {
            if (!checker.at_entry[number] || checker.is_checked[number])
                continue;
            if (!check_block(&checker, number, error))
                return false;
            again = true;
        }
    }
    return true;
}
