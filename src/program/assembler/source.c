#include "program/assembler/source.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/number.h"

#define BLANKS " \t\v\f"

enum { MAX_STALL = 15 };

// Works on a copy of the text, in which it ends lines and statements with NULs.
typedef struct {
    Arena *arena;
    Statements *statements;
    char *line_start, *cursor;
    unsigned line;
    const char *open_comment; // one that its line does not close
    Statement next;           // what the prefixes of an instruction have said so far
    Error *error;
} Reader;

void source_error(Error *error, const Statement *statement, const char *at, const char *format, ...) {
    char message[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    error_set(error, SASSFIX_BAD_INPUT, "%u:%u: %s", statement->position.line,
              statement->position.column + (unsigned)(at - statement->text), message);
}

static Position position_of(const Reader *reader, const char *at) {
    return (Position){reader->line, (unsigned)(at - reader->line_start) + 1};
}

static bool refuse(const Reader *reader, const char *at, const char *message) {
    return SOURCE_FAIL(reader->error, &(Statement){.position = position_of(reader, at), .text = at}, at, "%s",
                       message);
}

size_t identifier_length(const char *text) {
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || (text[length] && strchr("_.$", text[length])))
        length++;
    return isdigit((unsigned char)*text) ? 0 : length;
}

bool same_but_for_blanks(const char *a, const char *b) {
    for (;; a++, b++) {
        while (isspace((unsigned char)*a))
            a++;
        while (isspace((unsigned char)*b))
            b++;
        if (*a != *b || !*a)
            return *a == *b;
    }
}

static size_t directive_length(const char *text, const char *name) {
    size_t length = strlen(name);
    return !strncmp(text, name, length) && (!text[length] || strchr(BLANKS, text[length])) ? length : 0;
}

const char *directive_arguments(const Statement *statement, const char *name) {
    size_t length = statement->kind == STATEMENT_DIRECTIVE ? directive_length(statement->text, name) : 0;
    return length ? statement->text + length + strspn(statement->text + length, BLANKS) : NULL;
}

// Returns its length, or 0 when no number up to `most` starts here.
static size_t scan_number(const char *text, uint32_t most, uint32_t *number) {
    const char *end = text;
    uint64_t value;
    bool is_valid = scan_unsigned(&end, most, &value) && !isalnum((unsigned char)*end);
    *number = (uint32_t)value;
    return is_valid ? (size_t)(end - text) : 0;
}

bool source_number(const Statement *statement, const char **cursor, uint32_t *number, Error *error) {
    size_t length = scan_number(*cursor, UINT32_MAX, number);
    if (!length)
        return SOURCE_FAIL(error, statement, *cursor, "expected a number");
    *cursor += length + strspn(*cursor + length, BLANKS ",");
    return true;
}

static bool skip(Reader *reader, const char *prefix) {
    size_t length = strlen(prefix);
    bool found = !strncmp(reader->cursor, prefix, length);
    reader->cursor += found ? length : 0;
    return found;
}

static bool read_field(Reader *reader, uint32_t most, uint8_t *field) {
    uint32_t value;
    size_t length = scan_number(reader->cursor, most, &value);
    if (!length)
        return refuse(reader, reader->cursor,
                      arena_printf(reader->arena, "expected a number from 0 to %u", most));
    reader->cursor += length;
    *field = (uint8_t)value;
    return true;
}

static bool read_control_item(Reader *reader, Control *control) {
    if (skip(reader, "s="))
        return read_field(reader, MAX_STALL, &control->stall);
    if (skip(reader, "wr="))
        return read_field(reader, NO_BARRIER - 1, &control->write_barrier);
    if (skip(reader, "rd="))
        return read_field(reader, NO_BARRIER - 1, &control->read_barrier);
    if (skip(reader, "k="))
        return read_field(reader, UINT8_MAX, &control->kepler);
    if (skip(reader, "y")) {
        control->no_yield = 0;
        return true;
    }
    if (!skip(reader, "wait="))
        return refuse(reader, reader->cursor, "expected s=, y, wr=, rd=, wait=, k= or ] in the control code");
    do {
        uint8_t barrier;
        if (!read_field(reader, SCOREBOARD_BARRIERS - 1, &barrier))
            return false;
        control->wait_mask |= 1 << barrier;
    } while (skip(reader, ","));
    return true;
}

static bool read_control(Reader *reader) {
    reader->next.has_control = true;
    reader->next.control = CONTROL_NONE;
    reader->next.control.no_yield = 1;
    while (reader->cursor += strspn(reader->cursor, BLANKS), !skip(reader, "]"))
        if (!read_control_item(reader, &reader->next.control))
            return false;
    return true;
}

// Returns where the comment ends, having turned it into blanks. One cannot span lines, because the offset
// on the next line would close it.
static char *blank_comment(Reader *reader, char *start) {
    char *close = strstr(start + 2, "*/"), *end = close ? close + 2 : strchr(start, 0);
    if (!close)
        reader->open_comment = start;
    memset(start, ' ', (size_t)(end - start));
    return end;
}

static void read_comment(Reader *reader) {
    size_t digits = strspn(reader->cursor + 2, "0123456789abcdefABCDEF");
    if (digits >= 4 && digits <= 8 && !strncmp(reader->cursor + 2 + digits, "*/", 2))
        reader->next.origin = (uint32_t)strtoul(reader->cursor + 2, NULL, 16);
    reader->cursor = blank_comment(reader, reader->cursor);
}

// The statement ends at `end`, and reading goes on after it unless the line ends there.
static void add_statement(Reader *reader, StatementKind kind, char *end) {
    Statement statement = kind == STATEMENT_INSTRUCTION ? reader->next : (Statement){.origin = NO_ORIGIN};
    statement.kind = kind;
    statement.text = reader->cursor;
    statement.position = position_of(reader, reader->cursor);
    VEC_PUSH(reader->arena, reader->statements, statement);
    reader->cursor = *end ? end + 1 : end;
    while (end > statement.text && strchr(BLANKS, end[-1]))
        end--;
    *end = 0;
    if (kind == STATEMENT_INSTRUCTION)
        reader->next = (Statement){.origin = NO_ORIGIN};
}

static char *find_statement_end(Reader *reader) {
    char *end = reader->cursor;
    while (end += strcspn(end, ";/"), *end == '/')
        if (end[1] == '/')
            *end = 0;
        else
            end = end[1] == '*' ? blank_comment(reader, end) : end + 1;
    return end;
}

static bool read_line(Reader *reader) {
    reader->next = (Statement){.origin = NO_ORIGIN};

    while (reader->cursor += strspn(reader->cursor, BLANKS ";"), *reader->cursor && !skip(reader, "//")) {
        char *start = reader->cursor, *name_end = start + identifier_length(start);
        if (!strncmp(start, "/*", 2))
            read_comment(reader);
        else if (name_end > start && *name_end == ':')
            add_statement(reader, STATEMENT_LABEL, name_end);
        else if (directive_length(start, ".function")) // a name may hold anything
            add_statement(reader, STATEMENT_DIRECTIVE, strchr(start, 0));
        else if (!skip(reader, "["))
            add_statement(reader, *start == '.' ? STATEMENT_DIRECTIVE : STATEMENT_INSTRUCTION,
                          find_statement_end(reader));
        else if (!read_control(reader))
            return false;
    }
    if (reader->open_comment)
        return refuse(reader, reader->open_comment, "this comment is not closed on its line");
    return !reader->next.has_control ||
           refuse(reader, reader->cursor, "a control code needs an instruction on its line");
}

bool source_read(Arena *arena, Bytes text, Statements *statements, Error *error) {
    *statements = (Statements){0};
    char *copy = NEW_RAW(arena, char, text.size + 1),
         *end = text.size ? mempcpy(copy, text.data, text.size) : copy;
    *end = 0;
    Reader reader = {.arena = arena, .statements = statements, .cursor = copy, .error = error};
    skip(&reader, "\xef\xbb\xbf");
    while (reader.cursor < end) {
        reader.line++;
        reader.line_start = reader.cursor;
        char *line_end = reader.cursor + strcspn(reader.cursor, "\r\n");
        if (line_end < end && !*line_end)
            return refuse(&reader, line_end, "a NUL byte: this is not text, or it is UTF-16 and not UTF-8");
        char *next_line = line_end + (strncmp(line_end, "\r\n", 2) ? 1 : 2);
        *line_end = 0;
        if (!read_line(&reader))
            return false;
        reader.cursor = next_line;
    }
    return true;
}
