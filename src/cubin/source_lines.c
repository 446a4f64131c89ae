// From code offsets to source lines.
#include "cubin/line_program.h"

typedef VEC(const char *) Paths;

// Files count from 1.
static Paths read_files(Arena *arena, Cursor cursor) {
    Paths directories = {0};
    Paths files = {0};
    for (const char *name = cursor_string(&cursor); *name; name = cursor_string(&cursor))
        VEC_PUSH(arena, &directories, name);
    for (const char *name = cursor_string(&cursor); *name; name = cursor_string(&cursor)) {
        uint64_t directory = cursor_unsigned(&cursor) - 1;
        cursor_unsigned(&cursor); // time
        cursor_unsigned(&cursor); // size
        if (directory < directories.count && name[0] != '/')
            name = arena_printf(arena, "%.4096s/%s", directories.items[directory], name);
        VEC_PUSH(arena, &files, name);
    }
    return files;
}

// Of several rows at one offset the last is the innermost of the inlined calls.
static void read_rows(Arena *arena, LineProgram *program, SourceLines *tables) {
    Paths files = read_files(arena, program->paths);
    for (LineStep step; line_program_step(program, &step);) {
        if (!step.adds_row || !program->anchor)
            continue;
        SourceLines *lines = &tables[program->cubin->symbols.items[program->anchor->symbol].owner];
        SourceLine row = {.offset = program->offset, .file = ""};
        if (!program->ended && program->file - 1 < files.count)
            row = (SourceLine){program->offset, program->line, files.items[program->file - 1]};
        if (lines->count && lines->items[lines->count - 1].offset == row.offset)
            lines->count--;
        VEC_PUSH(arena, lines, row);
    }
}

// Where one sequence ends and another starts, the start comes last.
static int compare_rows(const void *left, const void *right) {
    const SourceLine *a = left;
    const SourceLine *b = right;
    return a->offset != b->offset ? ORDER(a->offset, b->offset) : ORDER(a->line, b->line);
}

const SourceLines *cubin_source_lines(Arena *arena, const Cubin *cubin) {
    SourceLines *tables = NEW(arena, SourceLines, cubin->functions.count);
    if (!cubin->elf || !cubin->functions.count)
        return tables;
    uint32_t section = elf_file_find(&cubin->elf->file, ".debug_line");
    Bytes data = cubin->elf->file.sections.items[section].data;
    Cursor units = {.data = data.data, .end = data.size};
    for (LineProgram program; units.at < units.end && line_program_open(cubin, section, &units, &program);)
        read_rows(arena, &program, tables);
    for (size_t index = 0; index < cubin->functions.count; index++)
        SORT(&tables[index], compare_rows);
    return tables;
}

const SourceLine *source_line_at(const SourceLines *lines, uint32_t offset) {
    size_t after = 0;
    for (size_t high = lines->count; after < high;) {
        size_t middle = (after + high) / 2;
        if (lines->items[middle].offset <= offset)
            after = middle + 1;
        else
            high = middle;
    }
    return after && lines->items[after - 1].line ? &lines->items[after - 1] : NULL;
}
