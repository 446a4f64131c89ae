"""check_libraries.py SASSFIX: rewrites the cuRAND and cuSPARSE that CuPy loads, whole, and compares calls.

It fails unless every result is bit-identical and changed kernels of both libraries ran.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any


def run_calls(output: Path, **environment: str) -> Any:
    script = Path(__file__).with_name("library_calls.py")
    subprocess.run([sys.executable, script, output], env=os.environ | environment, check=True)
    return json.loads(output.read_text())


def rewrite(sassfix: str, library: Path, output: Path, sm: int) -> set[str]:
    """Returns the demangled names of the changed kernels that the GPU could run."""
    report = output.with_suffix(".json")
    start = time.monotonic()
    subprocess.run([sassfix, library, "-o", output, "--report", report, "--quiet"], check=True)
    kernels = json.loads(report.read_text())["kernels"]
    changed = [kernel for kernel in kernels if kernel["changed"]]
    print(f"{library.name}: changed {len(changed)} of {len(kernels)} kernels in "
          f"{time.monotonic() - start:.1f} s; {library.stat().st_size} -> {output.stat().st_size} bytes")
    return {kernel["demangled"] for kernel in changed if kernel["sm"] == sm}


def report_times(library: str, names: set[str], before: dict[str, float], after: dict[str, float]) -> bool:
    ran = sorted(names & before.keys() & after.keys(), key=lambda name: before[name] / after[name])
    ratios = [before[name] / after[name] for name in ran]
    print(f"{library}: {len(ran)} changed kernels ran")
    if ran:
        print(f"  speed-up {ratios[0]:.2f} to {ratios[-1]:.2f}, "
              f"geometric mean {statistics.geometric_mean(ratios):.3f}")
    for name in ran:
        print(f"  {before[name]:9.1f} -> {after[name]:9.1f} us  {name[:100]}")
    return bool(ran)


def check(sassfix: str, folder: Path) -> bool:
    before = run_calls(folder / "before.json")
    originals = [Path(path) for path in before["libraries"]]
    changed = {path.name: rewrite(sassfix, path, folder / path.name, before["sm"]) for path in originals}
    copies = sorted(str(folder / name) for name in changed)
    search = [str(path.parent) for path in originals] + [os.environ.get("LD_LIBRARY_PATH", "")]
    after = run_calls(folder / "after.json", LD_PRELOAD=":".join(copies), LD_LIBRARY_PATH=":".join(search))
    if after["libraries"] != copies:
        print(f"the second run loaded {after['libraries']}, so it may have called the originals")
    ran = [report_times(library, names, before["microseconds"], after["microseconds"])
           for library, names in changed.items()]
    different = [name for name, digest in before["digests"].items() if after["digests"][name] != digest]
    print(f"{len(different)} of {len(before['digests'])} calls differ on {before['gpu']}")
    print(*different, sep="\n")
    return after["libraries"] == copies and len(ran) == 2 and all(ran) and not different


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(0 if check(sys.argv[1], Path(temporary)) else 1)
