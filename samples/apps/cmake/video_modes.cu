// Finds each pixel's commonest brightness over a clip, then maps it through a tone curve. Both kernels index
// a small array at run time, so the compiler keeps it in local memory.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int PIXELS = 1 << 19, WORDS_PER_PIXEL = 32, BINS = 16, BLOCK = 128, REPEATS = 100;

struct Clip {
    const uint32_t *samples; // four frames to a word
    int words_per_pixel;
};

struct Curve {
    uint32_t levels[BINS];
};

__constant__ uint32_t frame_weights[4];

__global__ void find_modes(Clip clip, uint8_t *modes) {
    int pixel = blockIdx.x * blockDim.x + threadIdx.x;
    uint32_t bins[BINS] = {};
    for (int word = 0; word < clip.words_per_pixel; word++) {
        uint32_t samples = clip.samples[word * PIXELS + pixel];
        for (int frame = 0; frame < 4; frame++)
            bins[samples >> (8 * frame + 4) & (BINS - 1)] += frame_weights[frame];
    }
    uint32_t best = 0;
    for (int bin = 0; bin < BINS; bin++)
        best = max(best, bins[bin] * BINS + bin);
    modes[pixel] = best % BINS;
}

__global__ void apply_curve(Curve curve, const uint8_t *modes, uint32_t *image) {
    int pixel = blockIdx.x * blockDim.x + threadIdx.x;
    image[pixel] = curve.levels[modes[pixel] % BINS];
}

static void check(cudaError_t status) {
    if (status == cudaSuccess)
        return;
    fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(status));
    exit(1);
}

template <class T> static T *upload(const std::vector<T> &values) {
    T *device;
    check(cudaMalloc(&device, values.size() * sizeof(T)));
    check(cudaMemcpy(device, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
    return device;
}

int main() {
    std::vector<uint32_t> samples(PIXELS * WORDS_PER_PIXEL), image(PIXELS);
    uint64_t state = 1;
    for (uint32_t &word : samples)
        word = (state = state * 6364136223846793005 + 1442695040888963407) >> 32;
    Curve curve;
    for (uint32_t bin = 0; bin < BINS; bin++)
        curve.levels[bin] = bin * bin;
    const uint32_t weights[4] = {1, 3, 3, 1};
    check(cudaMemcpyToSymbol(frame_weights, weights, sizeof weights));
    Clip clip = {upload(samples), WORDS_PER_PIXEL};
    uint8_t *modes = upload(std::vector<uint8_t>(PIXELS));
    uint32_t *device_image = upload(image);

    cudaEvent_t start, end;
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&end));
    for (int repeat = -1; repeat < REPEATS; repeat++) { // the first warms up
        if (!repeat)
            check(cudaEventRecord(start));
        find_modes<<<PIXELS / BLOCK, BLOCK>>>(clip, modes);
        apply_curve<<<PIXELS / BLOCK, BLOCK>>>(curve, modes, device_image);
        check(cudaGetLastError());
    }
    check(cudaEventRecord(end));
    check(cudaMemcpy(image.data(), device_image, PIXELS * sizeof(uint32_t), cudaMemcpyDeviceToHost));

    float milliseconds;
    check(cudaEventElapsedTime(&milliseconds, start, end));
    uint64_t checksum = 0;
    for (uint32_t level : image)
        checksum = checksum * 31 + level;
    printf("checksum %016llx\nmicroseconds %.0f\n", (unsigned long long)checksum,
           1000 * milliseconds / REPEATS);
}
