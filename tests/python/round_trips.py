#!/usr/bin/env python3
"""Has other tools write seeded tables, and checks that an upload gives each back, or refuses it.

    round_trips.py HOWDAH [TABLES]
"""

import csv
import datetime as dt
import json
import os
import random
import subprocess
import sys
import tempfile
from collections import Counter
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.csv
import pyarrow.orc
import pyarrow.parquet

WORDS = ["NA", "007", "1.10", "1e5", "true", 'disc 12"', '"Open', "a,b", "a\tb", "a\nb", " x ", "é東", "C:\\new"]


def moment(choose):
    # Spreadsheets start in 1900, and keep milliseconds.
    return dt.datetime(1900, 3, 1) + dt.timedelta(days=choose.randrange(90_000), milliseconds=choose.randrange(86_400_000))


KINDS = {
    "boolean": (pa.bool_(), lambda choose: choose.random() < 0.5),
    "bigint": (pa.int64(), lambda choose: choose.randrange(-(10**14), 10**14)),
    "double": (pa.float64(), lambda choose: float(f"{choose.uniform(-9, 9):.14f}e{choose.randrange(-20, 20)}")),
    "decimal(12,3)": (pa.decimal128(12, 3), lambda choose: Decimal(choose.randrange(-(10**11), 10**11)).scaleb(-3)),
    "date": (pa.date32(), lambda choose: moment(choose).date()),
    "timestamp": (pa.timestamp("us"), moment),
    "string": (pa.string(), lambda choose: choose.choice(WORDS)),
}


def draw(choose):
    kinds = {f"c{at}": kind for at, kind in enumerate(choose.sample(sorted(KINDS), 5))}
    columns = {"id": pa.array(range(12))}
    for name, kind in kinds.items():
        arrow_type, value = KINDS[kind]
        columns[name] = pa.array([value(choose) if choose.random() < 0.8 else None for _ in range(12)], arrow_type)
    return pa.table(columns), kinds


def rows_of(table):
    return [table.column_names, *(list(row.values()) for row in table.to_pylist())]


def write_delimited(table, file, **dialect):
    with file.open("w", newline="", encoding="utf-8") as out:
        csv.writer(out, **dialect).writerows(rows_of(table))


def write_workbook(table, file):
    book = openpyxl.Workbook()
    for row in rows_of(table):
        book.active.append(row)
    book.save(file)


WRITERS = {
    "python.csv": write_delimited,
    "quoted.csv": lambda table, file: write_delimited(table, file, quoting=csv.QUOTE_ALL),
    "python.tsv": lambda table, file: write_delimited(table, file, delimiter="\t"),
    "arrow.csv": pa.csv.write_csv,
    "python.json": lambda table, file: file.write_text(json.dumps(table.to_pylist(), default=str, indent=1)),
    "arrow.parquet": pa.parquet.write_table,
    "old.parquet": lambda table, file: pa.parquet.write_table(table, file, flavor="spark", version="1.0"),
    "arrow.orc": lambda table, file: pa.orc.write_table(table, file, compression="zlib"),
    "openpyxl.xlsx": write_workbook,
}


def upload(howdah, file, columns):
    """The table, or None if it was refused with a next step."""
    step = {"name": "d", "upload": {"from": file.name, "columns": columns}, "output": "/out"}
    (file.parent / "p.yaml").write_text(json.dumps({"name": "p", "steps": [step]}))
    environment = {**os.environ, "HOWDAH_HOME": str(file.parent / "home")}
    command = [howdah, "run", "p.yaml"]
    done = subprocess.run(command, cwd=file.parent, env=environment, capture_output=True, text=True, check=False)
    if done.returncode == 0:
        return pa.parquet.read_table(file.parent / "home/files/out")
    assert "hint: " in done.stderr and " line " in done.stderr, done.stderr
    return None


def main(howdah, tables="5"):
    read_back = Counter()
    for seed in range(int(tables)):
        table, kinds = draw(random.Random(seed))
        for name, write in WRITERS.items():
            with tempfile.TemporaryDirectory() as folder:
                write(table, Path(folder, name))
                back = upload(howdah, Path(folder, name), kinds)
            if back is not None:
                for row, own in zip(rows_of(back), rows_of(table), strict=True):
                    assert row == own, f"seed {seed}, {name}: {row} is not {own}"
                read_back[name] += 1
    print(read_back)
    assert all(read_back[name] > int(tables) / 2 for name in WRITERS), read_back


if __name__ == "__main__":
    main(*sys.argv[1:])
