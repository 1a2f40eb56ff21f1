#!/usr/bin/env python3
"""Times the scheduler beside Temporal's dev server, and alone with a long history.

    micromamba create -n temporal -c conda-forge temporalio-cli && pip install temporalio
    HOWDAH_BIN=target/release/howdah benches/scheduler.py [--quick] [chain fan scale]

Each step starts `true`, and both keep their state in a SQLite file. TEMPORAL_BIN names the server.
"""

import argparse
import asyncio
import json
import os
import socket
import sqlite3
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

SIZES = {"chain": 100, "fan": 500, "scale": 10_000}
AT_ONCE = 8
STEPS_A_PAST_RUN = 10
DUE_AT_ONCE = 100


class Howdah:
    def __init__(self, home: Path, pid: int) -> None:
        self.url = json.loads((home / "endpoints.json").read_text())["web"]
        self.token = (home / "token").read_text().strip()
        self.pid = pid

    def call(self, path: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {self.token}"}
        request = urllib.request.Request(f"{self.url}/api/v1/{path}", data, headers)
        with urllib.request.urlopen(request) as answer:
            return json.load(answer)

    def run(self, path: str, body: object) -> None:
        run = self.call(path, body)
        while not run["finished_at"]:
            run = self.call(f"runs/{run['id']}?wait_ms=30000")
        if run["state"] != "succeeded":
            raise SystemExit(f"the run {run['state']}: {run['error']}")

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rsplit(")", 1)[1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_mib(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024


@contextmanager
def server(command: list[str]) -> Iterator[subprocess.Popen[bytes]]:
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        yield child
    finally:
        child.terminate()
        child.wait()


@contextmanager
def howdah(home: Path) -> Iterator[Howdah]:
    ports = [f"--{name}-listen=127.0.0.1:0" for name in ("thrift", "http", "web")]
    with server([os.environ["HOWDAH_BIN"], "serve", "--home", str(home), *ports]) as child:
        while not (home / "endpoints.json").exists():
            if child.poll() is not None:
                raise SystemExit("howdah serve did not start")
            time.sleep(0.05)
        yield Howdah(home, child.pid)


def pipeline(name: str, steps: int, chained: bool, cron: str | None = None) -> dict[str, object]:
    needs: dict[str, object] = {} if chained else {"needs": []}
    keys = [{"name": f"s{at}", "shell": "true", **needs} for at in range(steps)]
    file = {"name": name, "max_parallel": AT_ONCE, "schedule": {"cron": cron}, "steps": keys}
    return {"bundle": {"source": json.dumps(file)}}


@activity.defn
async def start_true() -> None:
    await (await asyncio.create_subprocess_exec("true")).wait()


@workflow.defn
class Steps:
    @workflow.run
    async def run(self, steps: int, chained: bool) -> None:
        turns = asyncio.Semaphore(1 if chained else AT_ONCE)

        async def step() -> None:
            async with turns:
                limit = timedelta(minutes=1)
                await workflow.execute_activity(start_true, start_to_close_timeout=limit)

        await asyncio.gather(*(step() for _ in range(steps)))


async def time_temporal(folder: Path, steps: int, chained: bool) -> float:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [os.environ.get("TEMPORAL_BIN", "temporal"), "server", "start-dev", "--headless"]
    command += ["--ip=127.0.0.1", f"--port={port}", f"--db-filename={folder / 'temporal.db'}"]
    with server(command) as child:
        while True:
            try:
                client = await Client.connect(f"127.0.0.1:{port}")
                break
            except RuntimeError:
                if child.poll() is not None:
                    raise
                await asyncio.sleep(0.2)
        async with Worker(
            client,
            task_queue="bench",
            workflows=[Steps],
            activities=[start_true],
            workflow_runner=UnsandboxedWorkflowRunner(),
        ):
            await client.execute_workflow(Steps.run, args=[3, True], id="warm", task_queue="bench")
            start = time.monotonic()
            args = [steps, chained]
            await client.execute_workflow(Steps.run, args=args, id="timed", task_queue="bench")
            return time.monotonic() - start


def report(work: str, own: str, peer: str = "", speed: str = "") -> None:
    print(f"| {work} | {own} | {peer} | {speed} |", flush=True)


def compare(folder: Path, steps: int, chained: bool) -> None:
    with howdah(folder / "home") as ours:
        ours.run("runs", pipeline("warm", 3, True))
        start = time.monotonic()
        ours.run("runs", pipeline("timed", steps, chained))
        own = time.monotonic() - start
    peer = asyncio.run(time_temporal(folder, steps, chained))
    shape = "in a chain" if chained else f"{AT_ONCE} at a time"
    report(f"{steps} steps {shape}", f"{own:.2f} s", f"{peer:.2f} s", f"{peer / own:.1f}×")


def copy_history(database: Path, runs_each: int) -> None:
    """Gives every pipeline copies of the one real run, since running them all would take hours."""
    with sqlite3.connect(database) as db:
        (real,) = db.execute("SELECT id FROM runs").fetchone()
        db.execute(
            """WITH RECURSIVE days(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM days WHERE n < ?)
            INSERT INTO runs (id, pipeline, owner, is_stored, version_id, version, slot,
                period_start, cause, state, lane, epoch, revision, created_at, started_at,
                finished_at, updated_at, files, details)
            SELECT '1' || lower(hex(randomblob(8))), p.name, p.owner, 1, p.version_id, 1,
                slot - n * 86400000, r.period_start, cause, state, '', 1, 1,
                r.created_at - n * 86400000, started_at, finished_at,
                r.updated_at - n * 86400000, files, r.details
            FROM pipelines p, days, runs r WHERE r.id = ?""",
            (runs_each, real),
        )
        for table, columns in [
            ("steps", "t.name, t.state, t.pool, t.details"),
            ("attempts", "t.step, t.number, t.state, t.details"),
        ]:
            db.execute(
                f"INSERT INTO {table} SELECT r.id, {columns} FROM runs r, {table} t "
                "WHERE t.run_id = ?1 AND r.id <> ?1 ORDER BY r.id",
                (real,),
            )


def scale(folder: Path, pipelines: int) -> None:
    home = folder / "home"
    with howdah(home) as ours:
        for at in range(pipelines):
            ours.call("pipelines", pipeline(f"p{at}", STEPS_A_PAST_RUN, True, "0 0 29 2 *"))
        ours.run("pipelines/p0/trigger", {})
    copy_history(home / "scheduler/state.db", runs_each=10)
    report(f"**{pipelines:,} pipelines and {pipelines * 10 * STEPS_A_PAST_RUN:,} past steps**", "")
    with howdah(home) as ours:
        before = ours.cpu_seconds()
        time.sleep(10)
        report("Idle", f"{(ours.cpu_seconds() - before) * 10:.1f}% of a core")
        for path in ["runs", "runs?state=failed", "runs?pipeline=p0", "pipelines?runs=20"]:
            start = time.monotonic()
            ours.call(path)
            report(f"`GET /api/v1/{path}`", f"{(time.monotonic() - start) * 1000:.0f} ms")
        due = time.time() + 15
        cron = time.strftime("%S %M %H * * ?", time.gmtime(due))
        count = min(DUE_AT_ONCE, pipelines)
        for at in range(count):
            ours.call("pipelines", pipeline(f"p{at}", STEPS_A_PAST_RUN, True, cron))
        time.sleep(max(0, due - time.time()) + 5)
        runs = [run for run in ours.call(f"runs?limit={count}")["items"] if run["version"] == 2]
        if len(runs) != count:
            raise SystemExit(f"{len(runs)} of {count} due runs were recorded")
        parse = datetime.fromisoformat
        lag = max(parse(run["created_at"]) - parse(run["slot"]) for run in runs)
        report(f"The last of {count} runs due at once is recorded after", f"{lag.total_seconds():.3f} s")
        report("Peak memory", f"{ours.peak_mib():.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("works", nargs="*", default=list(SIZES), help=", ".join(SIZES))
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to try the script")
    options = parser.parse_args()
    if unknown := set(options.works) - set(SIZES):
        parser.error(f"no such work: {', '.join(unknown)}")
    print("| Work | Howdah | Temporal | Speed |\n|---|---|---|---|")
    for work in options.works:
        size = 20 if options.quick else SIZES[work]
        with tempfile.TemporaryDirectory(prefix="howdah-bench-") as folder:
            if work == "scale":
                scale(Path(folder), size)
            else:
                compare(Path(folder), size, chained=work == "chain")


if __name__ == "__main__":
    main()
