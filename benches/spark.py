#!/usr/bin/env python3
"""Times `howdah job spark` beside `spark-submit`, on one small application that counts rows.

    tests/cluster/cluster install spark && tests/cluster/cluster start
    eval "$(tests/cluster/cluster env)"
    HOWDAH_BIN=target/release/howdah benches/spark.py [--rounds N] [local cluster client]

The two take turns at going first. Howdah's time is from the command's start to its exit, on a running gateway.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

MODES = {
    "local": ["--master", "local[2]"],
    "cluster": ["--master", "yarn", "--deploy-mode", "cluster"],
    "client": ["--master", "yarn", "--deploy-mode", "client"],
}
APP = """from pyspark.sql import SparkSession
assert SparkSession.builder.getOrCreate().range(1000).count() == 1000
"""
HOWDAH = str(Path(os.environ.get("HOWDAH_BIN", "target/release/howdah")).absolute())


def seconds(command: list[str], folder: Path) -> float:
    start = time.monotonic()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.monotonic() - start


def compare(mode: str, rounds: int, folder: Path) -> None:
    commands = {
        "spark-submit": [f"{os.environ['SPARK_HOME']}/bin/spark-submit"],
        "howdah": [HOWDAH, "job", "spark"],
    }
    times: dict[str, list[float]] = {name: [] for name in commands}
    for number in range(rounds + 1):
        for name in sorted(commands, reverse=number % 2 == 0):
            times[name].append(seconds([*commands[name], *MODES[mode], "count.py"], folder))
    # The first round warms up.
    peer, own = times["spark-submit"][1:], times["howdah"][1:]
    added = [ours - theirs for ours, theirs in zip(own, peer)]
    print(
        f"{mode}: spark-submit {statistics.median(peer):.2f} s, Howdah {statistics.median(own):.2f} s;"
        f" it adds {statistics.median(added):+.2f} s ({min(added):+.2f} to {max(added):+.2f})",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("modes", nargs="*", default=list(MODES))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        home = folder / "home"
        home.mkdir()
        site, hadoop = os.environ["HOWDAH_TEST_HADOOP_CONF"], os.environ["HOWDAH_TEST_HADOOP_COMMAND"]
        (home / "howdah.toml").write_text(f'[hadoop]\nconf_dir = "{site}"\ncommand = "{hadoop}"\n')
        (folder / "count.py").write_text(APP)
        os.environ["HOWDAH_HOME"] = str(home)
        os.environ["SPARK_HOME"] = os.environ["HOWDAH_TEST_SPARK_HOME"]
        os.environ["SPARK_CONF_DIR"] = os.environ["HOWDAH_TEST_SPARK_CONF"]
        ports = ["--thrift-listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0"]
        with subprocess.Popen([HOWDAH, "gateway", *ports], stderr=subprocess.DEVNULL) as gateway:
            try:
                while gateway.poll() is None and not (home / "endpoints.json").exists():
                    time.sleep(0.05)
                for mode in options.modes:
                    compare(mode, options.rounds, folder)
            finally:
                gateway.terminate()


if __name__ == "__main__":
    main()
