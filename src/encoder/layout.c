#include "encoder/layout.h"

#include <stdlib.h>

#include "decoder/decode.h"
#include "encoder/encode.h"
#include "encoder/parse.h"
#include "flow/transfer.h"
#include "isa/bundle.h"
#include "isa/memo.h"

// From sm_80 the compiler leaves this much after the final self-branch, for instruction prefetch.
enum { PREFETCH_BYTES = 128, FIRST_PREFETCH_SM = 80 };

typedef struct {
    Arena *arena;
    const Kernel *kernel;
    const Arch *arch;
    uint8_t *bytes;
    FunctionUpdate *update;
    Error *error;
} Layout;

static uint32_t label_address(const Arch *arch, int32_t index) {
    return branch_address(arch, instruction_offset(arch, (size_t)index));
}

static int compare_pairs(const void *first, const void *second) {
    const OffsetPair *a = first, *b = second;
    if (a->old_offset != b->old_offset)
        return a->old_offset < b->old_offset ? -1 : 1;
    return (a->new_offset > b->new_offset) - (a->new_offset < b->new_offset);
}

static OffsetMap empty_map(Arena *arena, size_t capacity) {
    return (OffsetMap){NEW_RAW(arena, OffsetPair, capacity), 0, capacity};
}

static int compare_offsets(const void *first, const void *second) {
    uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
    return (a > b) - (a < b);
}

// False when it has become another operation. One that has other operands is listed as changed.
static bool survives(const Layout *layout, const Instruction *instruction) {
    Bytes old_code = layout->kernel->function->code;
    if (!bytes_hold(old_code, instruction->origin, layout->arch->word_bytes))
        return false;
    if (!(instruction->marks & INSTRUCTION_EDITED) || instruction->marks & INSTRUCTION_PINNED)
        return true;
    Instruction old;
    decode_instruction(layout->arch, load_word(layout->arch, old_code.data + instruction->origin),
                       instruction->origin, &old);
    if (old.opcode != instruction->opcode)
        return false;
    if (old.form != instruction->form ||
        memcmp(old.modifiers, instruction->modifiers, old.modifier_count * sizeof *old.modifiers) != 0 ||
        memcmp(old.operands, instruction->operands, old.operand_count * sizeof *old.operands) != 0)
        VEC_PUSH(layout->arena, &layout->update->changed, instruction->origin);
    return true;
}

static void map_instructions(const Layout *layout) {
    const Instructions *code = &layout->kernel->code;
    FunctionUpdate *update = layout->update;
    OffsetMap map = empty_map(layout->arena, code->count);
    bool sorted = true;
    for (size_t i = 0; i < code->count; i++) {
        const Instruction *instruction = &code->items[i];
        OffsetPair pair = {instruction->origin, instruction_offset(layout->arch, i)};
        if (survives(layout, instruction)) {
            sorted &= !map.count || map.items[map.count - 1].old_offset <= pair.old_offset;
            map.items[map.count++] = pair;
        } else if (instruction->opcode == OP_EXIT) {
            VEC_PUSH(layout->arena, &update->added_exits, pair.new_offset);
        }
    }
    if (!sorted)
        qsort(map.items, map.count, sizeof *map.items, compare_pairs);
    if (!sorted && update->changed.count)
        qsort(update->changed.items, update->changed.count, sizeof *update->changed.items, compare_offsets);
    update->instructions = map;
}

static OffsetMap map_places(const Layout *layout, uint32_t size) {
    const Kernel *kernel = layout->kernel;
    uint32_t old_size = (uint32_t)kernel->function->code.size;
    OffsetMap map = empty_map(layout->arena, kernel->places.count + 1);
    VEC_EACH (place, &kernel->places)
        if (place->offset < old_size)
            map.items[map.count++] = (OffsetPair){place->offset, label_address(layout->arch, place->index)};
    map.items[map.count++] = (OffsetPair){old_size, size};
    return map;
}

// Of several copies of the LEPC, the nearest.
static uint32_t new_lepc_offset(const Layout *layout, uint32_t origin, size_t user) {
    const Instructions *code = &layout->kernel->code;
    for (size_t distance = 1; distance < code->count; distance++) {
        if (distance <= user && code->items[user - distance].origin == origin)
            return instruction_offset(layout->arch, user - distance);
        if (user + distance < code->count && code->items[user + distance].origin == origin)
            return instruction_offset(layout->arch, user + distance);
    }
    return NO_ORIGIN;
}

// Operands change only through reselect_form, which renews the word. Addresses depend on the place, too.
static bool is_as_decoded(const Instruction *instruction) {
    return instruction->form && instruction->form->unit != UNIT_FLOW && instruction->opcode != OP_LEPC &&
           instruction->target == NO_TARGET && !(instruction->marks & INSTRUCTION_HOLDS_LEPC);
}

static bool write_instruction(const Layout *layout, const Instruction *instruction, size_t index) {
    const Arch *arch = layout->arch;
    uint32_t offset = instruction_offset(arch, index);
    // The loader fills in a relocated target, so its bits must not follow the instruction's move.
    bool keeps_bits = instruction->marks & INSTRUCTION_RELOCATED && instruction->target == NO_TARGET;
    Word word = instruction->word;
    if (is_as_decoded(instruction))
        encode_control(arch, instruction, &word);
    else if (!encode_instruction(arch, instruction, keeps_bits ? instruction->origin : offset, &word))
        return refuse_instruction(instruction, "has an operand that does not fit its field", layout->error);
    store_bytes(layout->bytes + offset, 8, word.low);
    if (!arch->bundle_bytes) {
        store_bytes(layout->bytes + offset + 8, 8, word.high);
        return true;
    }
    uint8_t *control_word = layout->bytes + (offset & -arch->bundle_bytes);
    unsigned slot = (offset & (arch->bundle_bytes - 1)) / 8 - 1;
    uint64_t others = slot ? load_bytes(control_word, 8) : empty_control_word(arch);
    store_bytes(control_word, 8, others | control_for_slot(arch, instruction->control, slot));
    return true;
}

static bool write_with_address(const Layout *layout, Instruction instruction, size_t index) {
    Operand *operand = &instruction.operands[address_operand(&instruction)];
    operand->value = instruction.target != NO_TARGET ? label_address(layout->arch, instruction.target)
                                                     : new_lepc_offset(layout, operand->value, index);
    if (operand->value == NO_ORIGIN)
        return refuse_instruction(&instruction, "has lost its LEPC", layout->error);
    return write_instruction(layout, &instruction, index);
}

static bool write_code(const Layout *layout) {
    const Instructions *code = &layout->kernel->code;
    for (size_t i = 0; i < code->count; i++) {
        const Instruction *instruction = &code->items[i];
        bool holds_address = instruction->target != NO_TARGET || instruction->marks & INSTRUCTION_HOLDS_LEPC;
        if (!(holds_address ? write_with_address(layout, *instruction, i)
                            : write_instruction(layout, instruction, i)))
            return false;
    }
    return true;
}

static bool write_padding(const Layout *layout, uint32_t size) {
    const Instructions *code = &layout->kernel->code;
    Instruction branch, filler;
    if (!parse_instruction(layout->arch, "BRA 0x0", 0, &branch, NULL, layout->error) ||
        !parse_instruction(layout->arch, "NOP", 0, &filler, NULL, layout->error))
        return false;
    branch.control = filler.control = CONTROL_NONE;
    if (layout->arch->family == FAMILY_MAXWELL) {
        branch.control.stall = 15;
        branch.control.no_yield = 1;
    }
    branch.target = (int32_t)code->count;
    bool written = write_with_address(layout, branch, code->count);
    for (size_t i = code->count + 1; written && instruction_offset(layout->arch, i) < size; i++)
        written = write_instruction(layout, &filler, i);
    return written;
}

// Compilers pad in more than one way. Code that keeps its length keeps its padding.
static void copy_padding(const Layout *layout, uint32_t end) {
    const Arch *arch = layout->arch;
    Bytes old = layout->kernel->function->code;
    memcpy(layout->bytes + end, old.data + end, old.size - end);
    if (!arch->bundle_bytes)
        return;
    uint32_t bundle = (end - 1) & -arch->bundle_bytes;
    uint64_t used = low_mask(control_position(arch, (end - bundle) / 8 - 1));
    store_bytes(layout->bytes + bundle, 8,
                load_bytes(layout->bytes + bundle, 8) | (load_bytes(old.data + bundle, 8) & ~used));
}

static void patch_jump_tables(const Layout *layout) {
    VEC_EACH (table, &layout->kernel->jump_tables)
        for (uint32_t i = 0; i < table->targets.count; i++)
            VEC_PUSH(layout->arena, &layout->update->constant_patches,
                     (ConstantPatch){table->bank, table->offset + 4 * i,
                                     label_address(layout->arch, table->targets.items[i])});
}

static bool count_registers(const Kernel *kernel, Resources *resources, Error *error) {
    uint32_t needed = kernel_register_count(kernel), most = kernel->arch->max_registers;
    if (needed > MAX(most, resources->registers))
        return FAIL(error, SASSFIX_UNSUPPORTED, "it needs %u registers, and sm_%d has %u", needed,
                    kernel->arch->sm, most);
    resources->registers = MAX(resources->registers, needed);
    return true;
}

bool kernel_layout(Arena *arena, const Kernel *kernel, FunctionUpdate *update, Error *error) {
    const Arch *arch = kernel->arch;
    *update =
        (FunctionUpdate){.resources = kernel->resources, .appended_constants = kernel->appended_constants};
    if (!kernel->code.count)
        return FAIL(error, SASSFIX_UNSUPPORTED, "it has no code");
    uint32_t end = instruction_offset(arch, kernel->code.count - 1) + arch->word_bytes;
    bool keeps_length = kernel->places.count && kernel->places.items[kernel->places.count - 1].offset == end;
    uint32_t padded_end = instruction_offset(arch, kernel->code.count) + arch->word_bytes +
                          (arch->sm >= FIRST_PREFETCH_SM ? PREFETCH_BYTES : 0);
    uint32_t size =
        (uint32_t)(keeps_length ? kernel->function->code.size : align_up(padded_end, arch->code_alignment));

    Layout layout = {arena, kernel, arch, NEW_RAW(arena, uint8_t, size), update, error};
    if (!count_registers(kernel, &update->resources, error) || !write_code(&layout))
        return false;
    if (keeps_length)
        copy_padding(&layout, end);
    else if (!write_padding(&layout, size))
        return false;
    update->code = (Bytes){layout.bytes, size};
    map_instructions(&layout);
    update->places = map_places(&layout, size);
    patch_jump_tables(&layout);
    return true;
}
