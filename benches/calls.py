#!/usr/bin/env python3
"""Times a chain of 300 steps that lie in called files, beside the same chain in one file.

    HOWDAH_BIN=target/release/howdah benches/calls.py

Each step starts `true`. A time is that of `howdah run` on a fresh home, and the median of three.
"""

import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

HOWDAH = str(Path(os.environ.get("HOWDAH_BIN", "target/release/howdah")).absolute())
STEPS = 300
# Each file's count of steps, and what each of those does.
FILES = {
    "flat": (STEPS, {"shell": "true"}),
    "leaf": (10, {"shell": "true"}),
    "middle": (5, {"call": "leaf.yaml"}),
    "nested": (STEPS // 50, {"call": "middle.yaml"}),
}


def seconds(file: Path) -> float:
    with tempfile.TemporaryDirectory() as home:
        start = time.monotonic()
        run = subprocess.run([HOWDAH, "--home", home, "run", file, "--json"], check=True, capture_output=True)
        elapsed = time.monotonic() - start
    steps = json.loads(run.stdout)["steps"]
    if sum(step["kind"] == "shell" and step["state"] == "succeeded" for step in steps) != STEPS:
        raise SystemExit(f"{file.name} did not run {STEPS} steps")
    return elapsed


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, (count, keys) in FILES.items():
            steps = [{"name": f"s{number}", **keys} for number in range(count)]
            Path(folder, f"{name}.yaml").write_text(json.dumps({"name": name, "steps": steps}))
        for name in ["flat", "nested"]:
            median = statistics.median(seconds(Path(folder, f"{name}.yaml")) for _ in range(3))
            print(f"{name}: {median:.2f} s")


if __name__ == "__main__":
    main()
