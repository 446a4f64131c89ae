#include "decoder/section.h"

#include "decoder/decode.h"
#include "isa/bundle.h"

size_t decode_section(Arena *arena, const Arch *arch, Bytes code, Instructions *instructions) {
    size_t word_count = code.size / arch->word_bytes, unknown = 0;
    *instructions = (Instructions){NEW_RAW(arena, Instruction, word_count), 0, word_count};
    uint64_t control_word = 0;
    unsigned slot = 0;
    for (uint32_t offset = 0; offset < word_count * arch->word_bytes; offset += arch->word_bytes) {
        Word word = load_word(arch, code.data + offset);
        if (is_control_slot(arch, offset)) {
            bool is_control = is_control_word(arch, word.low);
            control_word = is_control ? word.low : 0;
            slot = 0;
            if (is_control)
                continue;
        }
        Instruction *instruction = &instructions->items[instructions->count++];
        unknown += !decode_instruction(arch, word, offset, instruction);
        instruction->origin = offset;
        instruction->target = NO_TARGET;
        if (arch->bundle_bytes)
            instruction->control = control_in_slot(arch, control_word, slot++);
    }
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
