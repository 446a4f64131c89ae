#include "decoder/section.h"

#include "decoder/decode.h"
#include "isa/bundle.h"

bool decode_next(const Arch *arch, Bytes code, uint32_t *offset, Instruction *instruction) {
    uint32_t at = *offset, bundle = at & -arch->bundle_bytes;
    if (!bytes_hold(code, at, arch->word_bytes))
        return false;
    uint64_t control_word = arch->bundle_bytes ? load_bytes(code.data + bundle, 8) : 0;
    bool has_control_word = arch->bundle_bytes && is_control_word(arch, control_word);
    if (has_control_word && at == bundle && !bytes_hold(code, at += 8, 8))
        return false;
    decode_instruction(arch, load_word(arch, code.data + at), at, instruction);
    instruction->origin = at;
    instruction->target = NO_TARGET;
    if (arch->bundle_bytes)
        instruction->control =
            has_control_word ? control_in_slot(arch, control_word, (at - bundle) / 8 - 1) : CONTROL_NONE;
    *offset = at + arch->word_bytes;
    return true;
}

size_t decode_section(Arena *arena, const Arch *arch, Bytes code, Instructions *instructions) {
    size_t word_count = code.size / arch->word_bytes, unknown = 0;
    *instructions = (Instructions){NEW_RAW(arena, Instruction, word_count), 0, word_count};
    for (uint32_t offset = 0; decode_next(arch, code, &offset, instructions->items + instructions->count);)
        unknown += !instructions->items[instructions->count++].form;
    return unknown;
}

int32_t section_index_at(const Arch *arch, const Instructions *instructions, uint64_t offset) {
    if (offset % arch->word_bytes)
        return -1;
    // Exact unless some control slot holds an instruction, as in Kepler's padding.
    size_t index = offset / arch->word_bytes;
    if (arch->bundle_bytes)
        index -= (offset + arch->bundle_bytes - 1) / arch->bundle_bytes;
    size_t end = MIN(instructions->count, offset / arch->word_bytes + 1);
    while (index < end && instructions->items[index].origin < offset) {
        size_t middle = index + (end - index) / 2;
        if (instructions->items[middle].origin < offset)
            index = middle + 1;
        else
            end = middle;
    }
    return index < instructions->count ? (int32_t)index : -1;
}
