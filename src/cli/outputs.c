#include "cli/outputs.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "validator/launch_file.h"

static const char *const output_options[] = {"output", "report", "save"};

static bool same_inode(const char *a, const char *b) {
    struct stat first, second;
    return !stat(a, &first) && !stat(b, &second) && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static const char *folder_of(const char *path, char folder[static PATH_MAX]) {
    snprintf(folder, PATH_MAX, "%.*s.", (int)(basename(path) - path), path);
    return folder;
}

bool same_file(const char *a, const char *b) {
    char folders[2][PATH_MAX];
    return same_inode(a, b) || (!strcmp(basename(a), basename(b)) &&
                                same_inode(folder_of(a, folders[0]), folder_of(b, folders[1])));
}

bool check_outputs(Arena *arena, const Arguments *arguments, Error *error) {
    const char *launch = option_value(arguments, "launch");
    VEC(const char *) taken = {0};
    VEC_PUSH(arena, &taken, launch ? launch_file_path(arena, launch) : NULL);
    VEC_PUSH(arena, &taken, option_value(arguments, "profile"));
    for (size_t i = 0; i < COUNT_OF(output_options); i++) {
        const char *path = option_value(arguments, output_options[i]);
        VEC_EACH (other, &taken)
            if (path && *other && same_file(path, *other) && !same_file(path, "/dev/null"))
                return FAIL(error, SASSFIX_BAD_INPUT, "--%s would overwrite %s", output_options[i], *other);
        VEC_PUSH(arena, &taken, path);
        for (int operand = 0; !i && operand < arguments->operand_count; operand++)
            VEC_PUSH(arena, &taken, arguments->operands[operand]);
    }
    return true;
}

bool stdout_is_taken(const Arguments *arguments) {
    for (size_t i = 0; i < COUNT_OF(output_options); i++) {
        const char *path = option_value(arguments, output_options[i]);
        if (path && same_file(path, "/dev/stdout"))
            return true;
    }
    return false;
}
