// Succeeds if the installed library changes the given cubin.
#include <sassfix.h>
#include <stdio.h>

int main(int argc, char **argv) {
    static char cubin[1 << 20];
    FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
    if (!file)
        return 2;
    size_t size = fread(cubin, 1, sizeof cubin, file);
    fclose(file);
    sassfix_result *result;
    if (sassfix_rewrite(cubin, size, (const char *[]){"--block=128", NULL}, &result, NULL) != SASSFIX_OK)
        return 2;
    bool changed = result->changed_count == 1;
    sassfix_result_free(result);
    return !changed;
}
