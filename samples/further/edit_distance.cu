// Levenshtein distance from each thread's word to one text: two private arrays, of bytes and of halves.
#include <stdint.h>

extern "C" __global__ void edit_distance(uint32_t *__restrict__ out, const uint8_t *__restrict__ words,
    const uint8_t *__restrict__ lengths, const uint8_t *__restrict__ text, int text_length) {
  int t = blockIdx.x * blockDim.x + threadIdx.x, n = gridDim.x * blockDim.x, length = lengths[t];
  uint8_t word[24];
  uint16_t row[25];
  for (int j = 0; j < length; j++) word[j] = words[j * n + t];
  for (int j = 0; j <= length; j++) row[j] = j;
  for (int i = 0; i < text_length; i++) {
    int diagonal = i, left = row[0] = i + 1;
    for (int j = 1; j <= length; j++) {
      int above = row[j];
      row[j] = left = min(min(left, above) + 1, diagonal + (word[j - 1] != text[i]));
      diagonal = above;
    }
  }
  out[t] = row[length];
}
