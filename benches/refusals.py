#!/usr/bin/env python3
"""Times `/healthz` and one user's runs, alone and while another user floods the daemon with excesses.

    HOWDAH_BIN=target/release/howdah benches/refusals.py [--seconds N] [--clients N]

The exit status is 1 if an excess is let in, or if a call of the other user's fails.
"""

import argparse
import copy
import itertools
import json
import statistics
import tempfile
import time
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from growth import COMMAND_SECONDS, Failed, Howdah, expect


def bundle(steps: str) -> dict[str, Any]:
    return {"bundle": {"source": f"name: p\nsteps: {steps}"}}


def query(sql: str) -> dict[str, Any]:
    return bundle(json.dumps([{"name": "a", "sql": sql}]))


def alias_bomb() -> str:
    levels = [f"&a{level + 1} [{', '.join([f'*a{level}'] * 9)}]" for level in range(12)]
    return f"[{{ name: a, sql: SELECT 1, for_each: [&a0 [x], {', '.join(levels)}] }}]"


EXCESSES = {
    "a long chain in a template": query("SELECT {{ " + "1+" * 50_000 + "1 }}"),
    "nested loops in a template": query("{% for a in range(9999) %}" * 3 + "{% endfor %}" * 3 + "SELECT 1"),
    "nested YAML": bundle("[" * 50_000 + "]" * 50_000),
    "YAML aliases": bundle(alias_bomb()),
    "nested SQL": query("SELECT " + "(" * 20_000 + "1" + ")" * 20_000),
}


def as_user(howdah: Howdah, name: str) -> Howdah:
    user = copy.copy(howdah)
    user.token = howdah("token", "create", name, "--role=read,write,jobs").strip()
    return user


def run(user: Howdah, body: dict[str, Any]) -> dict[str, Any]:
    """Returns the run once it has ended."""
    found: dict[str, Any] = user.call("runs", body)
    while found["state"] not in ("succeeded", "failed", "cancelled"):
        time.sleep(0.01)
        found = user.call(f"runs/{found['id']}")
    return found


def flood(user: Howdah, until: float) -> int:
    """Returns how many excesses it sent."""
    sent = 0
    for name, body in itertools.cycle(EXCESSES.items()):
        if time.monotonic() > until:
            break
        try:
            answer = json.dumps(run(user, body))
        except Failed as refusal:
            answer = str(refusal)
        if "limit_exceeded" not in answer:
            raise Failed(f"{name} was not refused: {answer[:500]}")
        sent += 1
    return sent


def timings(call: Callable[[], None], until: float) -> list[float]:
    found = []
    while (start := time.monotonic()) < until:
        call()
        found.append(time.monotonic() - start)
        time.sleep(0.01)
    return found


def measure(howdah: Howdah, clients: int, seconds: float) -> None:
    ann, bob = as_user(howdah, "ann"), as_user(howdah, "bob")

    def health() -> None:
        urllib.request.urlopen(f"{howdah.url}/healthz", timeout=COMMAND_SECONDS).close()

    def her_run() -> None:
        expect(run(ann, query("SELECT 1 AS n"))["state"], "succeeded")

    until = time.monotonic() + seconds
    with ThreadPoolExecutor(clients + 2) as pool:
        floods = [pool.submit(flood, bob, until) for _ in range(clients)]
        timed = [pool.submit(timings, call, until) for call in (health, her_run)]
    cells = [str(clients), f"{sum(each.result() for each in floods):,}"]
    for found in (each.result() for each in timed):
        cells += [f"{statistics.median(found) * 1000:,.0f}", f"{max(found) * 1000:,.0f}"]
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=15)
    parser.add_argument("--clients", type=int, default=8, help="how many send excesses at once")
    options = parser.parse_args()
    print("| Flooding clients | Refused | `/healthz`, median ms | Slowest | A run, median ms | Slowest |")
    print("|--:|--:|--:|--:|--:|--:|")
    for clients in (0, options.clients):
        with tempfile.TemporaryDirectory(prefix="howdah-bench-") as folder:
            howdah = Howdah(Path(folder))
            try:
                measure(howdah, clients, options.seconds)
            except Failed as failure:
                raise SystemExit(str(failure)) from None
            finally:
                howdah.stop()


if __name__ == "__main__":
    main()
