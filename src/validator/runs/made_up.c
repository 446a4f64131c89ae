#include "validator/runs/made_up.h"

#include <inttypes.h>

#include "decoder/section.h"
#include "program/transfer.h"
#include "validator/edits/uses.h"

enum {
    DYNAMIC_SHARED_BYTES = 16 << 10,
    LARGE_BLOCK = 256 /* or the declared limit */,
    REGION_BITS = 36,
    REGIONS = 1024,
    LARGEST_TAME_VALUE = 32,
    MAX_WHOLE_GRID = 4,
    NEAR_DISTANCE_BITS = 16,
    FIRST_VARIED_POINTERS = 4
};

typedef enum {
    CONTENTS_BITS,
    CONTENTS_FLOATS,
    CONTENTS_SMALL,
    CONTENTS_EXTREMES,
    CONTENTS_SPARSE, // mostly zero bytes, so that masks, maxima and sums do not hide an element
    CONTENTS_DENSE,  // the opposite, for minima
    CONTENTS_PIXELS, // integers that survive saturation to a byte
    CONTENTS_PIXEL_FLOATS,
    CONTENTS_MIXED,
    CONTENTS_LITERAL, // one number that the code compares with, and its neighbours
    CONTENTS_BOUNDED, // up to some number
} Contents;

// How integers that steer loops, bounds and addresses are chosen. Pitches must keep accesses aligned.
typedef enum { SIZES_PITCHES, SIZES_TINY, SIZES_MIXED, SIZES_SIGNED, SIZES_HUGE } Sizes;

static const struct {
    uint16_t grid[2];  // a width of 0 is a huge grid, of which one block runs
    uint16_t block[3]; // cut down to what the kernel allows
    PointerStyle pointers;
    Contents contents;
    Sizes sizes;
} styles[LAUNCH_STYLES] = {
    {{1, 1}, {32, 1, 1}, POINTERS_APART, CONTENTS_BITS, SIZES_PITCHES},
    {{2, 1}, {8, 4, 1}, POINTERS_APART, CONTENTS_FLOATS, SIZES_MIXED},
    {{1, 1}, {45, 1, 1}, POINTERS_ALIASED, CONTENTS_MIXED, SIZES_PITCHES},
    {{1, 1}, {32, 1, 1}, POINTERS_MISALIGNED, CONTENTS_BITS, SIZES_MIXED},
    {{1, 1}, {LARGE_BLOCK, 1, 1}, POINTERS_APART, CONTENTS_FLOATS, SIZES_PITCHES},
    {{0, 1}, {32, 1, 1}, POINTERS_APART, CONTENTS_BITS, SIZES_HUGE},
    {{2, 2}, {5, 3, 2}, POINTERS_APART, CONTENTS_SMALL, SIZES_TINY},
    {{1, 1}, {16, 2, 1}, POINTERS_MISALIGNED, CONTENTS_EXTREMES, SIZES_PITCHES},
    {{0, 1}, {32, 1, 1}, POINTERS_APART, CONTENTS_MIXED, SIZES_MIXED},
    {{2, 1}, {32, 1, 1}, POINTERS_APART, CONTENTS_MIXED, SIZES_SIGNED},
    {{1, 1}, {32, 8, 1}, POINTERS_APART, CONTENTS_SPARSE, SIZES_PITCHES},
    {{1, 1}, {32, 1, 1}, POINTERS_ALIASED, CONTENTS_BITS, SIZES_TINY},
    {{1, 2}, {19, 1, 1}, POINTERS_MISALIGNED, CONTENTS_FLOATS, SIZES_MIXED},
    {{0, 1}, {8, 4, 1}, POINTERS_APART, CONTENTS_FLOATS, SIZES_HUGE},
    {{1, 1}, {32, 1, 1}, POINTERS_APART, CONTENTS_PIXELS, SIZES_MIXED},
    {{0, 1}, {31, 1, 1}, POINTERS_APART, CONTENTS_FLOATS, SIZES_TINY},
};

LaunchRecipe launch_recipe(Arena *arena, const Cubin *const cubins[VERSIONS], const char *kernel,
                           const ValidationOptions *options) {
    LaunchRecipe recipe = {.kernels = {find_function(cubins[A], kernel), find_function(cubins[B], kernel)},
                           .options = options,
                           .may_alias = true,
                           .sm = {cubins[A]->sm, cubins[B]->sm}};
    const Arch *arch = arch_find(cubins[A]->sm);
    Instructions code = {0};
    decode_section(arena, arch, recipe.kernels[A]->code, &code);
    recipe.words =
        find_parameter_uses(arena, &(Kernel){.arch = arch, .function = recipe.kernels[A], .code = code});
    VEC_EACH (instruction, &code) {
        const Operand *address = instruction->form ? find_operand_of_kind(instruction, OPERAND_MEMORY) : NULL;
        if (address && accesses_global_memory(instruction))
            VEC_PUSH(arena, &recipe.displacements, (int32_t)address->value);
        recipe.may_alias &= !is_read_only_load(arch, instruction);
        recipe.uses_shared |=
            accesses_shared_memory(instruction) || instruction->opcode == OP_BAR || is_call(instruction);
    }
    return recipe;
}

bool recipe_allows_block(const LaunchRecipe *recipe, const uint32_t block[3]) {
    return block_is_allowed(block, (Launchable){recipe->sm[A], recipe->kernels[A]}) &&
           block_is_allowed(block, (Launchable){recipe->sm[B], recipe->kernels[B]});
}

static void choose_block(const LaunchRecipe *recipe, const uint16_t wanted[3], uint32_t block[3]) {
    const uint32_t *required = recipe->block;
    uint64_t limit = required[0] && !volume(required) ? required[0] : UINT32_MAX;
    for (Side side = A; side < VERSIONS; side++) {
        const Resources *resources = &recipe->kernels[side]->resources;
        required = volume(resources->required_threads) ? resources->required_threads : required;
        limit = volume(resources->max_threads) ? MIN(limit, volume(resources->max_threads)) : limit;
    }
    block[0] = wanted[0] == LARGE_BLOCK && limit <= MAX_BLOCK_THREADS ? limit : MIN(limit, wanted[0]);
    block[1] = MIN(wanted[1], limit / block[0]);
    block[2] = MIN(wanted[2], limit / block[0] / block[1]);
    if (volume(required))
        memcpy(block, required, 3 * sizeof *block);
}

static uint32_t choose_shared_bytes(const LaunchRecipe *recipe) {
    if (recipe->options->limit_shared)
        return recipe->options->shared_bytes;
    uint32_t most = MIN(usual_dynamic_shared(recipe->kernels[A]), usual_dynamic_shared(recipe->kernels[B]));
    return recipe->uses_shared ? MIN(most, (uint32_t)DYNAMIC_SHARED_BYTES) : 0;
}

// Between 1/4 and 4 in size, whether read as a float or as the upper half of a double.
static uint32_t moderate_float(uint64_t bits) {
    return (bits & 0x80000000) | (0x3e800000 + (uint32_t)(bits & 0x1ffffff));
}

static uint32_t choose_float(Contents contents, Random *random) {
    if (contents == CONTENTS_EXTREMES && random_below(random, 2))
        return random_below(random, 2) ? INT32_MAX : 0; // a NaN in every format
    return moderate_float(random_next(random)) & (random_below(random, 4) ? INT32_MAX : UINT32_MAX);
}

static uint32_t choose_size(Sizes sizes, Random *random) {
    if (sizes == SIZES_HUGE)
        return (INT32_MAX - random_below(random, 1 << 29)) & ~15U;
    if (sizes == SIZES_SIGNED)
        return (random_below(random, 3) ? 16 : -16) *
               (1 + random_below(random, 1U << random_below(random, 14)));
    uint32_t kind = sizes == SIZES_MIXED ? random_below(random, 4) : sizes;
    if (kind == SIZES_TINY)
        return random_below(random, 8) ? 1 + random_below(random, 8) : 0;
    return kind == SIZES_MIXED ? 9 + random_below(random, 56) : 16 * (1 + random_below(random, 8));
}

static uint64_t middle_of_region(uint64_t region) {
    return EMULATOR_FIRST_ADDRESS + (2 * (region % REGIONS) + 1) * (UINT64_C(1) << (REGION_BITS - 1));
}

static uint32_t widest_access(const ParameterWord *pointer) {
    return 1U << (31 - __builtin_clz(pointer->access_sizes));
}

// The first launch of each style is the plainest: exact aliases, or the least alignment that A can bear.
static uint64_t choose_pointer(const MadeUpLaunch *launch, size_t word, Random *random) {
    uint32_t sizes = launch->recipe->words[word].access_sizes,
             widest = widest_access(&launch->recipe->words[word]);
    bool plainest = launch->number < FIRST_VARIED_POINTERS, aliased = launch->pointers == POINTERS_ALIASED;
    uint64_t middle = middle_of_region(aliased ? 0 : word / 2);
    // Some lie just short of a carry into the upper word.
    uint64_t start = middle - (!aliased && random_below(random, 3) ? 1 << 30 : MEMORY_PAGE_BYTES);
    if (launch->pointers == POINTERS_APART || plainest)
        return start + (launch->pointers == POINTERS_MISALIGNED ? widest : 0);
    return start + (aliased || random_below(random, 2) ? widest : sizes & -sizes) * random_below(random, 4);
}

static Bytes choose_parameters(Arena *arena, const MadeUpLaunch *launch, Sizes sizes, Random *random) {
    const CubinFunction *kernel = launch->recipe->kernels[A];
    const ParameterWord *uses = launch->recipe->words;
    size_t size = assumed_parameter_bytes(kernel), count = (size + 3) / 4;
    uint32_t *words = NEW(arena, uint32_t, count);
    for (size_t i = 0; i < count; i++) {
        if (uses[i].use == USE_POINTER && i % 2 == 0)
            store_bytes(&words[i], 8, choose_pointer(launch, i, random));
        else if (uses[i].use == USE_FLOAT)
            words[i] = choose_float(launch->contents, random);
        else if (uses[i].use != USE_POINTER)
            words[i] = uses[i].use == USE_DATA && sizes != SIZES_TINY ? random_next(random)
                                                                      : choose_size(sizes, random);
    }
    for (size_t i = 0; i < kernel->parameters.count; i++) {
        Parameter parameter = kernel->parameters.items[i];
        size_t word = parameter.offset / 4;
        bool is_size = parameter.size && (uses[word].use == USE_SIZE || uses[word].use == USE_BOUND);
        if (is_size && parameter.size == 8 && uses[word + 1].use <= USE_SIZE && launch->number % 4 != 1)
            words[word + 1] = 0; // likely a size_t, not two ints
        if (is_size && parameter.size < 4 && parameter.offset % 4)
            store_bytes((uint8_t *)words + parameter.offset, 1, choose_size(sizes, random));
    }
    return (Bytes){(const uint8_t *)words, size};
}

bool launch_has_huge_sizes(uint32_t number) {
    return styles[number % LAUNCH_STYLES].sizes >= SIZES_SIGNED;
}

// Thread numbers then use all of an int's bits, and offsets carry into the upper word of addresses.
static void choose_far_block(MadeUpLaunch *launch, Random *random) {
    uint32_t widest = INT32_MAX / launch->block[0] / cluster_extent(launch->recipe->kernels[A], 0);
    launch->grid[0] = widest - random_below(random, widest / 2);
    launch->grid[1] = 1 + random_below(random, UINT16_MAX / cluster_extent(launch->recipe->kernels[A], 1));
    launch->only_cluster = 1 + random_next(random) % (volume(launch->grid) - 1);
    if (random_below(random, 2))
        launch->only_cluster %= launch->grid[0];
}

static MadeUpLaunch begin_launch(const LaunchRecipe *recipe, uint32_t number) {
    return (MadeUpLaunch){.recipe = recipe,
                          .number = number,
                          .seed = hash_mix(hash_mix(recipe->options->seed) + number + 1),
                          .last_warp_first = (number % 4 == 2) != (number / LAUNCH_STYLES % 2)};
}

MadeUpLaunch launch_make_up(Arena *arena, const LaunchRecipe *recipe, uint32_t number, bool small) {
    size_t style = number % LAUNCH_STYLES;
    const uint16_t *block = styles[style].block;
    MadeUpLaunch launch = begin_launch(recipe, number);
    for (unsigned axis = 0; axis < 3; axis++)
        launch.grid[axis] = small || axis == 2 ? 1 : styles[style].grid[axis];
    launch.shared_bytes = choose_shared_bytes(recipe);
    launch.pointers = styles[style].pointers;
    launch.contents = styles[style].contents;
    if (launch.pointers == POINTERS_ALIASED && !recipe->may_alias)
        launch.pointers = POINTERS_APART;
    bool one_warp = block[0] * block[1] * block[2] <= WARP_LANES;
    choose_block(recipe, small && !one_warp ? styles[0].block : block, launch.block);
    Random random = {launch.seed};
    if (number >= LAUNCH_STYLES)
        launch.contents = random_below(&random, CONTENTS_MIXED + 1);
    if (!styles[style].grid[0])
        choose_far_block(&launch, &random);
    for (unsigned axis = 0; axis < 3; axis++)
        launch.grid[axis] *= cluster_extent(recipe->kernels[A], axis);
    launch.parameters = choose_parameters(arena, &launch, styles[style].sizes, &random);
    return launch;
}

void made_up_tame(Arena *arena, MadeUpLaunch *made_up, bool tiny) {
    Random random = {made_up->seed};
    made_up->contents = CONTENTS_BOUNDED;
    made_up->literal = 1 + random_below(&random, LARGEST_TAME_VALUE);
    made_up->parameters = choose_parameters(arena, made_up, tiny ? SIZES_TINY : SIZES_MIXED, &random);
}

void made_up_bring_near(Arena *arena, MadeUpLaunch *made_up) {
    const LaunchRecipe *recipe = made_up->recipe;
    Random random = {hash_mix(made_up->seed)};
    bool overlaps = recipe->may_alias && random_below(&random, 4);
    // Two accesses with the same index meet if each pointer is moved back by its displacement.
    bool is_aimed = recipe->displacements.count && random_below(&random, 2);
    uint32_t reach = is_aimed ? 1 : 2U << random_below(&random, NEAR_DISTANCE_BITS);
    uint32_t least_step = random_below(&random, 2) ? 16 : 1; // to pass a test of alignment
    uint32_t *words = arena_copy(arena, made_up->parameters.data, align_up(made_up->parameters.size, 4));
    for (size_t i = 0; i + 1 < made_up->parameters.size / 4; i += 2) {
        if (recipe->words[i].use != USE_POINTER)
            continue;
        uint64_t step = MAX(widest_access(&recipe->words[i]), least_step);
        uint64_t pointer = middle_of_region(overlaps ? 0 : i / 2) + step * random_below(&random, reach);
        if (is_aimed)
            pointer -=
                (int64_t)recipe->displacements.items[random_below(&random, recipe->displacements.count)];
        store_bytes(&words[i], 8, pointer & -step);
    }
    made_up->parameters.data = (const uint8_t *)words;
    made_up->pointers = POINTERS_NEAR;
    if (overlaps)
        made_up->lone_thread = 1 + random_below(&random, (uint32_t)volume(made_up->block));
}

static uint64_t clusters_in_grid(const MadeUpLaunch *launch) {
    return volume(launch->grid) / cluster_blocks(launch->recipe->kernels[A]);
}

MadeUpLaunch launch_vary(const LaunchRecipe *recipe, uint32_t number, const Launch *given) {
    MadeUpLaunch launch = begin_launch(recipe, number);
    memcpy(launch.grid, given->grid, sizeof launch.grid);
    memcpy(launch.block, given->block, sizeof launch.block);
    launch.shared_bytes = given->shared_bytes;
    launch.given = given;
    launch.only_cluster = launch.seed % MAX(clusters_in_grid(&launch), UINT64_C(1));
    return launch;
}

void made_up_aim_at(Arena *arena, MadeUpLaunch *made_up, uint32_t literal) {
    const CubinFunction *kernel = made_up->recipe->kernels[A];
    // It may be compared with the block's index, or with the thread's in the whole grid.
    uint64_t cluster = literal / (made_up->number % 2 ? volume(made_up->block) : 1) / cluster_blocks(kernel);
    if (made_up->given) {
        made_up->only_cluster = cluster < clusters_in_grid(made_up) ? cluster : made_up->only_cluster;
        return;
    }
    if ((cluster + MAX_WHOLE_GRID + 1) * volume(made_up->block) * cluster_blocks(kernel) <= INT32_MAX) {
        made_up->only_cluster = cluster;
        made_up->grid[0] = (cluster + MAX_WHOLE_GRID + 1) * cluster_extent(kernel, 0);
    }
    made_up->contents = CONTENTS_LITERAL;
    made_up->literal = literal;
    Random random = {made_up->seed};
    uint32_t *words = arena_copy(arena, made_up->parameters.data, align_up(made_up->parameters.size, 4));
    for (size_t i = 0; i < made_up->parameters.size / 4; i++)
        if (made_up->recipe->words[i].use != USE_POINTER && !random_below(&random, 3))
            words[i] = literal;
    made_up->parameters.data = (const uint8_t *)words;
}

static uint32_t make_word(Contents contents, uint32_t literal, uint64_t bits) {
    static const uint32_t extremes[16] = {
        0,          1,          UINT32_MAX, 0x80000000, INT32_MAX,  0xffff,     0xffff0000, 0x80008000,
        0x7fff7fff, 0x80808080, 0x7f7f7f7f, 0xff00ff,   0x7f800000, 0x3f800000, 0x100,      0};
    switch (contents) {
    case CONTENTS_FLOATS:
        return moderate_float(bits);
    case CONTENTS_SMALL:
        return bits & 15;
    case CONTENTS_EXTREMES:
        return bits >> 62 ? extremes[bits >> 32 & 15] : bits;
    case CONTENTS_SPARSE:
    case CONTENTS_DENSE:
        return (bits & (bits >> 32 & bits >> 33 & 0x01010101) * 0xff) ^ -(contents == CONTENTS_DENSE);
    case CONTENTS_PIXELS:
        return bits & 0xff;
    case CONTENTS_PIXEL_FLOATS:
        return 0x41800000 + (bits & 0x1ffffff);
    case CONTENTS_BOUNDED:
        return (bits >> 32) * (literal + 1) >> 32;
    case CONTENTS_LITERAL:
        return literal + (bits & 1) - (bits >> 1 & 1);
    default:
        return bits;
    }
}

// Of the array that a pointer among the parameters leads to: 1, 2 or 4.
static unsigned element_bytes(const MadeUpLaunch *launch, uint64_t address) {
    uint64_t word = 2 * ((address - EMULATOR_FIRST_ADDRESS) >> REGION_BITS);
    const ParameterWord *uses = launch->recipe->words;
    unsigned sizes =
        word < launch->parameters.size / 4 && uses[word].use == USE_POINTER ? uses[word].access_sizes | 4 : 4;
    return sizes & -sizes;
}

static void fill_page(void *context, uint64_t address, uint8_t page[static MEMORY_PAGE_BYTES]) {
    const MadeUpLaunch *launch = context;
    Contents contents = launch->contents;
    if (contents == CONTENTS_MIXED) // by pointer, so that one array can hold indices into another
        contents = hash_mix(launch->seed + (address >> REGION_BITS)) % CONTENTS_MIXED;
    Random random = {hash_mix(launch->seed ^ address)};
    unsigned size = contents == CONTENTS_BOUNDED ? element_bytes(launch, address) : 4;
    for (size_t at = 0; at < MEMORY_PAGE_BYTES; at += size)
        store_bytes(page + at, size, make_word(contents, launch->literal, random_next(&random)));
}

void made_up_configure(const MadeUpLaunch *made_up, Side side, EmulatedLaunch *launch) {
    launch->function = made_up->recipe->kernels[side];
    memcpy(launch->grid, made_up->grid, sizeof launch->grid);
    memcpy(launch->block, made_up->block, sizeof launch->block);
    launch->dynamic_shared_bytes = made_up->shared_bytes;
    launch->clusters =
        made_up->given || clusters_in_grid(made_up) > MAX_WHOLE_GRID ? &made_up->only_cluster : NULL;
    launch->cluster_count = 1;
    launch->last_warp_first = made_up->last_warp_first;
    launch->tolerated = ADDRESS_FAULTS | FAULT_BIT(FAULT_TRAP);
}

DeviceMemory *made_up_prepare(Arena *arena, const MadeUpLaunch *made_up, Side side, EmulatedLaunch *launch) {
    *launch = (EmulatedLaunch){.parameters = made_up->parameters};
    made_up_configure(made_up, side, launch);
    DeviceMemory *memory = memory_create(arena, made_up->seed);
    memory_set_fill(memory, fill_page, (void *)made_up);
    return memory;
}

const char *made_up_text(Arena *arena, const MadeUpLaunch *made_up) {
    static const char *const pointers[] = {"", ", aliased pointers", ", misaligned pointers",
                                           ", pointers close together"};
    const uint32_t *grid = made_up->grid, *block = made_up->block;
    if (made_up->given)
        return arena_printf(arena, "%s %" PRIu64 " of this launch%s",
                            cluster_blocks(made_up->recipe->kernels[A]) > 1 ? "cluster" : "block",
                            made_up->only_cluster,
                            made_up->last_warp_first ? " with its last warp first" : "");
    return arena_printf(arena, "made-up launch %u (grid %ux%ux%u, block %ux%ux%u%s)", made_up->number,
                        grid[0], grid[1], grid[2], block[0], block[1], block[2], pointers[made_up->pointers]);
}

const char *made_up_address_text(Arena *arena, const MadeUpLaunch *made_up, uint64_t address) {
    const CubinFunction *kernel = made_up->recipe->kernels[A];
    for (size_t i = 0; i < kernel->parameters.count && !made_up->given; i++) {
        Parameter parameter = kernel->parameters.items[i];
        for (size_t at = align_up(parameter.offset, 8); at + 8 <= parameter.offset + parameter.size;
             at += 8) {
            uint64_t pointer = load_bytes(made_up->parameters.data + at, 8);
            if (made_up->recipe->words[at / 4].use == USE_POINTER &&
                pointer >> REGION_BITS == address >> REGION_BITS)
                return arena_printf(arena, "byte %" PRId64 " behind the pointer in parameter %zu",
                                    (int64_t)(address - pointer), i);
        }
    }
    return arena_printf(arena, "address 0x%" PRIx64, address);
}
