// Makes the line tables follow the code. Only the instructions that advance the address are replaced.
#include "cubin/line_program.h"
#include "cubin/writer.h"

static void append_advance(Text *output, uint32_t units) {
    uint8_t bytes[6] = {LINE_ADVANCE_ADDRESS};
    size_t size = 1;
    while (!store_unsigned(bytes + 1, size, units))
        size++;
    text_append(output, bytes, 1 + size);
}

// `shifts` learns where the bytes after each replaced instruction went.
static bool rewrite_program(Writer *writer, LineProgram *program, Text *output, OffsetMap *shifts) {
    const uint8_t *data = program->cursor.data;
    size_t unit_start = output->size;
    size_t copied = program->start;
    uint32_t location = 0;
    for (LineStep step; line_program_step(program, &step);) {
        const FunctionUpdate *update =
            program->anchor ? writer_update_at(writer, program->anchor->symbol) : NULL;
        if (!update || !(step.advance || step.sets_address))
            continue;
        uint32_t advance = writer_place(writer, update, program->offset) - location;
        location += advance;
        if (step.sets_address || advance == step.advance)
            continue;
        if (advance % program->address_unit)
            return false;
        text_append(output, data + copied, step.start - copied);
        append_advance(output, advance / program->address_unit);
        if (step.row_opcode)
            text_append(output, &step.row_opcode, 1);
        copied = program->cursor.at;
        VEC_PUSH(writer->arena, shifts, (OffsetPair){copied, output->size});
    }
    text_append(output, data + copied, program->cursor.end - copied);
    size_t length_at = unit_start + (program->width == 8 ? 4 : 0);
    store_bytes(output->data + length_at, program->width, output->size - length_at - program->width);
    return !program->cursor.overrun;
}

static void shift_relocations(Writer *writer, uint32_t table, const OffsetMap *shifts) {
    VEC_EACH (section, &writer->file.sections) {
        if (!is_relocation_section(section) || section->header.sh_info != table)
            continue;
        ElfRelocations entries = elf_relocations(writer->arena, section);
        VEC_EACH (entry, &entries) {
            size_t next = offset_map_seek(shifts, entry->r_offset + 1);
            if (next)
                entry->r_offset +=
                    (uint64_t)shifts->items[next - 1].new_offset - shifts->items[next - 1].old_offset;
        }
        elf_set_relocations(writer->arena, section, entries);
    }
}

static bool write_line_table(Writer *writer, const char *name) {
    uint32_t section = elf_file_find(&writer->cubin->elf->file, name);
    Bytes *data = &writer->file.sections.items[section].data;
    Cursor units = {.data = data->data, .end = data->size};
    Text output = {.arena = writer->arena};
    OffsetMap shifts = {0};
    while (units.at < units.end) {
        LineProgram program;
        if (!line_program_open(writer->cubin, section, &units, &program) ||
            !rewrite_program(writer, &program, &output, &shifts))
            return FAIL(writer->error, SASSFIX_UNSUPPORTED, "cannot update %s at 0x%zx", name, program.start);
    }
    if (shifts.count) {
        *data = bytes_of_text(&output);
        shift_relocations(writer, section, &shifts);
    }
    return true;
}

bool write_line_tables(Writer *writer) {
    return write_line_table(writer, ".debug_line") && write_line_table(writer, ".nv_debug_line_sass");
}
