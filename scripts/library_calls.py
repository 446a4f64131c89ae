"""Calls cuRAND and cuSPARSE through CuPy, and writes a digest of each result and the time of each kernel.

Sparse values are small whole numbers, so sums do not depend on their order. check_libraries.py runs this.
"""

import hashlib
import json
import re
import statistics
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import prefer_preloaded  # noqa: F401
import torch  # type: ignore
import cupy  # type: ignore
import numpy  # type: ignore
import scipy  # type: ignore
from cupy_backends.cuda.libs import curand  # type: ignore
from cupyx import cusparse  # type: ignore
from cupyx.scipy import sparse  # type: ignore

Call = tuple[str, Callable[[], Any]]
COUNT, SIDE, REPEATS = 1 << 22, 2048, 5

GENERATORS = {"xorwow": 101, "mrg32k3a": 121, "mtgp32": 141, "mt19937": 142, "philox": 161, "sobol32": 201,
              "scrambled_sobol32": 202, "sobol64": 203, "scrambled_sobol64": 204}
DISTRIBUTIONS = {"Uniform": ("f4", ()), "UniformDouble": ("f8", ()), "Normal": ("f4", (0, 1)),
                 "NormalDouble": ("f8", (0, 1)), "LogNormal": ("f4", (0, 1)),
                 "LogNormalDouble": ("f8", (0, 1)), "Poisson": ("u4", (30,))}


def generate(generator: int, distribution: str) -> Any:
    element, parameters = DISTRIBUTIONS[distribution]
    output = cupy.empty(COUNT, element)
    getattr(curand, f"generate{distribution}")(generator, output.data.ptr, COUNT, *parameters)
    return output


def random_calls() -> Iterator[Call]:
    for name, kind in GENERATORS.items():
        generator = curand.createGenerator(kind)
        for distribution in DISTRIBUTIONS:
            yield f"{name} {distribution}", partial(generate, generator, distribution)


def sparse_calls(element: str) -> Iterator[Call]:
    random = numpy.random.default_rng(1)
    host = (random.integers(1, 4, (SIDE, SIDE)) * (random.random((SIDE, SIDE)) < 0.01)).astype(element)
    dense, vector = cupy.asarray(numpy.asfortranarray(host)), cupy.asarray(host[0])
    panel = cupy.asarray(numpy.asfortranarray(host[:, :64]))
    csr = sparse.csr_matrix(scipy.sparse.csr_matrix(host))
    for layout in "csr", "csc", "coo":
        matrix = csr.asformat(layout)
        matrix.sum_duplicates()
        yield f"to {layout}", partial(cusparse.denseToSparse, dense, layout)
        yield f"from {layout}", partial(cusparse.sparseToDense, matrix)
        for transpose in False, True:
            yield f"spmv {layout} {transpose}", partial(cusparse.spmv, matrix, vector, transa=transpose)
            yield f"spmm {layout} {transpose}", partial(cusparse.spmm, matrix, panel, transa=transpose)
    yield "spgemm", partial(cusparse.spgemm, csr, csr)
    yield "csrgeam2", partial(cusparse.csrgeam2, csr, csr)
    yield "csr2csc", partial(cusparse.csr2cscEx2, csr)
    yield "csr2coo", csr.tocoo
    yield "coo2csr", csr.tocoo().tocsr
    yield "compress", partial(cusparse.csr2csr_compress, csr, 1)


def digest(result: Any) -> str:
    arrays = [result.get()]
    if sparse.issparse(result):  # cuSPARSE may leave a row's entries in any order
        matrix = arrays[0].tocsr().sorted_indices()
        arrays = [matrix.data, matrix.indices, matrix.indptr]
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def main() -> None:
    calls = list(random_calls())
    for element in "float32", "float64", "complex64", "complex128":
        calls += [(f"{element} {name}", call) for name, call in sparse_calls(element)]
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        digests = {name: digest([call() for _ in range(REPEATS)][-1]) for name, call in calls}
    times: dict[str, list[float]] = {}
    for event in profile.events():
        if event.device_type == torch.autograd.DeviceType.CUDA:
            times.setdefault(event.name, []).append(event.device_time)
    libraries = re.findall(r"/.*/libcu(?:rand|sparse)\.so.*", Path("/proc/self/maps").read_text())
    Path(sys.argv[1]).write_text(json.dumps({
        "gpu": torch.cuda.get_device_name(),
        "sm": int(cupy.cuda.Device().compute_capability),
        "libraries": sorted(set(libraries)),
        "digests": digests,
        "microseconds": {name: statistics.median(values) for name, values in times.items()},
    }))


if __name__ == "__main__":
    main()
