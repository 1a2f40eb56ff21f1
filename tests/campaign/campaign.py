#!/usr/bin/env python3
"""Runs pipelines on real services while killing and freezing every part. See docs/testing.md.

It needs root, to mount the small file system that it fills. HOWDAH_BIN names the binary.
"""

import argparse
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from datetime import date, timedelta
from pathlib import Path

import judge
import requests
from world import World, wait_for

HERE = Path(__file__).resolve().parent
MAX_REDOS = 8


def start_backfill(world, name, count, concurrency):
    """Returns the days that it is to run."""
    days = [str(date(2024, 1, 1) + timedelta(days=at)) for at in range(count)]
    text = (HERE / "pipeline.yaml").read_text().replace("NAME", name).replace("ENGINE", name)
    file = world.folder / f"{name}.yaml"
    file.write_text(text.replace("FOLDER", str(world.folder)))
    shutil.copytree(HERE / "steps", world.folder, dirs_exist_ok=True, copy_function=shutil.copy)
    world.howdah("pipeline", "apply", "--paused", file)
    world.howdah(
        "pipeline", "backfill", name, "--from", days[0], "--to", days[-1], "--concurrency", concurrency
    )
    return days


def faults(world, chance):
    """Every fault once, in a new order each round."""
    every = [(how, name) for name in world.victims() for how in ("kill", "freeze")]
    every += [("fill", "disk"), ("cut", "message")]
    while True:
        yield from chance.sample(every, len(every))


def inflict(world, how, name, chance):
    if how == "fill":
        world.fill_disk(chance.uniform(1, 3))
    elif how == "cut":
        world.cut_off_message(5)
    elif how == "freeze":
        # Longer than every lease.
        world.freeze(world.victims()[name], chance.uniform(2.5, 4))
    else:
        world.victims()[name].kill()


def forget_records(world):
    """Switches off a safeguard: the record by which a new gateway finds a program that it had started."""
    jobs = world.home / "gateway/jobs"
    wait_for("a script to run", lambda: [path for path in jobs.glob("*/process") if path.stat().st_size])
    world.processes["gateway"].kill()
    for record in jobs.glob("*/process"):
        record.unlink()


def is_settled(world, redone):
    """Redoes what a fault has made fail, as the person on call would."""
    try:
        runs = world.runs()
        for run in runs:
            failed_check = judge.is_bad_day(run["slot"][:10]) and "rows" in str(run["error"])
            if run["state"] == "failed" and not failed_check and len(redone.get(run["id"], [])) < MAX_REDOS:
                world.howdah("redo", run["id"], "--detach")
                redone.setdefault(run["id"], []).append(run["error"])
                print(f"  redo {run['pipeline']}@{run['slot'][:10]}: {run['error']['message']}", flush=True)
                return False
    except (requests.RequestException, RuntimeError):
        return False
    return all(run["finished_at"] for run in runs)


def run_campaign(world, args):
    chance, inflicted, redone = random.Random(args.seed), Counter(), {}
    (world.folder / "keys").write_text("".join(f"k{at}\n" for at in range(judge.ROWS)))
    world.howdah("fs", "put", world.folder / "keys", "/tmp/campaign/keys")
    slots = {"embedded": start_backfill(world, "embedded", args.runs - args.on_cluster, "3")}
    if args.on_cluster:
        slots["cluster"] = start_backfill(world, "cluster", args.on_cluster, "2")
    readers = judge.readers(world, slots)
    for reader in readers:
        reader.start()
    if args.without_records:
        forget_records(world)

    for how, name in faults(world, chance):
        world.revive()
        time.sleep(chance.uniform(0.5, args.pause))
        if inflicted.total() == args.faults or is_settled(world, redone):
            break
        print(how, name, flush=True)
        inflict(world, how, name, chance)
        inflicted[how] += 1
    wait_for("every run to end", lambda: time.sleep(1) or world.revive() or is_settled(world, redone), 1800)

    runs = [world.status(run) for run in world.runs()]
    findings = [*judge.judge_runs(world, runs, slots), *judge.judge_readers(readers, slots)]
    findings += judge.judge_messages(world.webhook.messages, runs)
    if world.cluster:
        findings += judge.judge_yarn(world, runs)
    try:
        wait_for("the clean-up", lambda: time.sleep(1) or not any(judge.leftovers(world, slots)), 60)
    except TimeoutError:
        findings += judge.leftovers(world, slots)
    causes = Counter(error["kind"] for errors in redone.values() for error in errors)
    looks = sum(reader.looks for reader in readers)
    print(f"{len(runs)} runs, faults {dict(inflicted)}, redone {dict(causes)}, {looks} looks by readers")
    keys = [message["key"] for message in world.webhook.messages]
    print(f"{len(set(keys))} messages, and {len(keys) - len(set(keys))} repeats under the same id")
    return findings


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--on-cluster", type=int, default=10, help="how many of the runs use the cluster")
    parser.add_argument("--faults", type=int, default=100, help="at most this many")
    parser.add_argument("--pause", type=float, default=6, help="the most seconds between faults")
    parser.add_argument("--cluster-port", type=int, default=19500)
    parser.add_argument("--without-records", action="store_true", help="pass only if a doubled job is found")
    args = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="howdah-campaign-"))
    folder.chmod(0o755)
    print(f"logs are in {folder}", flush=True)
    with ExitStack() as exits:
        findings = run_campaign(World(folder, exits, args.cluster_port if args.on_cluster else None), args)
    print(*findings, sep="\n")
    passed = any(f.startswith("doubled job") for f in findings) if args.without_records else not findings
    if passed:
        shutil.rmtree(folder)
    print(f"campaign: {int(passed)} passed, {int(not passed)} failed")
    sys.exit(not passed)


if __name__ == "__main__":
    main()
