#!/usr/bin/env python3
"""Runs the recorded cases or the survey, merges them into a file, and rewrites its table."""

import argparse
import csv
import json
import statistics
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PEERS = ROOT / "bench/peers"
PAGE = ROOT / "docs/performance.md"
SLOW = 0.8  # the survey's table lists the rows below this speed-up


class Row(NamedTuple):
    case: str
    ours_us: str
    peer: str
    peer_us: str

    @property
    def speedup(self) -> float:
        return float(self.peer_us) / float(self.ours_us)


class Suite(NamedTuple):
    """The benchmarks named `prefix/NAME`, their file, and their table between the markers."""

    prefix: str
    results: Path
    marker: str
    table: Callable[[list[Row]], str]


def output_of(*command: str | Path) -> str:
    print("running", *command, file=sys.stderr)
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def python_peers(script: Path, cases: list[str]) -> dict[str, tuple[str, str]]:
    """The peer and its time for each case, from a script that prints `case,peer,peer_us`."""
    lines = output_of(sys.executable, script, *cases).splitlines()
    return {case: (peer, peer_us) for case, peer, peer_us in csv.reader(lines)}


def measure(program: Path, suite: Suite) -> list[Row]:
    """Runs one program's part of a suite, then its Python peers. Exits if any fails."""
    only = f"--benchmark_filter=^{suite.prefix}/"
    output = output_of(program.resolve(), only, "--benchmark_format=json")
    if not output.strip():
        return []  # it has no part in this suite
    if not output.lstrip().startswith("{"):
        sys.exit(f"{program} measured nothing. {output.strip()}")
    script = PEERS / f"{program.name.removeprefix('bench_')}.py"

    ours, peers = {}, {}
    for run in json.loads(output)["benchmarks"]:
        if run.get("error_occurred"):
            sys.exit(f"{run['name']}: {run['error_message']}")
        case = run["name"].split("/")[1]
        if run.get("peer_us") and run.get("label"):
            peers[case] = (run["label"], f"{run['peer_us']:.3f}")
        if not run.get("ours_us") or (case not in peers and not script.exists()):
            sys.exit(f"{run['name']}: a case needs ours_us, and a named peer or one in {script}")
        ours[case] = f"{run['ours_us']:.3f}"

    if missing := [case for case in ours if case not in peers]:
        peers |= python_peers(script, missing if suite is SURVEY else [])
    for case in ours.keys() - peers.keys():
        print(f"dropping {case}: {script.name} did not time its peer", file=sys.stderr)
    return [Row(case, time, *peers[case]) for case, time in ours.items() if case in peers]


def read_results(path: Path) -> list[Row]:
    with path.open(newline="") as file:
        return [Row(**row) for row in csv.DictReader(file)]


def merge_results(path: Path, measured: list[Row]) -> None:
    """Replaces the rows of the measured cases where they stand, and appends new cases."""
    earlier = read_results(path) if path.exists() else []
    rows = {row.case: row for row in earlier + measured}
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([Row._fields, *rows.values()])


def microseconds(time: float) -> str:
    return f"{time:.{2 if time < 100 else 1}f}"


def table(rows: list[Row]) -> str:
    lines = ["| Case | Ours (µs) | Peer | Peer (µs) | Speed-up |", "|---|--:|---|--:|--:|"]
    for row in rows:
        ours, peer = float(row.ours_us), float(row.peer_us)
        lines.append(
            f"| `{row.case}` | {microseconds(ours)} | {row.peer} | {microseconds(peer)} "
            f"| {row.speedup:.2f} |"
        )
    return "\n".join(lines)


def survey_table(rows: list[Row]) -> str:
    slow = sorted((row for row in rows if row.speedup < SLOW), key=lambda row: row.speedup)
    median = statistics.median(row.speedup for row in rows)
    summary = f"The median speed-up of {len(rows)} rows is {median:.2f}"
    return f"{summary}, and {len(slow)} are below {SLOW}:\n\n{table(slow)}"


CASES = Suite("case", ROOT / "bench/results/h100.csv", "results", table)
SURVEY = Suite("survey", ROOT / "bench/results/h100_survey.csv", "survey", survey_table)


def updated_page() -> str:
    """The performance page with tables that match the results files."""
    page = PAGE.read_text(encoding="utf-8")
    for suite in CASES, SURVEY:
        start, end = f"<!-- {suite.marker} -->", f"<!-- /{suite.marker} -->"
        before, _, rest = page.partition(start)
        _, found, after = rest.partition(end)
        if not found:
            sys.exit(f"{PAGE} needs the markers {start} and {end}")
        page = f"{before}{start}\n{suite.table(read_results(suite.results))}\n{end}{after}"
    return page


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run only bench_NAME for each name (default: all)")
    parser.add_argument("--build", type=Path, default=ROOT / "build/bench", help="build folder")
    parser.add_argument("--output", type=Path, help="merge into this file, and leave the table")
    parser.add_argument("--survey", action="store_true", help="run the survey, not the cases")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--table", action="store_true", help="only rewrite the table")
    mode.add_argument("--check", action="store_true", help="only check that the table is current")
    return parser.parse_args()


def find_programs(build: Path, names: list[str]) -> list[Path]:
    """The programs in a build folder, or in a plain folder that they were copied to."""
    folder = build / "bench" if (build / "bench").is_dir() else build
    programs = [folder / f"bench_{name.removeprefix('bench_')}" for name in names]
    programs = programs or sorted(path for path in folder.glob("bench_*") if not path.suffix)
    if not programs:
        sys.exit(f"{folder} holds no bench_* programs")
    return programs


def main() -> None:
    args = parse_arguments()
    if args.check:
        if updated_page() != PAGE.read_text(encoding="utf-8"):
            sys.exit(f"{PAGE} does not match the results: run bench/record.py --table")
        return
    if not args.table:
        programs = find_programs(args.build, args.names)
        suite = SURVEY if args.survey else CASES
        rows = [row for program in programs for row in measure(program, suite)]
        merge_results(args.output or suite.results, rows)
        print(table(rows))
    if args.table or not args.output:
        PAGE.write_text(updated_page(), encoding="utf-8")


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))
