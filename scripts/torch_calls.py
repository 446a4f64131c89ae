"""Calls of PyTorch's own kernels, cuBLAS and cuSOLVER, for library_calls.py."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch.nn import functional

Operations = dict[str, Callable[[Any, Any], Any]]
LIBRARIES = "torch_cuda|cublas|cublasLt|cusolver"
SIDE = 384

ANY_TYPE: Operations = {
    "arithmetic": lambda a, b: (a + b) * a - b,
    "strided": lambda a, b: a.t()[1:, ::3] * b[:-1, ::3],
    "select": lambda a, b: torch.where(a > b, a, b.clamp(1, 5)),
    "convert": lambda a, b: [a.to(kind) for kind in (torch.int64, torch.float16, torch.float64, torch.bool)],
    "remainder": lambda a, b: a % (b.abs() + 1),
    "sum": lambda a, b: [a.sum(), a.sum(0), a.sum(1)],
    "extremes": lambda a, b: [*a.max(0), *a.min(1), a.argmax()],
    "sort": lambda a, b: [*a.sort(dim=1, stable=True), *a.flatten().sort(stable=True)],
    "topk": lambda a, b: [a.topk(17).values, a.median(1).values, a.kthvalue(5).values],
    "scan": lambda a, b: [a.cumsum(0), a.cumsum(1), *a.cummax(1)],
    "gather": lambda a, b: [a.gather(1, b.argsort(dim=1, stable=True)), a[b[0].argsort(stable=True)]],
    "mask": lambda a, b: [a[a > b], (a > b).nonzero(), a.masked_fill(b > 1, 3)],
    "unique": lambda a, b: a.unique(return_counts=True),
    "rearrange": lambda a, b: [torch.cat([a, b.t()], 1), a.flip(0), a.roll(5, 1), a.tril(), a.repeat(2, 1)],
    "search": lambda a, b: torch.searchsorted(a.sort(1).values, b),
}
WHOLE: Operations = {
    "bits": lambda a, b: (a & b) ^ (a << 2) | (b >> 1),
    "divide": lambda a, b: a // (b + 1),
}
REAL: Operations = {
    "elementary": lambda a, b: [a.sin(), a.exp(), a.abs().log(), a.tanh(), a.erf(), a / b, a.abs().pow(b)],
    "activations": lambda a, b: [functional.gelu(a), functional.silu(a), functional.softplus(a)],
    "softmax": lambda a, b: [a.softmax(0), a.softmax(1), a.log_softmax(1)],
    "norms": lambda a, b: [functional.layer_norm(a, (SIDE,)), functional.group_norm(a[None], 8)],
    "moments": lambda a, b: [a.mean(0), a.var(1), a.logsumexp(0), a.norm(dim=1)],
    "pooling": lambda a, b: [functional.max_pool2d(a[None], 3), functional.avg_pool2d(a[None], 3)],
    "resampling": lambda a, b: [functional.interpolate(a[None, None], scale_factor=1.5, mode=mode)
                                for mode in ("nearest", "bilinear", "bicubic")],
    "attention": lambda a, b: functional.scaled_dot_product_attention(*[a.view(1, 6, SIDE, -1)] * 3),
    "random": lambda a, b: [torch.manual_seed(1) and torch.randn_like(a), functional.dropout(a)],
}
PRODUCTS: Operations = {
    "matmul": lambda a, b: [a @ b, a.t() @ b[:, :7], a[:33, :65] @ b[:65, :17]],
    "batched": lambda a, b: a.view(-1, 24, 24) @ b.view(-1, 24, 24),
    "vectors": lambda a, b: [a @ b[0], a.t() @ b[0], a[0] @ b[0]],
}
LINEAR_ALGEBRA: Operations = {
    "solve": torch.linalg.solve,
    "batched inverse": lambda a, b: torch.linalg.inv(a.view(-1, 24, 24)),
    "cholesky": lambda a, b: torch.linalg.cholesky(a @ a.mH + SIDE * torch.eye(SIDE, device="cuda")),
    "qr": lambda a, b: torch.linalg.qr(a[:128, :96]),
    "svd": lambda a, b: torch.linalg.svd(a[:64, :48]),
    "eigh": lambda a, b: torch.linalg.eigh(a[:64, :64]),
}
SUITES = {
    ("uint8", "int16", "int32", "int64"): ANY_TYPE | WHOLE,
    ("float16", "bfloat16"): ANY_TYPE | REAL | PRODUCTS,
    ("float32", "float64"): ANY_TYPE | REAL | PRODUCTS | LINEAR_ALGEBRA,
    ("complex64", "complex128"): PRODUCTS | LINEAR_ALGEBRA,
}


def result_bytes(result: Any) -> bytes:
    if not torch.is_tensor(result):
        return b"".join(map(result_bytes, result))
    return bytes(result.cpu().resolve_conj().contiguous().flatten().view(torch.uint8).numpy().tobytes())


def operand(kind: Any) -> Any:
    if kind.is_floating_point or kind.is_complex:
        return torch.randn(SIDE, SIDE, dtype=kind).cuda()
    return torch.randint(100, (SIDE, SIDE), dtype=kind).cuda()


def calls() -> Iterator[tuple[str, Callable[[], Any]]]:
    torch.manual_seed(0)
    for kinds, operations in SUITES.items():
        for kind in kinds:
            a, b = operand(getattr(torch, kind)), operand(getattr(torch, kind))
            for name, operation in operations.items():
                yield f"{kind} {name}", partial(operation, a, b)
