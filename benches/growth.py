#!/usr/bin/env python3
"""Runs each main operation at its usual size and at ten times that, and prints how its costs grow.

    HOWDAH_BIN=target/release/howdah benches/growth.py [--scale X] [--rounds N] [CASE...]

Each size gets a fresh home and daemon, and its result is checked. The figures cover the command, the
daemon and every process below them. The exit status is 1 if one grows more than 13 times, or if a
case fails. It needs Linux.
"""

import argparse
import ctypes
import json
import os
import resource
import subprocess
import tempfile
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any

FACTOR = 10
MOST_GROWTH = 13
COMMAND_SECONDS = 120
SAMPLE_SECONDS = 0.02
PR_SET_CHILD_SUBREAPER = 36
PF_FORKNOEXEC = 0x40
KIB = 1024
LINES = 8
ROWS = 200


class Failed(Exception):
    """An operation did not end well, or gave a wrong result."""


def expect(found: object, wanted: object) -> None:
    if found != wanted:
        raise Failed(f"expected {wanted!s:.200}, but found {found!s:.200}")


def descendants(pid: int) -> list[int]:
    children: list[int] = []
    with suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with suppress(OSError), open(f"/proc/{pid}/task/{thread}/children") as file:
                children += map(int, file.read().split())
    return children + [below for child in children for below in descendants(child)]


def stat_fields(pid: int) -> list[str]:
    """Those after the name, so proc(5)'s field N is at N - 3."""
    return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()


def cpu_of(pid: int) -> float:
    """The seconds that a process has used, with the children that it has waited for."""
    fields = stat_fields(pid)
    children = (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
    # The id that clock_getcpuclockid(3) gives. That clock is far finer than the ticks in /proc.
    return time.clock_gettime(~pid << 3 | 2) + children


def cpu_seconds() -> float:
    """All that the processes below this one have used, whether or not they have ended."""
    while True:
        pids = descendants(os.getpid())
        with suppress(OSError):
            living = sum(map(cpu_of, pids))
            # One that ended in between may have been counted twice.
            if pids == descendants(os.getpid()):
                ended = resource.getrusage(resource.RUSAGE_CHILDREN)
                return living + ended.ru_utime + ended.ru_stime


def memory_mib() -> float:
    """The peaks of the living processes, without mapped files: the binary's pages would hide growth."""
    kib = 0
    for pid in descendants(os.getpid()):
        with suppress(OSError, IndexError):
            # Until its exec, a child shows its parent's memory.
            if int(stat_fields(pid)[6]) & PF_FORKNOEXEC:
                continue
            status = Path(f"/proc/{pid}/status").read_text()
            peak, mapped = (int(status.split(key)[1].split()[0]) for key in ["VmHWM:", "RssFile:"])
            kib += peak - mapped
    return kib / KIB


@dataclass
class Cost:
    wall: float
    cpu: float
    mib: float


class Howdah:
    """A home with its daemon, and a working folder beside it."""

    cost: Cost

    def __init__(self, folder: Path) -> None:
        self.folder, self.home = folder, folder / "home"
        self.command = [os.path.abspath(os.environ["HOWDAH_BIN"]), "--home", str(self.home)]
        self.start()

    def start(self) -> None:
        endpoints, log = self.home / "endpoints.json", self.folder / "daemon.log"
        endpoints.unlink(missing_ok=True)
        ports = [f"--{name}-listen=127.0.0.1:0" for name in ("thrift", "http", "web")]
        with log.open("a") as out:
            self.daemon = subprocess.Popen([*self.command, "serve", *ports], stdout=out, stderr=out)
        while not endpoints.exists():
            if self.daemon.poll() is not None:
                raise SystemExit(f"howdah serve did not start:\n{log.read_text()[-4000:]}")
            time.sleep(0.02)
        self.url = json.loads(endpoints.read_text())["web"]
        self.token = (self.home / "token").read_text().strip()

    def stop(self) -> None:
        self.daemon.terminate()
        try:
            self.daemon.wait(30)
        except subprocess.TimeoutExpired:
            self.daemon.kill()
            self.daemon.wait()

    @contextmanager
    def measured(self) -> Iterator[None]:
        """Restarts the daemon first, so that the memory of the preparations does not count."""
        self.stop()
        self.start()
        samples, done = [memory_mib()], threading.Event()

        def sample() -> None:
            while not done.wait(SAMPLE_SECONDS):
                samples.append(memory_mib())

        sampler = threading.Thread(target=sample)
        cpu, start = cpu_seconds(), time.monotonic()
        sampler.start()
        try:
            yield
            wall = time.monotonic() - start
        finally:
            done.set()
            sampler.join()
        self.cost = Cost(wall, cpu_seconds() - cpu, max(*samples, memory_mib()))

    def __call__(self, *arguments: str) -> str:
        command = [*self.command, *arguments]
        try:
            ended = subprocess.run(
                command, cwd=self.folder, capture_output=True, text=True, timeout=COMMAND_SECONDS, check=False
            )
        except subprocess.TimeoutExpired:
            raise Failed(f"`howdah {arguments[0]}` took over {COMMAND_SECONDS} s") from None
        if ended.returncode:
            raise Failed(f"`howdah {arguments[0]}` failed: {(ended.stdout + ended.stderr)[-500:]}")
        return ended.stdout

    def call(self, path: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {self.token}"}
        request = urllib.request.Request(f"{self.url}/api/v1/{path}", data, headers)
        try:
            with urllib.request.urlopen(request, timeout=COMMAND_SECONDS) as answer:
                return json.load(answer)
        except urllib.error.HTTPError as refusal:
            raise Failed(f"{path} was refused: {refusal.read()[:500]!r}") from None

    def write(self, name: str, text: str) -> str:
        (self.folder / name).write_text(text)
        return name

    def store(self, path: str, text: str) -> None:
        """Writes straight into the store, where the file is the admin's, as is the token in use."""
        file = self.home / f"files{path}"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)

    def sql(self, script: str) -> list[list[str]]:
        printed = self("sql", "--silent", "--file", self.write("script.sql", script))
        return [line.split("\t") for line in printed.splitlines()]

    def pipeline(self, steps: list[dict[str, Any]], **keys: object) -> str:
        return self.write("pipeline.yaml", json.dumps({"name": "grown", "steps": steps, **keys}))

    def count_files(self, path: str) -> int:
        return int(self("fs", "count", path).split()[1])


@dataclass
class Case:
    usual: int
    unit: str
    work: Callable[[Howdah, int], None]


CASES: dict[str, Case] = {}


def case(usual: int, unit: str) -> Callable[[Callable[[Howdah, int], None]], None]:
    def add(work: Callable[[Howdah, int], None]) -> None:
        CASES[work.__name__.replace("_", "-")] = Case(usual, unit, work)

    return add


def store_files(howdah: Howdah, count: int) -> list[str]:
    paths = [f"/data/part-{at:07}" for at in range(count)]
    for at, path in enumerate(paths):
        howdah.store(path, f"{at}\n")
    return paths


@case(4000, "files")
def files_ls(howdah: Howdah, count: int) -> None:
    paths = store_files(howdah, count)
    with howdah.measured():
        listed = howdah("fs", "ls", "-C", "/data")
    expect(listed.split(), paths)


@case(4000, "files")
def files_glob(howdah: Howdah, count: int) -> None:
    paths = store_files(howdah, count)
    with howdah.measured():
        listed = howdah("fs", "ls", "-C", "/data/part-*[05]")
    expect(listed.split(), paths[::5])


@case(2000, "files")
def files_sql(howdah: Howdah, count: int) -> None:
    store_files(howdah, count)
    howdah.sql("CREATE EXTERNAL TABLE t (n INT) LOCATION '/data'")
    with howdah.measured():
        rows = howdah.sql("SELECT sum(n) FROM t")
    expect(rows, [[str(sum(range(count)))]])


@case(400, "files")
def files_copy(howdah: Howdah, count: int) -> None:
    store_files(howdah, count)
    with howdah.measured():
        howdah("fs", "cp", "/data", "/copy")
    expect(howdah.count_files("/copy"), count)


@case(200, "files")
def files_delete(howdah: Howdah, count: int) -> None:
    store_files(howdah, count)
    with howdah.measured():
        howdah("fs", "rm", "/data/*")
    expect(howdah.count_files("/data"), 0)


def prepare_partitions(howdah: Howdah, count: int) -> str:
    """Returns the statement that fills a table with that many partitions, of ten rows each."""
    howdah.store("/data/rows", "".join(f"{at}\n" for at in range(count * 10)))
    howdah.sql(
        """CREATE EXTERNAL TABLE source (n INT) LOCATION '/data';
        CREATE TABLE t (n INT) PARTITIONED BY (p INT) STORED AS PARQUET"""
    )
    return f"""SET hive.exec.dynamic.partition.mode=nonstrict;
        INSERT OVERWRITE TABLE t PARTITION (p) SELECT n, n % {count} FROM source"""


def check_partitions(howdah: Howdah, count: int) -> None:
    rows = howdah.sql("SELECT count(DISTINCT p), sum(n) FROM t")
    expect(rows, [[str(count), str(sum(range(count * 10)))]])


@case(200, "partitions")
def partitions_insert(howdah: Howdah, count: int) -> None:
    insert = prepare_partitions(howdah, count)
    with howdah.measured():
        howdah.sql(insert)
    check_partitions(howdah, count)


@case(200, "partitions")
def partitions_overwrite(howdah: Howdah, count: int) -> None:
    insert = prepare_partitions(howdah, count)
    howdah.sql(insert)
    with howdah.measured():
        howdah.sql(insert)
    check_partitions(howdah, count)


@case(200, "partitions")
def partitions_query(howdah: Howdah, count: int) -> None:
    howdah.sql(prepare_partitions(howdah, count))
    with howdah.measured():
        check_partitions(howdah, count)


def long_lines(kib: int, separator: str) -> str:
    return "".join(f"{at}{separator}{'x' * (kib * KIB)}\n" for at in range(LINES))


def upload(howdah: Howdah, text: str, query: str) -> list[list[str]]:
    """Measures the upload of a CSV file, and returns what a query then finds in it as `t`."""
    steps = [{"name": "t", "upload": howdah.write("data.csv", text)}]
    with howdah.measured():
        howdah("run", howdah.pipeline(steps))
    howdah("run", howdah.pipeline([*steps, {"name": "keep", "sql": f"CREATE TABLE found AS {query}"}]))
    return howdah.sql("SELECT * FROM found")


@case(1024, "KiB a line")
def line_upload(howdah: Howdah, kib: int) -> None:
    rows = upload(howdah, "id,body\n" + long_lines(kib, ","), "SELECT sum(length(body)) AS n FROM t")
    expect(rows, [[str(LINES * kib * KIB)]])


@case(1024, "KiB a line")
def line_sql(howdah: Howdah, kib: int) -> None:
    howdah.store("/data/lines", long_lines(kib, "\x01"))
    howdah.sql("CREATE EXTERNAL TABLE t (id INT, body STRING) LOCATION '/data'")
    with howdah.measured():
        rows = howdah.sql("SELECT sum(length(body)) FROM t")
    expect(rows, [[str(LINES * kib * KIB)]])


@case(1024, "KiB a line")
def line_mapreduce(howdah: Howdah, kib: int) -> None:
    text = long_lines(kib, "\t")
    howdah.store("/data/lines", text)
    with howdah.measured():
        howdah("job", "streaming", "-input", "/data", "-output", "/out", "-mapper", "cat", "-reducer", "cat")
    expect(howdah("fs", "cat", "/out/part-*"), text)


def wide_rows(columns: int) -> str:
    return "".join(",".join(str(row + at) for at in range(columns)) + "\n" for row in range(ROWS))


def last_column_sum(columns: int) -> list[list[str]]:
    return [[str(sum(row + columns - 1 for row in range(ROWS)))]]


def create_wide_table(howdah: Howdah, columns: int) -> str:
    """Returns the columns' declarations."""
    declared = ", ".join(f"c{at} INT" for at in range(columns))
    howdah.store("/data/rows", wide_rows(columns))
    layout = "ROW FORMAT DELIMITED FIELDS TERMINATED BY ','"
    howdah.sql(f"CREATE EXTERNAL TABLE t ({declared}) {layout} LOCATION '/data'")
    return declared


@case(400, "columns")
def columns_upload(howdah: Howdah, count: int) -> None:
    header = ",".join(f"c{at}" for at in range(count))
    rows = upload(howdah, f"{header}\n{wide_rows(count)}", f"SELECT sum(c{count - 1}) AS n FROM t")
    expect(rows, last_column_sum(count))


@case(400, "columns")
def columns_query(howdah: Howdah, count: int) -> None:
    create_wide_table(howdah, count)
    with howdah.measured():
        rows = howdah.sql("SELECT * FROM t ORDER BY c0")
    expect(rows, [line.split(",") for line in wide_rows(count).splitlines()])


@case(400, "columns")
def columns_aggregate(howdah: Howdah, count: int) -> None:
    create_wide_table(howdah, count)
    with howdah.measured():
        rows = howdah.sql(f"SELECT {', '.join(f'min(c{at} + 1)' for at in range(count))} FROM t")
    expect(rows, [[str(at + 1) for at in range(count)]])


@case(400, "columns")
def columns_insert(howdah: Howdah, count: int) -> None:
    howdah.sql(f"CREATE TABLE copied ({create_wide_table(howdah, count)}) STORED AS PARQUET")
    with howdah.measured():
        howdah.sql("INSERT INTO copied SELECT * FROM t")
    expect(howdah.sql(f"SELECT sum(c{count - 1}) FROM copied"), last_column_sum(count))


def touch(name: str, file: str) -> dict[str, Any]:
    """The cheapest step that leaves a trace, so that the scheduler's own work shows."""
    return {"name": name, "fs": [{"touch": f"/made/{file}"}]}


def chain(count: int) -> list[dict[str, Any]]:
    return [touch(f"s{at}", str(at)) for at in range(count)]


def run_and_count(howdah: Howdah, file: str, count: int) -> None:
    with howdah.measured():
        howdah("run", file)
    expect(howdah.count_files("/made"), count)


@case(300, "steps")
def steps_apply(howdah: Howdah, count: int) -> None:
    """Each step reads the result of the one before."""
    steps = [{"name": f"s{at + 1}", "sql": f"SELECT n + 1 AS n FROM s{at}"} for at in range(count - 1)]
    file = howdah.pipeline([{"name": "s0", "sql": "SELECT 1 AS n"}, *steps])
    with howdah.measured():
        howdah("pipeline", "apply", file)
    expect(f"FROM s{count - 2}" in howdah("pipeline", "show", "grown"), True)


@case(150, "steps")
def steps_apply_publish(howdah: Howdah, count: int) -> None:
    """Many results, each made, verified and published."""
    steps: list[dict[str, Any]] = []
    for at in range(count // 3 + 1):
        sink = {"kv": {"name": f"r{at}", "key": "n"}}
        steps += [
            {"name": f"s{at}", "sql": "SELECT 1 AS n", "output": f"/out/{at}"},
            {"name": f"v{at}", "verify": {"data": f"s{at}", "unique": ["n"]}},
            {"name": f"p{at}", "publish": {"data": f"s{at}", "to": [sink]}},
        ]
    file = howdah.pipeline(steps[:count])
    with howdah.measured():
        howdah("pipeline", "apply", file)
    expect(json.dumps(steps[count - 1]) in howdah("pipeline", "show", "grown"), True)


@case(200, "steps")
def steps_chain(howdah: Howdah, count: int) -> None:
    run_and_count(howdah, howdah.pipeline(chain(count)), count)


@case(100, "steps")
def steps_fan(howdah: Howdah, count: int) -> None:
    run_and_count(howdah, howdah.pipeline([{**step, "needs": []} for step in chain(count)]), count)


@case(100, "items")
def items_run(howdah: Howdah, count: int) -> None:
    step = {**touch("each", "{{ item }}"), "for_each": list(range(count))}
    run_and_count(howdah, howdah.pipeline([step]), count)


@case(100, "items")
def items_gather(howdah: Howdah, count: int) -> None:
    """A later step reads the rows of all the items."""
    each = {"name": "each", "for_each": list(range(count)), "sql": "SELECT {{ item }} AS n"}
    keep = {"name": "keep", "sql": "CREATE TABLE found AS SELECT sum(n) AS n FROM `each`"}
    with howdah.measured():
        howdah("run", howdah.pipeline([each, keep]))
    expect(howdah.sql("SELECT * FROM found"), [[str(sum(range(count)))]])


def apply_daily(howdah: Howdah, step: dict[str, Any], slots: int) -> list[str]:
    """Returns the command that backfills that many slots."""
    howdah("pipeline", "apply", "--paused", howdah.pipeline([step], schedule={"cron": "@daily"}))
    last = date(2020, 1, 1)
    return ["pipeline", "backfill", "grown", f"--from={last - timedelta(days=slots - 1)}", f"--to={last}"]


@case(1000, "slots")
def slots_plan(howdah: Howdah, count: int) -> None:
    backfill = apply_daily(howdah, touch("day", "{{ run.date }}"), count)
    with howdah.measured():
        plan = howdah(*backfill, "--dry-run", "--json")
    expect(len(json.loads(plan)), count)


@case(100, "slots")
def slots_backfill(howdah: Howdah, count: int) -> None:
    backfill = apply_daily(howdah, touch("day", "{{ run.date }}"), count)
    with howdah.measured():
        howdah(*backfill, "--concurrency=4", "--wait")
    expect(howdah.count_files("/made"), count)


@case(100, "slots")
def slots_list(howdah: Howdah, count: int) -> None:
    howdah(*apply_daily(howdah, touch("day", "{{ run.date }}"), count), "--concurrency=16", "--wait")
    with howdah.measured():
        runs = howdah("status", "--pipeline=grown", f"--limit={count}", "--json")
    expect([run["state"] for run in json.loads(runs)], ["succeeded"] * count)


@case(100, "versions")
def versions_apply(howdah: Howdah, count: int) -> None:
    with howdah.measured():
        for version in range(count):
            source = json.dumps({"name": "grown", "steps": [touch("only", str(version))]})
            howdah.call("pipelines", {"bundle": {"source": source}})
        shown = howdah.call("pipelines/grown")
    expect(shown["version"], count)


@case(20, "versions")
def versions_publish(howdah: Howdah, count: int) -> None:
    """Every version is kept."""
    howdah.store("/data/rows", "word\n")
    publish = {"data": "/data", "keep": count, "to": [{"kv": {"name": "words", "key": "line"}}]}
    backfill = apply_daily(howdah, {"name": "serve", "publish": publish}, count)
    with howdah.measured():
        howdah(*backfill, "--wait")
        versions = howdah("result", "versions", "words", "--json")
    expect(len(json.loads(versions)), count)


def least_cost(work: Callable[[Howdah, int], None], size: int, rounds: int) -> Cost:
    """The least of each figure, since other work on the machine can only add to it."""
    costs = []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory(prefix="howdah-bench-") as folder:
            howdah = Howdah(Path(folder))
            try:
                work(howdah, size)
            finally:
                howdah.stop()
            costs.append(howdah.cost)
    return Cost(min(c.wall for c in costs), min(c.cpu for c in costs), min(c.mib for c in costs))


def compare(name: str, scale: float, rounds: int) -> bool:
    """Prints a case's row, and returns whether it met the target."""
    case = CASES[name]
    size = max(2, round(case.usual * scale))
    cells = [f"`{name}`", f"{size:,} → {size * FACTOR:,} {case.unit}"]
    try:
        usual, large = (least_cost(case.work, each, rounds) for each in [size, size * FACTOR])
    except Failed as failure:
        print(f"| {' | '.join(cells)} | **Failed**: {' '.join(str(failure).split())} |", flush=True)
        return False
    figures = [(usual.wall, large.wall, 2), (usual.cpu, large.cpu, 2), (usual.mib, large.mib, 0)]
    met = True
    for before, after, places in figures:
        growth = f"{after / before:.1f}×"
        if after / before > MOST_GROWTH:
            growth, met = f"**{growth}**", False
        cells += [f"{before:.{places}f} → {after:.{places}f}", growth]
    print(f"| {' | '.join(cells)} |", flush=True)
    return met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    listed = "\n".join(f"  {name}" for name in CASES)
    parser.add_argument(
        "cases", nargs="*", metavar="CASE", help=f"one of these, or its first word:\n{listed}"
    )
    parser.add_argument("--scale", type=float, default=1, help="multiplies the sizes; 0.02 tries the script")
    parser.add_argument("--rounds", type=int, default=1, help="takes the least figures of this many runs")
    options = parser.parse_args()
    chosen = [] if options.cases else list(CASES)
    for word in options.cases:
        named = [name for name in CASES if word in (name, name.split("-")[0])]
        if not named:
            parser.error(f"there is no case `{word}`")
        chosen += named
    # Orphans then stay below this process, where they are counted.
    if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise SystemExit("this process cannot adopt orphans")
    if not Path("/proc/thread-self/children").exists():
        raise SystemExit("this kernel does not list a process's children (CONFIG_PROC_CHILDREN)")
    print("| Case | Size | Wall time, s | Growth | CPU time, s | Growth | Peak memory, MiB | Growth |")
    print("|---|---|--:|--:|--:|--:|--:|--:|", flush=True)
    met = [compare(name, options.scale, options.rounds) for name in chosen]
    raise SystemExit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
