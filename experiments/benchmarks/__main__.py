"""Every benchmark, each in a process of its own, as Markdown tables.

python -m experiments.benchmarks [--quick] [--large] [--data FOLDER]
"""

import subprocess
import sys

from experiments.benchmarks.harness import options

USUAL = ("cox", "aft", "screening", "methods", "grid", "metrics", "ingest", "results", "scheduler")
LARGE = ("screening", "methods", "grid", "ingest", "results")

if __name__ == "__main__":
    for topic in LARGE if options().large else (*USUAL, "commands"):
        print(f"\n## {topic}\n\n| Case | daskdr | Peer | Its cost | Ratio | Goal |\n{'|---' * 6}|")
        sys.stdout.flush()
        command = [sys.executable, "-m", f"experiments.benchmarks.{topic}", *sys.argv[1:]]
        subprocess.run(command, check=True)
