"""Calls of cuRAND and cuSPARSE through CuPy, for library_calls.py.

Sparse values are small whole numbers, so sums do not depend on their order.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import cupy
import numpy
import scipy
from cupy_backends.cuda.libs import curand
from cupyx import cusparse
from cupyx.scipy import sparse

Call = tuple[str, Callable[[], Any]]
LIBRARIES = "curand|cusparse"
COUNT, SIDE = 1 << 22, 2048

GENERATORS = {"xorwow": 101, "mrg32k3a": 121, "mtgp32": 141, "mt19937": 142, "philox": 161, "sobol32": 201,
              "scrambled_sobol32": 202, "sobol64": 203, "scrambled_sobol64": 204}
DISTRIBUTIONS = {"Uniform": ("f4", ()), "UniformDouble": ("f8", ()), "Normal": ("f4", (0, 1)),
                 "NormalDouble": ("f8", (0, 1)), "LogNormal": ("f4", (0, 1)),
                 "LogNormalDouble": ("f8", (0, 1)), "Poisson": ("u4", (30,))}


def generate(kind: int, distribution: str) -> Any:
    generator = curand.createGenerator(kind)  # a fresh one, so that every repeat gives the same numbers
    element, parameters = DISTRIBUTIONS[distribution]
    output = cupy.empty(COUNT, element)
    getattr(curand, f"generate{distribution}")(generator, output.data.ptr, COUNT, *parameters)
    cupy.cuda.Device().synchronize()
    curand.destroyGenerator(generator)
    return output


def random_calls() -> Iterator[Call]:
    for name, kind in GENERATORS.items():
        for distribution in DISTRIBUTIONS:
            yield f"{name} {distribution}", partial(generate, kind, distribution)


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


def result_bytes(result: Any) -> bytes:
    arrays = [result.get()]
    if sparse.issparse(result):  # cuSPARSE may leave a row's entries in any order
        matrix = arrays[0].tocsr().sorted_indices()
        arrays = [matrix.data, matrix.indices, matrix.indptr]
    return b"".join(array.tobytes() for array in arrays)


def calls() -> Iterator[Call]:
    yield from random_calls()
    for element in "float32", "float64", "complex64", "complex128":
        yield from ((f"{element} {name}", call) for name, call in sparse_calls(element))
