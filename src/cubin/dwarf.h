// Reading the numbers and strings of DWARF sections.
#pragma once

#include "base/bytes.h"

// Reading past the end gives zeros and sets `overrun`.
typedef struct {
    const uint8_t *data;
    size_t at, end;
    bool overrun;
} Cursor;

static inline bool cursor_skip(Cursor *cursor, uint64_t size) {
    cursor->overrun |= size > cursor->end - cursor->at;
    cursor->at = cursor->overrun ? cursor->end : cursor->at + size;
    return !cursor->overrun;
}

static inline uint64_t cursor_fixed(Cursor *cursor, size_t size) {
    return cursor_skip(cursor, size) ? load_bytes(cursor->data + cursor->at - size, size) : 0;
}

static inline uint64_t cursor_unsigned(Cursor *cursor) {
    uint64_t value = 0;
    for (uint64_t shift = 0, byte = 0x80; byte & 0x80; shift += 7) {
        byte = cursor_fixed(cursor, 1);
        value |= shift < 64 ? (byte & 0x7f) << shift : 0;
    }
    return value;
}

static inline int64_t cursor_signed(Cursor *cursor) {
    size_t start = cursor->at;
    uint64_t value = cursor_unsigned(cursor);
    return cursor->overrun ? 0 : sign_extend(value, MIN(7 * (cursor->at - start), 64));
}

static inline const char *cursor_string(Cursor *cursor) {
    const char *string = (const char *)cursor->data + cursor->at;
    return cursor_skip(cursor, strnlen(string, cursor->end - cursor->at) + 1) ? string : "";
}

// Takes a length and what it covers off `section`. `width` is that of the unit's offsets: 4 or 8.
static inline Cursor cursor_unit(Cursor *section, size_t *width) {
    uint64_t length = cursor_fixed(section, 4);
    *width = length == UINT32_MAX ? 8 : 4;
    if (*width == 8)
        length = cursor_fixed(section, 8);
    size_t start = section->at;
    cursor_skip(section, length);
    return (Cursor){section->data, start, section->at, section->overrun};
}

// Writes exactly `size` bytes, and says whether the value fitted.
static inline bool store_unsigned(uint8_t *data, size_t size, uint64_t value) {
    for (size_t at = 0; at < size; at++, value >>= 7)
        data[at] = (value & 0x7f) | (at + 1 < size ? 0x80 : 0);
    return !value;
}
