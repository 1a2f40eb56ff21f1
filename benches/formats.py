#!/usr/bin/env python3
"""Measures the `upload` step.

    formats.py compare HOWDAH FOLDER...   each Parquet and ORC file, beside pyarrow
    formats.py speed HOWDAH [HOWDAH]...   a clean 1 GiB CSV file, with each binary in turn
"""

import argparse
import json
import math
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet

GIB = 1 << 30
NANOS = {"s": 10**9, "ms": 10**6, "us": 1000, "ns": 1}


def upload(howdah: str, file: Path, work: Path) -> tuple[str | None, float, int]:
    """Its error if it failed, its seconds, and its peak memory in MiB."""
    step = {"name": "d", "upload": str(file.resolve()), "output": "/out"}
    (work / "p.yaml").write_text(json.dumps({"name": "p", "steps": [step]}))
    environment = {**os.environ, "HOWDAH_HOME": str(work / "home")}
    with (work / "log").open("w") as log:
        start = time.monotonic()
        process = subprocess.Popen([howdah, "run", "p.yaml"], cwd=work, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    said = (work / "log").read_text()
    if "panicked" in said:
        sys.exit(f"{file}: {said}")
    errors = [re.sub(r"/\S+/", "", line) for line in said.splitlines() if line.startswith("error")]
    return (errors or [said])[0] if status else None, time.monotonic() - start, usage.ru_maxrss >> 10


def plain(value: pa.Scalar) -> Any:
    """What a value is, whichever type holds it."""
    kind = value.type
    if not value.is_valid:
        return None
    if pa.types.is_timestamp(kind):
        return ("nanoseconds", value.value * NANOS[kind.unit])
    if pa.types.is_date32(kind):
        return ("days", value.value)
    if pa.types.is_struct(kind):
        return [plain(field) for field in value.values()]
    if pa.types.is_map(kind):
        return [plain(entry) for entry in value.values]
    if pa.types.is_nested(kind):
        return [plain(item) for item in value.values]
    own = value.as_py()
    return "NaN" if pa.types.is_floating(kind) and math.isnan(own) else own


def difference(ours: pa.Table, theirs: pa.Table) -> str | None:
    if ours.shape != theirs.shape:
        return f"{ours.shape} rows and columns, not {theirs.shape}"
    for name, one, other in zip(ours.column_names, ours.columns, theirs.columns, strict=True):
        if one.equals(other):
            continue
        for row, pair in enumerate(zip(map(plain, one), map(plain, other), strict=True), 1):
            if pair[0] != pair[1]:
                return f"row {row} of {name} is {pair[0]}, not {pair[1]}"
    return None


def judge(howdah: str, file: Path) -> tuple[str, str]:
    with tempfile.TemporaryDirectory() as work:
        error, *_ = upload(howdah, file, Path(work))
        if error:
            return "refused", error
        ours = pa.parquet.read_table(Path(work, "home/files/out"))
    try:
        theirs = pa.orc.read_table(file) if file.suffix == ".orc" else pa.parquet.read_table(file)
    except (pa.ArrowException, OSError) as error:
        return "read, though pyarrow cannot", str(error)
    differs = difference(ours, theirs)
    return ("different", differs) if differs else ("same", "")


def compare(howdah: str, folders: list[str]) -> None:
    for folder in folders:
        outcomes: Counter[str] = Counter()
        for file in sorted(path for path in Path(folder).iterdir() if path.suffix in (".parquet", ".orc")):
            outcome, detail = judge(howdah, file)
            outcomes[outcome] += 1
            if outcome != "same":
                print(f"{file.name}: {outcome}: {detail[:200]}", flush=True)
        print(folder, dict(outcomes))


def write_csv(file: Path) -> None:
    choose = random.Random(1)
    cities = ["Oslo", "Lima", "Cairo", "Osaka", '"Washington, D.C."']
    with file.open("w") as out:
        out.write("id,day,seen,city,quantity,price,ratio,note\n")
        number = 0
        while out.tell() < GIB:
            for number in range(number + 1, number + 100_001):  # noqa: B020
                day = f"2024-{choose.randint(1, 12):02}-{choose.randint(1, 28):02}"
                clock = f"{choose.randrange(24):02}:{choose.randrange(60):02}:{choose.randrange(60):02}"
                numbers = f"{choose.randrange(100)},{choose.randrange(10**5) / 100:.2f},{choose.random()}"
                out.write(f"{number},{day},{day} {clock},{choose.choice(cities)},{numbers},order {number:x}\n")


def speed(binaries: list[str], rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "orders.csv")
        write_csv(file)
        runs: dict[str, list[tuple[float, int]]] = {binary: [] for binary in binaries}
        for binary in binaries * rounds:
            with tempfile.TemporaryDirectory() as work:
                error, seconds, memory = upload(binary, file, Path(work))
            if error:
                sys.exit(error)
            runs[binary].append((seconds, memory))
    for binary, results in runs.items():
        times, memories = zip(*results, strict=True)
        spread = f"{min(times):.1f} to {max(times):.1f}"
        print(f"{binary}: {statistics.median(times):.1f} s ({spread}), {max(memories)} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["compare", "speed"])
    parser.add_argument("howdah")
    parser.add_argument("more", nargs="*")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if options.action == "compare":
        compare(options.howdah, options.more)
    else:
        speed([options.howdah, *options.more], options.rounds)


if __name__ == "__main__":
    main()
