#include "validator/emulator/divergence.h"

#include "base/random.h"
#include "validator/emulator/operands.h"

// Loops are counted, and not instructions, so that a rewrite does not change where warps switch.
enum { MAX_GROUPS = 4096, LOOPS_PER_TURN = 1024 };

static void push_group(Machine *m, Group group) {
    if (m->warp->groups.count == MAX_GROUPS)
        machine_fault(m, FAULT_CONTROL_FLOW, "the reconvergence stack overflows");
    else
        VEC_PUSH(m->arena, &m->warp->groups, group);
}

static void remove_group(Warp *warp, size_t index) {
    Group *groups = warp->groups.items;
    memmove(groups + index, groups + index + 1, (--warp->groups.count - index) * sizeof *groups);
}

void warp_give_way(Machine *m) {
    Warp *warp = m->warp;
    warp->loops = 0;
    m->interrupted = true;
    if (before_volta(m) || !warp->groups.count || !warp->active)
        return;
    Group running = {.kind = GROUP_READY, .lanes = warp->active, .site = warp->site};
    push_group(m, running);
    memmove(warp->groups.items + 1, warp->groups.items, (warp->groups.count - 1) * sizeof running);
    warp->groups.items[0] = running;
    warp->active = 0;
}

// When the warp splits, the lanes that are further back in the code go first.
void lanes_jump(Machine *m, uint32_t lanes, Site *target) {
    Warp *warp = m->warp;
    bool backward = target->code == m->site->code && target <= m->site;
    if (lanes == warp->active) {
        warp->site = target;
    } else if (backward && lanes == m->lanes) {
        push_group(m, (Group){.kind = GROUP_READY, .lanes = warp->active & ~lanes, .site = warp->site});
        warp->active = lanes;
        warp->site = target;
    } else {
        push_group(m, (Group){.kind = GROUP_READY, .lanes = lanes, .site = target});
        warp->active &= ~lanes;
    }
    if (backward && ++warp->loops >= LOOPS_PER_TURN)
        warp_give_way(m);
}

void lanes_exit(Machine *m, uint32_t lanes, uint32_t place) {
    m->warp->active &= ~lanes;
    m->warp->live &= ~lanes;
    if (m->region)
        FOR_LANES_IN (lane, lanes)
            m->region->ended_at[lane] = place;
}

void lanes_trap(Machine *m, uint32_t lanes, uint64_t message) {
    uint64_t warp = hash_mix(m->cluster) + (uint64_t)(m->warp - m->warps);
    FOR_LANES_IN (lane, lanes)
        m->result->traps += hash_mix(message + warp * WARP_LANES + lane + 1);
    lanes_exit(m, lanes, LANE_EXITED);
}

void reconvergence_push(Machine *m, GroupKind kind, Site *site) {
    push_group(m, (Group){.kind = kind, .site = site});
}

void reconvergence_arrive(Machine *m, GroupKind kind) {
    Warp *warp = m->warp;
    for (size_t i = warp->groups.count; i-- > 0;)
        if (warp->groups.items[i].kind == kind) {
            warp->groups.items[i].lanes |= m->lanes;
            warp->active &= ~m->lanes;
            return;
        }
    if (m->region)
        lanes_exit(m, m->lanes, site_offset(m->site));
    else if (kind == GROUP_RETURN)
        lanes_exit(m, m->lanes, LANE_EXITED);
    else
        machine_fault(m, FAULT_CONTROL_FLOW, "the reconvergence stack has no entry for this instruction");
}

void lanes_wait(Machine *m, GroupKind kind, uint32_t barrier, uint32_t awaited) {
    Warp *warp = m->warp;
    if (!(awaited & warp->live & ~m->lanes) && m->lanes == warp->active && kind != GROUP_AT_BLOCK_BARRIER)
        return;
    push_group(m, (Group){kind, m->lanes, warp->site, awaited, barrier});
    warp->active &= ~m->lanes;
}

void lanes_break(Machine *m, uint32_t barrier) {
    FOR_LANES (lane)
        m->warp->convergence[barrier].at[lane] &= ~m->lanes;
    VEC_EACH (group, &m->warp->groups)
        if (group->kind == GROUP_AT_CONVERGENCE && group->barrier == barrier)
            group->awaited &= ~m->lanes;
}

static bool waits_alike(const Group *a, const Group *b) {
    return a->kind == b->kind && a->barrier == b->barrier;
}

static uint32_t lanes_waiting_like(const Warp *warp, const Group *waiting) {
    uint32_t lanes = 0;
    VEC_EACH (group, &warp->groups)
        lanes |= waits_alike(group, waiting) ? group->lanes : 0;
    return lanes;
}

// Makes a group and those that it waited for ready, as one where they go on at the same place.
static void release(Warp *warp, Group waiting) {
    Group *groups = warp->groups.items, *merged = NULL;
    for (size_t i = 0; i < warp->groups.count; i++) {
        Group *group = &groups[i];
        if (!waits_alike(group, &waiting) || !(group->lanes & (waiting.awaited | waiting.lanes)))
            continue;
        group->kind = GROUP_READY;
        if (group->site != waiting.site)
            continue;
        if (!merged) {
            merged = group;
            continue;
        }
        merged->lanes |= group->lanes;
        remove_group(warp, i--);
    }
}

static void finish_block_barrier(Machine *m, uint32_t number) {
    BlockBarrier *barrier = &m->block->barriers[number];
    Warp *current = m->warp;
    for (Warp *warp = m->block->warps; warp < m->block->warps + m->warps_per_block; warp++) {
        if (!warp->at_barrier || warp->arrival.number != number)
            continue;
        warp->at_barrier = false;
        m->warp = warp;
        m->step = warp->arrival.step;
        m->lanes = warp->arrival.lanes;
        warp->barrier_result = has(m, MOD_POPC) ? barrier->votes
                               : has(m, MOD_OR) ? barrier->votes > 0
                                                : barrier->votes == barrier->voters;
        // sm_30 has the results as operands; later code fetches them with B2R.
        Lanes result = broadcast(warp->barrier_result);
        write_output(m, &result);
        write_predicate(m, 0, warp->barrier_result ? ALL_LANES : 0);
        warp->arrival = (Arrival){0};
    }
    m->warp = current;
    m->step = m->site->step;
    *barrier = (BlockBarrier){0};
}

static void check_block_barrier(Machine *m, uint32_t number) {
    const BlockBarrier *barrier = &m->block->barriers[number];
    uint32_t expected =
        barrier->expected && !m->region ? barrier->expected : m->block->live_warps * WARP_LANES;
    if (barrier->threads && barrier->threads >= expected)
        finish_block_barrier(m, number);
}

static void warp_arrives(Machine *m, bool waits) {
    Warp *warp = m->warp;
    Arrival arrival = warp->arrival;
    BlockBarrier *barrier = &m->block->barriers[arrival.number];
    barrier->threads += WARP_LANES;
    barrier->expected = arrival.expected;
    barrier->voters += __builtin_popcount(arrival.lanes);
    barrier->votes += __builtin_popcount(arrival.votes);
    warp->at_barrier = waits;
    if (!waits)
        warp->arrival = (Arrival){0};
    m->interrupted |= waits;
    check_block_barrier(m, arrival.number);
}

void block_barrier_arrive(Machine *m, Arrival arrival, bool waits) {
    Warp *warp = m->warp;
    arrival.lanes |= warp->arrival.lanes;
    arrival.votes |= warp->arrival.votes;
    warp->arrival = arrival;
    if (before_volta(m) || !waits || m->lanes == warp->live)
        warp_arrives(m, waits);
    else
        lanes_wait(m, GROUP_AT_BLOCK_BARRIER, 0, ALL_LANES);
}

void block_warp_ended(Machine *m) {
    m->block->live_warps--;
    for (uint32_t number = 0; number < BLOCK_BARRIERS; number++)
        check_block_barrier(m, number);
}

bool cluster_has_arrived(const Machine *m, const Warp *waiting) {
    for (const Warp *warp = m->warps; warp < m->warps + m->warp_count; warp++)
        if (warp->live && warp->cluster_arrivals < waiting->cluster_arrivals)
            return false;
    return true;
}

static bool release_complete_wait(Machine *m) {
    Warp *warp = m->warp;
    VEC_EACH (group, &warp->groups) {
        if (group->kind == GROUP_READY || group->awaited & warp->live & ~lanes_waiting_like(warp, group))
            continue;
        if (group->kind == GROUP_AT_BLOCK_BARRIER)
            warp_arrives(m, true);
        release(warp, *group);
        return true;
    }
    return false;
}

// A convergence barrier is only a hint: the hardware gives up on lanes that are blocked elsewhere.
static bool release_convergence(Warp *warp) {
    for (size_t i = warp->groups.count; i-- > 0;)
        if (warp->groups.items[i].kind == GROUP_AT_CONVERGENCE) {
            release(warp, warp->groups.items[i]);
            return true;
        }
    return false;
}

static bool activate_newest(Warp *warp, bool any_kind) {
    for (size_t i = warp->groups.count; i-- > 0;) {
        Group group = warp->groups.items[i];
        if (!any_kind && group.kind != GROUP_READY)
            continue;
        remove_group(warp, i);
        warp->active = group.lanes;
        warp->site = group.site;
        if (group.lanes)
            return true;
    }
    return false;
}

bool warp_resume(Machine *m) {
    if (before_volta(m))
        return activate_newest(m->warp, true);
    while (release_complete_wait(m))
        continue;
    return activate_newest(m->warp, false) ||
           (release_convergence(m->warp) && activate_newest(m->warp, false));
}
