// Row y of the grid applies probe y to every triple of operands.
#include "probes.h"

typedef unsigned long long u64;

#define BEFORE                                                                                               \
    "{ .reg .b64 A, B, C, D, E, G; .reg .b32 a, ah, b, bh, c, ch, d, dh, e, f, s; .reg .b16 x, y, z, w;"     \
    ".reg .pred p, q, r; ld.global.b64 A, [%1]; ld.global.b64 B, [%1+8]; ld.global.b64 C, [%1+16];"          \
    "mov.b64 {a, ah}, A; mov.b64 {b, bh}, B; mov.b64 {c, ch}, C; mov.b64 G, %2; mov.b32 s, %3;"              \
    "cvt.u16.u32 x, a; cvt.u16.u32 y, b; cvt.u16.u32 z, c;"                                                  \
    "mov.b64 D, 0; mov.b32 d, 0; mov.b32 dh, 0; mov.b16 w, 0;"
#define AFTER "cvt.u32.u16 e, w; or.b32 d, d, e; mov.b64 E, {d, dh}; or.b64 %0, D, E; }"

#define PROBE(sm, kind, ptx)                                                                                 \
    case __COUNTER__:                                                                                        \
        if (__CUDA_ARCH__ >= (sm)*10)                                                                        \
            asm volatile(BEFORE ptx AFTER                                                                    \
                         : "=l"(value)                                                                       \
                         : "l"(triple + PROBE_##kind * PROBE_CASES * 3), "l"(result), "r"(slot)              \
                         : "memory");                                                                        \
        break;

extern "C" __global__ void probes(u64 *results, const u64 *operands) {
#ifdef __CUDA_ARCH__
    __shared__ __align__(1024) u64 slots[PROBE_THREADS];
    unsigned index = blockIdx.x * PROBE_THREADS + threadIdx.x;
    unsigned slot = __cvta_generic_to_shared(slots + threadIdx.x);
    const u64 *triple = operands + index * 3;
    u64 *result = results + blockIdx.y * PROBE_CASES + index;
    u64 value = 0;
    switch (blockIdx.y) {
#include "probes.def"
    }
    *result = value;
#endif
}
