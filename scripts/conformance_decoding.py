"""The parts of a conformance run that test the instruction tables."""
import subprocess
import sys
from collections import Counter
from pathlib import Path

from conformance_run import OLDEST_WITH_TOOLS, Run, percent, print_header, print_row
from sass_listing import reduce_listing, vendor_listing
from sass_tables import UNKNOWN, decode
from sass_words import distinct_words

LEAST_EQUAL = 0.9995
LEAST_KNOWN_WITHOUT_TOOLS = 0.995


def compare_listing(run: Run, sm: int, cubin: Path) -> Counter[str]:
    result = run.sassfix("dis", cubin)
    run.expect(result.returncode == 0, f"{cubin}: {result.stderr.decode()}")
    ours = reduce_listing(result.stdout)
    counts = Counter(instructions=ours.count(b"\n/*"), unknown=ours.count(b"*/" + UNKNOWN.encode()))
    if sm < OLDEST_WITH_TOOLS:
        return counts
    theirs = vendor_listing(run.vendor_tool("cuobjdump-11.8"), cubin, run.vendor / "cache" / "listings")
    if ours != theirs:
        run.expect(ours.count(b"\n") == theirs.count(b"\n"), f"{cubin}: the listings differ in length")
        wrong = [(our, their) for our, their in zip(ours.splitlines(), theirs.splitlines())
                 if our != their and UNKNOWN.encode() not in our]
        run.expect(not wrong, f"{cubin}: {len(wrong)} lines differ; ours and theirs: {wrong[:1]}")
        counts["wrong"] = len(wrong)
    return counts


def listings(run: Run) -> None:
    print_header("Code", "Instructions", "Equal", "Unknown", "Wrong")
    for group in run.groups:
        total = sum(run.each(lambda cubin: compare_listing(run, group.sm, cubin), group.cubins), Counter[str]())
        count, compared = total["instructions"], group.sm >= OLDEST_WITH_TOOLS
        equal = count - total["unknown"] - total["wrong"]
        print_row(group, count, percent(equal, count, 4) if compared else "-", total["unknown"],
                  total["wrong"] if compared else "-")
        least = LEAST_EQUAL if compared else LEAST_KNOWN_WITHOUT_TOOLS
        run.expect(count and equal >= least * count, f"{group}: under {least:.2%} of the listing is right")


def words(run: Run) -> None:
    print_header("Code", "Distinct words", "Unknown", "Failed round trips")
    for group in run.groups:
        distinct = distinct_words([str(cubin) for cubin in group.cubins])[group.sm]
        decoded = decode(str(run.test_tool("decode_words")), group.sm, ((word, 0) for word in distinct))
        faults = [f"{each.text}: {each.fault}" for each in decoded if each.fault]
        print_row(group, len(distinct), sum(each.text == UNKNOWN for each in decoded), len(faults))
        run.expect(not faults, f"{group}: {faults[:3]}")


def run_comparison(run: Run, script: str, *options: str) -> None:
    """Runs a table author's script on each architecture that NVIDIA's tools read."""
    for sm in sorted({group.sm for group in run.groups if group.sm >= OLDEST_WITH_TOOLS}):
        cubins = [str(cubin) for group in run.groups if group.sm == sm for cubin in group.cubins]
        # The charts of 11.8 miss some reads from sm_70, and 12.9 no longer reads Kepler.
        release = "12.9" if script == "compare_roles.py" and sm >= 50 else "11.8"
        command = [sys.executable, str(Path(__file__).with_name(script)), *options, *cubins,
                   f"--tool={run.test_tool('decode_words')}",
                   f"--nvdisasm={run.vendor_tool('nvdisasm-' + release)}"]
        *details, summary = subprocess.run(command + ["--examples=1"], stdout=subprocess.PIPE, text=True,
                                           check=False).stdout.splitlines() or ["no result"]
        print("-", summary, flush=True)
        run.expect(not details and summary.startswith(f"sm_{sm}:"), "\n".join([f"sm_{sm}:", *details]))


def mutants(run: Run) -> None:
    run_comparison(run, "compare_text.py", "--mutate=400", "--hide-unknown")


def roles(run: Run) -> None:
    run_comparison(run, "compare_roles.py", "--per-shape=2", f"--ptxas={run.vendor_tool('ptxas-11.8')}")
