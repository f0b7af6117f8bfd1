"""Many tenants under load on one `memgov up`, while the night's sweeps and erasures run.

    python -m benchmarks.load [--tenants 1000] [--memories N] [--clients 32] [--seconds 600]

It exits with 1 if a check fails. benchmarks/README.md has the method.
"""

import argparse
import sys
import time

from benchmarks.instance import Instance, attach_django


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tenants", type=int, default=1000)
    parser.add_argument("--memories", type=int, help="in all (default: 1,000 for each tenant)")
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=int, default=600)
    options = parser.parse_args()
    options.memories = options.memories or 1000 * options.tenants
    if min(options.tenants, options.clients) < 1 or options.memories < 200 * options.tenants:
        parser.error("give at least one client, one tenant, and 200 memories for each tenant")
    if options.seconds < 60:
        parser.error("give at least 60 seconds: the scheduler looks for sweeps every 30")
    return options


def main() -> None:
    options, started = _options(), time.monotonic()

    def log(message: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - started), 60)
        print(f"{minutes:2}:{seconds:02} {message}", file=sys.stderr, flush=True)

    log("starting memgov")
    with Instance() as instance:
        attach_django(instance)
        from benchmarks.load.report import report
        from benchmarks.load.run import run

        passed = report(run(instance, **vars(options), log=log))
        if not passed:
            print(instance.log_tails(), file=sys.stderr)
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
