// Makes the line tables follow the code. Only the instructions that advance the address are replaced. A
// function's rows are repeated for each of its versions, in one sequence, as NVIDIA's tools read no second
// one.
#include "cubin/line_program.h"
#include "cubin/writer.h"

// One section as it is rebuilt.
typedef struct {
    Writer *writer;
    Text output;
    OffsetMap shifts;  // where the bytes after each replaced instruction went
    uint32_t location; // the new address that the instructions so far have reached
} Table;

static void append_step(Table *table, const LineProgram *program, const LineStep *step) {
    text_append(&table->output, program->cursor.data + step->start, program->cursor.at - step->start);
}

static bool advance_to(Table *table, const LineProgram *program, uint32_t place) {
    uint32_t advance = place - table->location;
    uint8_t bytes[6] = {LINE_ADVANCE_ADDRESS};
    size_t size = 1;
    while (!store_unsigned(bytes + 1, size, advance / program->address_unit))
        size++;
    text_append(&table->output, bytes, 1 + size);
    table->location = place;
    return advance % program->address_unit == 0;
}

// Brings the file, the line and the inlined call back to how a sequence starts.
static void append_reset(Table *table, const LineProgram *program) {
    enum { LINE_BYTES = 5 }; // a signed LEB128 number may be padded like an unsigned one
    uint8_t bytes[3 + LINE_BYTES] = {LINE_SET_FILE, 1, LINE_ADVANCE_LINE};
    store_unsigned(bytes + 3, LINE_BYTES, (uint64_t)(1 - (int64_t)program->line) & low_mask(7 * LINE_BYTES));
    text_append(&table->output, bytes, sizeof bytes);
    if (program->is_inlined)
        text_append(&table->output, (uint8_t[]){LINE_EXTENDED, 3, LINE_SET_INLINED_CALL, 0, 0}, 5);
}

static bool move_step(Table *table, const LineProgram *program, const LineStep *step, uint32_t place) {
    if (place - table->location == step->advance) {
        append_step(table, program, step);
        table->location = place;
        return true;
    }
    bool is_whole = advance_to(table, program, place);
    if (step->row_opcode)
        text_append(&table->output, &step->row_opcode, 1);
    return is_whole;
}

// Rewrites the rest of a sequence, from just after it has set its address, for one version.
static bool rewrite_rows(Table *table, LineProgram *program, const FunctionUpdate *update, size_t version) {
    bool is_last = version == update->fallbacks.count;
    for (LineProgram before = *program; !program->ended; before = *program) {
        LineStep step;
        if (!line_program_step(program, &step))
            break;
        if (step.sets_address) { // the rows from here on have an anchor of their own
            *program = before;
            break;
        }
        uint32_t place = writer_place_in(table->writer, update, version, program->offset);
        if (program->ended && !is_last)
            break;
        if (!step.advance)
            append_step(table, program, &step);
        else if (!move_step(table, program, &step, place))
            return false;
    }
    if (!is_last)
        append_reset(table, program);
    return true;
}

// A sequence that starts inside the function is tied by its relocation to the last version, and serves that
// one.
static bool rewrite_sequence(Table *table, LineProgram *program, const FunctionUpdate *update) {
    const LineProgram start = *program;
    table->location = writer_place(table->writer, update, start.offset);
    for (size_t version = start.offset ? update->fallbacks.count : 0; version <= update->fallbacks.count;
         version++) {
        *program = start;
        uint32_t place = writer_place_in(table->writer, update, version, start.offset);
        if ((place != table->location && !advance_to(table, program, place)) ||
            !rewrite_rows(table, program, update, version))
            return false;
    }
    VEC_PUSH(table->writer->arena, &table->shifts, (OffsetPair){program->cursor.at, table->output.size});
    return true;
}

static bool rewrite_program(Table *table, LineProgram *program) {
    Text *output = &table->output;
    size_t unit_start = output->size;
    text_append(output, program->cursor.data + program->start, program->cursor.at - program->start);
    for (LineStep step; line_program_step(program, &step);) {
        append_step(table, program, &step);
        const FunctionUpdate *update = step.sets_address && program->anchor
                                           ? writer_update_at(table->writer, program->anchor->symbol)
                                           : NULL;
        if (update && !rewrite_sequence(table, program, update))
            return false;
    }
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
    Table table = {writer, .output = {.arena = writer->arena}};
    while (units.at < units.end) {
        LineProgram program;
        if (!line_program_open(writer->cubin, section, &units, &program) ||
            !rewrite_program(&table, &program))
            return FAIL(writer->error, SASSFIX_UNSUPPORTED, "cannot update %s at 0x%zx", name, program.start);
    }
    if (table.shifts.count) {
        *data = bytes_of_text(&table.output);
        shift_relocations(writer, section, &table.shifts);
    }
    return true;
}

bool write_line_tables(Writer *writer) {
    return write_line_table(writer, ".debug_line") && write_line_table(writer, ".nv_debug_line_sass");
}
