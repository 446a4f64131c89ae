// The file that a command works on, and the functions in it that the user chose.
#pragma once

#include "cli/options.h"
#include "driver/binary.h"
#include "driver/settings.h"
#include "isa/arch.h"

// --raw, --arch and --kernel.
extern const Option input_options[];

typedef struct {
    const char *path;
    Binary binary;
    Settings settings;
} Input;

// From those of the given options that are named like a setting.
bool settings_from_options(Arena *arena, const Arguments *arguments, Settings *settings, Error *error);

// Errors name the file. A file without GPU code opens, with no entries.
bool input_open(Arena *arena, const Arguments *arguments, const char *path, Input *input, Error *error);

// Fails unless it holds a cubin that --arch lets through.
bool input_check_cubins(const Input *input, Error *error);

typedef struct {
    Arena *arena; // freed when the visit ends
    size_t entry;
    const Arch *arch;
    const Cubin *cubin;
    const CubinFunction *function;
    bool first_in_cubin;
} FunctionVisit;

// Visits the chosen functions in order, and says which architectures it passed over. Fails if there are none.
bool input_each_function(Arena *arena, const Input *input,
                         bool (*visit)(void *context, const FunctionVisit *visit, Error *error),
                         void *context, Error *error);

// "sm_100, sm_120": the architectures of cubins that sassfix does not know. Empty when there are none.
const char *unsupported_architectures(Arena *arena, const Input *input);
