"""Run the benchmarks, and write their tables into docs/benchmarks.md and README.md. Linux only.

A run that is quick, or of some benchmarks only, prints its tables and writes nothing.
"""

import argparse
import io
import json
import os
import platform
import re
import time
from contextlib import redirect_stdout
from hashlib import sha256
from importlib import import_module, metadata
from pathlib import Path

from common import Run, fresh_processes, header, row

ROOT = Path(__file__).parents[2]
# Each is a function of a `Run` that prints its tables, and returns its row for the README, if any.
# The longest are first, so that the processes finish together.
BENCHMARKS = """
    speed.sizes decisions.failures tables.small simulators.accuracy outside.exact outside.noisy
    tables.large simulators.coverage curves.accuracy series.gaps decisions.optima signals.fields
    outside.simulations speed.signals hard_tables.kinds signals.jobs speed.search speed.prediction
""".split()  # noqa: SIM905
HEADLINES = """
    outside.exact outside.noisy outside.simulations tables.small tables.large series.gaps
""".split()  # noqa: SIM905


def measure(name, run):
    """Return what a benchmark prints and returns. A whole run can resume while no code changes."""
    module, function = name.split(".")
    sources = sorted([*ROOT.glob("sklearn_hdmr/**/*.py"), *Path(__file__).parent.glob("*.py")])
    state = b"".join([machine().encode(), repr(run).encode(), *map(Path.read_bytes, sources)])
    kept = ROOT / "build/benchmarks" / sha256(state).hexdigest()[:12] / f"{name}.json"
    if not kept.exists():
        began = time.monotonic()
        with redirect_stdout(io.StringIO()) as text:
            headline = getattr(import_module(module), function)(run)
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps([text.getvalue(), headline]))
        print(f"{name} took {time.monotonic() - began:.0f} s", flush=True)
    return json.loads(kept.read_text())


def machine():
    processor = re.search(r"model name\s*: (.*)|$", Path("/proc/cpuinfo").read_text())[1]
    names = "scikit-learn", "numpy", "scipy", "catboost", "openturns", "statsmodels", "uqtestfuns"
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in names)
    hardware = f"{os.cpu_count()} cores of {processor or platform.machine()}"
    return f"Measured on {hardware}, with Python {platform.python_version()}, {versions}."


def headline_table(results):
    with redirect_stdout(io.StringIO()) as text:
        errors = "Our error / peer's: median", "Geometric mean", "Worst"
        header("Suite (error)", "Peer", *errors, "Our time / peer's")
        for name in HEADLINES:
            row(*results[name][1])
    return text.getvalue()


def fill(page, texts):
    """Put each text between the comments `<!-- name -->` and `<!-- end -->` of the page."""

    def filled(match):
        return f"<!-- {match[1]} -->\n{texts[match[1]].strip()}\n<!-- end -->"

    slots = re.compile(r"<!-- ([\w.]+) -->.*?<!-- end -->", re.DOTALL)
    page.write_text(slots.sub(filled, page.read_text("utf-8")), "utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data")
    parser.add_argument(
        "--quick", action="store_true", help="run one case of each, on another seed"
    )
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, metavar="NAME")
    parser.add_argument("--jobs", type=int, default=2, help="the benchmarks to run at once")
    arguments = parser.parse_args()
    names, run = arguments.only or BENCHMARKS, Run(arguments.data.resolve(), arguments.quick)
    results = {}
    with fresh_processes(arguments.jobs) as pool:
        for name, result in zip(names, pool.map(measure, names, [run] * len(names)), strict=True):
            results[name] = result
            print(f"\n## {name}\n{result[0]}", flush=True)
    if not (arguments.quick or arguments.only):
        tables = {name: text for name, (text, _) in results.items()}
        fill(ROOT / "docs/benchmarks.md", tables | {"machine": machine()})
        fill(ROOT / "README.md", {"headlines": headline_table(results)})


if __name__ == "__main__":
    main()
