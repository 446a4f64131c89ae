// Gradient orientations around each pixel: a shared tile, a barrier, and a private histogram, in 16x16 blocks.
#include <stdint.h>

extern "C" __global__ void tile_orientations(uint32_t *__restrict__ out, const uint8_t *__restrict__ image, int pitch) {
  __shared__ uint8_t tile[24][24];
  for (int i = threadIdx.y * 16 + threadIdx.x; i < 24 * 24; i += 256)
    tile[i / 24][i % 24] = image[(blockIdx.y * 16 + i / 24) * pitch + blockIdx.x * 16 + i % 24];
  __syncthreads();
  uint32_t bins[8] = {};
#pragma unroll 1
  for (int y = threadIdx.y; y < threadIdx.y + 8; y++)
    for (int x = threadIdx.x; x < threadIdx.x + 8; x++) {
      int dx = tile[y][x + 1] - tile[y][x], dy = tile[y + 1][x] - tile[y][x];
      bins[4 * (dx < 0) + 2 * (dy < 0) + (abs(dx) < abs(dy))] += abs(dx) + abs(dy);
    }
  uint32_t best = 0;
  for (int k = 0; k < 8; k++) best = max(best, bins[k] * 8 + k);
  out[(blockIdx.y * 16 + threadIdx.y) * gridDim.x * 16 + blockIdx.x * 16 + threadIdx.x] = best;
}
