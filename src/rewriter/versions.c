#include "rewriter/versions.h"

#include "base/text.h"
#include "flow/transfer.h"

// Whether control, or a label, can reach the padding, where the next version would start.
static bool reaches_its_end(const Kernel *kernel) {
    const Instruction *last = &kernel->code.items[kernel->code.count - 1];
    VEC_EACH (instruction, &kernel->code)
        if (instruction->target == (int32_t)kernel->code.count)
            return true;
    return !ends_block(last) || is_conditional(last);
}

const char *obstacle_to_versions(const Kernel *kernel) {
    if (!kernel->function->is_kernel)
        return "a device function cannot have a second version";
    if (kernel->jump_tables.count)
        return "a kernel with a jump table cannot have a second version";
    VEC_EACH (instruction, &kernel->code)
        if (transfer_of(instruction) == TRANSFER_EXTERNAL_CALL)
            return "a kernel that calls another section cannot have a second version";
    return reaches_its_end(kernel) ? "code that runs into its padding cannot have a second version" : NULL;
}

static void describe_pointer(Text *text, const CubinFunction *function, const AlignedPointer *pointer) {
    VEC_EACH (parameter, &function->parameters)
        if (function->parameter_base + parameter->offset == pointer->offset && parameter->size == 8) {
            text_printf(text, "parameter %td is aligned to %u bytes",
                        parameter - function->parameters.items + 1, pointer->bytes);
            return;
        }
    text_printf(text, "the pointer at c[0x0][%#x] is aligned to %u bytes", pointer->offset, pointer->bytes);
}

const char *describe_assumptions(Arena *arena, const CubinFunction *function,
                                 const Assumptions *assumptions) {
    const uint32_t *block = assumptions->block;
    Text text = {.arena = arena};
    if (block[1])
        text_printf(&text, "blockDim is %ux%ux%u", block[0], block[1], MAX(block[2], 1U));
    else if (block[0])
        text_printf(&text, "blockDim has at most %u threads", block[0]);
    for (size_t i = 0; i < assumptions->pointer_count; i++) {
        text_puts(&text, text.size ? " and " : "");
        describe_pointer(&text, function, &assumptions->pointers[i]);
    }
    return text.size ? text_string(&text) : NULL;
}

// Returns where the part starts.
static int32_t append_code(Arena *arena, Instructions *code, const Instructions *part) {
    int32_t start = (int32_t)code->count;
    VEC_EACH (instruction, part) {
        VEC_PUSH(arena, code, *instruction);
        if (instruction->target != NO_TARGET)
            code->items[code->count - 1].target += start;
    }
    return start;
}

bool prepend_tests(Arena *scratch, Kernel *kernel, const Assumptions *assumptions) {
    Builder tests = builder_begin(scratch, kernel->arch, NULL);
    if (assumptions->block[0])
        build_block_test(&tests, assumptions->block);
    if (assumptions->pointer_count)
        build_alignment_test(&tests, assumptions->pointers, assumptions->pointer_count);
    if (tests.failed)
        return false;
    int32_t length = (int32_t)tests.code.count;
    VEC_EACH (instruction, &tests.code) {
        own_parts(instruction, NEW_RAW(kernel->arena, Parts, 1));
        instruction->origin = NO_ORIGIN;
        instruction->marks = INSTRUCTION_EDITED;
        instruction->control = CONTROL_NONE;
        instruction->target = ends_block(instruction) ? length : NO_TARGET;
    }
    // Not as an edit, which would lead a loop round the first instruction back into the tests.
    Instructions code = {0};
    append_code(kernel->arena, &code, &tests.code);
    append_code(kernel->arena, &code, &kernel->code);
    kernel->code = code;
    VEC_EACH (place, &kernel->places)
        place->index += length;
    return true;
}

// Returns where it starts.
static int32_t append_fallback(Kernel *kernel, const Kernel *fallback) {
    int32_t start = append_code(kernel->arena, &kernel->code, &fallback->code);
    Places places = {0};
    VEC_EACH (place, &fallback->places)
        VEC_PUSH(kernel->arena, &places, (Place){place->offset, place->index + start});
    VEC_PUSH(kernel->arena, &kernel->fallbacks, places);
    // A launch is charged for the most that any version needs.
    Resources *resources = &kernel->resources;
    resources->registers = MAX(resources->registers, fallback->resources.registers);
    resources->frame_bytes = MAX(resources->frame_bytes, fallback->resources.frame_bytes);
    resources->stack_bytes = MAX(resources->stack_bytes, fallback->resources.stack_bytes);
    return start;
}

// Gives the first branch from `index` on its target, and returns the index after it.
static int32_t aim_test(Kernel *kernel, int32_t index, int32_t target) {
    while (!ends_block(&kernel->code.items[index]))
        index++;
    kernel->code.items[index].target = target;
    return index + 1;
}

void append_fallbacks(Kernel *kernel, const Kernel *other_blocks, const Kernel *misaligned) {
    int32_t misaligned_start = misaligned ? append_fallback(kernel, misaligned) : 0, next_test = 0;
    if (other_blocks)
        next_test = aim_test(
            kernel, 0, other_blocks == misaligned ? misaligned_start : append_fallback(kernel, other_blocks));
    if (misaligned)
        aim_test(kernel, next_test, misaligned_start);
}
