"""Run the benchmarks, and write their tables into docs/benchmarks.md and README.md. Linux only.

A run that is quick, or of some benchmarks only, prints its tables and writes nothing.
"""

import argparse
import io
import json
import os
import platform
import re
from contextlib import redirect_stdout
from hashlib import sha256
from importlib import import_module, metadata
from pathlib import Path

from common import Run, fresh_processes, header, row

ROOT = Path(__file__).parents[2]
# Each is a function of a `Run` that prints its tables, and returns its rows for the README, if any.
# The longest are first, so that the processes finish together.
BENCHMARKS = """
    outside.functions studies.curves scaling.chirps tables.small speed.shapes fields.noisy
    simulators.accuracy hard_tables.kinds tables.large studies.designs studies.failure
    outside.velocities uncertainty.coverage uncertainty.varying_noise genetic.searches studies.link
    speed.rows speed.prediction signals.jobs signals.real signals.speed signals.clean speed.loops
    studies.products studies.dependence
""".split()  # noqa: SIM905
HEADLINES = (
    "outside.functions",
    "outside.velocities",
    "tables.small",
    "tables.large",
    "signals.real",
)


def measure(name, run):
    """Return what a benchmark prints and returns. A whole run can resume while no code changes."""
    module, function = name.split(".")
    sources = sorted([*ROOT.glob("sklearn_hdmr/**/*.py"), *Path(__file__).parent.glob("*.py")])
    state = b"".join([machine().encode(), repr(run).encode(), *map(Path.read_bytes, sources)])
    kept = ROOT / "build/benchmarks" / sha256(state).hexdigest()[:12] / f"{name}.json"
    if not kept.exists():
        with redirect_stdout(io.StringIO()) as text:
            headlines = getattr(import_module(module), function)(run)
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps([text.getvalue(), headlines]))
    return json.loads(kept.read_text())


def machine():
    processor = re.search(r"model name\s*: (.*)|$", Path("/proc/cpuinfo").read_text())[1]
    names = "scikit-learn", "numpy", "scipy", "catboost", "openturns", "uqtestfuns"
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in names)
    hardware = f"{os.cpu_count()} cores of {processor or platform.machine()}"
    return f"Measured on {hardware}, with Python {platform.python_version()}, {versions}."


def headline_table(results):
    with redirect_stdout(io.StringIO()) as text:
        header("Our error over the peer's", "Peer", "Geometric mean", "Worst")
        for name in HEADLINES:
            for cells in results[name][1]:
                row(*cells)
    return text.getvalue()


def fill(page, texts):
    """Put each text between the comments `<!-- name -->` and `<!-- end -->` of the page."""

    def filled(match):
        return f"<!-- {match[1]} -->\n\n{texts[match[1]].strip()}\n\n<!-- end -->"

    slots = re.compile(r"<!-- ([\w.]+) -->.*?<!-- end -->", re.DOTALL)
    page.write_text(slots.sub(filled, page.read_text("utf-8")), "utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data")
    parser.add_argument("--quick", action="store_true", help="run a few small cases of each")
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
