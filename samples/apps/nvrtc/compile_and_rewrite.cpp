// libsassfix between NVRTC and cuModuleLoadData. It runs the kernel both ways and compares the results.
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include <cuda.h>
#include <nvrtc.h>
#include <sassfix.h>

constexpr int BLOCKS = 1024, BLOCK = 128;

static const char SOURCE[] = R"(
extern "C" __global__ void roll_dice(unsigned *sixes) {
    unsigned thread = blockIdx.x * blockDim.x + threadIdx.x, state = thread, counts[16] = {};
    for (int roll = 0; roll < 1000; roll++) {
        state = state * 1664525 + 1013904223;
        counts[state >> 28]++;
    }
    sixes[thread] = counts[6];
})";

static void check(int status, const char *call) {
    if (!status)
        return;
    fprintf(stderr, "%s failed with %d\n", call, status);
    exit(1);
}
#define CHECK(call) check(call, #call)

// A real architecture, not compute_XX, makes NVRTC give machine code.
static std::vector<char> compile(CUdevice device) {
    int major, minor;
    CHECK(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
    CHECK(cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
    std::string architecture = "-arch=sm_" + std::to_string(10 * major + minor);
    const char *option = architecture.c_str();
    nvrtcProgram program;
    size_t size;
    CHECK(nvrtcCreateProgram(&program, SOURCE, "roll_dice.cu", 0, nullptr, nullptr));
    CHECK(nvrtcCompileProgram(program, 1, &option));
    CHECK(nvrtcGetCUBINSize(program, &size));
    std::vector<char> cubin(size);
    CHECK(nvrtcGetCUBIN(program, cubin.data()));
    CHECK(nvrtcDestroyProgram(&program));
    return cubin;
}

static std::vector<unsigned> run(const void *cubin) {
    std::vector<unsigned> sixes(BLOCKS * BLOCK);
    CUmodule module;
    CUfunction kernel;
    CUdeviceptr output;
    void *arguments[] = {&output};
    CHECK(cuModuleLoadData(&module, cubin));
    CHECK(cuModuleGetFunction(&kernel, module, "roll_dice"));
    CHECK(cuMemAlloc(&output, sixes.size() * sizeof(unsigned)));
    CHECK(cuMemsetD32(output, ~0u, sixes.size()));
    CHECK(cuLaunchKernel(kernel, BLOCKS, 1, 1, BLOCK, 1, 1, 0, nullptr, arguments, nullptr));
    CHECK(cuMemcpyDtoH(sixes.data(), output, sixes.size() * sizeof(unsigned)));
    CHECK(cuMemFree(output));
    CHECK(cuModuleUnload(module));
    return sixes;
}

int main() {
    CUdevice device;
    CUcontext context;
    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&device, 0));
    CHECK(cuDevicePrimaryCtxRetain(&context, device));
    CHECK(cuCtxSetCurrent(context));
    std::vector<char> cubin = compile(device);

    std::string hint = "--block=" + std::to_string(BLOCK);
    const char *options[] = {hint.c_str(), nullptr};
    sassfix_result *result;
    sassfix_error error;
    if (sassfix_rewrite(cubin.data(), cubin.size(), options, &result, &error) != SASSFIX_OK) {
        fprintf(stderr, "sassfix: %s\n", error.message);
        return 1;
    }
    for (size_t index = 0; index < result->kernel_count; index++) {
        const sassfix_kernel *kernel = result->kernels[index];
        printf("%s: %s, stack %u -> %u bytes\n", kernel->name, kernel->changed ? "changed" : "unchanged",
               kernel->before.stack_bytes, kernel->after.stack_bytes);
    }

    bool same = run(cubin.data()) == run(result->image);
    puts(same ? "same results" : "DIFFERENT results");
    sassfix_result_free(result);
    return !same;
}
