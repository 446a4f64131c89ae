#include "cli/compiler_outputs.h"

#include <fnmatch.h>

#include "base/bytes.h"
#include "cli/compiler_words.h"

// Patterns for fnmatch, with FNM_EXTMATCH.
#define OTHER_O_OPTIONS "@(-o|-o=*|-@(odir|optf|opt-info)?(=*)|-objtemp|-optix-ir|-openmp*)"
#define COMPILES_ONLY "@(-c|--compile|-dc|--device-c|-dw|--device-w)"
#define SOURCE_FILE "*.@(cu|cup|ptx|c|cc|cp|cpp|cxx|c++|C|CPP|i|ii|s|S)"
#define TAKES_OTHER_FILE "@(-include|--pre-include|-imacros|-M[FTQ]|--dependency-*|-ccbin|--compiler-bindir)"
#define MAKES_NO_BINARY                                                                                      \
    "@(-[EMSVh]|-MM|-###|?(-)-@(version|help|dryrun|ptx|cuda|optix-ir|ltoir|print*)|--preprocess|-dump@("    \
    "version|fullversion|machine|specs)|"                                                                    \
    "--generate?(-nonsystem)-dependencies|-fsyntax-only|-fdevice-syntax-only|-clean|--clean-targets)"

static bool matches(const char *pattern, const char *word) {
    return !fnmatch(pattern, word, FNM_EXTMATCH);
}

static bool has(const Words *words, const char *pattern) {
    VEC_EACH (word, words)
        if (matches(pattern, *word))
            return true;
    return false;
}

// nvcc takes `-o FILE` and `--output-file FILE`. Host compilers and linkers also take -oFILE and --output.
static const char *output_named_at(const Words *words, size_t index) {
    static const char *const names[] = {"-o", "--output-file", "--output"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (word_value(words, index, names[i]))
            return word_value(words, index, names[i]);
    const char *word = words->items[index];
    return !strncmp(word, "-o", 2) && !matches(OTHER_O_OPTIONS, word) ? word + 2 : NULL;
}

static const char *output_folder(const Words *words) {
    const char *folder = NULL;
    for (size_t index = words->count; !folder && index--;) {
        folder = word_value(words, index, "-odir");
        folder = folder ? folder : word_value(words, index, "--output-directory");
    }
    return folder;
}

static void add_output(Arena *arena, CompilerOutputs *outputs, unsigned rank, const char *path) {
    VEC_EACH (earlier, outputs)
        if (!strcmp(earlier->path, path))
            return;
    CompilerOutput output = {path, rank, {0}};
    if (stat(path, &output.before))
        output.before = (struct stat){0};
    VEC_PUSH(arena, outputs, output);
}

// After -x, a source may have any name.
static bool is_source(const Words *words, size_t index, bool any_name) {
    const char *word = words->items[index];
    struct stat status;
    if (*word == '-' || (index && matches(TAKES_OTHER_FILE, words->items[index - 1])))
        return false;
    return matches(SOURCE_FILE, word) ||
           (any_name && (stat(word, &status) ? strchr(word, '.') != NULL : S_ISREG(status.st_mode)));
}

// Without -o, nvcc names what it compiles after each source, and what it links a.out or the like.
static void add_default_outputs(Arena *arena, const Words *words, const char *folder, unsigned rank,
                                CompilerOutputs *outputs) {
    const char *suffix = has(words, "?(-)-cubin") ? "cubin" : has(words, "?(-)-fatbin") ? "fatbin" : "o";
    if (has(words, "@(-dlink|--device-link)")) {
        add_output(arena, outputs, rank, arena_printf(arena, "%s/a_dlink.%s", folder, suffix));
        return;
    }
    if (*suffix == 'o' && !has(words, COMPILES_ONLY)) {
        add_output(arena, outputs, rank,
                   arena_printf(arena, "%s/a.%s", folder, has(words, "?(-)-lib") ? "a" : "out"));
        return;
    }
    bool any_name = has(words, "@(-x*|--x?(=*))");
    for (size_t index = 0; index < words->count; index++) {
        const char *name = basename(words->items[index]), *extension = strrchr(name, '.');
        int stem = (int)(extension ? (size_t)(extension - name) : strlen(name));
        if (is_source(words, index, any_name))
            add_output(arena, outputs, rank, arena_printf(arena, "%s/%.*s.%s", folder, stem, name, suffix));
    }
}

// Flags from the environment alone give the compiler nothing to work on.
static bool names_a_file(char **command) {
    for (char **word = command + 1; *word; word++)
        if (**word != '-' || matches("@(-o*|--o*|-)", *word))
            return true;
    return false;
}

Compilation describe_compilation(Arena *arena, char **command) {
    Words words = compiler_words(arena, command);
    Compilation compilation = {.makes_binary = names_a_file(command) && !has(&words, MAKES_NO_BINARY)};
    const char *folder = output_folder(&words);
    unsigned rank = 0;
    for (size_t index = words.count; index--;) { // the last one given wins
        const char *named = output_named_at(&words, index);
        if (!named)
            continue;
        compilation.makes_binary &= rank || strcmp(named, "/dev/null") != 0;
        add_output(arena, &compilation.candidates, rank++, named);
        if (folder)
            add_output(arena, &compilation.candidates, rank++, arena_printf(arena, "%s/%s", folder, named));
    }
    if (!compilation.makes_binary)
        return compilation;
    if (folder)
        add_default_outputs(arena, &words, folder, rank++, &compilation.candidates);
    add_default_outputs(arena, &words, ".", rank, &compilation.candidates);
    return compilation;
}

static bool was_written(const CompilerOutput *output) {
    struct stat now;
    return !stat(output->path, &now) && S_ISREG(now.st_mode) &&
           (now.st_ino != output->before.st_ino || now.st_ctim.tv_sec != output->before.st_ctim.tv_sec ||
            now.st_ctim.tv_nsec != output->before.st_ctim.tv_nsec);
}

CompilerOutputs written_outputs(Arena *arena, const Compilation *compilation) {
    CompilerOutputs written = {0};
    VEC_EACH (output, &compilation->candidates)
        if ((!written.count || output->rank == written.items[0].rank) && was_written(output))
            VEC_PUSH(arena, &written, *output);
    return written;
}
