#!/usr/bin/env python3
"""Times a publish beside each service's own bulk loader, and measures its memory at ten times the rows.

    tests/services/services install
    HOWDAH_BIN=target/release/howdah benches/sinks.py [--quick] [redis postgres opensearch kv index file hive]

Howdah's time is a whole `howdah run`, which reads Parquet, loads, commits and switches. Each loader is
given a file that is prepared beforehand, with the same rows. The services are started afresh.

The two sinks that read a version back say what that costs. For `file` the time is from Howdah's log.
For `hive`, on the embedded catalog, the peer is a plain INSERT of the same rows into the same table.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

SERVICES = Path(__file__).resolve().parents[1] / "tests/services/services"
REPEATS = 3
BULK_ROWS = 5000
BULKS_AT_ONCE = 3

SINKS: dict[str, dict[str, dict[str, object]]] = {
    "redis": {"kv": {"key": "id", "connection": "service"}},
    "postgres": {"table": {"key": "id", "connection": "service"}},
    "opensearch": {"index": {"id": "id", "text": "title", "connection": "service"}},
    "kv": {"kv": {"key": "id"}},
    "index": {"index": {"id": "id", "text": "title"}},
    "file": {"file": {"path": "/exports/rows.csv"}},
    "hive": {"hive": {"table": "served", "partition": {"part": "published"}}},
}


def rows(count: int) -> Iterator[dict[str, Any]]:
    for at in range(count):
        # A prime stride, so that the keys do not come in order.
        key = at * 7919 % count
        title = f"item {key % 9973} of lot {key % 101}"
        yield {"id": key, "title": title, "total": key * 31 % 100_000, "price": key % 1000 + 0.25}


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def write_csv(path: Path, count: int) -> None:
    with path.open("w") as file:
        file.write("id,title,total,price\n")
        file.writelines(",".join(map(str, row.values())) + "\n" for row in rows(count))


def seconds_of(work: Callable[[], object]) -> float:
    start = time.monotonic()
    work()
    return time.monotonic() - start


def output_of(*command: str | Path, **options: Any) -> str:
    return str(subprocess.check_output(command, text=True, **options)).strip()


class Loader:
    """A service's own way to load rows."""

    title = ""

    def __init__(self, url: str, folder: Path, count: int) -> None:
        self.url, self.folder, self.count = url, folder, count
        self.prepare()

    def prepare(self) -> None:
        raise NotImplementedError

    def load(self) -> None:
        raise NotImplementedError

    def take(self, name: str) -> int:
        """Counts the rows under a name, and then removes everything."""
        raise NotImplementedError


class RedisPipe(Loader):
    title = "`redis-cli --pipe`"

    def cli(self, *words: str, **options: Any) -> str:
        url = self.url.replace("://:", "://default:")
        return output_of("redis-cli", "--no-auth-warning", "-u", url, *words, **options)

    def prepare(self) -> None:
        with (self.folder / "commands").open("w", newline="") as file:
            for row in rows(self.count):
                words = ["HSET", "peer", str(row["id"]), compact(row)]
                file.write("*4\r\n" + "".join(f"${len(word)}\r\n{word}\r\n" for word in words))

    def load(self) -> None:
        with (self.folder / "commands").open() as commands:
            self.cli("--pipe", stdin=commands)

    def take(self, name: str) -> int:
        count = int(self.cli("HLEN", name))
        self.cli("FLUSHALL")
        return count


class PsqlCopy(Loader):
    title = r"`psql`'s `\copy`"

    def psql(self, *statements: str) -> str:
        flags = [f"--command={statement}" for statement in statements]
        return output_of("psql", "-XqAt1", "--set=ON_ERROR_STOP=1", self.url, *flags)

    def prepare(self) -> None:
        write_csv(self.folder / "peer.csv", self.count)

    def load(self) -> None:
        self.psql(
            "CREATE TABLE peer (id bigint, title text, total bigint, price double precision)",
            rf"\copy peer FROM '{self.folder}/peer.csv' (FORMAT csv, HEADER)",
            "ALTER TABLE peer ADD PRIMARY KEY (id)",
        )

    def take(self, name: str) -> int:
        count = f"SELECT count(*) FROM {name}"
        quiet = "SET client_min_messages = warning"
        return int(self.psql(count, quiet, "DROP SCHEMA public CASCADE", "CREATE SCHEMA public"))


class BulkLoad(Loader):
    title = "Prepared `_bulk` requests"

    def call(self, method: str, path: str, body: bytes | None = None) -> Any:
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"{self.url}/{path}", body, headers, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
            return json.load(answer)

    def prepare(self) -> None:
        lines = (f'{{"index":{{"_id":"{row["id"]}"}}}}\n{compact(row)}\n' for row in rows(self.count))
        self.bodies: list[Path] = []
        while body := "".join(islice(lines, BULK_ROWS)):
            self.bodies.append(self.folder / f"bulk-{len(self.bodies)}")
            self.bodies[-1].write_text(body)

    def load(self) -> None:
        types = {"id": "long", "title": "text", "total": "long", "price": "double"}
        fields = {name: {"type": kind} for name, kind in types.items()}
        self.call("PUT", "peer", compact({"mappings": {"properties": fields}}).encode())
        path = "peer/_bulk?filter_path=errors"
        with ThreadPoolExecutor(BULKS_AT_ONCE) as senders:
            list(senders.map(lambda body: self.call("POST", path, body.read_bytes()), self.bodies))
        self.call("POST", "peer/_refresh")

    def take(self, name: str) -> int:
        count = int(self.call("GET", f"{name}/_count")["count"])
        self.call("DELETE", f"{name}*")
        return count


LOADERS: dict[str, type[Loader]] = {"redis": RedisPipe, "postgres": PsqlCopy, "opensearch": BulkLoad}


class Howdah:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.log = ""
        (folder / "home").mkdir()

    def run(self, step: dict[str, object]) -> tuple[float, float]:
        """Gives the seconds, and the peak MiB of the one process that is gateway and scheduler."""
        file = self.folder / "pipeline.yaml"
        file.write_text(json.dumps({"name": "bench", "steps": [{"name": "only", **step}]}))
        command = [os.environ["HOWDAH_BIN"], "run", str(file), "--home", str(self.folder / "home")]
        env = {**os.environ, "HOWDAH_LOG": "warn,howdah_export=debug"}
        with tempfile.TemporaryFile() as log:
            start = time.monotonic()
            _, status, usage = os.wait4(subprocess.Popen(command, stdout=log, stderr=log, env=env).pid, 0)
            seconds = time.monotonic() - start
            log.seek(0)
            self.log = log.read().decode()
            if status:
                raise SystemExit(self.log)
        return seconds, usage.ru_maxrss / 1024

    def upload(self, count: int) -> None:
        write_csv(self.folder / "rows.csv", count)
        self.run({"upload": "rows.csv", "output": f"/rows/{count}"})

    def connect(self, url: str) -> None:
        (self.folder / "home/howdah.toml").write_text(f"[connections.service]\nurl = '{url}'\n")

    def publish(self, sink: str, count: int) -> tuple[float, float]:
        to = [{kind: {"name": f"to_{sink}", **keys}} for kind, keys in SINKS[sink].items()]
        return self.run({"publish": {"data": f"/rows/{count}", "to": to, "keep": 1}})


@contextmanager
def service(name: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory(prefix="howdah-bench-") as folder:
        env = {**os.environ, "HOWDAH_TEST_SERVICES_DIR": folder}
        try:
            output_of(SERVICES, "start", name, env=env)
            yield re.findall("_URL='(.*)'", output_of(SERVICES, "env", name, env=env))[0]
        finally:
            output_of(SERVICES, "stop", name, env=env)


def check(loader: Loader, name: str, expected: int) -> None:
    if (found := loader.take(name)) != expected:
        raise SystemExit(f"{name} holds {found} of {expected} rows")


def measure_embedded(howdah: Howdah, sink: str, count: int) -> list[str]:
    columns = "(id BIGINT, title STRING, total BIGINT, price DOUBLE)"
    if sink == "hive":
        howdah.run({"sql": f"""
            CREATE EXTERNAL TABLE source {columns} STORED AS PARQUET LOCATION '/rows/{count}';
            CREATE EXTERNAL TABLE served {columns} PARTITIONED BY (part STRING) STORED AS PARQUET"""})
    insert = "INSERT OVERWRITE TABLE served PARTITION (part='plain') SELECT * FROM source"
    ours: list[float] = []
    others: list[float] = []
    for _ in range(REPEATS):
        ours.append(howdah.publish(sink, count)[0])
        others += map(float, re.findall(r"read back in ([\d.]+) s", howdah.log))
        if sink == "hive":
            others.append(howdah.run({"sql": insert})[0])
    title = {"file": "Of which reading back", "hive": "A plain `INSERT`"}.get(sink, "")
    other = f"{statistics.median(others):.2f} s" if title else ""
    peak = howdah.publish(sink, count * 10)[1]
    return [f"{statistics.median(ours):.2f} s", title, other, "", f"{peak:.0f} MiB"]


def measure(howdah: Howdah, sink: str, count: int) -> list[str]:
    if sink not in LOADERS:
        return measure_embedded(howdah, sink, count)
    with service(sink) as url:
        howdah.connect(url)
        loader = LOADERS[sink](url, howdah.folder, count)
        ours, theirs = [], []
        # They take turns, after a round that only warms the service up.
        for _ in range(1 + REPEATS):
            theirs.append(seconds_of(loader.load))
            check(loader, "peer", count)
            ours.append(howdah.publish(sink, count)[0])
            check(loader, f"to_{sink}", count)
        _, peak = howdah.publish(sink, count * 10)
        check(loader, f"to_{sink}", count * 10)
    own, peer = statistics.median(ours[1:]), statistics.median(theirs[1:])
    return [f"{own:.2f} s", loader.title, f"{peer:.2f} s", f"{peer / own:.2f}×", f"{peak:.0f} MiB"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sinks", nargs="*", default=list(SINKS), help=", ".join(SINKS))
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to try the script")
    options = parser.parse_args()
    if unknown := set(options.sinks) - set(SINKS):
        parser.error(f"no such sink: {', '.join(unknown)}")
    count = 2000 if options.quick else 1_000_000
    with tempfile.TemporaryDirectory(prefix="howdah-bench-") as folder:
        howdah = Howdah(Path(folder))
        howdah.upload(count)
        howdah.upload(count * 10)
        print(f"| Sink | {count:,} rows | Loader | Its time | Rate | Memory at {count * 10:,} rows |")
        print("|---|---|---|---|---|---|")
        for sink in options.sinks:
            print(f"| {sink} | {' | '.join(measure(howdah, sink, count))} |", flush=True)


if __name__ == "__main__":
    main()
