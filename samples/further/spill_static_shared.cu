// A matrix product with 32 sums per thread and a static shared tile, under launch bounds that force spills.
extern "C" __global__ void __launch_bounds__(256, 6) spill_static_shared(float *__restrict__ out,
    const float *__restrict__ left, const float *__restrict__ right, int depth) {
  __shared__ float tile[8][32];
  int t = blockIdx.x * blockDim.x + threadIdx.x, n = gridDim.x * blockDim.x;
  float sums[32] = {};
#pragma unroll 1
  for (int d = 0; d < depth; d += 8) {
    __syncthreads();
    tile[threadIdx.x / 32][threadIdx.x % 32] = right[d * 32 + threadIdx.x];
    __syncthreads();
#pragma unroll 1
    for (int i = 0; i < 8; i++) {
      float x = left[(d + i) * n + t];
#pragma unroll
      for (int k = 0; k < 32; k++) sums[k] = fmaf(x, tile[i][k], sums[k]);
    }
  }
#pragma unroll
  for (int k = 0; k < 32; k++) out[k * n + t] = sums[k];
}
