// Usage: configured BLOCK. Runs one histogram kernel under several names, and gives all but the first dynamic
// shared memory in a way that no recorded launch shows. Prints each result, and stops at a refused call.
#include <cstdio>
#include <cstdlib>
#include <cuda.h>
#include <vector>

enum { THREADS = 1 << 18, ROUNDS = 8, BINS = 16, DYNAMIC_BYTES = 46 << 10 };

#define HISTOGRAM(name)                                                                                      \
    extern "C" __global__ void name(unsigned *out, const unsigned *words) {                                  \
        unsigned thread = blockIdx.x * blockDim.x + threadIdx.x, bins[BINS] = {}, digest = 0;                \
        for (unsigned round = 0; round < ROUNDS; round++)                                                    \
            for (unsigned shift = 0; shift < 32; shift += 4)                                                 \
                bins[(words[round * THREADS + thread] >> shift) % BINS]++;                                   \
        for (unsigned count : bins)                                                                          \
            digest = 33 * digest + count;                                                                    \
        out[thread] = digest;                                                                                \
    }
HISTOGRAM(untouched)
HISTOGRAM(by_runtime_attribute)
HISTOGRAM(by_function_attribute)
HISTOGRAM(by_kernel_attribute)
HISTOGRAM(by_kernel_node)
HISTOGRAM(by_generic_node)
HISTOGRAM(by_node_update)

using Kernel = void(unsigned *, const unsigned *);
static unsigned *out, *words, block;
static void *arguments[] = {&out, &words};

#define CHECK(call) check(call, #call)
static void check(int status, const char *call) {
    if (status) {
        printf("error %d from %s\n", status, call);
        exit(1);
    }
}

static void print_result() {
    std::vector<unsigned> result(THREADS);
    CHECK(cudaMemcpy(result.data(), out, THREADS * sizeof *out, cudaMemcpyDeviceToHost));
    CHECK(cudaMemset(out, 0, THREADS * sizeof *out));
    unsigned long long digest = 0;
    for (unsigned word : result)
        digest = 31 * digest + word;
    printf("%llx\n", digest);
}

static void set_attributes() {
    int most;
    CHECK(cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0));
    CHECK(cudaFuncSetAttribute(by_runtime_attribute, cudaFuncAttributeMaxDynamicSharedMemorySize, most));
    CUfunction function;
    CHECK(cudaGetFuncBySymbol(&function, (void *)by_function_attribute));
    CHECK(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most));
    CUkernel kernel;
    CHECK(cudaGetKernel(&kernel, by_kernel_attribute));
    CHECK(cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most, kernel, 0));
    CHECK(cudaFuncSetAttribute(untouched, cudaFuncAttributePreferredSharedMemoryCarveout, 50));
}

template <typename Parameters> static void describe(Parameters &node, Kernel *kernel, unsigned shared_bytes) {
    node.func = (void *)kernel;
    node.gridDim = dim3(THREADS / block);
    node.blockDim = dim3(block);
    node.sharedMemBytes = shared_bytes;
    node.kernelParams = arguments;
}

static void run_graph() {
    cudaGraph_t graph;
    cudaGraphNode_t nodes[3];
    cudaKernelNodeParams node = {};
    cudaGraphNodeParams generic = {cudaGraphNodeTypeKernel};
    CHECK(cudaGraphCreate(&graph, 0));
    describe(node, by_kernel_node, DYNAMIC_BYTES);
    CHECK(cudaGraphAddKernelNode(&nodes[0], graph, nullptr, 0, &node));
    describe(generic.kernel, by_generic_node, DYNAMIC_BYTES);
    CHECK(cudaGraphAddNode(&nodes[1], graph, &nodes[0], nullptr, 1, &generic));
    describe(node, by_node_update, 0);
    CHECK(cudaGraphAddKernelNode(&nodes[2], graph, &nodes[1], 1, &node));
    cudaGraphExec_t executable;
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
    node.sharedMemBytes = DYNAMIC_BYTES;
    CHECK(cudaGraphExecKernelNodeSetParams(executable, nodes[2], &node));
    CHECK(cudaGraphLaunch(executable, nullptr));
    print_result();
}

int main(int argc, char **argv) {
    block = argc > 1 ? atoi(argv[1]) : 128;
    std::vector<unsigned> random(ROUNDS * THREADS);
    for (unsigned &word : random)
        word = (unsigned)mrand48();
    CHECK(cudaMalloc(&out, THREADS * sizeof *out));
    CHECK(cudaMalloc(&words, random.size() * sizeof *words));
    CHECK(cudaMemcpy(words, random.data(), random.size() * sizeof *words, cudaMemcpyHostToDevice));
    for (Kernel *kernel : {untouched, by_runtime_attribute, by_function_attribute, by_kernel_attribute,
                           by_kernel_node, by_generic_node, by_node_update}) {
        CHECK(cudaLaunchKernel((void *)kernel, dim3(THREADS / block), dim3(block), arguments));
        print_result();
    }
    set_attributes();
    run_graph();
}
