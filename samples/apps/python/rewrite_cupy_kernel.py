"""Rewrites a CuPy kernel in memory through libsassfix, then compares results and times.

The loader must be able to find libsassfix.so.0: install it, or set LD_LIBRARY_PATH.
"""

import ctypes
import sys

import cupy
from cupyx.profiler import benchmark

BLOCKS, BLOCK = 4096, 128

SOURCE = r"""
extern "C" __global__ void busiest_bucket(const unsigned *keys, unsigned *busiest) {
    unsigned thread = blockIdx.x * blockDim.x + threadIdx.x, threads = gridDim.x * blockDim.x;
    unsigned counts[16] = {}, most = 0;
    for (int row = 0; row < 16; row++)
        for (unsigned key = keys[row * threads + thread], digit = 0; digit < 8; digit++)
            counts[key >> 4 * digit & 15]++;
    for (int bucket = 0; bucket < 16; bucket++)
        most = max(most, counts[bucket]);
    busiest[thread] = most;
}
"""


class Error(ctypes.Structure):
    _fields_ = [("status", ctypes.c_int), ("message", ctypes.c_char * 512)]


class Result(ctypes.Structure):
    """The first members of sassfix_result."""

    _fields_ = [
        ("image", ctypes.c_void_p),
        ("size", ctypes.c_size_t),
        ("kernel_count", ctypes.c_size_t),
        ("changed_count", ctypes.c_size_t),
    ]


def rewrite(cubin: bytes, *options: str) -> bytes:
    library = ctypes.CDLL("libsassfix.so.0")
    arguments = (ctypes.c_char_p * (len(options) + 1))(*(option.encode() for option in options))
    result, error = ctypes.POINTER(Result)(), Error()
    if library.sassfix_rewrite(cubin, ctypes.c_size_t(len(cubin)), arguments, ctypes.byref(result),
                               ctypes.byref(error)):
        raise RuntimeError(error.message.decode())
    try:
        print(f"changed {result.contents.changed_count} of {result.contents.kernel_count} kernels")
        return ctypes.string_at(result.contents.image, result.contents.size)
    finally:
        library.sassfix_result_free(result)


def run(label: str, cubin: bytes) -> bytes:
    module = cupy.cuda.Module()
    module.load(cubin)
    kernel = module.get_function("busiest_bucket")
    keys = cupy.random.RandomState(1).tomaxint(8 * BLOCKS * BLOCK).view(cupy.uint32)
    busiest = cupy.zeros(BLOCKS * BLOCK, cupy.uint32)
    timing = benchmark(kernel, ((BLOCKS,), (BLOCK,), (keys, busiest)), n_repeat=50, name=label)
    print(f"{label}: {timing.gpu_times.mean() * 1e6:.0f} microseconds")
    return bytes(busiest.get().tobytes())


def main() -> int:
    cubin, _ = cupy.cuda.compiler.compile_using_nvrtc(SOURCE)
    cubin += b"\0"  # CuPy drops the last byte, as it does for the NUL that ends PTX
    same = run("original", cubin) == run("rewritten", rewrite(cubin, f"--block={BLOCK}"))
    print("same results" if same else "DIFFERENT results")
    return 0 if same else 1


if __name__ == "__main__":
    sys.exit(main())
