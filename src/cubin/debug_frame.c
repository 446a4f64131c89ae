// Patches .debug_frame in place: each entry's range, its advances and the frame size.
#include "cubin/dwarf.h"
#include "cubin/writer.h"

enum {
    CFA_ADVANCE_1 = 0x02,
    CFA_ADVANCE_4 = 0x04,
    CFA_DEFINE = 0x0c,
    CFA_DEFINE_OFFSET = 0x0e,
    CFA_SHORT_ADVANCE = 0x40, // the short forms keep an operand in their low 6 bits
    CFA_SHORT_OFFSET = 0x80,
    CFA_SHORT_MASK = 0xc0,
};

// The operands of the other instructions: n is a LEB128 number, b a counted block.
static const char *const operands[] = {
    [0x00] = "",   [0x05] = "nn", [0x06] = "n",  [0x07] = "n",  [0x08] = "n",  [0x09] = "nn",
    [0x0a] = "",   [0x0b] = "",   [0x0d] = "n",  [0x0f] = "b",  [0x10] = "nb", [0x11] = "nn",
    [0x12] = "nn", [0x13] = "n",  [0x14] = "nn", [0x15] = "nn", [0x16] = "nb",
};

typedef struct {
    Writer *writer;
    const FunctionUpdate *update;
    uint8_t *output;
    Cursor cursor;
    uint32_t code_unit;
    uint32_t old_location, new_location;
    int64_t frame_change;
} Entry;

// Compilers step backwards by letting 32 bits wrap.
static bool move_advance(Entry *entry, uint32_t *units) {
    uint32_t old_step = *units * entry->code_unit;
    entry->old_location += old_step;
    uint32_t step = writer_place(entry->writer, entry->update, entry->old_location) - entry->new_location;
    entry->new_location += step;
    if (step != old_step)
        *units = step / entry->code_unit;
    return step == old_step || step % entry->code_unit == 0;
}

static bool patch_advance(Entry *entry, size_t size) {
    uint32_t units = cursor_fixed(&entry->cursor, size);
    if (entry->cursor.overrun || !move_advance(entry, &units))
        return false;
    store_bytes(entry->output + entry->cursor.at - size, size, units);
    return units <= low_mask(8 * size);
}

static bool patch_frame_size(Entry *entry) {
    size_t start = entry->cursor.at;
    int64_t size = (uint32_t)cursor_unsigned(&entry->cursor);
    if (!size || !entry->frame_change)
        return true;
    // A size that outgrows its bytes stays as it was: only a debugger's unwinding reads it.
    size_t room = entry->cursor.at - start;
    if (!store_unsigned(entry->output + start, room, MAX(size + entry->frame_change, 0)))
        store_unsigned(entry->output + start, room, size);
    return true;
}

static bool patch_instruction(Entry *entry) {
    Cursor *cursor = &entry->cursor;
    uint8_t opcode = cursor_fixed(cursor, 1);
    if ((opcode & CFA_SHORT_MASK) == CFA_SHORT_ADVANCE) {
        uint32_t units = opcode & ~CFA_SHORT_MASK;
        bool moved = move_advance(entry, &units);
        entry->output[cursor->at - 1] = CFA_SHORT_ADVANCE | units;
        return moved && units < CFA_SHORT_ADVANCE;
    }
    if (opcode >= CFA_ADVANCE_1 && opcode <= CFA_ADVANCE_4)
        return patch_advance(entry, (size_t)1 << (opcode - CFA_ADVANCE_1));
    if (opcode == CFA_DEFINE || (opcode & CFA_SHORT_MASK) == CFA_SHORT_OFFSET)
        cursor_unsigned(cursor);
    if (opcode == CFA_DEFINE || opcode == CFA_DEFINE_OFFSET)
        return patch_frame_size(entry);
    if (opcode & CFA_SHORT_MASK)
        return true;
    if (opcode >= COUNT_OF(operands) || !operands[opcode])
        return false;
    for (const char *operand = operands[opcode]; *operand; operand++) {
        uint64_t number = cursor_unsigned(cursor);
        if (*operand == 'b')
            cursor_skip(cursor, number);
    }
    return true;
}

static bool patch_entry(Writer *writer, uint32_t section, Cursor cursor, uint32_t code_unit) {
    const Cubin *cubin = writer->cubin;
    const Relocation *start = relocation_at(&cubin->elf->uses[section].relocations, cursor.at);
    const FunctionUpdate *update = start ? writer_update_at(writer, start->symbol) : NULL;
    if (!update)
        return true;
    const CubinSymbol *symbol = &cubin->symbols.items[start->symbol];
    Entry entry = {writer, update, writer_edit(writer, section), cursor, code_unit, 0, 0, 0};
    entry.old_location = symbol->offset + start->addend;
    entry.new_location = writer_place(writer, update, entry.old_location);
    if (!entry.old_location) // the others describe subroutines, with frames of their own
        entry.frame_change = (int64_t)writer->resources[symbol->owner].frame_bytes -
                             cubin->functions.items[symbol->owner].resources.frame_bytes;
    cursor_skip(&entry.cursor, 8);
    uint32_t end = entry.old_location + cursor_fixed(&entry.cursor, 8);
    if (entry.cursor.overrun || !code_unit)
        return false;
    store_bytes(entry.output + entry.cursor.at - 8, 8,
                writer_place(writer, update, end) - entry.new_location);
    while (entry.cursor.at < entry.cursor.end)
        if (!patch_instruction(&entry))
            return false;
    return !entry.cursor.overrun;
}

bool write_debug_frame(Writer *writer) {
    const ElfFile *file = &writer->cubin->elf->file;
    uint32_t section = elf_file_find(file, ".debug_frame");
    Bytes data = file->sections.items[section].data;
    Cursor cursor = {.data = data.data, .end = data.size};
    uint32_t code_unit = 0; // each entry follows its common part
    while (cursor.at < cursor.end) {
        size_t width;
        Cursor entry = cursor_unit(&cursor, &width);
        if (cursor_fixed(&entry, width) == low_mask(8 * width)) {
            cursor_skip(&entry, 1); // version
            cursor_string(&entry);  // augmentation
            code_unit = cursor_unsigned(&entry);
        } else if (cursor.overrun || !patch_entry(writer, section, entry, code_unit)) {
            return FAIL(writer->error, SASSFIX_UNSUPPORTED, "cannot update .debug_frame at 0x%zx", entry.at);
        }
    }
    return true;
}
