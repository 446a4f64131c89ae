// A ushort4 is put together through conversions and bit-field inserts, though whole words would do.
__device__ inline unsigned low(unsigned w) { asm("cvt.u32.u16 %0, %0;" : "+r"(w)); return w; }
__device__ inline unsigned high(unsigned w) {
  asm("{ .reg .b16 l, h; mov.b32 {l, h}, %0; cvt.u32.u16 %0, h; }" : "+r"(w));
  return w;
}
__device__ inline unsigned pack(unsigned l, unsigned h) {
  asm("bfi.b32 %0, %1, %0, 16, 16;" : "+r"(l) : "r"(h));
  return l;
}
extern "C" __global__ void ushort4_pack(uint2 *out, const uint2 *in) {
  unsigned t = blockIdx.x * blockDim.x + threadIdx.x;
  uint2 v = in[t];
  out[t] = make_uint2(pack(high(v.y), low(v.x)), pack(low(v.y), high(v.x)));
}
