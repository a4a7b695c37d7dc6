#!/usr/bin/env python3
"""Runs the recorded benchmark cases, merges them into the results file, and rewrites its table."""

import argparse
import csv
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
RESULTS = ROOT / "bench/results/h100.csv"
PEERS = ROOT / "bench/peers"
PAGE = ROOT / "docs/performance.md"
TABLE = re.compile(r"(?<=<!-- results -->).*?(?=<!-- /results -->)", re.DOTALL)


class Row(NamedTuple):
    case: str
    ours_us: str
    peer: str
    peer_us: str


def output_of(*command: str | Path) -> str:
    print("running", *command, file=sys.stderr)
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def python_peers(script: Path) -> dict[str, tuple[str, str]]:
    """The peer and its time for each case, from a script that prints `case,peer,peer_us`."""
    lines = output_of(sys.executable, script).splitlines()
    return {case: (peer, peer_us) for case, peer, peer_us in csv.reader(lines)}


def measure(program: Path) -> list[Row]:
    """Runs one program's `case/NAME/...` benchmarks, then its Python peers. Exits if any fails."""
    output = output_of(program.resolve(), "--benchmark_filter=^case/", "--benchmark_format=json")
    if not output.strip():
        return []  # it has no recorded cases
    if not output.lstrip().startswith("{"):
        sys.exit(f"{program} measured nothing. {output.strip()}")
    script = PEERS / f"{program.name.removeprefix('bench_')}.py"
    peers = python_peers(script) if script.exists() else {}

    rows = []
    for run in json.loads(output)["benchmarks"]:
        if run.get("error_occurred"):
            sys.exit(f"{run['name']}: {run['error_message']}")
        case = run["name"].split("/")[1]
        if run.get("peer_us") and run.get("label"):
            peers[case] = (run["label"], f"{run['peer_us']:.3f}")
        if not run.get("ours_us") or (case not in peers and not script.exists()):
            sys.exit(f"{run['name']}: a case needs ours_us, and a named peer or one in {script}")
        if case in peers:
            rows.append(Row(case, f"{run['ours_us']:.3f}", *peers[case]))
        else:
            print(f"dropping {case}: {script.name} did not time its peer", file=sys.stderr)
    return rows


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
            f"| {peer / ours:.2f} |"
        )
    return "\n".join(lines)


def updated_page() -> str:
    """The performance page with a table that matches the results file."""
    text = f"\n{table(read_results(RESULTS))}\n"
    page, count = TABLE.subn(lambda _: text, PAGE.read_text(encoding="utf-8"))
    if count != 1:
        sys.exit(f"{PAGE} needs one pair of <!-- results --> and <!-- /results --> markers")
    return page


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run only bench_NAME for each name (default: all)")
    parser.add_argument("--build", type=Path, default=ROOT / "build/bench", help="build folder")
    parser.add_argument("--output", type=Path, help="merge into this file, and leave the table")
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
            sys.exit(f"{PAGE} does not match {RESULTS}: run bench/record.py --table")
        return
    if not args.table:
        programs = find_programs(args.build, args.names)
        rows = [row for program in programs for row in measure(program)]
        merge_results(args.output or RESULTS, rows)
        print(table(rows))
    if args.table or not args.output:
        PAGE.write_text(updated_page(), encoding="utf-8")


if __name__ == "__main__":
    try:
        main()
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))
