// jansson's values tied to an arena.
#pragma once

#include <jansson.h>

#include "base/arena.h"
#include "base/bytes.h"

// Takes over the reference, and returns the value. NULL stays NULL.
json_t *json_owned(Arena *arena, json_t *value);

// Indented text that ends with a newline.
Bytes json_document(Arena *arena, const json_t *root);
