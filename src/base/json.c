#include "base/json.h"

enum { FORMAT = JSON_INDENT(2) | JSON_REAL_PRECISION(6) };

static void release(void *value) {
    json_decref(value);
}

json_t *json_owned(Arena *arena, json_t *value) {
    arena_defer(arena, release, value);
    return value;
}

Bytes json_document(Arena *arena, const json_t *root) {
    size_t size = json_dumpb(root, NULL, 0, FORMAT);
    char *text = NEW_RAW(arena, char, size + 1);
    json_dumpb(root, text, size, FORMAT);
    text[size] = '\n';
    return (Bytes){(const uint8_t *)text, size + 1};
}
