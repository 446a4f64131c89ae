#include "driver/edit_listing.h"

#include "decoder/section.h"
#include "program/assembler/editable.h"
#include "program/cfg.h"
#include "program/read.h"

void list_cubin_heading(size_t entry, const Arch *arch, Text *text) {
    text_printf(text, ".cubin %zu sm_%d\n", entry, arch->sm);
}

bool lift_for_editing(Arena *arena, const Arch *arch, const CubinFunction *function, Kernel *kernel,
                      Error *error) {
    Cfg cfg;
    return kernel_read(arena, arch, function, kernel, error) && cfg_build(arena, kernel, &cfg, error);
}

void list_unlifted(Arena *scratch, const Arch *arch, const CubinFunction *function, Text *text) {
    Kernel flat = {.arch = arch, .function = function, .resources = function->resources};
    decode_section(scratch, arch, function->code, &flat.code);
    list_editable(scratch, &flat, text);
}

void list_function_for_editing(Arena *scratch, const Arch *arch, const CubinFunction *function, Text *text) {
    text_printf(text, "\n.function %s\n", text_printable(scratch, function->name));
    Kernel kernel;
    Error refusal;
    if (lift_for_editing(scratch, arch, function, &kernel, &refusal)) {
        list_editable(scratch, &kernel, text);
        return;
    }
    text_printf(text, "// This function cannot be edited: %s\n", text_printable(scratch, refusal.message));
    list_unlifted(scratch, arch, function, text);
}
