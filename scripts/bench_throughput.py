#!/usr/bin/env python3
"""Times sassfix beside nvdisasm, on more threads, and on inputs of growing size.

Exits 1 when a target is missed.
"""
import argparse
import filecmp
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Sequence, Union

from conformance_run import Run, print_header, print_row
from sass_words import cubin_sm, layout_of, text_sections

MEGABYTE = 1 << 20
SIDE_BY_SIDE = (("9.2", 35), ("11.8", 50), ("11.8", 90))
LIBRARIES = ("libnppicc.so", "libnppist.so", "libcusparse.so")
LEAST_REWRITE_RATIO, LEAST_DIS_RATIO, LEAST_SPEED_UP = 5, 50, 1.7
CORPUS_STEP, TURNS = 12, 4
MOST_GROWTH = 15  # for ten times the input

PTX_HEADER = ".version 7.8\n.target sm_{}\n.address_size 64\n"
PTX_KERNEL = """.visible .entry kernel{name}(.param .u64 data) {{
  .local .align 4 .b8 frame[16]; .reg .pred %p; .reg .b16 %h<2>; .reg .b32 %r<3>; .reg .b64 %a<2>;
  ld.param.u64 %a0, [data]; mov.u32 %r0, %tid.x; mad.wide.u32 %a1, %r0, 4, %a0;
{body}  ret;
}}
"""
# About 35 instructions that give the passes work: a branch, a repacking and a trip through the stack.
PTX_STEP = """  ld.global.u32 %r1, [%a1+{offset}]; setp.eq.u32 %p, %r1, %r0; @%p bra skip{offset};
  mov.b32 {{%h0, %h1}}, %r1; mov.b32 %r2, {{%h0, %h1}}; st.local.u32 [frame], %r2;
  ld.local.u16 %h0, [frame+2]; st.global.u16 [%a1+{offset}], %h0; add.u32 %r0, %r0, %r2;
skip{offset}:
"""
# The same without the branch, so that all the steps make one block.
PTX_STRAIGHT_STEP = PTX_STEP.replace("@%p bra skip{offset};", "").replace("skip{offset}:\n", "")


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int


Command = Sequence[Union[str, Path]]


def fastest(command: Command, repeats: int) -> float:
    """Seconds from the start of the process to its end."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        times.append(time.perf_counter() - start)
        if result.returncode:
            sys.exit(f"{command[0]} failed: {result.stderr}")
    return min(times)


def measure(command: Command, repeats: int) -> Cost:
    with tempfile.NamedTemporaryFile() as peak:
        seconds = fastest(["/usr/bin/time", "-f%M", f"-o{peak.name}", *command], repeats)
        return Cost(seconds, int(Path(peak.name).read_text()) * 1024)


def rewriting(run: Run, path: Path, output: Path, jobs: int = 1) -> Command:
    return [run.build / "sassfix", path, "-o", output, "--quiet", "--no-verify", f"--jobs={jobs}"]


def listing(run: Run, cubin: Path) -> Command:
    return [run.vendor_tool("nvdisasm-11.8"), "-c", cubin]


def count_instructions(cubin: Path) -> int:
    image = cubin.read_bytes()
    layout = layout_of(cubin_sm(image))
    return sum(len(layout.unpack(image[each.start:each.start + each.size])) for each in text_sections(image))


def side_by_side(run: Run, folder: Path) -> None:
    print_header("Largest cubin", "Instructions", "`nvdisasm -c`", "Rewrite", "Ratio", "`dis`", "Ratio")
    for release, sm in SIDE_BY_SIDE:
        cubin = max((run.vendor / "corpus" / release).glob(f"*.sm_{sm}.cubin"), key=os.path.getsize)
        # In turns, so that a busy spell of the machine cannot cover all the runs of one side.
        turns = [(fastest(listing(run, cubin), 1), fastest(rewriting(run, cubin, folder / "output"), 5),
                  fastest([run.build / "sassfix", "dis", cubin], 5)) for _ in range(TURNS)]
        theirs, rewrite, dis = (min(turn[side] for turn in turns) for side in range(3))
        print_row(f"sm_{sm}, CUDA {release}", count_instructions(cubin), f"{theirs:.2f} s",
                  f"{rewrite:.3f} s", f"{theirs / rewrite:.1f}x", f"{dis:.3f} s", f"{theirs / dis:.0f}x")
        run.expect(theirs >= LEAST_REWRITE_RATIO * rewrite, f"sm_{sm}: the rewrite is too slow")
        run.expect(theirs >= LEAST_DIS_RATIO * dis, f"sm_{sm}: dis is too slow")


def across_corpus(run: Run, folder: Path) -> None:
    print_header("Corpus sample", "Cubins", "`nvdisasm -c`", "Rewrite", "Ratio", "Median", "Lowest",
                 "On target")
    for release in sorted((run.vendor / "corpus").iterdir()):
        readable = [each for each in sorted(release.glob("*.cubin")) if ".sm_30." not in each.name]
        cubins = [each for each in readable[::CORPUS_STEP] if count_instructions(each)]
        pairs = [(fastest(listing(run, each), 1), fastest(rewriting(run, each, folder / "output"), 3))
                 for each in cubins]
        theirs, ours = zip(*pairs)
        ratios = [their / our for their, our in pairs]
        ratio, on_target = sum(theirs) / sum(ours), sum(each >= LEAST_REWRITE_RATIO for each in ratios)
        print_row(f"CUDA {release.name}", len(cubins), f"{sum(theirs):.1f} s", f"{sum(ours):.2f} s",
                  f"{ratio:.0f}x", f"{statistics.median(ratios):.0f}x", f"{min(ratios):.0f}x", on_target)
        run.expect(ratio >= LEAST_REWRITE_RATIO, f"CUDA {release.name}: the rewrite is too slow")


def whole_libraries(run: Run, folder: Path) -> None:
    print_header("Library, CUDA 9.2", "Size", "`-j 1`", "`-j 2`", "Speed-up", "Peak memory", "Allowed")
    for name in LIBRARIES:
        library = run.vendor / "cuda-9.2" / "lib" / name
        one, two = (measure(rewriting(run, library, folder / f"output{jobs}", jobs), 1) for jobs in (1, 2))
        size, peak = library.stat().st_size, max(one.peak_bytes, two.peak_bytes)
        allowed = 2 * size + 256 * MEGABYTE
        print_row(name, f"{size // MEGABYTE} MB", f"{one.seconds:.2f} s", f"{two.seconds:.2f} s",
                  f"{one.seconds / two.seconds:.2f}x", f"{peak // MEGABYTE} MB", f"{allowed // MEGABYTE} MB")
        run.expect(filecmp.cmp(folder / "output1", folder / "output2", False), f"{name}: -j changes bytes")
        run.expect(one.seconds >= LEAST_SPEED_UP * two.seconds, f"{name}: two threads gain too little")
        run.expect(peak <= allowed, f"{name}: too much memory")


def synthetic_cubin(run: Run, sm: int, kernels: int, steps: int, is_straight: bool) -> Path:
    """Compiled without optimisation, and kept, because ptxas is slow on these.

    Each kernel has offsets of its own, as equal ones would be rewritten only once.
    """
    kind = "straight" if is_straight else "distinct"
    cubin = run.vendor / "cache" / f"{kind}.{kernels}x{steps}.sm_{sm}.cubin"
    if not cubin.exists():
        text = PTX_STRAIGHT_STEP if is_straight else PTX_STEP
        bodies = ["".join(text.format(offset=4 * (kernel + step)) for step in range(steps))
                  for kernel in range(kernels)]
        source = cubin.with_suffix(".ptx")
        source.parent.mkdir(exist_ok=True)
        entries = (PTX_KERNEL.format(name=name, body=body) for name, body in enumerate(bodies))
        source.write_text(PTX_HEADER.format(sm) + "".join(entries))
        subprocess.check_call([run.vendor_tool("ptxas-11.8"), "-O0", f"-arch=sm_{sm}", source, "-o", cubin])
    return cubin


def growth(run: Run, folder: Path) -> None:
    print_header("Input", "Instructions", "Sections", "Rewrite", "Peak memory")
    for sm in (50, 90):
        for title, shapes in (("one kernel", ((1, 300), (1, 3000))), ("one block", ((1, 300), (1, 3000))),
                              ("many kernels", ((300, 2), (3000, 2)))):
            cubins = [synthetic_cubin(run, sm, *shape, title == "one block") for shape in shapes]
            small, large = costs = [measure(rewriting(run, each, folder / "output"), 5) for each in cubins]
            for cubin, cost in zip(cubins, costs):
                sections = int.from_bytes(cubin.read_bytes()[60:62], "little")
                print_row(f"sm_{sm}, {title}", count_instructions(cubin), sections, f"{cost.seconds:.3f} s",
                          f"{cost.peak_bytes // MEGABYTE} MB")
            factor = max(large.seconds / small.seconds, large.peak_bytes / small.peak_bytes)
            run.expect(factor <= MOST_GROWTH, f"sm_{sm}, {title}: the cost grows {factor:.0f}-fold")


def main() -> None:
    parts = {"side-by-side": side_by_side, "corpus": across_corpus, "libraries": whole_libraries,
             "growth": growth}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: all of {', '.join(parts)}")
    parser.add_argument("--vendor", type=Path, required=True, help="what fetch_vendor_code.sh filled")
    parser.add_argument("--build", type=Path, default=Path("build"))
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    run = Run(options.build, options.vendor, [], 1)
    with tempfile.TemporaryDirectory() as folder:
        for name in options.parts or parts:
            print(f"\n## {name}\n", flush=True)
            parts[name](run, Path(folder))
    sys.exit(bool(run.failures))


if __name__ == "__main__":
    main()
