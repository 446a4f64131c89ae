"""Import this before PyTorch, which opens CUDA's libraries by their full paths, to make LD_PRELOAD hold."""

import ctypes
import os
from typing import Any

PRELOADED = {os.path.basename(path): path for path in os.environ.get("LD_PRELOAD", "").split(":") if path}
open_library = ctypes.CDLL.__init__


def open_preloaded(self: ctypes.CDLL, name: Any, *arguments: Any, **options: Any) -> None:
    open_library(self, PRELOADED.get(os.path.basename(str(name)), name), *arguments, **options)


setattr(ctypes.CDLL, "__init__", open_preloaded)
