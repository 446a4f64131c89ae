// Typed, checked reading of JSON values. Errors name the field.
#pragma once

#include <jansson.h>

#include "validator/launch/launch.h"

// The result lives as long as the arena.
bool json_parse_document(Arena *arena, Bytes text, json_t **root, Error *error);

// Fails unless `object` is one, and has only "comment" and the blank-separated `keys`.
bool json_check_keys(json_t *object, const char *keys, Error *error);

// A value of the given type, or an error that starts with `what`. An integer may be a string, as JSON numbers
// end at 2^63.
bool json_to_number(const json_t *value, const char *what, const ElementType *type, Number *number,
                    Error *error);
bool json_to_unsigned(const json_t *value, const char *what, uint64_t least, uint64_t most, uint64_t *result,
                      Error *error);
bool json_to_text(const json_t *value, const char *what, const char **text, Error *error);
bool json_hex_to_bytes(Arena *arena, const json_t *value, const char *what, Bytes *bytes, Error *error);

// `result` keeps its default when the key is absent.
bool json_optional_unsigned(const json_t *object, const char *key, uint64_t most, uint64_t *result,
                            Error *error);
// False when the key is absent.
bool json_optional_flag(const json_t *object, const char *key, bool *flag, Error *error);

// Calls `read` on each member of an optional list, and puts "key[index]" before its errors.
bool json_read_list(json_t *object, const char *key, bool (*read)(void *context, json_t *item, Error *error),
                    void *context, Error *error);
