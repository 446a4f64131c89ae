#include "cli/compiler_words.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/text.h"

// Options files may name each other in a circle.
enum { MAX_OPTIONS_FILES = 1000 };

// Blanks separate words, except between quotes or after a backslash.
static void add_words(Arena *arena, const char *text, Words *words) {
    for (const char *at = text; at && *at;) {
        Text word = {.arena = arena};
        for (char quote = 0; *at && (quote || !isspace((unsigned char)*at)); at++) {
            if (quote ? *at == quote : *at == '"' || *at == '\'') {
                quote = (char)(quote ? 0 : *at);
                continue;
            }
            at += *at == '\\' && at[1];
            text_append(&word, at, 1);
        }
        if (word.size)
            VEC_PUSH(arena, words, text_string(&word));
        at += *at != 0;
    }
}

// A pipe is left alone, because the compiler could not read it again.
static void add_file_words(Arena *arena, const char *path, Words *words) {
    Bytes contents;
    Error left_to_the_compiler;
    if (!file_is_stream(path) && file_read(arena, path, &contents, &left_to_the_compiler))
        add_words(arena, (const char *)contents.data, words);
}

static Words split_at_commas(Arena *arena, const char *list) {
    Words parts = {0};
    for (char *rest = arena_printf(arena, "%s", list); rest;)
        VEC_PUSH(arena, &parts, strsep(&rest, ","));
    return parts;
}

const char *word_value(const Words *words, size_t index, const char *name) {
    const char *word = words->items[index];
    size_t length = strlen(name);
    if (strncmp(word, name, length) != 0 || (word[length] && word[length] != '='))
        return NULL;
    if (word[length])
        return word + length + 1;
    return index + 1 < words->count ? words->items[index + 1] : NULL;
}

// Puts `inserted` in place of `count` words.
static void replace_words(Arena *arena, Words *words, size_t index, size_t count, Words inserted) {
    for (size_t later = index + count; later < words->count; later++)
        VEC_PUSH(arena, &inserted, words->items[later]);
    words->count = index;
    VEC_EACH (word, &inserted)
        VEC_PUSH(arena, words, *word);
}

// Returns whether words[index] stood for others, which have now taken its place.
static bool spell_out(Arena *arena, Words *words, size_t index, unsigned *files_read) {
    const char *word = words->items[index];
    const char *brief = word_value(words, index, "-optf");
    const char *files = brief ? brief : word_value(words, index, "--options-file");
    Words inserted = {0}, paths = {0};
    if (files)
        paths = split_at_commas(arena, files);
    else if (*word == '@')
        VEC_PUSH(arena, &paths, word + 1);
    else if (!strncmp(word, "-Wl,", strlen("-Wl,")))
        inserted = split_at_commas(arena, word + strlen("-Wl,"));
    else if (strcmp(word, "-Xlinker") != 0)
        return false;
    VEC_EACH (path, &paths)
        if (++*files_read <= MAX_OPTIONS_FILES)
            add_file_words(arena, *path, &inserted);
    replace_words(arena, words, index, files && !strchr(word, '=') ? 2 : 1, inserted);
    return true;
}

Words compiler_words(Arena *arena, char **command) {
    Words words = {0};
    add_words(arena, getenv("NVCC_PREPEND_FLAGS"), &words);
    for (char **word = command + 1; *word; word++)
        VEC_PUSH(arena, &words, *word);
    add_words(arena, getenv("NVCC_APPEND_FLAGS"), &words);
    unsigned files_read = 0;
    for (size_t index = 0; index < words.count;)
        index += !spell_out(arena, &words, index, &files_read);
    return words;
}
