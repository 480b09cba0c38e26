"""Puts a built server under kills, crowds, long use and excess, on loopback, and prints what it measured.

From the checkout: scripts/with-postgres.sh python3 -m scripts.soak target/release/ear-server
"""

import argparse
import json
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from . import batches, crowd, endurance, exhaustion, kills, limits, scaling
from .servers import Bench, Unmet

CHECKS = {
    "kills-sqlite": kills.on_sqlite,
    "kills-postgres": kills.on_postgres,
    "batches-sqlite": batches.on_sqlite,
    "batches-postgres": batches.on_postgres,
    "crowd": crowd.run,
    "endurance": endurance.run,
    "full-disk": exhaustion.full_disk,
    "idle": exhaustion.idle,
    "flood": exhaustion.flood,
    "limits": limits.run,
    "scaling": scaling.run,
}
TINY = Path(__file__).parents[2] / "tests/clients/tiny.py"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="ear-server")
    parser.add_argument("--only", action="append", choices=CHECKS, help="this check alone; may be repeated")
    parser.add_argument("--share", type=float, default=1, help="of the 50 kills, 200 clients and 2,000 answers")
    options, all_met = parser.parse_args(), True
    for name in options.only or CHECKS:
        with tempfile.TemporaryDirectory() as folder, ExitStack() as cleanup:
            model = Path(folder, "model")
            subprocess.run([sys.executable, TINY, model], check=True)
            try:
                result = CHECKS[name](Bench(options.binary.resolve(), model, Path(folder), cleanup), options.share)
            except Unmet as unmet:
                result, all_met = {"unmet": str(unmet)}, False
        print(json.dumps({"check": name, **result}), flush=True)
    sys.exit(0 if all_met else 1)


if __name__ == "__main__":
    main()
