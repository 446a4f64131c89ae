#include "program/layout.h"

#include "decoder/decode.h"
#include "encoder/encode.h"
#include "encoder/machine.h"
#include "isa/bundle.h"
#include "program/transfer.h"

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

static OffsetMap empty_map(Arena *arena, size_t capacity) {
    return (OffsetMap){NEW_RAW(arena, OffsetPair, capacity), 0, capacity};
}

static bool is_lifted_address(const Instruction *instruction) {
    return instruction->target != NO_TARGET || instruction->marks & INSTRUCTION_HOLDS_LEPC;
}

// Whether its word is the same wherever it stands.
static bool holds_no_address(const Instruction *instruction) {
    return !instruction->form || (instruction->form->unit != UNIT_FLOW && instruction->opcode != OP_LEPC &&
                                  !is_lifted_address(instruction));
}

typedef enum { FATE_NEW, FATE_SAME, FATE_CHANGED } Fate;

// FATE_NEW also when it has become another operation.
static Fate fate_of(const Layout *layout, const Instruction *instruction) {
    Bytes old_code = layout->kernel->function->code;
    if (!bytes_hold(old_code, instruction->origin, layout->arch->word_bytes))
        return FATE_NEW;
    if (!(instruction->marks & INSTRUCTION_EDITED) || instruction->marks & INSTRUCTION_PINNED)
        return FATE_SAME;
    Word word = load_word(layout->arch, old_code.data + instruction->origin);
    if (word.low == instruction->word.low && word.high == instruction->word.high &&
        holds_no_address(instruction))
        return FATE_SAME;
    Instruction old;
    Parts parts;
    decode_instruction(layout->arch, word, instruction->origin, &parts, &old);
    if (old.opcode != instruction->opcode)
        return FATE_NEW;
    bool is_same =
        old.form == instruction->form &&
        !memcmp(old.modifiers, instruction->modifiers, old.modifier_count * sizeof *old.modifiers) &&
        !memcmp(old.operands, instruction->operands, old.operand_count * sizeof *old.operands);
    return is_same ? FATE_SAME : FATE_CHANGED;
}

// The maps are sorted by counting the copies of each old word.
static void map_instructions(const Layout *layout) {
    const Instructions *code = &layout->kernel->code;
    FunctionUpdate *update = layout->update;
    unsigned shift = (unsigned)__builtin_ctz(layout->arch->word_bytes);
    size_t old_words = layout->kernel->function->code.size >> shift;
    uint32_t *next = NEW(layout->arena, uint32_t, old_words + 1);
    uint8_t *fates = NEW_RAW(layout->arena, uint8_t, code->count),
            *changes = NEW_RAW(layout->arena, uint8_t, code->count);
    for (size_t i = 0; i < code->count; i++) {
        fates[i] = fate_of(layout, &code->items[i]);
        if (fates[i] != FATE_NEW)
            next[(code->items[i].origin >> shift) + 1]++;
        else if (code->items[i].opcode == OP_EXIT)
            VEC_PUSH(layout->arena, &update->added_exits, instruction_offset(layout->arch, i));
    }
    for (uint32_t word = 0, sum = 0; word <= old_words; word++)
        next[word] = sum += next[word];
    OffsetMap map = empty_map(layout->arena, next[old_words]);
    for (size_t i = 0; i < code->count; i++)
        if (fates[i] != FATE_NEW) {
            uint32_t place = next[code->items[i].origin >> shift]++;
            map.items[place] = (OffsetPair){code->items[i].origin, instruction_offset(layout->arch, i)};
            changes[place] = fates[i] == FATE_CHANGED;
        }
    for (; map.count < map.capacity; map.count++)
        if (changes[map.count])
            VEC_PUSH(layout->arena, &update->changed, map.items[map.count].old_offset);
    update->instructions = map;
}

// `end` is the offset where that version's code, with any padding, ends.
static OffsetMap map_places(const Layout *layout, const Places *places, uint32_t end) {
    uint32_t old_size = (uint32_t)layout->kernel->function->code.size;
    OffsetMap map = empty_map(layout->arena, places->count + 1);
    VEC_EACH (place, places)
        if (place->offset < old_size)
            map.items[map.count++] = (OffsetPair){place->offset, label_address(layout->arch, place->index)};
    map.items[map.count++] = (OffsetPair){old_size, end};
    return map;
}

static void map_versions(const Layout *layout, uint32_t size) {
    const Kernel *kernel = layout->kernel;
    for (size_t version = 0; version <= kernel->fallbacks.count; version++) {
        const Places *places = version ? &kernel->fallbacks.items[version - 1] : &kernel->places;
        uint32_t end = version == kernel->fallbacks.count
                           ? size
                           : label_address(layout->arch, places->items[places->count - 1].index);
        if (version)
            VEC_PUSH(layout->arena, &layout->update->fallbacks, map_places(layout, places, end));
        else
            layout->update->places = map_places(layout, places, end);
    }
}

// The copy of the LEPC that is in the same version as its user.
static uint32_t new_lepc_offset(const Layout *layout, uint32_t origin, size_t user) {
    const Kernel *kernel = layout->kernel;
    size_t first = 0, end = kernel->code.count;
    VEC_EACH (places, &kernel->fallbacks) {
        size_t start = (size_t)places->items[0].index;
        if (start <= user)
            first = start;
        else
            end = MIN(end, start);
    }
    for (size_t distance = 1; distance < end - first; distance++) {
        if (first + distance <= user && kernel->code.items[user - distance].origin == origin)
            return instruction_offset(layout->arch, user - distance);
        if (user + distance < end && kernel->code.items[user + distance].origin == origin)
            return instruction_offset(layout->arch, user + distance);
    }
    return NO_ORIGIN;
}

static bool refuse_misfit(const Layout *layout, const Instruction *instruction) {
    return refuse_instruction(instruction, "has an operand that does not fit its field", layout->error);
}

static bool write_instruction(const Layout *layout, const Instruction *instruction, size_t index) {
    uint32_t offset = instruction_offset(layout->arch, index);
    Word word = instruction->word;
    // An edited one is built from its fields, so that the bits are what the analyses and the checker saw.
    if (instruction->marks & INSTRUCTION_EDITED && holds_no_address(instruction) &&
        !encode_instruction(layout->arch, instruction, offset, &word))
        return refuse_misfit(layout, instruction);
    // The loader fills in a relocated target, so its bits must not follow the instruction's move.
    bool keeps_bits = instruction->marks & INSTRUCTION_RELOCATED && !is_lifted_address(instruction);
    int number = holds_no_address(instruction) || keeps_bits ? -1 : address_operand(instruction);
    if (number >= 0) {
        Operand address = instruction->operands[number];
        if (instruction->target != NO_TARGET)
            address.value = label_address(layout->arch, instruction->target);
        else if (instruction->marks & INSTRUCTION_HOLDS_LEPC &&
                 (address.value = new_lepc_offset(layout, address.value, index)) == NO_ORIGIN)
            return refuse_instruction(instruction, "has lost its LEPC", layout->error);
        if (!encode_operand(layout->arch, instruction->form, (unsigned)number, &address, offset, &word))
            return refuse_misfit(layout, instruction);
    }
    store_instruction(layout->arch, instruction, word, layout->bytes, offset);
    return true;
}

static bool write_code(const Layout *layout) {
    const Instructions *code = &layout->kernel->code;
    for (size_t i = 0; i < code->count; i++)
        if (!write_instruction(layout, &code->items[i], i))
            return false;
    return true;
}

static bool write_padding(const Layout *layout, uint32_t size) {
    const Instructions *code = &layout->kernel->code;
    Operand target = plain_operand(OPERAND_TARGET, 0, 0);
    Machine loop, filler;
    if (!make_machine(layout->arch, MNEMONIC(OP_BRA), &target, 1, &loop) ||
        !make_machine(layout->arch, MNEMONIC(OP_NOP), NULL, 0, &filler))
        return FAIL(layout->error, SASSFIX_UNSUPPORTED, "its padding cannot be encoded");
    Instruction branch = loop.instruction;
    if (layout->arch->family == FAMILY_MAXWELL) {
        branch.control.stall = 15;
        branch.control.no_yield = 1;
    }
    branch.target = (int32_t)code->count;
    bool written = write_instruction(layout, &branch, code->count);
    for (size_t i = code->count + 1; written && instruction_offset(layout->arch, i) < size; i++)
        written = write_instruction(layout, &filler.instruction, i);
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
    map_versions(&layout, size);
    patch_jump_tables(&layout);
    return true;
}
