// A small float array is forced into local memory, although every index is a constant.
// Compilers keep such an array in registers today, unless it is written and read at different widths.
#define PUT2(k, x, y) \
  asm volatile("{ .reg .b64 w; mov.b64 w, {%0, %1}; st.local.b64 [a+4*" #k "], w; }" ::"f"(x), "f"(y))
#define GET(k, v) asm volatile("ld.local.f32 %0, [a+4*" #k "];" : "=f"(v))
extern "C" __global__ void float_array_local(float *out, const float4 *in) {
  unsigned t = blockIdx.x * blockDim.x + threadIdx.x;
  float4 v = in[t];
  asm volatile(".local .align 16 .b8 a[16];");
  PUT2(0, v.x, v.y);
  PUT2(2, v.z, v.w);
  if (v.x > 0.5f) PUT2(2, v.x * v.w, v.y - v.z);
  GET(0, v.x); GET(1, v.y); GET(2, v.z); GET(3, v.w);
  out[t] = fmaf(v.x, v.y, v.z) - v.w;
}
