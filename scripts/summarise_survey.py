"""Sums up the output of tests/validator/emulator/survey.c: outcomes, and whether builds of one kernel agree.

Builds are matched by their folder, their library and the kernel's name, and compared with the sm_35 build.
Exits with 1 if vendor code missed a wait or named a register beyond its count.
"""
import collections
import os
import re
import sys

REFERENCE = 35


def main() -> int:
    outcomes: dict[int, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    written: dict[tuple[str, str], dict[int, list[str]]] = collections.defaultdict(dict)
    alarms = 0
    with open(sys.argv[1], encoding="utf-8", errors="replace") as survey:
        for line in survey:
            path, kernel, answer = line.rstrip("\n").split("\t")
            match = re.search(r"sm_(\d+)", os.path.basename(path))
            sm = int(match[1]) if match else 0
            outcomes[sm][answer.split(":")[0]] += 1
            if answer.startswith("wrote") and int(answer.split()[1], 16):
                library = os.path.join(os.path.dirname(path), os.path.basename(path).split(".")[0])
                written[library, kernel].setdefault(sm, []).append(answer)
            if "is still being" in answer or "is beyond" in answer:
                alarms += 1
                print(line, end="")
    for sm, counts in sorted(outcomes.items()):
        pairs = [(sorted(builds[sm]), sorted(builds[REFERENCE]))
                 for builds in written.values() if sm in builds and REFERENCE in builds]
        same = sum(ours == reference for ours, reference in pairs)
        summary = ", ".join(f"{count} {outcome}" for outcome, count in sorted(counts.items()))
        print(f"sm_{sm}: {summary}; {same} of {len(pairs)} write what sm_{REFERENCE} writes")
    return 1 if alarms else 0


if __name__ == "__main__":
    sys.exit(main())
