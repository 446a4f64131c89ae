#include "rewriter/room.h"

#include "base/bits.h"

// A longer lifetime has its register surveyed in all blocks, so that they need not be looked at again.
enum { MAX_SURVEYED_BLOCKS = 8 };

typedef struct Room {
    uint64_t *busy; // by register, a bit for each point
    size_t point_words, register_words;
    // Sets of registers, by block.
    uint64_t *live_out;  // those that have been traced back from its end
    uint64_t *surveyed;  // those whose busy points in it are complete; after the last block, in all
    int32_t *pending;    // blocks
    VEC(Lifetime) found; // after one that joins none
} Room;

static void prepare_room(Webs *webs) {
    const Analysis *analysis = webs->analysis;
    Arena *arena = analysis->arena;
    size_t blocks = analysis->cfg.blocks.count, point_words = analysis->kernel->code.count / 32 + 1,
           register_words = words_for_bits(webs->register_count);
    Room *room = webs->room = NEW_RAW(arena, Room, 1);
    *room = (Room){NEW(arena, uint64_t, webs->register_count * point_words),
                   point_words,
                   register_words,
                   NEW(arena, uint64_t, blocks * register_words),
                   NEW(arena, uint64_t, (blocks + 1) * register_words),
                   NEW_RAW(arena, int32_t, blocks + 1),
                   {0}};
    VEC_PUSH(arena, &room->found, (Lifetime){.location = LOCATION_COUNT});
    for (unsigned reg = 0; reg < webs->register_count; reg++) {
        bool is_unnamed = analysis->values.slot_of[reg] < 0;
        // Where other sections are involved, a register that this code never names may be theirs.
        bool is_taken = (reg == STACK_POINTER && analysis->has_stack_pointer) ||
                        (webs->rewriter->shares_registers && is_unnamed);
        if (is_taken)
            memset(room->busy + reg * point_words, 0xff, point_words * sizeof *room->busy);
        bits_put(room->surveyed + blocks * register_words, reg, is_unnamed);
    }
}

// One value, followed back from its uses.
typedef struct {
    Room *room;
    const Analysis *analysis;
    Location location;
    int32_t home;   // the block that defines it, or -1
    uint32_t birth; // its first point there
} Trace;

static inline Trace trace_begin(Webs *webs, ValueId id) {
    const Analysis *analysis = webs->analysis;
    const Value *value = value_of(analysis, id);
    Trace trace = {webs->room, analysis, value->location, value->site, 0};
    if (value->kind == VALUE_PHI) {
        trace.birth = 2 * (uint32_t)analysis->cfg.blocks.items[value->site].first;
    } else if (value->kind != VALUE_ENTRY) {
        trace.home = analysis->cfg.block_of[value->site];
        trace.birth = 2 * (uint32_t)value->site + !writes_early(&analysis->kernel->code.items[value->site]);
    }
    return trace;
}

static inline void add_points(const Trace *trace, uint32_t start, uint32_t end) {
    Room *room = trace->room;
    VEC_RESERVE(trace->analysis->arena, &room->found, 1);
    // It joins the last one if the two touch, which is too hard to foresee for a branch.
    Lifetime *last = &room->found.items[room->found.count - 1];
    bool joins = (last->location == trace->location) & (start <= last->end + 1) & (last->start <= end + 1);
    uint32_t apart = (uint32_t)joins - 1;
    last[!joins] = (Lifetime){MIN(last->start | apart, start), MAX(last->end & ~apart, end), trace->location};
    room->found.count += !joins;
}

// Returns whether that is news.
static inline bool mark_live_out(const Trace *trace, int32_t block) {
    uint64_t *live = trace->room->live_out + (size_t)block * trace->room->register_words;
    bool is_new = !bits_hold(live, trace->location);
    bits_add(live, trace->location);
    return is_new;
}

static uint32_t last_point(const Block *block) {
    return 2 * (uint32_t)block->end - 1;
}

// From the start of the block, back along every path to the definition.
static void trace_above(const Trace *trace, int32_t number, uint32_t end) {
    const Block *blocks = trace->analysis->cfg.blocks.items;
    int32_t *bottom = trace->room->pending, *top = bottom, home = trace->home;
    for (;;) {
        for (size_t i = 0, count = number == home ? 0 : blocks[number].predecessors.count; i < count; i++) {
            *top = blocks[number].predecessors.items[i];
            top += mark_live_out(trace, *top);
        }
        uint32_t start = number == home ? trace->birth : 2 * (uint32_t)blocks[number].first;
        add_points(trace, start, end);
        if (top == bottom)
            return;
        number = *--top;
        end = last_point(&blocks[number]);
    }
}

// The value is live at the point `end` of the block, and so all the way from its definition.
static inline void trace_back(const Trace *trace, int32_t block, uint32_t end) {
    if (block == trace->home)
        add_points(trace, trace->birth, MAX(end, trace->birth));
    else
        trace_above(trace, block, end);
}

static void trace_inputs(Webs *webs, ValueId id) {
    const Analysis *analysis = webs->analysis;
    const Value *value = value_of(analysis, id);
    if (value->kind == VALUE_MERGE) {
        Trace trace = trace_begin(webs, value->previous);
        trace_back(&trace, analysis->cfg.block_of[value->site], 2 * (uint32_t)value->site);
        return;
    }
    const Indices *predecessors = &analysis->cfg.blocks.items[value->site].predecessors;
    for (size_t i = 0; i < predecessors->count; i++) {
        int32_t block = predecessors->items[i];
        Trace trace = trace_begin(webs, phi_input(&analysis->values, id, i));
        if (mark_live_out(&trace, block))
            trace_back(&trace, block, last_point(&analysis->cfg.blocks.items[block]));
    }
}

static void trace_member(Webs *webs, ValueId id) {
    const Analysis *analysis = webs->analysis;
    const Value *value = value_of(analysis, id);
    Trace trace = trace_begin(webs, id);
    int32_t traced = -1;
    if (analysis->demanded[id])
        EACH_READ_OF (read, webs, id) {
            int32_t block = analysis->cfg.block_of[read->instruction];
            if (block != traced && analysis->needed[read->instruction])
                trace_back(&trace, traced = block, 2 * (uint32_t)read->instruction);
        }
    if (value->kind == VALUE_RESULT && analysis->cfg.blocks.items[trace.home].reachable)
        add_points(&trace, trace.birth, 2 * (uint32_t)value->site + 1);
    else if (value->kind >= VALUE_MERGE && analysis->demanded[id])
        trace_inputs(webs, id);
}

void trace_web(Webs *webs, Web *web) {
    if (web->is_traced)
        return;
    const Analysis *analysis = webs->analysis;
    if (!webs->room)
        prepare_room(webs);
    Room *room = webs->room;
    room->found.count = 1;
    EACH_MEMBER (id, webs, web)
        trace_member(webs, id);
    web->is_traced = true;
    web->lifetime_count = (uint32_t)room->found.count - 1;
    web->lifetimes = NEW_RAW(analysis->arena, Lifetime, web->lifetime_count);
    const Block *home = block_at(&analysis->cfg, (int32_t)MIN(web->start, analysis->kernel->code.count - 1));
    for (uint32_t i = 0; i < web->lifetime_count; i++) {
        Lifetime lifetime = web->lifetimes[i] = room->found.items[i + 1];
        web->spans_blocks |= (lifetime.start < 2 * (uint32_t)home->first) | (lifetime.end > last_point(home));
    }
}

static inline uint64_t points_in_word(const Lifetime *lifetime, uint32_t word) {
    return (word == lifetime->start / 64 ? UINT64_MAX << lifetime->start % 64 : UINT64_MAX) &
           (word == lifetime->end / 64 ? UINT64_MAX >> (63 - lifetime->end % 64) : UINT64_MAX);
}

static inline bool visit_points(Room *room, unsigned reg, const Lifetime *lifetime, Action action) {
    uint64_t *points = room->busy + reg * room->point_words;
    for (uint32_t word = lifetime->start / 64, last = lifetime->end / 64; word <= last; word++) {
        uint64_t mask = points_in_word(lifetime, word);
        if (action == TEST && points[word] & mask)
            return false;
        points[word] = action == OCCUPY ? points[word] | mask : points[word] & ~mask;
    }
    return true;
}

static void enter_web(Webs *webs, Web *web) {
    if (web->is_entered)
        return;
    web->is_entered = true;
    trace_web(webs, web);
    for (const Lifetime *lifetime = web->lifetimes; lifetime < web->lifetimes + web->lifetime_count;
         lifetime++)
        visit_points(webs->room, lifetime->location, lifetime, OCCUPY);
}

// Enters the webs that the block writes to the register, and the one that may be there when it begins.
static void survey_block(Webs *webs, unsigned reg, int32_t number) {
    const Analysis *analysis = webs->analysis;
    const Values *values = &analysis->values;
    const Block *block = &analysis->cfg.blocks.items[number];
    ValueId id = exit_state(values, number)[values->slot_of[reg]];
    for (; id >= values->first_result[block->first] && id < values->first_result[block->end];
         id = value_of(analysis, id - (value_of(analysis, id)->kind == VALUE_MERGE))->previous)
        enter_web(webs, web_of(webs, id));
    if (analysis->demanded[id] | analysis->demanded[id - (value_of(analysis, id)->kind == VALUE_MERGE)])
        enter_web(webs, web_of(webs, id));
}

static inline void survey(Webs *webs, unsigned reg, const Lifetime *lifetime) {
    const Cfg *cfg = &webs->analysis->cfg;
    Room *room = webs->room;
    uint64_t *everywhere = room->surveyed + cfg->blocks.count * room->register_words;
    if (bits_hold(everywhere, reg))
        return;
    int32_t first = cfg->block_of[lifetime->start / 2], last = cfg->block_of[lifetime->end / 2];
    if (last - first >= MAX_SURVEYED_BLOCKS) {
        first = 0;
        last = (int32_t)cfg->blocks.count - 1;
        bits_add(everywhere, reg);
    }
    for (int32_t block = first; block <= last; block++) {
        uint64_t *surveyed = room->surveyed + (size_t)block * room->register_words;
        if (!bits_hold(surveyed, reg))
            survey_block(webs, reg, block);
        bits_add(surveyed, reg);
    }
}

void find_free_registers(Webs *webs, const Lifetime *span, uint64_t free[static REGISTER_SET_WORDS]) {
    const Room *room = webs->room;
    const Cfg *cfg = &webs->analysis->cfg;
    int32_t block = cfg->block_of[span->start / 2];
    uint64_t *surveyed = room->surveyed + (size_t)block * room->register_words;
    const uint64_t *everywhere = room->surveyed + cfg->blocks.count * room->register_words;
    for (unsigned word = 0; word < room->register_words; word++)
        free[word] = low_mask(webs->register_count - 64 * word) & ~(surveyed[word] | everywhere[word]);
    EACH_BIT (reg, free, room->register_words) {
        survey_block(webs, reg, block);
        bits_add(surveyed, reg);
    }
    memset(free, 0, REGISTER_SET_WORDS * sizeof *free);
    for (unsigned word = 0; word < room->register_words; word++) {
        unsigned count = MIN(webs->register_count - 64 * word, 64U);
        free[word] = low_mask(count);
        for (uint32_t at = span->start / 64; at <= span->end / 64 && free[word]; at++) {
            const uint64_t *points = room->busy + 64 * word * room->point_words + at;
            uint64_t mask = points_in_word(span, at), taken = 0;
            for (size_t reg = count; reg-- > 0;)
                taken = 2 * taken + !!(points[reg * room->point_words] & mask);
            free[word] &= ~taken;
        }
    }
}

void reserve_points(Webs *webs, unsigned reg, const Lifetime *span) {
    visit_points(webs->room, reg, span, OCCUPY);
}

bool visit_web(Webs *webs, Web *web, int distance, Action action) {
    trace_web(webs, web);
    web->is_entered |= action != TEST;
    for (const Lifetime *lifetime = web->lifetimes; lifetime < web->lifetimes + web->lifetime_count;
         lifetime++) {
        unsigned reg = (unsigned)(lifetime->location + distance);
        // A texture's source and result can share a point, which is free once either has left.
        if (action == TEST || (action == VACATE && web->meets_texture))
            survey(webs, reg, lifetime);
        if (!visit_points(webs->room, reg, lifetime, action))
            return false;
    }
    return true;
}

bool can_place(Webs *webs, Web *web, int distance, unsigned register_count) {
    return is_in_bounds(web, distance, register_count) && visit_web(webs, web, distance, TEST);
}

bool try_place(Webs *webs, Web *web, int distance, unsigned register_count) {
    if (!can_place(webs, web, distance, register_count))
        return false;
    web->distance = (int16_t)distance;
    return visit_web(webs, web, distance, OCCUPY);
}
