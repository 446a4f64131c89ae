// Launches for a kernel that has no launch file.
#pragma once

#include "base/random.h"
#include "validator/edits/tested_words.h"
#include "validator/emulator/emulator.h"
#include "validator/launch/limits.h"
#include "validator/launch/options.h"
#include "validator/runs/parameter_uses.h"

// What is known about the kernel to be launched.
typedef struct {
    const CubinFunction *kernels[VERSIONS];
    const ValidationOptions *options;
    ParameterWord *words;
    VEC(int32_t) displacements; // of its global accesses
    bool uses_shared;
    bool may_alias; // it has no loads that rely on their memory being read-only
    int sm[VERSIONS];
    uint32_t block[3];  // launches keep to it, as ValidationOptions.block reads; zeros when any will do
    TestedWords tested; // and to these
} LaunchRecipe;

LaunchRecipe launch_recipe(Arena *arena, const Cubin *const cubins[VERSIONS], const char *kernel,
                           const ValidationOptions *options);

// Whether the driver accepts this block for both versions.
bool recipe_allows_block(const LaunchRecipe *recipe, const uint32_t block[3]);

typedef enum { POINTERS_APART, POINTERS_ALIASED, POINTERS_MISALIGNED, POINTERS_NEAR } PointerStyle;

typedef struct {
    const LaunchRecipe *recipe;
    uint32_t number;
    uint64_t seed;
    uint32_t grid[3], block[3], shared_bytes;
    uint64_t only_cluster; // the one that runs, of a large grid
    bool last_warp_first;
    uint32_t lone_thread; // see EmulatedLaunch
    const Launch *given;  // if set, the arguments and the memory are this launch's
    Bytes parameters;
    PointerStyle pointers;
    uint8_t contents; // what kind of values memory holds
    uint32_t literal; // that some of those kinds go by
} MadeUpLaunch;

// Launches cycle through this many combinations of shape, pointers and contents.
enum { LAUNCH_STYLES = 16 };

// Such a launch ends only if its loops are cut short.
bool launch_has_huge_sizes(uint32_t number);

// A `small` one has a single block, of one warp if the kernel allows that.
MadeUpLaunch launch_make_up(Arena *arena, const LaunchRecipe *recipe, uint32_t number, bool small);

// Makes its data and its sizes small numbers, which most kernels can take for counts and indices. Sizes
// that are not `tiny` also take an unrolled loop round more than once.
void made_up_tame(Arena *arena, MadeUpLaunch *made_up, bool tiny);

// Puts its pointers at distances from none to thousands of elements, in the low words of their addresses. In
// most launches the arrays then overlap, and one thread runs alone so that there is no race.
void made_up_bring_near(Arena *arena, MadeUpLaunch *made_up);

// Some block of a launch that the user gave.
MadeUpLaunch launch_vary(const LaunchRecipe *recipe, uint32_t number, const Launch *given);

// Makes the data, the integer arguments and the block's index meet this number, where they are made up.
void made_up_aim_at(Arena *arena, MadeUpLaunch *made_up, uint32_t literal);

// Sets the launch's shape, and which of its blocks run.
void made_up_configure(const MadeUpLaunch *made_up, Side side, EmulatedLaunch *launch);

// Fresh memory and the launch for one version, unless it is a given one. `made_up` must outlive the memory.
DeviceMemory *made_up_prepare(Arena *arena, const MadeUpLaunch *made_up, Side side, EmulatedLaunch *launch);

// "made-up launch 3 (grid 2x1x1, block 45x1x1, aliased pointers)".
const char *made_up_text(Arena *arena, const MadeUpLaunch *made_up);

// "the pointer in parameter 1 plus 0x40", or else the bare address.
const char *made_up_address_text(Arena *arena, const MadeUpLaunch *made_up, uint64_t address);
