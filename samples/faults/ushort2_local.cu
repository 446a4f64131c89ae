// A ushort2 is stored to local memory as one word and reloaded in halves.
// Compilers forward such a store today, so inline PTX keeps the round trip.
extern "C" __global__ void ushort2_local(unsigned *out, const unsigned *in) {
  unsigned t = blockIdx.x * blockDim.x + threadIdx.x, x, y;
  asm volatile("{ .local .align 4 .b8 slot[4];\n"
               "st.local.u32 [slot], %2;\n"
               "ld.local.u16 %0, [slot];\n"
               "ld.local.u16 %1, [slot+2]; }" : "=r"(x), "=r"(y) : "r"(in[t]));
  out[t] = 3 * x + y;
}
