// A table's text: lines, includes, definitions and macro expansion.
#include <ctype.h>
#include <stdlib.h>

#include "base/file.h"
#include "isa/tablegen/tablegen.h"

enum { MAX_EXPANSIONS = 200, MAX_INCLUDE_DEPTH = 8 };

typedef struct {
    Generator *generator;
    Table *table;
    const char *path;
    int depth;
    Strings common; // from `each`
} Source;

Strings split_list(Arena *arena, const char *list, size_t length) {
    Strings parts = {0};
    int nesting = 0;
    for (size_t start = 0, i = 0; i <= length; i++) {
        if (i == length || (list[i] == ',' && !nesting)) {
            VEC_PUSH(arena, &parts, arena_printf(arena, "%.*s", (int)(i - start), list + start));
            start = i + 1;
        } else {
            nesting += (list[i] == '{' || list[i] == '(') - (list[i] == '}' || list[i] == ')');
        }
    }
    return parts;
}

static void append_items(Arena *arena, Strings *items, Strings more, size_t first) {
    for (size_t i = first; i < more.count; i++)
        VEC_PUSH(arena, items, more.items[i]);
}

static const char *substitute(Arena *arena, const char *item, Strings arguments) {
    Text text = {.arena = arena};
    for (; *item; item++) {
        if (*item == '$' && isdigit((unsigned char)item[1])) {
            size_t number = (size_t)(*++item - '1');
            text_puts(&text, number < arguments.count ? arguments.items[number] : "");
        } else {
            text_append(&text, item, 1);
        }
    }
    return text_string(&text);
}

static const Definition *find_macro(const Table *table, const char *item) {
    size_t length = strcspn(item, "(");
    for (size_t i = table->macros.count; i-- > 0;) {
        const Definition *macro = &table->macros.items[i];
        if (!strncmp(macro->name, item, length) && !macro->name[length])
            return macro;
    }
    return NULL;
}

// Adds one row for each combination of alternatives. Items before `next` are already plain.
static bool expand(Source *source, const char *mnemonic, Strings items, size_t next, int expansions) {
    Arena *arena = source->generator->arena;
    const Definition *macro = NULL;
    while (next < items.count && !(macro = find_macro(source->table, items.items[next])))
        next++;
    if (!macro)
        return add_row(source->generator, source->table, mnemonic, items);
    if (expansions > MAX_EXPANSIONS)
        return TABLE_ERROR(source->generator, "macro %s expands without end", macro->name);
    const char *open = strchr(items.items[next], '(');
    Strings arguments = open && open[1] ? split_list(arena, open + 1, strlen(open) - 2) : (Strings){0};
    for (size_t i = 0; i <= macro->items.count; i++) {
        Strings row = {0};
        append_items(arena, &row, (Strings){.items = items.items, .count = next}, 0);
        for (; i < macro->items.count && strcmp(macro->items.items[i], "|") != 0; i++) {
            const char *item = substitute(arena, macro->items.items[i], arguments);
            if (*item)
                VEC_PUSH(arena, &row, item);
        }
        append_items(arena, &row, items, next + 1);
        if (!expand(source, mnemonic, row, next, expansions + 1))
            return false;
    }
    return true;
}

static bool read_source(Source *source);

static bool read_family(Source *source, Strings words) {
    Table *table = source->table;
    if (words.count != 4 || strncmp(words.items[2], "key@", 4) != 0 ||
        strncmp(words.items[3], "rz=", 3) != 0 || !read_bit_ranges(words.items[2] + 4, &table->key) ||
        table->key.length > 14)
        return TABLE_ERROR(source->generator, "expected: family NAME key@BITS rz=N");
    table->family = words.items[1];
    table->zero_register = (unsigned)strtoul(words.items[3] + 3, NULL, 0);
    return true;
}

static bool read_definition(Source *source, Strings words) {
    Arena *arena = source->generator->arena;
    if (words.count < 3 || strcmp(words.items[2], "=") != 0)
        return TABLE_ERROR(source->generator, "expected: %s NAME = ...", words.items[0]);
    Definition definition = {.name = words.items[1]};
    append_items(arena, &definition.items, words, 3);
    if (!strcmp(words.items[0], "def"))
        VEC_PUSH(arena, &source->table->macros, definition);
    else if (definition.items.count == 1)
        VEC_PUSH(arena, &source->table->sets, definition);
    else
        return TABLE_ERROR(source->generator, "a set is one list in braces");
    return true;
}

// A row's own items stand in place of the "..." of `each`, or else at its end.
static Strings with_common_items(const Source *source, Strings words) {
    Arena *arena = source->generator->arena;
    Strings items = {0};
    size_t place = 0;
    for (; place < source->common.count && strcmp(source->common.items[place], "...") != 0; place++)
        VEC_PUSH(arena, &items, source->common.items[place]);
    append_items(arena, &items, words, 1);
    append_items(arena, &items, source->common, place + 1);
    return items;
}

static bool read_statement(Source *source, Strings words) {
    Arena *arena = source->generator->arena;
    const char *keyword = words.items[0];
    if (!strcmp(keyword, "family"))
        return read_family(source, words);
    if (!source->table->family)
        return TABLE_ERROR(source->generator, "a table starts with its family line");
    if (!strcmp(keyword, "def") || !strcmp(keyword, "set"))
        return read_definition(source, words);
    if (!strcmp(keyword, "include") && words.count == 2 && source->depth < MAX_INCLUDE_DEPTH) {
        const char *slash = strrchr(source->path, '/');
        int folder = slash ? (int)(slash + 1 - source->path) : 0;
        const char *path = arena_printf(arena, "%.*s%s", folder, source->path, words.items[1]);
        return read_source(&(Source){source->generator, source->table, path, source->depth + 1, {0}});
    }
    if (!strcmp(keyword, "each")) {
        source->common = (Strings){0};
        append_items(arena, &source->common, words, 1);
        return true;
    }
    if (!isupper((unsigned char)*keyword))
        return TABLE_ERROR(source->generator, "'%s' is neither a keyword nor a mnemonic", keyword);
    return expand(source, keyword, with_common_items(source, words), 0, 0);
}

// Reads a line and its continuations. Blanks inside braces and parentheses do not split words.
static Strings read_words(Arena *arena, const char **cursor, int *line) {
    Strings words = {0};
    Text word = {.arena = arena};
    int nesting = 0;
    for (const char *at = *cursor;; at++) {
        if (*at == '#' && (!at[1] || isspace((unsigned char)at[1])))
            at += strcspn(at, "\n");
        if (*at && !isspace((unsigned char)*at)) {
            nesting += (*at == '{' || *at == '(') - (*at == '}' || *at == ')');
            text_append(&word, at, 1);
            continue;
        }
        bool ends = !*at || (*at == '\n' && at[1] != ' ' && at[1] != '\t');
        if (word.size && (!nesting || ends)) {
            VEC_PUSH(arena, &words, text_string(&word));
            word = (Text){.arena = arena};
        }
        *line += *at == '\n';
        if (ends) {
            *cursor = at + (*at != '\0');
            return words;
        }
    }
}

static bool read_source(Source *source) {
    Generator *generator = source->generator;
    Bytes contents;
    if (!file_read(generator->arena, source->path, &contents, generator->error))
        return false;
    int line = 1;
    for (const char *cursor = (const char *)contents.data; *cursor;) {
        int first_line = line;
        Strings words = read_words(generator->arena, &cursor, &line);
        if (words.count && !read_statement(source, words)) {
            error_add_context(generator->error, "%s:%d", source->path, first_line);
            return false;
        }
    }
    return true;
}

bool read_table(Generator *generator, const char *path) {
    Table table = {0};
    if (!read_source(&(Source){.generator = generator, .table = &table, .path = path}))
        return false;
    if (!table.family)
        return TABLE_ERROR(generator, "%s has no family line", path);
    VEC_PUSH(generator->arena, &generator->tables, table);
    return true;
}
