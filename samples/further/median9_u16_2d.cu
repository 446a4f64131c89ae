// 3x3 median of a 16-bit image, in 2-D blocks, by insertion into a private array.
#include <stdint.h>

extern "C" __global__ void median9_u16_2d(uint16_t *__restrict__ out, const uint16_t *__restrict__ image, int pitch) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  uint16_t sorted[9];
#pragma unroll 1
  for (int i = 0; i < 9; i++) {
    uint16_t v = image[(y + i / 3) * pitch + x + i % 3];
    int j = i;
    for (; j > 0 && sorted[j - 1] > v; j--) sorted[j] = sorted[j - 1];
    sorted[j] = v;
  }
  out[y * gridDim.x * blockDim.x + x] = sorted[4];
}
