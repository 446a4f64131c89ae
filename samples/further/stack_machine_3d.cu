// Every voxel of a 3-D block runs one postfix program on a private stack of doubles. All share one depth.
#include <stdint.h>

extern "C" __global__ void stack_machine_3d(double *__restrict__ out, const uint8_t *__restrict__ program, int length) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  int z = blockIdx.z * blockDim.z + threadIdx.z, depth = 1;
  double stack[12];
  stack[0] = 1;
  for (int i = 0; i < length; i++) {
    int op = program[i];
    if (depth < 2 || (op < 3 && depth < 12)) {
      stack[depth++] = (op == 0 ? x : op == 1 ? y : z) * (1.0 / 256);
    } else {
      double b = stack[--depth], a = stack[depth - 1];
      stack[depth - 1] = op == 3 ? a + b : op == 4 ? a * b : fmin(a, b);
    }
  }
  out[(z * gridDim.y * blockDim.y + y) * gridDim.x * blockDim.x + x] = stack[depth - 1];
}
