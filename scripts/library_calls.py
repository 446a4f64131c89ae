"""library_calls.py cupy|torch OUT.json: runs a suite, and writes its digests and kernel times."""

import hashlib
import importlib
import json
import re
import statistics
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import prefer_preloaded  # noqa: F401
import torch

REPEATS = 5


def outcome(call: Callable[[], Any], result_bytes: Callable[[Any], bytes]) -> str:
    try:
        results = [call() for _ in range(REPEATS)]
        first, last = result_bytes(results[0]), result_bytes(results[-1])
    except Exception as error:
        return f"fails: {error!r:.100}"
    return f"digest {hashlib.sha256(last).hexdigest()}" if first == last else "varies from run to run"


def main() -> None:
    suite = importlib.import_module(f"{sys.argv[1]}_calls")
    calls = list(suite.calls())
    major, minor = torch.cuda.get_device_capability()
    gpu = torch.cuda.get_device_name()
    times: dict[str, list[float]] = {}
    profile = torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])
    profile.start()
    results = {name: outcome(call, suite.result_bytes) for name, call in calls}
    with suppress(RuntimeError):  # after a kernel's fault, which the results show
        profile.stop()
        for event in profile.events():
            if event.device_type == torch.autograd.DeviceType.CUDA:
                times.setdefault(event.name, []).append(event.device_time)
    loaded = sorted(set(re.findall(r"/.*\.so.*", Path("/proc/self/maps").read_text())))
    Path(sys.argv[2]).write_text(json.dumps({
        "gpu": gpu,
        "sm": 10 * major + minor,
        "libraries": [path for path in loaded if re.search(rf"/lib({suite.LIBRARIES})\.so", path)],
        "folders": sorted({str(Path(path).parent) for path in loaded}),
        "results": results,
        "microseconds": {name: statistics.median(values) for name, values in times.items()},
    }))


if __name__ == "__main__":
    main()
