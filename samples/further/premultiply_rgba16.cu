// Premultiplies a pitched image whose pixel type, four 16-bit fields, promises only 2-byte alignment.
#include <stdint.h>

struct Pixel { uint16_t r, g, b, a; };
extern "C" __global__ void premultiply_rgba16(Pixel *__restrict__ out, const Pixel *__restrict__ in, int pitch) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  Pixel p = in[y * pitch + x];
  p.r = (uint32_t)p.r * p.a >> 16;
  p.g = (uint32_t)p.g * p.a >> 16;
  p.b = (uint32_t)p.b * p.a >> 16;
  out[y * pitch + x] = p;
}
