// stress-layout IN [OUT]: lifts each function of a cubin, and checks that layout gives back its bytes and
// jump tables. OUT is the cubin with a NOP after every instruction, which must behave as IN does.
#include <stdio.h>

#include "base/file.h"
#include "encoder/parse.h"
#include "program/cfg.h"
#include "program/layout.h"
#include "program/read.h"
#include "support/edit.h"

typedef struct {
    Arena *arena;
    const char *input, *output;
} Job;

static bool lays_out_unchanged(Arena *arena, const Kernel *kernel, Error *error) {
    const CubinFunction *function = kernel->function;
    FunctionUpdate update;
    if (!kernel_layout(arena, kernel, &update, error))
        return false;
    bool same =
        bytes_equal(update.code, function->code) &&
        (update.resources.registers == function->resources.registers || !function->resources.registers);
    VEC_EACH (patch, &update.constant_patches)
        same &= load_bytes(function->constant_banks[patch->bank].data + patch->offset, 4) == patch->value;
    return same || FAIL(error, SASSFIX_BAD_INPUT, "%s changed without an edit", function->name);
}

static bool insert_nops(Arena *arena, Kernel *kernel, FunctionUpdate *update, Error *error) {
    Instruction nop;
    Parts parts;
    if (!parse_instruction(kernel->arch, "NOP", 0, &parts, &nop, NULL, error))
        return false;
    Edit edit = edit_begin(arena, kernel);
    for (int32_t i = 0; i < (int32_t)kernel->code.count; i++)
        edit_insert_after(&edit, i, &nop);
    edit_commit(&edit);
    // No instruction keeps its neighbour, so none is dual-issued or reuses an operand.
    VEC_EACH (instruction, &kernel->code) {
        Control *control = &instruction->control;
        control->stall = MAX(control->stall, 1);
        control->kepler = control->kepler == 4 ? 0x20 : control->kepler;
        for (unsigned i = 0; i < instruction->operand_count; i++)
            control->reuse &= ~instruction->form->operands[i]->reuse;
    }
    return kernel_layout(arena, kernel, update, error);
}

static bool stress(void *context, Error *error) {
    const Job *job = context;
    Bytes image;
    Cubin cubin;
    if (!file_read(job->arena, job->input, &image, error) || !cubin_open(job->arena, image, &cubin, error))
        return false;
    const Arch *arch = arch_find(cubin.sm);
    if (!arch)
        return FAIL(error, SASSFIX_UNSUPPORTED, "sm_%d is not supported", cubin.sm);
    FunctionUpdate *updates = NEW(job->arena, FunctionUpdate, cubin.functions.count);
    for (size_t i = 0; i < cubin.functions.count; i++) {
        const CubinFunction *function = &cubin.functions.items[i];
        Kernel kernel;
        Cfg cfg;
        Error refusal;
        if (!kernel_read(job->arena, arch, function, &kernel, &refusal) ||
            !cfg_build(job->arena, &kernel, &cfg, &refusal))
            printf("left alone: %s: %s: %s\n", refusal.message, job->input, function->name);
        else if (!lays_out_unchanged(job->arena, &kernel, error) ||
                 (job->output && !insert_nops(job->arena, &kernel, &updates[i], error)))
            return false;
        else
            printf("lifted: %s\n", function->name);
    }
    return !job->output || (cubin_write(job->arena, &cubin, updates, &image, error) &&
                            file_replace(job->arena, job->output, image, NULL, error));
}

int main(int argc, char **argv) {
    if (argc < 2 || argc > 3) {
        fputs("usage: stress-layout IN [OUT]\n", stderr);
        return 2;
    }
    Arena arena = {0};
    Error error;
    bool passed = arena_guard(&arena, stress, &(Job){&arena, argv[1], argv[2]}, &error);
    if (!passed)
        fprintf(stderr, "%s: %s\n", argv[1], error.message);
    arena_free(&arena);
    return !passed;
}
