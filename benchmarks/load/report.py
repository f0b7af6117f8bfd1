"""A run's figures and checks, as Markdown tables."""

import math
import os
from statistics import fmean

import numpy as np

from benchmarks.load.run import Run

SLOWDOWN_ALLOWED = 2
GROWTH_ALLOWED = 0.1
PLANNED_MEMORIES = 100_000_000
NIGHT_HOURS = 4
STATEMENTS_SHOWN = 8


class Span:
    """The requests that began between two times."""

    def __init__(self, run: Run, began: float, ended: float) -> None:
        self.seconds = max(ended - began, 0)
        self.calls = [call for call in run.traffic.calls if began <= call.began < ended]
        self.rate = len(self.calls) / self.seconds if self.seconds else math.nan

    def milliseconds(self, kind: str, percentile: int) -> float:
        times = [call.seconds for call in self.calls if call.kind == kind]
        return 1000 * float(np.percentile(times, percentile)) if times else math.nan

    def row(self, name: str) -> list[str]:
        times = [self.milliseconds(kind, p) for kind in ("search", "memories") for p in (50, 95)]
        figures = (f"{milliseconds:.0f} ms" for milliseconds in times)
        return [name, f"{self.seconds:.0f}", f"{self.rate:.0f}", *figures]


def _table(heads: list[str], rows: list[list[str]]) -> None:
    print()
    for row in (heads, ["---"] * len(heads), *rows):
        print(f"| {' | '.join(row)} |")


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 7200 else f"{seconds / 3600:.1f} hours"


def _print_night(run: Run, memories: int, whole: Span) -> None:
    night, cores = run.night, os.cpu_count()
    seconds, factor = night.ended - night.began, PLANNED_MEMORIES / memories
    print(
        f"\nThe night's {night.sweeps:,} sweeps scored {night.scored:,} memories and deleted"
        f" {night.deleted:,} in {seconds:.0f} s."
    )
    if night.ended > run.ended:
        print(f"The last {night.ended - run.ended:.0f} s of that had no clients.")
    machines = math.ceil(seconds * factor / (NIGHT_HOURS * 3600))
    gigabytes = run.database_bytes / 1e9
    _table(
        ["", f"{memories:,} memories, measured", f"{PLANNED_MEMORIES:,}, in proportion"],
        [
            ["Database", f"{gigabytes:.1f} GB", f"{gigabytes * factor:,.0f} GB"],
            [f"The night on {cores} busy cores", _duration(seconds), _duration(seconds * factor)],
            [f"Cores for a night of {NIGHT_HOURS} hours", f"{cores}", f"{machines * cores}"],
            [
                "Requests a second, at the same rate for each memory",
                f"{whole.rate:.0f} on {cores} cores",
                f"{whole.rate * factor:,.0f} on {cores * factor:,.0f} cores",
            ],
        ],
    )


def _print_statements(run: Run, requests: int) -> None:
    total = sum(each.milliseconds for each in run.statements)
    print(f"\nWhen quiet, PostgreSQL ran statements for {total / requests:.1f} ms a request.")
    rows = [
        [f"{milliseconds / total:.0%}", f"{calls:,}", f"{milliseconds / calls:.1f}", text]
        for calls, milliseconds, text in run.statements[:STATEMENTS_SHOWN]
    ]
    _table(["share", "calls", "mean ms", "statement"], rows)


def _checks(run: Run, quiet: Span, swept: Span) -> list[tuple[str, str, bool]]:
    slowdown = swept.milliseconds("search", 95) / quiet.milliseconds("search", 95)
    count = len(run.megabytes)
    tenth = math.ceil(count / 10)
    middle, last = fmean(run.megabytes[count // 2 :][:tenth]), fmean(run.megabytes[-tenth:])
    results = fmean(run.traffic.result_counts or [0])
    return [
        *((name, f"{found:,}", not found) for name, found in run.faults.items()),
        ("Results of a search, on average", f"{results:.1f}", results >= 1),
        (
            f"Search p95 during sweeps, at most {SLOWDOWN_ALLOWED} times the quiet one",
            f"{slowdown:.2f} times",
            slowdown <= SLOWDOWN_ALLOWED,
        ),
        (
            f"Memory, growing at most {GROWTH_ALLOWED:.0%} in the second half",
            f"{run.megabytes[0]:,.0f} MB at first, {middle:,.0f} midway, {last:,.0f} at the end",
            last <= middle * (1 + GROWTH_ALLOWED),
        ),
    ]


def report(run: Run) -> bool:
    """Print the tables, and return whether every check passed."""
    traffic, night = run.traffic, run.night
    sizes = [customer.size for customer in traffic.customers]
    quiet, whole = Span(run, run.began, run.quiet_until), Span(run, run.began, run.ended)
    swept = Span(run, night.began or run.ended, min(night.ended or run.ended, run.ended))
    print(
        f"\n{len(sizes):,} tenants of {min(sizes):,} to {max(sizes):,} memories, {sum(sizes):,} in"
        f" all. {run.clients} clients sent {len(whole.calls):,} requests, of which"
        f" {len(traffic.written):,} were writes and {len(traffic.erased):,} erasures."
    )
    _table(
        ["", "seconds", "requests a second", "search p50", "search p95", "write p50", "write p95"],
        [quiet.row("Quiet"), swept.row("During sweeps"), whole.row("Whole run")],
    )
    _print_statements(run, len(quiet.calls))
    if night.sweeps:
        _print_night(run, sum(sizes), whole)
    checks = _checks(run, quiet, swept)
    rows = [[name, found, "passed" if passed else "FAILED"] for name, found, passed in checks]
    _table(["check", "found", ""], rows)
    for error in list(dict.fromkeys(traffic.errors))[:10]:
        print(error)
    return all(passed for _, _, passed in checks)
