// Steps through a DWARF line table (versions 2 to 4), one instruction at a time.
#pragma once

#include "cubin/dwarf.h"
#include "cubin/internal.h"

enum { LINE_EXTENDED = 0, LINE_ADVANCE_ADDRESS = 2, LINE_ADVANCE_LINE = 3, LINE_SET_FILE = 4 };
// NVIDIA's extended opcode: the row of the call that the next rows were inlined at, or 0, and the callee's
// name.
enum { LINE_SET_INLINED_CALL = 0x90 };

typedef struct {
    const Cubin *cubin;
    const Relocations *relocations;
    Cursor cursor;
    size_t start, width; // of the unit, and of its length
    Cursor paths;        // the directories, then the files
    const uint8_t *operand_counts;
    uint8_t address_unit, line_range, opcode_base;
    int8_t line_base;
    // The state after the last step.
    const Relocation *anchor; // names the sequence's function; NULL when it lies in none
    uint32_t offset;          // in that function
    uint32_t file, line;
    bool ended, is_inlined;
} LineProgram;

typedef struct {
    size_t start;     // where its bytes start; they end at the program's cursor
    uint32_t advance; // of the address, in bytes
    bool sets_address, adds_row;
    uint8_t row_opcode; // for a special opcode, the one that does the same without advancing; else 0
} LineStep;

// Takes the next unit off `units`, which reads the section with that index.
bool line_program_open(const Cubin *cubin, uint32_t section, Cursor *units, LineProgram *program);
// False at the end. A damaged program ends with cursor.overrun set.
bool line_program_step(LineProgram *program, LineStep *step);
