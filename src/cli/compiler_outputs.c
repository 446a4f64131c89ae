#include "cli/compiler_outputs.h"

#include <ctype.h>

#include "base/file.h"
#include "base/text.h"

typedef VEC(const char *) Words;

// Blanks separate words, except between quotes or after a backslash.
static void add_file_words(Arena *arena, const char *path, Words *words) {
    Bytes contents;
    Error left_to_the_compiler;
    if (!file_read(arena, path, &contents, &left_to_the_compiler))
        return;
    for (const uint8_t *at = contents.data; *at;) {
        Text word = {.arena = arena};
        for (int quote = 0; *at && (quote || !isspace(*at)); at++) {
            if (quote ? *at == quote : *at == '"' || *at == '\'') {
                quote = quote ? 0 : *at;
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

// The value if words[index] is that option, as `NAME VALUE` or `NAME=VALUE`; else NULL.
static const char *value_at(const Words *words, size_t index, const char *brief, const char *whole) {
    const char *word = words->items[index];
    size_t length = strcspn(word, "=");
    const char *name = word[0] && word[1] == '-' ? whole : brief;
    if (length != strlen(name) || strncmp(word, name, length) != 0)
        return NULL;
    if (word[length])
        return word + length + 1;
    return index + 1 < words->count ? words->items[index + 1] : NULL;
}

static const char *last_value(const Words *words, const char *brief, const char *whole) {
    const char *value = NULL;
    for (size_t index = words->count; !value && index--;)
        value = value_at(words, index, brief, whole);
    return value;
}

static Words all_words(Arena *arena, char **command) {
    Words words = {0};
    for (char **word = command + 1; *word; word++)
        VEC_PUSH(arena, &words, *word);
    for (size_t index = 0, given = words.count; index < given; index++) {
        const char *word = words.items[index];
        const char *files = *word == '@' ? word + 1 : value_at(&words, index, "-optf", "--options-file");
        for (char *rest = files ? arena_printf(arena, "%s", files) : NULL; rest;)
            add_file_words(arena, strsep(&rest, ","), &words);
    }
    return words;
}

static bool has_any(const Words *words, const char *list) {
    VEC_EACH (word, words)
        for (const char *at = list; *at; at += strlen(at) + 1)
            if (!strcmp(*word, at))
                return true;
    return false;
}

static void add_output(Arena *arena, CompilerOutputs *outputs, const char *path) {
    CompilerOutput output = {.path = path};
    if (stat(path, &output.before))
        output.before = (struct stat){0};
    VEC_PUSH(arena, outputs, output);
}

static bool is_source(const char *extension) {
    static const char *const extensions[] = {".cu", ".ptx", ".c", ".cc", ".cpp", ".cxx"};
    for (size_t index = 0; extension && index < COUNT_OF(extensions); index++)
        if (!strcmp(extension, extensions[index]))
            return true;
    return false;
}

// Without -o, nvcc names what it compiles after each source, and what it links a.out or the like.
CompilerOutputs possible_outputs(Arena *arena, char **command) {
    Words words = all_words(arena, command);
    CompilerOutputs outputs = {0};
    const char *named = last_value(&words, "-o", "--output-file");
    const char *folder = last_value(&words, "-odir", "--output-directory");
    if (named) {
        add_output(arena, &outputs, named);
        if (folder)
            add_output(arena, &outputs, arena_printf(arena, "%s/%s", folder, named));
        return outputs;
    }
    folder = folder ? folder : ".";
    const char *suffix = has_any(&words, "-cubin\0--cubin\0")     ? "cubin"
                         : has_any(&words, "-fatbin\0--fatbin\0") ? "fatbin"
                                                                  : "o";
    if (has_any(&words, "-dlink\0--device-link\0")) {
        add_output(arena, &outputs, arena_printf(arena, "%s/a_dlink.%s", folder, suffix));
    } else if (*suffix == 'o' && !has_any(&words, "-c\0--compile\0-dc\0--device-c\0-dw\0--device-w\0")) {
        add_output(arena, &outputs,
                   arena_printf(arena, "%s/a.%s", folder, has_any(&words, "-lib\0--lib\0") ? "a" : "out"));
    } else {
        VEC_EACH (word, &words) {
            const char *name = basename(*word);
            const char *extension = strrchr(name, '.');
            if (is_source(extension))
                add_output(arena, &outputs,
                           arena_printf(arena, "%s/%.*s.%s", folder, (int)(extension - name), name, suffix));
        }
    }
    return outputs;
}

bool was_written(const CompilerOutput *output) {
    struct stat now;
    return !stat(output->path, &now) && S_ISREG(now.st_mode) &&
           (now.st_ino != output->before.st_ino || now.st_ctim.tv_sec != output->before.st_ctim.tv_sec ||
            now.st_ctim.tv_nsec != output->before.st_ctim.tv_nsec);
}
