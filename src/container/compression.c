#include "container/compression.h"

#include <lz4.h>
#include <lz4hc.h>
#include <zstd.h>

enum { LZ4_MAX_RATIO = 255, ZSTD_MAX_RATIO = 1 << 16 };

static const int levels[][2] = {[CODEC_LZ4] = {6, LZ4HC_CLEVEL_MAX}, [CODEC_ZSTD] = {9, 19}};

// So that a damaged size is refused before that much is allocated.
static bool size_is_possible(Codec codec, Bytes packed, size_t size) {
    if (codec == CODEC_LZ4)
        return packed.size <= LZ4_MAX_INPUT_SIZE && size / LZ4_MAX_RATIO <= packed.size;
    unsigned long long declared = ZSTD_getFrameContentSize(packed.data, packed.size);
    return size / ZSTD_MAX_RATIO <= packed.size && (declared == size || declared == ZSTD_CONTENTSIZE_UNKNOWN);
}

bool codec_unpack(Arena *arena, Codec codec, Bytes packed, size_t size, Bytes *contents, Error *error) {
    if (codec == CODEC_NONE) {
        *contents = packed;
        return true;
    }
    if (size_is_possible(codec, packed, size)) {
        void *data = arena_alloc_raw(arena, size, 1);
        *contents = (Bytes){data, size};
        if (codec == CODEC_LZ4 ? LZ4_decompress_safe((const char *)packed.data, data, (int)packed.size,
                                                     (int)size) == (int)size
                               : ZSTD_decompress(data, size, packed.data, packed.size) == size)
            return true;
    }
    return FAIL(error, SASSFIX_BAD_INPUT, "damaged fatbin: an entry is not valid %s data",
                codec == CODEC_LZ4 ? "LZ4" : "zstd");
}

bool codec_pack(Arena *arena, Codec codec, Effort effort, Bytes contents, Bytes *packed, Error *error) {
    if (codec == CODEC_NONE) {
        *packed = contents;
        return true;
    }
    int level = levels[codec][effort];
    size_t room = codec == CODEC_LZ4 ? (size_t)LZ4_compressBound((int)contents.size)
                                     : ZSTD_compressBound(contents.size);
    void *data = arena_alloc_raw(arena, room, 1);
    size_t size = codec == CODEC_LZ4 ? (size_t)LZ4_compress_HC((const char *)contents.data, data,
                                                               (int)contents.size, (int)room, level)
                                     : ZSTD_compress(data, room, contents.data, contents.size, level);
    if (!size || size > room)
        return FAIL(error, SASSFIX_NO_MEMORY, "out of memory while compressing");
    *packed = (Bytes){data, size};
    return true;
}
