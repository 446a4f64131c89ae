// An echo on 16-bit audio: a private ring of 32 samples, read at two delays that differ per channel.
#include <stdint.h>

extern "C" __global__ void echo_ring_i16(int16_t *__restrict__ out, const int16_t *__restrict__ in,
    const uint8_t *__restrict__ delays, int samples) {
  int t = blockIdx.x * blockDim.x + threadIdx.x, n = gridDim.x * blockDim.x;
  int near = delays[t], far = delays[n + t];
  int16_t ring[32] = {};
  for (int i = 0; i < samples; i++) {
    int v = in[i * n + t] + (ring[(i - near) & 31] >> 1) - (ring[(i - far) & 31] >> 2);
    out[i * n + t] = ring[i & 31] = max(-32768, min(32767, v));
  }
}
