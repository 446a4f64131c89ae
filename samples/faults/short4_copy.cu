// A loop copies short4 values through shared memory. Each is unpacked into halves and packed again.
__device__ inline unsigned repack(unsigned w) {
  asm("{ .reg .b16 l, h; .reg .b32 a, b; mov.b32 {l, h}, %0;\n"
      "cvt.s32.s16 a, l; cvt.s32.s16 b, h; bfi.b32 %0, b, a, 16, 16; }" : "+r"(w));
  return w;
}
extern "C" __global__ void short4_copy(uint2 *out, const uint2 *in, int rows) {
  __shared__ uint2 tile[4 * 128];
  unsigned base = blockIdx.x * rows * 128 + threadIdx.x;
#pragma unroll 1
  for (int r = 0; r < rows; r++) {
    uint2 v = in[base + r * 128];
    tile[r * 128 + threadIdx.x] = make_uint2(repack(v.x), repack(v.y));
  }
  __syncthreads();
#pragma unroll 1
  for (int r = 0; r < rows; r++) out[base + r * 128] = tile[r * 128 + 127 - threadIdx.x];
}
