// One 4x4 system of doubles per thread. Pivoting picks rows at run time.
extern "C" __global__ void solve4_f64(double *__restrict__ out, const double *__restrict__ systems) {
  int t = blockIdx.x * blockDim.x + threadIdx.x, n = gridDim.x * blockDim.x;
  double a[4][5];
  for (int k = 0; k < 20; k++) a[k / 5][k % 5] = systems[k * n + t];
#pragma unroll 1
  for (int c = 0; c < 4; c++) {
    int pivot = c;
    for (int r = c + 1; r < 4; r++) pivot = fabs(a[r][c]) > fabs(a[pivot][c]) ? r : pivot;
    double scale = 1 / a[pivot][c];
    for (int k = 0; k < 5; k++) { double v = a[pivot][k] * scale; a[pivot][k] = a[c][k]; a[c][k] = v; }
    for (int r = 0; r < 4; r++) {
      double f = r == c ? 0 : a[r][c];
      for (int k = 0; k < 5; k++) a[r][k] = fma(-f, a[c][k], a[r][k]);
    }
  }
  for (int r = 0; r < 4; r++) out[r * n + t] = a[r][4];
}
