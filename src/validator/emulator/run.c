// Runs clusters one after another, and within a cluster, each warp until it has to wait.
#include <inttypes.h>

#include "base/random.h"
#include "validator/emulator/divergence.h"
#include "validator/emulator/scoreboard.h"
#include "validator/emulator/spaces.h"

// .DIV and .CONV ask whether the lanes of a mask, or else of the whole warp, are all here.
static bool convergence_allows(Machine *m) {
    if (!has(m, MOD_DIV) && !has(m, MOD_CONV))
        return true;
    uint32_t mask = m->step->input_count > 1 ? integer_input(m, 0).at[0] : ALL_LANES;
    return ((mask & m->warp->live) == m->warp->active) == has(m, MOD_CONV);
}

static uint32_t chosen_lanes(Machine *m) {
    const Step *step = m->step;
    uint32_t active = m->warp->active, chosen = active & guard_lanes(m);
    if (step->path == PATH_CONTROL)
        chosen &= convergence_allows(m)
                      ? predicate_input(m, 0) & predicate_input(m, 1) & condition_lanes(m, step->name)
                      : 0;
    if (!m->launch->steer)
        return chosen;
    Decision decision = {
        m->site->code->function, step->instruction, m->cluster, m->warp - m->warps, active, chosen, false};
    return active & m->launch->steer(m->launch->steer_context, &decision);
}

static void steer_result(Machine *m) {
    const Operand *first = steerable_result(m->step->instruction);
    if (!first)
        return;
    bool uniform = first->kind == OPERAND_UNIFORM_PREDICATE;
    const WarpRegisters *registers = &m->warp->registers;
    uint32_t value = (uniform ? registers->uniform_predicates : registers->predicates)[first->reg];
    write_predicate_operand(m, first, steered_result(m, value));
}

static bool is_asynchronous(const Step *step) {
    const Control *control = &step->instruction->control;
    return step->path > PATH_VARIABLE || control->write_barrier != NO_BARRIER ||
           control->read_barrier != NO_BARRIER;
}

static bool region_ends_here(Machine *m) {
    Site *site = m->warp->site;
    for (size_t i = 0; m->result->steps && i < m->region->stop_count; i++)
        if (code_site(m->emulator, site->code, m->region->stops[i]) == site &&
            site->code->function == m->launch->function) {
            lanes_exit(m, m->warp->active, m->region->stops[i]);
            return true;
        }
    return false;
}

static void execute_next(Machine *m) {
    Warp *warp = m->warp;
    Site *site = m->site = warp->site++;
    const Step *step = m->step = site->step ? site->step : module_prepare(m->emulator, site);
    RunResult *result = m->result;
    if (result->steps++ == m->launch->step_budget && m->launch->step_budget) {
        result->steps--;
        machine_stop(m, RUN_OUT_OF_BUDGET, FAULT_NONE, "the budget of %" PRIu64 " steps is spent",
                     result->steps);
        return;
    }
    uint32_t lanes = m->lanes = step->is_conditional ? chosen_lanes(m) : warp->active;
    result->thread_steps += warp->active == ALL_LANES ? WARP_LANES : __builtin_popcount(warp->active);
    site->count.reached++;
    if (warp->scoreboard.count)
        scoreboard_admit(m);
    if (step->registers_named > m->register_limit)
        machine_fault(m, FAULT_REGISTER, "R%u is beyond the kernel's %u registers", step->registers_named - 1,
                      m->launch->function->resources.registers);
    if (lanes && machine_is_running(m)) {
        site->count.executed++;
        step->run(m);
    }
    m->lanes = lanes;
    if (m->launch->steer && lanes)
        steer_result(m);
    if (is_asynchronous(step))
        scoreboard_issue(m);
    if (step->joins && lanes)
        reconvergence_arrive(m, GROUP_SYNC);
}

// Returns whether the warp got any further.
static bool run_warp(Machine *m, Warp *warp) {
    uint64_t steps = m->result->steps;
    if (!warp->live || warp->at_barrier || (warp->at_cluster_barrier && !cluster_has_arrived(m, warp)))
        return false;
    warp->at_cluster_barrier = false;
    m->warp = warp;
    m->block = &m->blocks[(warp - m->warps) / m->warps_per_block];
    m->interrupted = false;
    while (!m->interrupted && (warp->active || warp_resume(m)))
        if (!m->interrupted && !(m->region && region_ends_here(m)))
            execute_next(m);
    if (!warp->live) {
        scoreboard_drain(m);
        block_warp_ended(m);
    }
    return m->result->steps != steps || m->interrupted || !warp->live;
}

static bool cluster_is_live(const Machine *m) {
    for (uint32_t rank = 0; rank < m->block_count; rank++)
        if (m->blocks[rank].live_warps)
            return true;
    return false;
}

static void run_cluster(Machine *m) {
    while (cluster_is_live(m) && machine_is_running(m)) {
        bool progressed = false;
        for (uint32_t i = 0; i < m->warp_count && machine_is_running(m); i++)
            progressed |= run_warp(m, &m->warps[m->launch->last_warp_first ? m->warp_count - 1 - i : i]);
        if (!progressed)
            machine_fault(m, FAULT_DEADLOCK, "all threads of %s %" PRIu64 " wait for one another",
                          m->block_count > 1 ? "cluster" : "block", m->cluster);
    }
    m->result->blocks_finished += machine_is_running(m) ? m->block_count : 0;
}

static void set_constant_registers(WarpRegisters *registers) {
    memset(registers->registers[RZ], 0, sizeof registers->registers[RZ]);
    registers->uniforms[URZ] = 0;
    registers->predicates[PT] = registers->uniform_predicates[PT] = ALL_LANES;
}

static void make_undefined(WarpRegisters *registers, uint32_t count, uint32_t word) {
    Lanes row = broadcast(word);
    uint32_t mask = word & 1 ? ALL_LANES : 0;
    for (uint32_t number = 0; number < count; number++)
        memcpy(registers->registers[number], &row, sizeof row);
    for (unsigned number = 0; number < URZ; number++)
        registers->uniforms[number] = word;
    for (unsigned number = 0; number < PT; number++)
        registers->predicates[number] = registers->uniform_predicates[number] = mask;
    for (unsigned number = 0; number < CONDITION_FLAGS; number++)
        registers->flags[number] = mask;
    set_constant_registers(registers);
}

static void start_block(Machine *m, uint32_t rank) {
    ThreadBlock *block = &m->blocks[rank];
    uint32_t shape[3], clusters[3];
    for (unsigned axis = 0; axis < 3; axis++) {
        shape[axis] = cluster_extent(m->launch->function, axis);
        clusters[axis] = m->launch->grid[axis] / shape[axis];
    }
    for (unsigned axis = 0; axis < 3; axis++)
        block->coordinates[axis] =
            coordinate(m->cluster, clusters, axis) * shape[axis] + coordinate(rank, shape, axis);
    block->rank = rank;
    block->warps = m->warps + rank * m->warps_per_block;
    block->live_warps = m->launch->lone_thread ? 1 : m->warps_per_block;
    memset(block->barriers, 0, sizeof block->barriers);
}

static uint32_t starting_lanes(const EmulatedLaunch *launch, uint32_t warp) {
    if (!launch->lone_thread)
        return low_mask(volume(launch->block) - warp * WARP_LANES);
    uint32_t lane = (launch->lone_thread - 1) % volume(launch->block) - warp * WARP_LANES;
    return lane < WARP_LANES ? lane_bits[lane] : 0;
}

static void start_cluster(Machine *m, uint64_t cluster, Site *entry) {
    m->cluster = cluster;
    for (uint32_t rank = 0; rank < m->block_count; rank++)
        start_block(m, rank);
    for (uint32_t i = 0; i < m->warp_count; i++) {
        Warp *warp = &m->warps[i];
        make_undefined(&warp->registers, m->register_limit, m->launch->undefined_word);
        memset(warp->convergence, 0, sizeof warp->convergence);
        warp->index = i % m->warps_per_block;
        warp->site = entry;
        warp->active = warp->live = starting_lanes(m->launch, warp->index);
        warp->groups.count = warp->loops = warp->second_carry = warp->barrier_result =
            warp->cluster_arrivals = 0;
        warp->at_barrier = warp->at_cluster_barrier = false;
        warp->arrival = (Arrival){0};
        warp->scoreboard.copies.count = warp->scoreboard.copies_landed = 0;
    }
    spaces_reset(m);
}

// The registers are left for start_cluster, which touches only those that the kernel has.
static Warp *create_warps(Arena *arena, uint32_t count) {
    Warp *warps = NEW_RAW(arena, Warp, count);
    for (uint32_t i = 0; i < count; i++)
        memset(&warps[i].second_carry, 0, sizeof(Warp) - offsetof(Warp, second_carry));
    return warps;
}

bool grid_fits_clusters(const uint32_t grid[static 3], const CubinFunction *kernel) {
    for (unsigned axis = 0; axis < 3; axis++)
        if (cluster_extent(kernel, axis) > MAX_CLUSTER_BLOCKS || grid[axis] % cluster_extent(kernel, axis))
            return false;
    return cluster_blocks(kernel) <= MAX_CLUSTER_BLOCKS;
}

// Returns the kernel, or NULL with the reason in the result.
static Code *machine_start(Machine *m, Emulator *emulator, const EmulatedLaunch *launch,
                           EmulatedRegion *region, DeviceMemory *memory, RunResult *result) {
    *result = (RunResult){.outcome = RUN_FINISHED};
    *m = (Machine){.arena = emulator->scratch,
                   .emulator = emulator,
                   .arch = emulator->arch,
                   .launch = launch,
                   .region = region,
                   .result = result,
                   .output = {.arena = emulator->arena},
                   .memory = memory};
    if (!m->arch)
        machine_stop(m, RUN_UNSUPPORTED, FAULT_NONE, "the emulator does not model sm_%d",
                     emulator->cubin->sm);
    else if (!volume(launch->grid) || !is_valid_block(launch->block))
        machine_stop(m, RUN_UNSUPPORTED, FAULT_NONE, "a launch needs a grid, and 1 to %d threads in a block",
                     MAX_BLOCK_THREADS);
    else if (!grid_fits_clusters(launch->grid, launch->function))
        machine_stop(m, RUN_UNSUPPORTED, FAULT_NONE, "a grid must be whole clusters of at most %d blocks",
                     MAX_CLUSTER_BLOCKS);
    if (!machine_is_running(m))
        return NULL;
    Code *kernel = module_code(emulator, launch->function);
    uint32_t declared = launch->function->resources.registers;
    m->register_limit =
        declared ? MIN(declared - MIN(declared, m->arch->reserved_registers), (uint32_t)RZ) : RZ;
    m->block_count = region ? 1 : cluster_blocks(launch->function);
    m->warps_per_block = region ? 1 : (volume(launch->block) + WARP_LANES - 1) / WARP_LANES;
    m->warp_count = m->block_count * m->warps_per_block;
    m->block = m->blocks = NEW(m->arena, ThreadBlock, m->block_count);
    m->warp = m->warps = create_warps(m->arena, m->warp_count);
    module_attach(emulator, memory);
    spaces_create(m, kernel);
    return kernel;
}

static void machine_finish(Machine *m) {
    m->result->output = (Bytes){(const uint8_t *)m->output.data, m->output.size};
    arena_free(m->arena);
}

void emulator_run(Emulator *emulator, const EmulatedLaunch *launch, DeviceMemory *memory, RunResult *result) {
    Machine machine;
    Code *kernel = machine_start(&machine, emulator, launch, NULL, memory, result);
    uint64_t count =
        launch->clusters ? launch->cluster_count : volume(launch->grid) / cluster_blocks(launch->function);
    for (uint64_t i = 0; kernel && i < count && machine_is_running(&machine); i++) {
        start_cluster(&machine, launch->clusters ? launch->clusters[i] : i, kernel->sites);
        run_cluster(&machine);
    }
    machine_finish(&machine);
}

static void run_region(Machine *m, Site *start, WarpRegisters *registers) {
    const EmulatedLaunch *launch = m->launch;
    EmulatedRegion *region = m->region;
    start_cluster(m, launch->clusters && launch->cluster_count ? launch->clusters[0] : 0, start);
    FOR_LANES (lane) {
        region->ended_at[lane] = LANE_EXITED;
        if (region->set_stack_pointer)
            registers->registers[1][lane] = STACK_TOP - launch->function->resources.frame_bytes;
    }
    set_constant_registers(registers);
    m->warp->registers = *registers;
    run_cluster(m);
    *registers = m->warp->registers;
    region->shared_hash = shared_memory_hash(m);
    region->local_hash = local_memory_hash(m);
}

void emulator_run_region(Emulator *emulator, const EmulatedLaunch *launch, EmulatedRegion *region,
                         WarpRegisters *registers, DeviceMemory *memory, RunResult *result) {
    Machine machine;
    const Code *code = machine_start(&machine, emulator, launch, region, memory, result);
    Site *start = code ? code_site(emulator, code, region->start) : NULL;
    if (start)
        run_region(&machine, start, registers);
    else
        machine_fault(&machine, FAULT_CONTROL_FLOW, "no instruction is at 0x%04x", region->start);
    machine_finish(&machine);
}

bool emulator_evaluate(const Arch *arch, const Instruction *instruction, WarpRegisters *registers) {
    static const EmulatedLaunch launch = {.grid = {1, 1, 1}, .block = {WARP_LANES, 1, 1}};
    if (!is_pure(instruction) && !(instruction->form && instruction->form->unit == UNIT_WARP))
        return false;
    Step step;
    step_prepare(arch, instruction, semantics_find(instruction->opcode), &step);
    if (step.joins || step.path == PATH_CONTROL || step.address_count)
        return false;
    Warp warp = {.registers = *registers, .active = ALL_LANES, .live = ALL_LANES};
    set_constant_registers(&warp.registers);
    RunResult result = {.outcome = RUN_FINISHED};
    ThreadBlock block = {0};
    Machine machine = {
        .step = &step, .warp = &warp, .block = &block, .arch = arch, .launch = &launch, .result = &result};
    machine.lanes = guard_lanes(&machine);
    if (machine.lanes)
        step.run(&machine);
    *registers = warp.registers;
    return machine_is_running(&machine);
}

// A quarter of the words are small or extreme, since uniformly random ones never meet an edge.
void warp_registers_randomise(WarpRegisters *registers, uint64_t seed) {
    static const uint32_t edges[] = {0,    1,      2,      31,        32,       0x7f,      0x80,
                                     0xff, 0x8000, 0xffff, INT32_MAX, SIGN_BIT, UINT32_MAX};
    Random random = {seed};
    for (unsigned number = 0; number < RZ; number++)
        FOR_LANES (lane) {
            uint64_t bits = random_next(&random);
            registers->registers[number][lane] =
                bits % 4 ? bits >> 32 : edges[(bits >> 32) % COUNT_OF(edges)];
        }
    for (unsigned number = 0; number < URZ; number++)
        registers->uniforms[number] = registers->registers[number][0] * (uint32_t)random_next(&random);
    for (unsigned number = 0; number < PT; number++) {
        registers->predicates[number] = (uint32_t)random_next(&random);
        registers->uniform_predicates[number] = random_next(&random) & 1 ? ALL_LANES : 0;
    }
    for (unsigned number = 0; number < CONDITION_FLAGS; number++)
        registers->flags[number] = (uint32_t)random_next(&random);
    set_constant_registers(registers);
}
