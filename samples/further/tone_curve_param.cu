// A piecewise-linear tone curve arrives as a by-value table of 16-bit knots, whose ends the kernel pins.
#include <stdint.h>

struct Curve { uint16_t knots[34]; };
extern "C" __global__ void tone_curve_param(uint16_t *__restrict__ out, const uint16_t *__restrict__ in, Curve curve) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  int t = y * gridDim.x * blockDim.x + x, v = in[t], segment = v >> 11, part = v & 2047;
  curve.knots[0] = 0;
  curve.knots[32] = 65535;
  out[t] = (curve.knots[segment] * (2048 - part) + curve.knots[segment + 1] * part) >> 11;
}
