"""Run one benchmark. Each is a module here with `run(args) -> dict` and, if it has options, `add_arguments`."""

import argparse
import contextlib
import importlib
import json
import sys

from benchmarks.common import hardware

NAMES = (
    "network",
    "volume",
    "photograph",
    "window",
    "memory",
    "gpu",
    "precision",
    "clicks",
    "fit_click",
    "loop",
    "crash",
    "worklist",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Run one benchmark.")
    parser.add_argument("name", choices=NAMES)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    named = [word for word in sys.argv[1:] if word in NAMES]
    benchmark = importlib.import_module(f"benchmarks.{named[0]}") if named else None
    if hasattr(benchmark, "add_arguments"):
        benchmark.add_arguments(parser)
    args = parser.parse_args()
    with contextlib.redirect_stdout(sys.stderr):
        figures = benchmark.run(args)
    figures["hardware"] = hardware() | figures.get("hardware", {})
    print(json.dumps(figures) if args.json else "\n".join(f"{name}: {value}" for name, value in figures.items()))


if __name__ == "__main__":
    main()
