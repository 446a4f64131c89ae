#include "rewriter/codegen/versions.h"

#include "base/text.h"
#include "encoder/encode.h"
#include "program/cfg.h"
#include "program/transfer.h"
#include "rewriter/target/build_entry.h"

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
    if (kernel->jump_tables.count && !kernel->function->spare_constants.room)
        return "a kernel with a jump table and no constant bank of its own cannot have a second version";
    return reaches_its_end(kernel) ? "code that runs into its padding cannot have a second version" : NULL;
}

bool can_stand_behind(const Function *fallback, const Function *first) {
    const Assumptions *assumed = &fallback->assumptions;
    Bytes constants = fallback->appended_constants;
    return !assumed->pointer_count &&
           (!assumed->block[0] || !memcmp(assumed->block, first->assumptions.block, sizeof assumed->block)) &&
           fallback->resources.shared_bytes == first->resources.shared_bytes &&
           (!constants.size || (constants.size <= first->appended_constants.size &&
                                !memcmp(constants.data, first->appended_constants.data, constants.size)));
}

static void describe_pointer(Text *text, const CubinFunction *function, const AlignedPointer *pointer) {
    VEC_EACH (parameter, &function->parameters)
        if (function->parameter_base + parameter->offset == pointer->offset && parameter->size <= 8) {
            text_printf(text,
                        parameter->size == 8 ? "parameter %td is aligned to %u bytes"
                                             : "parameter %td is a multiple of %u",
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

static JumpTable moved_table(Arena *arena, const JumpTable *table, int32_t distance) {
    JumpTable moved = *table;
    moved.branch += distance;
    moved.targets = (Indices){0};
    VEC_EACH (target, &table->targets)
        VEC_PUSH(arena, &moved.targets, *target + distance);
    return moved;
}

bool prepend_tests(Kernel *kernel, const Assumptions *assumptions) {
    Instructions tests = {0};
    if (!build_entry_tests(kernel->arena, kernel->arch, assumptions, &tests))
        return false;
    int32_t length = (int32_t)tests.count;
    VEC_EACH (instruction, &tests) {
        instruction->origin = NO_ORIGIN;
        instruction->marks = INSTRUCTION_EDITED;
        instruction->control = CONTROL_NONE;
        instruction->target = ends_block(instruction) ? length : NO_TARGET;
    }
    // Not as an edit, which would lead a loop round the first instruction back into the tests.
    Instructions code = {0};
    append_code(kernel->arena, &code, &tests);
    append_code(kernel->arena, &code, &kernel->code);
    kernel->code = code;
    VEC_EACH (place, &kernel->places)
        place->index += length;
    VEC_EACH (table, &kernel->jump_tables)
        *table = moved_table(kernel->arena, table, length);
    return true;
}

// Gives a fallback, whose code is in place from `start`, its own copy of a jump table after the kernel's
// constants. The layout fills that in.
static bool copy_jump_table(Kernel *kernel, const Kernel *fallback, const JumpTable *table, int32_t start) {
    Bytes old = kernel->appended_constants;
    size_t at = align_up(old.size, sizeof(uint32_t)), size = at + table->targets.count * sizeof(uint32_t);
    uint8_t *constants = NEW(kernel->arena, uint8_t, size);
    if (old.size)
        memcpy(constants, old.data, old.size);
    kernel->appended_constants = (Bytes){constants, size};
    JumpTable copy = moved_table(kernel->arena, table, start);
    copy.bank = kernel->function->spare_constants.bank;
    copy.offset = kernel->function->spare_constants.offset + (uint32_t)at;
    VEC_PUSH(kernel->arena, &kernel->jump_tables, copy);

    int32_t index = table->branch;
    while (fallback->code.items[index].origin != table->load_origin)
        index--;
    const Instruction *old_load = &fallback->code.items[index];
    const Operand *entry = find_operand_of_kind(old_load, OPERAND_CONSTANT);
    Instruction *load = &kernel->code.items[start + index];
    Parts *parts = own_parts(load, NEW_RAW(kernel->arena, Parts, 1));
    Operand *moved = &parts->operands[entry - old_load->operands];
    moved->bank = copy.bank;
    moved->value += copy.offset - table->offset;
    return size <= kernel->function->spare_constants.room && reselect_form(kernel->arch, parts, load);
}

static bool append_fallback(Kernel *kernel, const Kernel *fallback) {
    int32_t start = append_code(kernel->arena, &kernel->code, &fallback->code);
    VEC_EACH (table, &fallback->jump_tables)
        if (!copy_jump_table(kernel, fallback, table, start))
            return false;
    Places places = {0};
    VEC_EACH (place, &fallback->places)
        VEC_PUSH(kernel->arena, &places, (Place){place->offset, place->index + start});
    VEC_PUSH(kernel->arena, &kernel->fallbacks, places);
    // A launch is charged for the most that any version needs.
    Resources *resources = &kernel->resources;
    resources->registers = MAX(resources->registers, fallback->resources.registers);
    resources->frame_bytes = MAX(resources->frame_bytes, fallback->resources.frame_bytes);
    resources->stack_bytes = MAX(resources->stack_bytes, fallback->resources.stack_bytes);
    return true;
}

// Gives the first branch from `index` on its target, and returns the index after it.
static int32_t aim_test(Kernel *kernel, int32_t index, int32_t target) {
    while (!ends_block(&kernel->code.items[index]))
        index++;
    kernel->code.items[index].target = target;
    return index + 1;
}

bool append_fallbacks(Kernel *kernel, const Kernel *other_blocks, const Kernel *misaligned) {
    int32_t first = (int32_t)kernel->code.count, next_test = 0;
    if (misaligned && !append_fallback(kernel, misaligned))
        return false;
    if (other_blocks) {
        bool is_there = other_blocks == misaligned;
        next_test = aim_test(kernel, 0, is_there ? first : (int32_t)kernel->code.count);
        if (!is_there && !append_fallback(kernel, other_blocks))
            return false;
    }
    if (misaligned)
        aim_test(kernel, next_test, first);
    return true;
}
