#include "emulator/spaces.h"

#include <inttypes.h>

#include "base/random.h"

enum {
    WINDOW_BYTES = 1 << 24,
    BANK_BYTES = 1 << 16,
    MAX_SHARED_BYTES = 256 << 10,
    MAX_STACK_BYTES = 512 << 10,
    GROWING_STACK_BYTES = 8 << 10, // on top of what a kernel with recursion or alloca declares
    RESERVED_SHARED_BYTES = 0x400,
};

// Where the driver puts the launch's facts in constant bank 0.
typedef struct {
    uint32_t block, grid, dynamic_shared, shared_window, local_window, user_bank_window, parameters;
    uint32_t workspace; // of a cooperative launch, upper word first
} DriverLayout;

static DriverLayout driver_layout(const Arch *arch) {
    if (arch->family <= FAMILY_KEPLER)
        return (DriverLayout){0x28, 0x34, 0x114, 0x20, 0x24, 0xf0, 0x140, 0x50};
    if (arch->family == FAMILY_MAXWELL)
        return (DriverLayout){0x8, 0x14, 0xfc, 0x0, 0x4, 0xd0, 0x140, 0x34};
    if (arch->sm < 90)
        return (DriverLayout){0x0, 0xc, 0x2c, 0x18, 0x20, 0x50, 0x160, 0x8c};
    return (DriverLayout){0x0, 0xc, 0x2c, 0x18, 0x20, 0xd0, 0x210, 0x44};
}

uint32_t emulator_parameter_base(const Arch *arch, const CubinFunction *function) {
    return function->parameter_base ? function->parameter_base : driver_layout(arch).parameters;
}

// Each block is a cluster of its own.
static void describe_clusters(uint8_t *bank, const EmulatedLaunch *launch) {
    enum { SHAPE = 0x144, SHAPE_RECIPROCAL = 0x150, GRID = 0x15c, BLOCKS = 0x188 };
    for (unsigned axis = 0; axis < 3; axis++) {
        store_bytes(bank + SHAPE + 4 * axis, 4, 1);
        store_bytes(bank + SHAPE_RECIPROCAL + 4 * axis, 4, FLOAT_ONE);
    }
    memcpy(bank + GRID, launch->grid, sizeof launch->grid);
    store_bytes(bank + BLOCKS, 4, 1);
}

// From sm_70 a kernel can take the generic address of a __grid_constant__ parameter.
static void map_parameters(Machine *m, uint8_t *bank, size_t base) {
    enum { BANK_POINTER = 0x40, SM90_PARAMETER_POINTER = 0x198 };
    if (m->arch->sm >= 90)
        store_bytes(bank + SM90_PARAMETER_POINTER, 8, DRIVER_BANK_ADDRESS + base);
    else
        store_bytes(bank + BANK_POINTER, 8, DRIVER_BANK_ADDRESS);
    memory_store(m->memory, DRIVER_BANK_ADDRESS + base, bank + base, m->launch->parameters.size);
}

static Bytes driver_bank(Machine *m, const Code *kernel) {
    const EmulatedLaunch *launch = m->launch;
    DriverLayout layout = driver_layout(m->arch);
    size_t base = emulator_parameter_base(m->arch, kernel->function);
    size_t size = MAX(MAX(base, layout.parameters) + launch->parameters.size, kernel->banks[0].size);
    uint8_t *bank = NEW(m->arena, uint8_t, size);
    if (kernel->banks[0].size)
        memcpy(bank, kernel->banks[0].data, kernel->banks[0].size);
    size_t window_bytes = before_volta(m) ? 4 : 8;
    memcpy(bank + layout.block, launch->block, sizeof launch->block);
    memcpy(bank + layout.grid, launch->grid, sizeof launch->grid);
    store_bytes(bank + layout.dynamic_shared, 4, launch->dynamic_shared_bytes);
    store_bytes(bank + layout.shared_window, window_bytes, m->shared_window);
    store_bytes(bank + layout.local_window, window_bytes, m->local_window);
    store_bytes(bank + layout.user_bank_window, 8, kernel->user_bank.address);
    store_bytes(bank + m->arch->stack_constant, 4, STACK_TOP);
    if (launch->parameters.size)
        memcpy(bank + base, launch->parameters.data, launch->parameters.size);
    store_bytes(bank + layout.workspace, 8, WORKSPACE_ADDRESS >> 32 | WORKSPACE_ADDRESS << 32);
    if (!before_volta(m))
        map_parameters(m, bank, base);
    if (m->arch->sm >= 90)
        describe_clusters(bank, launch);
    return (Bytes){bank, size};
}

static uint32_t stack_size(const Code *kernel) {
    const Resources *resources = &kernel->function->resources;
    bool unknown = resources->stack_bytes == UINT32_MAX;
    // The driver reserves `stack_bytes`. An object that is not yet linked has only its frame's size.
    uint64_t size = unknown || !resources->stack_bytes ? resources->frame_bytes : resources->stack_bytes;
    size += unknown || kernel->stack_may_grow ? GROWING_STACK_BYTES : 0;
    return MIN(align_up(size, 4), (uint64_t)MAX_STACK_BYTES);
}

static uint32_t shared_size(const Machine *m, const CubinFunction *function) {
    uint64_t size = MAX(function->resources.shared_bytes, function->shared_start);
    if (m->launch->dynamic_shared_bytes)
        size = align_up(size, 16) + m->launch->dynamic_shared_bytes;
    // From sm_80 the driver reserves a kilobyte, which only linked sm_90 cubins count themselves.
    if (function->shared_start ? m->emulator->cubin->relocatable : m->arch->sm >= 90)
        size += RESERVED_SHARED_BYTES;
    // Vendor code reads whole vectors at the end of an array, which the allocation step makes harmless.
    return MIN(align_up(size, MAX_ACCESS_BYTES), (uint64_t)MAX_SHARED_BYTES);
}

void spaces_create(Machine *m, const Code *kernel) {
    m->shared_window = before_volta(m) ? 0xfd000000 : UINT64_C(0x7f0000000000);
    m->local_window = before_volta(m) ? 0xfe000000 : UINT64_C(0x7f0100000000);
    memcpy(m->banks, kernel->banks, sizeof m->banks);
    m->banks[0] = driver_bank(m, kernel);
    if (m->emulator->host_sets_constants) {
        size_t size = MIN(kernel->user_bank.size, (uint64_t)BANK_BYTES);
        uint8_t *bank = NEW_RAW(m->arena, uint8_t, size);
        memory_load(m->memory, kernel->user_bank.address, bank, size);
        m->banks[USER_BANK] = (Bytes){bank, size};
    }
    m->shared_bytes = shared_size(m, kernel->function);
    m->shared = NEW_RAW(m->arena, uint8_t, m->shared_bytes);
    m->stack_bytes = stack_size(kernel);
    for (Warp *warp = m->warps; warp < m->warps + m->warp_count; warp++) {
        warp->stack = NEW_RAW(m->arena, uint8_t, (size_t)m->stack_bytes * WARP_LANES);
        warp->stack_defined = NEW_RAW(m->arena, uint8_t, (size_t)m->stack_bytes / 4 * WARP_LANES);
    }
}

// `place` tells the words of shared memory and of each lane's stack apart.
static uint32_t undefined_word(const Machine *m, uint64_t place) {
    return m->region ? (uint32_t)hash_mix(hash_mix(m->region->seed) + place) : m->launch->undefined_word;
}

static uint64_t stack_place(const Machine *m, size_t word) {
    size_t lane = word * 4 / m->stack_bytes, depth = m->stack_bytes - word * 4 % m->stack_bytes;
    return (uint64_t)(lane + 1) << 32 | depth;
}

void spaces_reset(Machine *m) {
    for (uint32_t offset = 0; offset < m->shared_bytes; offset += 4)
        store_bytes(m->shared + offset, 4, undefined_word(m, offset));
    for (Warp *warp = m->warps; warp < m->warps + m->warp_count; warp++)
        memset(warp->stack_defined, 0, (size_t)m->stack_bytes / 4 * WARP_LANES);
}

static uint64_t change_hash(const Machine *m, uint64_t place, const uint8_t *word) {
    uint32_t value = load_bytes(word, 4);
    return value == undefined_word(m, place) ? 0 : hash_mix(hash_mix(place + 1) + value);
}

uint64_t shared_memory_hash(const Machine *m) {
    uint64_t hash = 0;
    for (uint32_t offset = 0; offset < m->shared_bytes; offset += 4)
        hash += change_hash(m, offset, m->shared + offset);
    return hash;
}

uint64_t local_memory_hash(const Machine *m) {
    uint64_t hash = 0;
    for (size_t word = 0; word < (size_t)m->stack_bytes / 4 * WARP_LANES; word++)
        if (m->warp->stack_defined[word])
            hash += change_hash(m, stack_place(m, word), m->warp->stack + word * 4);
    return hash;
}

static unsigned address_scale(const Operand *operand) {
    return has_suffix(operand, MOD_X4)    ? 2
           : has_suffix(operand, MOD_X8)  ? 3
           : has_suffix(operand, MOD_X16) ? 4
                                          : 0;
}

static uint64_t uniform_base(const Machine *m, const Operand *operand) {
    const uint32_t *uniforms = m->warp->registers.uniforms;
    if (operand->ureg >= URZ || !operand->ureg_width)
        return 0;
    return (operand->ureg_width > 1 ? (uint64_t)uniforms[operand->ureg + 1] << 32 : 0) |
           uniforms[operand->ureg];
}

WideLanes operand_addresses(Machine *m, const Operand *operand, Space space) {
    const WarpRegisters *registers = &m->warp->registers;
    const uint32_t *low = registers->registers[operand->reg];
    const uint32_t *high = registers->registers[operand->width > 1 ? MIN(operand->reg + 1, RZ) : RZ];
    uint64_t offset = uniform_base(m, operand) + (uint64_t)(int32_t)operand->value;
    bool is_wide = operand->width > 1 || operand->ureg_width > 1;
    // Shared and local addresses have 24 bits; on sm_90 the bits above them pick a block of the cluster.
    uint64_t mask = space == SPACE_SHARED || space == SPACE_LOCAL ? WINDOW_BYTES - 1
                    : is_wide                                     ? UINT64_MAX
                                                                  : UINT32_MAX;
    unsigned scale = address_scale(operand);
    WideLanes addresses;
    FOR_LANES (lane)
        addresses.at[lane] = ((((uint64_t)high[lane] << 32 | low[lane]) << scale) + offset) & mask;
    return addresses;
}

Space resolve_generic(const Machine *m, uint64_t *address) {
    uint64_t offset = *address % WINDOW_BYTES, window = *address - offset;
    if (window != m->shared_window && window != m->local_window)
        return SPACE_GLOBAL;
    *address = offset;
    return window == m->shared_window ? SPACE_SHARED : SPACE_LOCAL;
}

// A bank reads as zeros past its contents.
void constant_read(Machine *m, unsigned bank, uint32_t offset, void *data, unsigned size) {
    Bytes contents = m->banks[bank % CONSTANT_BANKS];
    if (bytes_hold(contents, offset, size)) {
        memcpy(data, contents.data + offset, size);
        return;
    }
    memset(data, 0, size);
    if (offset < contents.size)
        memcpy(data, contents.data + offset, contents.size - offset);
    if (offset > BANK_BYTES - size)
        machine_fault(m, FAULT_CONSTANT_RANGE, "offset 0x%x is outside constant bank %u", offset, bank);
}

static uint8_t *global_bytes(Machine *m, uint64_t address, unsigned size, bool writes) {
    unsigned offset = address % MEMORY_PAGE_BYTES;
    Page *page = m->recent_page;
    if (!page || page->address != address - offset) {
        page = m->recent_page = memory_page(m->memory, address);
        if (!page->valid && memory_is_exhausted(m->memory))
            machine_stop(m, RUN_OUT_OF_BUDGET, FAULT_NONE, "the kernel touched too much memory");
    }
    if (!page->valid && !memory_is_valid(m->memory, address, size)) {
        machine_fault(m, FAULT_GLOBAL_RANGE, "global address 0x%" PRIx64 " is in no buffer", address);
        if (!machine_is_running(m))
            return NULL;
    }
    if (writes)
        page_mark_written(page, offset, size);
    return page->bytes + offset;
}

static uint8_t *shared_bytes(Machine *m, uint64_t address, unsigned size) {
    if (address + size <= m->shared_bytes)
        return m->shared + address;
    machine_fault(m, FAULT_SHARED_RANGE, "shared address 0x%" PRIx64 " is outside the block's %u bytes",
                  address, m->shared_bytes);
    return NULL;
}

static uint8_t *local_bytes(Machine *m, unsigned lane, uint64_t address, unsigned size, bool writes) {
    int64_t offset = (int64_t)address - (STACK_TOP - m->stack_bytes);
    if (offset < 0 || offset + size > m->stack_bytes) {
        machine_fault(m, FAULT_LOCAL_RANGE, "local offset %" PRId64 " is outside the stack's %u bytes",
                      offset, m->stack_bytes);
        return NULL;
    }
    Warp *warp = m->warp;
    size_t first = (size_t)lane * m->stack_bytes + offset;
    for (size_t word = first / 4; word * 4 < first + size; word++) {
        if (warp->stack_defined[word])
            continue;
        warp->stack_defined[word] = true;
        store_bytes(warp->stack + word * 4, 4, undefined_word(m, m->region ? stack_place(m, word) : 0));
        m->result->ran |= writes ? 0 : RAN_UNDEFINED_STACK;
    }
    return warp->stack + first;
}

// The bytes of an aligned access, or NULL when it has none.
static inline uint8_t *locate(Machine *m, Space space, unsigned lane, uint64_t address, unsigned size,
                              bool writes) {
    if (space == SPACE_SHARED)
        return shared_bytes(m, address, size);
    return space == SPACE_LOCAL ? local_bytes(m, lane, address, size, writes)
                                : global_bytes(m, address, size, writes);
}

// Returns the size of the pieces that the access is made in.
static unsigned check_alignment(Machine *m, uint64_t address, unsigned size) {
    if (!(address & (size - 1)))
        return size;
    machine_fault(m, FAULT_MISALIGNED, "address 0x%" PRIx64 " is not a multiple of %u", address, size);
    return machine_is_running(m) ? 1 : 0;
}

// Sizes that the compiler can see make the copies plain moves.
static inline void copy_access(void *to, const void *from, unsigned size) {
    if (size == 4)
        memcpy(to, from, 4);
    else if (size == 1)
        memcpy(to, from, 1);
    else if (size == 8)
        memcpy(to, from, 8);
    else
        memcpy(to, from, size);
}

void space_read(Machine *m, Space space, unsigned lane, uint64_t address, void *data, unsigned size) {
    if (space == SPACE_GENERIC)
        space = resolve_generic(m, &address);
    unsigned piece = check_alignment(m, address, size);
    static const uint8_t zeros[MAX_ACCESS_BYTES];
    if (!piece)
        copy_access(data, zeros, size);
    for (unsigned done = 0; piece && done < size; done += piece) {
        const uint8_t *bytes = locate(m, space, lane, address + done, piece, false);
        copy_access((uint8_t *)data + done, bytes ? bytes : zeros, piece);
    }
}

void space_write(Machine *m, Space space, unsigned lane, uint64_t address, const void *data, unsigned size) {
    if (space == SPACE_GENERIC)
        space = resolve_generic(m, &address);
    unsigned piece = check_alignment(m, address, size);
    for (unsigned done = 0; piece && done < size; done += piece) {
        uint8_t *bytes = locate(m, space, lane, address + done, piece, true);
        if (bytes)
            copy_access(bytes, (const uint8_t *)data + done, piece);
    }
}

void lanes_load(Machine *m, Space space, const WideLanes *addresses, unsigned size, Lanes words[static 4]) {
    unsigned count = (size + 3) / 4;
    memset(words, 0, count * sizeof *words);
    FOR_LANES_IN (lane, m->lanes) {
        if (count == 1) {
            space_read(m, space, lane, addresses->at[lane], &words[0].at[lane], size);
            continue;
        }
        uint32_t data[4];
        space_read(m, space, lane, addresses->at[lane], data, size);
        for (unsigned word = 0; word < count; word++)
            words[word].at[lane] = data[word];
    }
}

void lanes_store(Machine *m, Space space, const WideLanes *addresses, unsigned size,
                 const Lanes words[static 4]) {
    FOR_LANES_IN (lane, m->lanes) {
        uint32_t data[4] = {0};
        for (unsigned word = 0; word * 4 < size; word++)
            data[word] = words[word].at[lane];
        space_write(m, space, lane, addresses->at[lane], data, size);
    }
}
