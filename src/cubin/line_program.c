#include "cubin/line_program.h"

enum { COPY = 1, ADD_CONSTANT = 8, ADVANCE_FIXED = 9 };
enum { END_SEQUENCE = 1, SET_ADDRESS = 2 };

bool line_program_open(const Cubin *cubin, uint32_t section, Cursor *units, LineProgram *program) {
    *program = (LineProgram){.cubin = cubin,
                             .relocations = &cubin->elf->uses[section].relocations,
                             .start = units->at,
                             .ended = true};
    program->cursor = cursor_unit(units, &program->width);
    uint16_t version = cursor_fixed(&program->cursor, 2);
    uint64_t header_size = cursor_fixed(&program->cursor, program->width);
    Cursor header = program->cursor;
    cursor_skip(&program->cursor, header_size);
    header.end = program->cursor.at;
    program->address_unit = cursor_fixed(&header, 1);
    cursor_skip(&header, version >= 4 ? 2 : 1); // operations per instruction; whether rows are statements
    program->line_base = (int8_t)cursor_fixed(&header, 1);
    program->line_range = cursor_fixed(&header, 1);
    program->opcode_base = cursor_fixed(&header, 1);
    program->operand_counts = header.data + header.at;
    cursor_skip(&header, (uint64_t)program->opcode_base - 1);
    program->paths = header;
    return !program->cursor.overrun && !header.overrun && version >= 2 && version <= 4 &&
           program->address_unit && program->line_range;
}

static void step_extended(LineProgram *program, LineStep *step) {
    uint64_t size = cursor_unsigned(&program->cursor);
    Cursor operands = program->cursor;
    cursor_skip(&program->cursor, size);
    uint8_t opcode = size ? cursor_fixed(&operands, 1) : 0;
    program->ended = step->adds_row = opcode == END_SEQUENCE;
    if (opcode == LINE_SET_INLINED_CALL)
        program->is_inlined = cursor_unsigned(&operands);
    if (opcode != SET_ADDRESS)
        return;
    const Relocation *anchor = relocation_at(program->relocations, operands.at);
    const CubinSymbol *symbol = anchor ? &program->cubin->symbols.items[anchor->symbol] : NULL;
    program->anchor = symbol && symbol->kind == SYMBOL_CODE ? anchor : NULL;
    program->offset = symbol ? symbol->offset + anchor->addend : 0;
    step->sets_address = true;
}

static void step_standard(LineProgram *program, uint8_t opcode, LineStep *step) {
    Cursor *cursor = &program->cursor;
    switch (opcode) {
    case COPY:
        step->adds_row = true;
        break;
    case LINE_ADVANCE_ADDRESS:
        step->advance = cursor_unsigned(cursor) * program->address_unit;
        break;
    case LINE_ADVANCE_LINE:
        program->line += (uint32_t)cursor_signed(cursor);
        break;
    case LINE_SET_FILE:
        program->file = cursor_unsigned(cursor);
        break;
    case ADD_CONSTANT:
        step->advance = (UINT8_MAX - program->opcode_base) / program->line_range * program->address_unit;
        break;
    case ADVANCE_FIXED:
        step->advance = cursor_fixed(cursor, 2);
        break;
    default:
        for (size_t count = program->operand_counts[opcode - 1]; count; count--)
            cursor_unsigned(cursor);
    }
}

bool line_program_step(LineProgram *program, LineStep *step) {
    if (program->cursor.at == program->cursor.end)
        return false;
    if (program->ended) {
        program->anchor = NULL;
        program->file = program->line = 1;
        program->ended = program->is_inlined = false;
    }
    *step = (LineStep){.start = program->cursor.at};
    uint8_t opcode = cursor_fixed(&program->cursor, 1);
    if (opcode >= program->opcode_base) {
        int special = opcode - program->opcode_base;
        step->advance = special / program->line_range * program->address_unit;
        step->row_opcode = program->opcode_base + special % program->line_range;
        step->adds_row = true;
        program->line += program->line_base + special % program->line_range;
    } else if (opcode == LINE_EXTENDED) {
        step_extended(program, step);
    } else {
        step_standard(program, opcode, step);
    }
    program->offset += step->advance;
    return !program->cursor.overrun;
}
