// A float4 is read by scalar loads, because only three of its fields are used.
__device__ inline float load(const float *p) {
  float value;
  asm("ld.global.f32 %0, [%1];" : "=f"(value) : "l"(p));
  return value;
}
extern "C" __global__ void float4_split(float4 *out, const float4 *in) {
  unsigned t = blockIdx.x * blockDim.x + threadIdx.x;
  float4 origin = in[0];
  float x = load(&in[t].x) - origin.x, y = load(&in[t].y) - origin.y, z = load(&in[t].z) - origin.z;
  out[t] = make_float4(x, y, z, origin.w);
}
