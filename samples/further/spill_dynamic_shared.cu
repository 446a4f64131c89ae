// Ten biquad filters per channel with their coefficients in dynamic shared memory, under a register cap.
extern "C" __global__ void __launch_bounds__(128, 16) spill_dynamic_shared(float *__restrict__ out,
    const float *__restrict__ in, const float *__restrict__ coefficients, int samples) {
  extern __shared__ float shared[];
  int t = blockIdx.x * blockDim.x + threadIdx.x, n = gridDim.x * blockDim.x;
  if (threadIdx.x < 30) shared[threadIdx.x] = coefficients[blockIdx.x * 30 + threadIdx.x];
  __syncthreads();
  float first[10] = {}, second[10] = {};
#pragma unroll 1
  for (int i = 0; i < samples; i++) {
    float x = in[i * n + t];
#pragma unroll
    for (int k = 0; k < 10; k++) {
      float y = fmaf(shared[3 * k], x, first[k]);
      first[k] = fmaf(shared[3 * k + 1], y, second[k]);
      second[k] = fmaf(shared[3 * k + 2], y, x);
      x = y;
    }
    out[i * n + t] = x;
  }
}
