// Sums up what a launch left in memory, and puts the first contents back for the next one.
typedef unsigned long long u64;

static __device__ u64 mix(u64 x) {
    x = (x ^ x >> 31) * 0x9e3779b97f4a7c15ull;
    x = (x ^ x >> 29) * 0xbf58476d1ce4e5b9ull;
    return x ^ x >> 32;
}

static __device__ u64 weigh(u64 place, uint4 value) {
    return mix(mix(mix(place) + ((u64)value.x << 32 | value.y)) + ((u64)value.z << 32 | value.w));
}

static __device__ uint4 first_contents(unsigned place) {
    u64 low = mix(2ull * place + 1), high = mix(2ull * place + 2);
    return make_uint4(low, low >> 32, high, high >> 32);
}

static __device__ void add_to(u64 *digest, u64 sum) {
    for (int distance = 16; distance; distance /= 2)
        sum += __shfl_down_sync(~0u, sum, distance);
    if (threadIdx.x % 32 == 0)
        atomicAdd(digest, sum);
}

extern "C" __global__ void digest_memory(u64 *digest, unsigned count, uint4 *memory) {
    u64 sum = 0;
    for (unsigned at = blockIdx.x * blockDim.x + threadIdx.x; at < count; at += gridDim.x * blockDim.x) {
        sum += weigh(at, memory[at]);
        memory[at] = first_contents(at);
    }
    add_to(digest, sum);
}

extern "C" __global__ void digest_surfaces(u64 *digest, unsigned count, cudaSurfaceObject_t narrow,
                                           cudaSurfaceObject_t wide) {
    u64 sum = 0;
    for (unsigned at = blockIdx.x * blockDim.x + threadIdx.x; at < count; at += gridDim.x * blockDim.x) {
        u64 word = surf2Dread<unsigned>(narrow, at % 1024 * 4, at / 1024);
        sum += weigh(word << 32 | at, surf3Dread<uint4>(wide, at % 64 * 16, at / 64 % 64, at / 4096));
        surf2Dwrite(at, narrow, at % 1024 * 4, at / 1024);
        surf3Dwrite(first_contents(at), wide, at % 64 * 16, at / 64 % 64, at / 4096);
    }
    add_to(digest, sum);
}
