"""Judges a campaign from outside Howdah: by what readers saw, and by what is left."""

import re
import threading
from collections import Counter
from pathlib import Path

import psycopg
import redis
import requests

ROWS = 200
KEPT_VERSIONS = 3
OUTAGES = (redis.RedisError, psycopg.Error, requests.RequestException)


def is_bad_day(day):
    return day.endswith("7")


def steps_of(run):
    return {step["name"]: step for step in run["steps"]}


def read_redis(world, name):
    with redis.Redis("127.0.0.1", world.redis_port, decode_responses=True, socket_timeout=10) as server:
        return list(server.hgetall(name).values())


def query(world, sql, *values):
    with psycopg.connect(world.postgres.url, connect_timeout=10) as database:
        return [row[0] for row in database.execute(sql, values)]


def read_table(world, name):
    try:
        return query(world, f"SELECT slot FROM {name}_table")
    except psycopg.errors.UndefinedTable:
        return []


def read_file(world, name):
    try:
        lines = world.get(f"http://{world.http}/files/tmp/campaign/{name}.csv").text.splitlines()
    except requests.HTTPError as error:
        if error.response.status_code == 404:
            return []
        raise
    return [line.split(",")[-1] for line in lines[1:]]


class Reader(threading.Thread):
    """Polls one sink as an application would."""

    def __init__(self, world, name, read):
        super().__init__(daemon=True)
        self.world, self.result, self.read = world, name, read
        self.done, self.findings, self.latest, self.looks = threading.Event(), set(), "", 0

    def run(self):
        while not self.done.wait(0.2):
            try:
                self.look()
            except OUTAGES:
                pass

    def look(self):
        days = Counter(self.read(self.world, self.result))
        where, day = f"{self.read.__name__} of {self.result}", max(days, default="")
        self.looks += 1
        if days and days != {day: ROWS}:
            self.findings.add(f"torn or unverified result: {where} gave {dict(days)}")
        if day < self.latest:
            self.findings.add(f"result went back: {where} gave {day or 'nothing'} after {self.latest}")
        self.latest = day


def readers(world, names):
    return [Reader(world, name, read) for name in names for read in (read_redis, read_table, read_file)]


def judge_readers(all_readers, slots):
    for reader in all_readers:
        reader.done.set()
        reader.join()
        reader.look()
        yield from reader.findings
        last = max(day for day in slots[reader.result] if not is_bad_day(day))
        if reader.latest != last:
            yield f"stale result: {reader.read.__name__} of {reader.result} ends at {reader.latest}, not {last}"


def judge_runs(world, runs, slots):
    wanted = Counter((name, day) for name, days in slots.items() for day in days)
    found = Counter((run["pipeline"], run["slot"][:10]) for run in runs)
    yield from (f"lost run: {slot}" for slot in wanted - found)
    yield from (f"doubled run: {slot}" for slot in found - wanted)
    entries = Counter(world.ledger.read_text().splitlines())
    yield from (f"doubled job: {entry} ran {count} times" for entry, count in entries.items() if count > 1)
    for run in runs:
        yield from judge_steps(run)
        yield from judge_ledger(run, entries)


def judge_steps(run):
    day, steps = run["slot"][:10], steps_of(run)
    expected = dict.fromkeys(steps, "succeeded") | {"never": "skipped"}
    if is_bad_day(day):
        expected |= {"whole": "failed", "serve": "skipped"}
    # A fault may fail it on any day, and nobody redoes a green run.
    if day.endswith("3") or steps["shaky"]["state"] == "failed":
        expected["shaky"] = "failed"
    wrong = [(name, s["state"], s["error"]) for name, s in steps.items() if s["state"] != expected[name]]
    if wrong or run["state"] != ("failed" if is_bad_day(day) else "succeeded"):
        yield f"wrong ending: {run['pipeline']}@{day} is {run['state']}, with {wrong}"
    if bool(run["tolerated"]) != (expected["shaky"] == "failed"):
        yield f"wrong ending: {run['pipeline']}@{day} has tolerated {run['tolerated']}"


def judge_ledger(run, entries):
    name, day, steps = run["pipeline"], run["slot"][:10], steps_of(run)
    words = {"note": "note", "each[1].line": f"even:{day}", "each[2].line": f"odd:{day}"}
    for step, word in words.items():
        if step not in steps or f"{name} {day} {word} {steps[step]['attempts']}" not in entries:
            yield f"lost job: `{step}` of {name}@{day} is not in the ledger"
    own = (entry for entry in entries if entry.startswith(f"{name} {day} "))
    yield from (f"wrong value: {entry}" for entry in own if entry.split()[2] not in words.values())


def judge_messages(messages, runs):
    for run in runs:
        day, steps = run["slot"][:10], steps_of(run)
        where = f"{run['pipeline']}@{day}"
        own = [message for message in messages if message["run"] == run["id"]]
        texts = {message["key"]: message["text"] for message in own}
        if f"{day} {ROWS} {steps['shaky']['state']}" not in texts.values():
            yield f"lost message: {where} sent {texts}"
        if len(texts) > steps["tell"]["attempts"]:
            yield f"doubled message: {where} sent {texts} in {steps['tell']['attempts']} attempts"
        for message in own:
            is_consistent = message["key"] == message["id"] and message["text"] == texts[message["key"]]
            if not is_consistent or not message["text"].startswith(f"{day} {ROWS} "):
                yield f"wrong message: {where} sent {message}"


def judge_yarn(world, runs):
    applications = world.get(f"{world.cluster.yarn}/ws/v1/cluster/apps").json()["apps"]["app"]
    tags = Counter(application["applicationTags"] for application in applications)
    yield from (f"doubled job: YARN ran {tag} {count} times" for tag, count in tags.items() if count > 1)
    yield from (f"orphan: {a['id']} is {a['state']}" for a in applications if a["finalStatus"] == "UNDEFINED")
    on_cluster = [run for run in runs if run["pipeline"] == "cluster"]
    kinds = Counter(application["applicationType"] for application in applications)
    for kind, step in {"MAPREDUCE": "made", "SPARK": "halves.count"}.items():
        attempts = sum(steps_of(run)[step]["attempts"] for run in on_cluster)
        if not len(on_cluster) <= kinds[kind] <= attempts:
            yield f"YARN ran {kinds[kind]} {kind} jobs for {len(on_cluster)} runs with {attempts} attempts"


def leftovers(world, names):
    for environ in Path("/proc").glob("[0-9]*/environ"):
        try:
            if f"HOWDAH_SUPERVISED={world.home}".encode() in environ.read_bytes():
                yield f"orphan: process {environ.parent.name}"
        except OSError:
            pass
    yield from (f"litter: {path}" for path in (world.home / "gateway/jobs").iterdir())
    stored = world.howdah("fs", "ls", "-R", "-C", "/").splitlines()
    yield from (f"litter: {path}" for path in stored if "/jobs/job-" in path or "draft" in path)
    # A note of the copy that was shown counts as its version, so one that outlives that is litter.
    in_store = sorted({re.sub(r"\.shown-[\d-]+$", "", path) for path in stored})
    with redis.Redis("127.0.0.1", world.redis_port, decode_responses=True) as server:
        hashes = [key for key in server.scan_iter() if server.type(key) == "hash" and server.hexists(key, "k0")]
    for name in names:
        versions = {
            "Redis": [key for key in hashes if name in key],
            "PostgreSQL": query(
                world, "SELECT tablename FROM pg_tables WHERE tablename ~ %s", f"^{name}_table_"
            ),
            "the store": [path for path in in_store if re.search(rf"/\.howdah/{name}\.csv/v[^/]+$", path)],
        }
        yield from (
            f"litter in {where}: {kept}" for where, kept in versions.items() if len(kept) > KEPT_VERSIONS
        )
