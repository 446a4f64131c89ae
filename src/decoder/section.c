#include "decoder/section.h"

#include "decoder/decode.h"

bool decode_next(const Arch *arch, Bytes code, uint32_t *offset, Parts *parts, Instruction *instruction) {
    SectionWord from;
    if (!next_word(arch, code, offset, &from))
        return false;
    decode_instruction(arch, from.word, from.offset, parts, instruction);
    if (arch->bundle_bytes)
        instruction->control = control_in_bits(arch, from.control);
    return true;
}

size_t decode_section(Arena *arena, const Arch *arch, Bytes code, Instructions *instructions) {
    size_t word_count = code.size / arch->word_bytes, unknown = 0;
    *instructions = (Instructions){NEW_RAW(arena, Instruction, word_count), 0, word_count};
    Parts *parts = NEW_RAW(arena, Parts, word_count);
    for (uint32_t offset = 0;
         decode_next(arch, code, &offset, parts, instructions->items + instructions->count); parts++)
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
