// The ways in which a fatbin entry is compressed.
#pragma once

#include "base/arena.h"
#include "base/bytes.h"

typedef enum { CODEC_NONE, CODEC_LZ4, CODEC_ZSTD } Codec;

// EFFORT_BEST gains about a tenth and takes twenty times as long.
typedef enum { EFFORT_QUICK, EFFORT_BEST } Effort;

bool codec_unpack(Arena *arena, Codec codec, Bytes packed, size_t size, Bytes *contents, Error *error);
bool codec_pack(Arena *arena, Codec codec, Effort effort, Bytes contents, Bytes *packed, Error *error);
