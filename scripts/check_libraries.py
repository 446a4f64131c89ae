"""check_libraries.py SASSFIX cupy|torch: rewrites the libraries behind a suite of calls, and compares.

It fails unless every result is bit-identical and changed kernels of each library ran.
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

from conformance_run import BARE_REWRITE


def run_calls(suite: str, output: Path, **environment: str) -> Any:
    script = Path(__file__).with_name("library_calls.py")
    subprocess.run([sys.executable, script, suite, output], env=os.environ | environment, check=True)
    return json.loads(output.read_text())


def rewrite(sassfix: str, library: Path, output: Path, sm: int, options: list[str]) -> set[str]:
    """Returns the demangled names of the changed kernels that the GPU could run."""
    report = output.with_suffix(".json")
    start = time.monotonic()
    subprocess.run([sassfix, library, "-o", output, "--report", report, "--quiet", *BARE_REWRITE, *options],
                   check=True)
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


def compare_results(before: dict[str, str], after: dict[str, str]) -> bool:
    unusable = {name: result for name, result in before.items() if not result.startswith("digest")}
    different = [name for name in before if name not in unusable and after.get(name) != before[name]]
    print(f"{len(different)} of {len(before) - len(unusable)} calls differ")
    for name in different:
        print(f"  {name}: {after.get(name)}")
    for name, result in unusable.items():
        print(f"not compared: {name}, which with the originals {result}")
    return not different


def check(sassfix: str, suite: str, folder: Path) -> bool:
    before = run_calls(suite, folder / "before.json")
    print(before["gpu"])
    sm = before["sm"]
    options = ["--arch", f"sm_{sm}"] if suite == "torch" else []  # its libraries are several times as large
    changed = {path.name: rewrite(sassfix, path, folder / path.name, sm, options)
               for path in map(Path, before["libraries"])}
    copies = sorted(str(folder / name) for name in changed)
    search = ":".join([os.environ.get("LD_LIBRARY_PATH", "."), *before["folders"]])
    after = run_calls(suite, folder / "after.json", LD_PRELOAD=":".join(copies), LD_LIBRARY_PATH=search)
    if after["libraries"] != copies:
        print(f"the second run loaded {after['libraries']}, so it may have called the originals")
    same = compare_results(before["results"], after["results"])
    ran = [report_times(library, names, before["microseconds"], after["microseconds"])
           for library, names in changed.items()]
    return same and after["libraries"] == copies and bool(ran) and all(ran)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(0 if check(sys.argv[1], sys.argv[2], Path(temporary)) else 1)
