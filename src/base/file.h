// Whole files, read at once and replaced atomically.
#pragma once

#include "base/arena.h"
#include "base/bytes.h"

#define MAX_FILE_BYTES (UINT64_C(4) << 30)

// The contents are followed by a NUL that `size` does not count.
bool file_read(Arena *arena, const char *path, Bytes *contents, Error *error);

// Writes beside `path` and renames, so that a failure leaves any old file whole. The result has the
// permissions of the `source` that it was made from, or when that is NULL, of the file it replaces.
bool file_replace(Arena *arena, const char *path, Bytes contents, const char *source, Error *error);
