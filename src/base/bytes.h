// Byte ranges and integer helpers. GPU binaries and the supported hosts are little-endian.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    const uint8_t *data;
    size_t size;
} Bytes;

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

static inline bool bytes_hold(Bytes bytes, uint64_t offset, uint64_t size) {
    return offset <= bytes.size && size <= bytes.size - offset;
}

static inline bool bytes_equal(Bytes a, Bytes b) {
    return a.size == b.size && (!a.size || !memcmp(a.data, b.data, a.size));
}

static inline uint64_t load_bytes(const void *data, size_t size) {
    uint64_t value = 0;
    memcpy(&value, data, size);
    return value;
}

static inline void store_bytes(void *data, size_t size, uint64_t value) {
    memcpy(data, &value, size);
}

static inline uint64_t align_up(uint64_t value, uint64_t step) {
    return (value + step - 1) / step * step;
}

static inline uint64_t low_mask(unsigned bits) {
    return bits >= 64 ? UINT64_MAX : (UINT64_C(1) << bits) - 1;
}

// `bits` is 1 to 64.
static inline int64_t sign_extend(uint64_t value, unsigned bits) {
    return (int64_t)(value << (64 - bits)) >> (64 - bits);
}
