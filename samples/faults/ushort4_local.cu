// A ushort4 is held in local memory: written field by field, and read back whole.
extern "C" __global__ void ushort4_local(uint2 *out, const unsigned *in) {
  unsigned t = blockIdx.x * blockDim.x + threadIdx.x, w = in[t];
  uint2 v;
  asm volatile("{ .local .align 8 .b8 slot[8];\n"
               "st.local.u16 [slot], %2; st.local.u16 [slot+2], %3;\n"
               "st.local.u16 [slot+4], %4; st.local.u16 [slot+6], %5;\n"
               "ld.local.v2.u32 {%0, %1}, [slot]; }"
               : "=r"(v.x), "=r"(v.y) : "r"(w), "r"(w + t), "r"(w >> 9), "r"(t));
  out[t] = v;
}
