#!/usr/bin/env python3
"""Measures the file server beside HttpFS, `hadoop fs` and nginx, and prints a Markdown table.

    tests/cluster/cluster install httpfs && tests/cluster/cluster --with full-speed start hdfs
    eval "$(tests/cluster/cluster env)"
    cargo build --release --workspace --bins --examples
    HOWDAH_BIN=target/release/howdah benches/files.py [--quick] [CASE...]

It needs curl, wrk and nginx. HttpFS and `hadoop fs` run with the JVM's own defaults, not with the
test cluster's, which trade speed for a quick start. The ceiling is the HDFS library alone, with no
HTTP and no second program: `gateway/hadoop/examples/bare_client.rs`.
"""

import argparse
import getpass
import json
import os
import re
import shutil
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

MIB = 1 << 20
CLIENTS = 32
CACHE = Path(os.environ.get("HOWDAH_TEST_CACHE", Path.home() / ".cache/howdah-tests"))
NGINX_SETTINGS = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off; sendfile on; tcp_nopush on;
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
    server { listen 127.0.0.1:PORT; root files; }
}
"""


@dataclass
class Sizes:
    large_mib: int = 1024
    # Long enough for all the transfers to be under way at once.
    transfer_mib: int = 80
    small_files: int = 1000
    load_seconds: int = 5
    repeats: int = 5


QUICK = Sizes(large_mib=8, transfer_mib=1, small_files=10, load_seconds=1, repeats=1)


def run(*command: str | Path) -> str:
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    if ended.returncode:
        raise SystemExit(f"{command[0]} failed:\n{ended.stdout[-2000:]}{ended.stderr[-2000:]}")
    return ended.stdout


def curl(*arguments: str | Path) -> str:
    return run("curl", "--silent", "--show-error", "--fail-with-body", "--noproxy", "*", *arguments)


def download(url: str, length: int) -> None:
    received = int(curl("--output", os.devnull, "--write-out", "%{size_download}", url))
    if received != length:
        raise SystemExit(f"{url} gave {received} bytes, not {length}")


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.monotonic()
    work(*arguments)
    return time.monotonic() - start


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def report(
    work: str, unit: str, ours: float, peer: str, theirs: float, ratio: float, target: str, ceiling: str = ""
) -> None:
    cells = [work, f"{ours:,.1f} {unit}", f"{peer}: {theirs:,.1f} {unit}", f"{ratio:.2f}×", target, ceiling]
    print(f"| {' | '.join(cells)} |", flush=True)


@dataclass
class Server:
    port: int
    pid: int

    def url(self, path: str, operation: str) -> str:
        return f"http://127.0.0.1:{self.port}/webhdfs/v1{path}?op={operation}&user.name={getpass.getuser()}"

    def ask(self, path: str, operation: str) -> Any:
        return next(iter(json.loads(curl(self.url(path, operation))).values()))

    def upload(self, file: Path, path: str, flags: str = "") -> None:
        url = self.url(path, f"CREATE&overwrite=true&data=true{flags}")
        curl("--header", "Content-Type: application/octet-stream", "--upload-file", file, url)
        if self.ask(path, "GETFILESTATUS")["length"] != file.stat().st_size:
            raise SystemExit(f"{url} did not store all of {file}")

    def peak_mib(self) -> float:
        return int(Path(f"/proc/{self.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


@dataclass
class Contest:
    """One kind of work. Each function gives a rate."""

    title: str
    through: Callable[[Server], float]
    bare: Callable[[], float] | None = None


class Bench:
    def __init__(self, folder: Path, sizes: Sizes) -> None:
        self.folder, self.sizes = folder, sizes
        self.binary = os.environ["HOWDAH_BIN"]
        self.conf = Path(os.environ["HOWDAH_TEST_HADOOP_CONF"])
        self.root = f"/tmp/{folder.name}"
        self.hdfs_home = folder / "on-hdfs"
        self.hdfs_home.mkdir()
        (self.hdfs_home / "howdah.toml").write_text(f'[hadoop]\nconf_dir = "{self.conf}"\n')

    def file(self, name: str, length: int) -> Path:
        path, block = self.folder / "files" / name, os.urandom(min(length, MIB))
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            file.writelines([block] * (length // len(block)))
        return path

    @contextmanager
    def serving(self, port: int, *command: str | Path) -> Iterator[Server]:
        log = self.folder / f"{port}.log"
        with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out) as child:
            try:
                probe = ["curl", "--silent", "--noproxy", "*", f"http://127.0.0.1:{port}/"]
                while subprocess.run(probe, capture_output=True, check=False).returncode:
                    if child.poll() is not None:
                        raise SystemExit(f"{command[0]} did not start:\n{log.read_text()[-4000:]}")
                    time.sleep(0.2)
                yield Server(port, child.pid)
            finally:
                child.terminate()

    @contextmanager
    def howdah(self, home: Path) -> Iterator[Server]:
        port = free_port()
        flags = ["--auth=simple", "--thrift-listen=127.0.0.1:0", f"--http-listen=127.0.0.1:{port}"]
        with self.serving(port, self.binary, "--home", home, "gateway", *flags) as server:
            yield server

    @contextmanager
    def httpfs(self) -> Iterator[Server]:
        port = free_port()
        conf = Path(shutil.copytree(self.conf, self.folder / f"conf-{port}"))
        site, usual_port = conf / "httpfs-site.xml", os.environ["HOWDAH_TEST_HTTPFS_URL"].rsplit(":")[-1]
        site.write_text(site.read_text().replace(f">{usual_port}<", f">{port}<"))
        folders = [f"-Dhttpfs.{name}.dir={conf}" for name in ["home", "config", "log", "temp"]]
        java = ["java", "-Djava.net.preferIPv4Stack=true", "-cp", f"{conf}:{CACHE}/httpfs-3.4.2/lib/*"]
        java.append("--add-opens=java.base/java.lang=ALL-UNNAMED")
        main_class = "org.apache.hadoop.fs.http.server.HttpFSServerWebServer"
        with self.serving(port, *java, *folders, main_class) as server:
            yield server

    def medians(self, *contenders: Callable[[], float]) -> list[float]:
        """They take turns, after one round that warms caches and the JVM and is not counted."""

        def turn(measure: Callable[[], float]) -> float:
            # Or the kernel would write out the last one's upload during this one's turn.
            os.sync()
            return measure()

        rounds = [[turn(measure) for measure in contenders] for _ in range(self.sizes.repeats + 1)]
        return [statistics.median(column) for column in zip(*rounds[1:], strict=True)]

    def bare_client(self, *arguments: str) -> float:
        return float(run(Path(self.binary).parent / "examples/bare_client", self.conf, *arguments))

    def beside_httpfs(self, unit: str, target: str, contests: list[Contest]) -> None:
        with self.howdah(self.hdfs_home) as howdah, self.httpfs() as httpfs:
            for contest in contests:
                servers = [partial(contest.through, howdah), partial(contest.through, httpfs)]
                ours, theirs, *bare = self.medians(*servers, *filter(None, [contest.bare]))
                ceiling = "".join(f"{rate:,.1f} {unit}, {rate / theirs:.2f}×" for rate in bare)
                report(contest.title, unit, ours, "HttpFS", theirs, ours / theirs, target, ceiling)

    def large(self) -> None:
        mib, path = self.sizes.large_mib, f"{self.root}/large"
        file = self.file("large", mib * MIB)

        def up(server: Server, flags: str = "") -> float:
            return mib / seconds(server.upload, file, path, flags)

        def down(server: Server) -> float:
            return mib / seconds(download, server.url(path, "OPEN"), mib * MIB)

        def bare(*arguments: str) -> float:
            return self.bare_client(*arguments) / MIB

        self.beside_httpfs(
            "MiB/s",
            "1.5×",
            [
                Contest(f"{mib} MiB up, HDFS", up, partial(bare, "up", path, str(mib))),
                Contest(f"{mib} MiB down, HDFS", down, partial(bare, "down", path)),
            ],
        )
        # HttpFS cannot sync, and passes over the flag.
        synced = partial(up, flags="&createflag=CREATE,OVERWRITE,SYNC_BLOCK")
        self.beside_httpfs("MiB/s", "", [Contest(f"{mib} MiB up, synced by Howdah alone", synced)])

    def calls(self) -> None:
        path = f"{self.root}/4k"
        with self.howdah(self.hdfs_home) as howdah:
            howdah.upload(self.file("4k", 4096), path)

        def rate(operation: str, server: Server) -> float:
            load = ["-t1", f"-c{CLIENTS}", f"-d{self.sizes.load_seconds}", "--timeout=60"]
            printed = run("wrk", *load, server.url(path, operation))
            found = re.search(r"Requests/sec: +(\S+)", printed)
            if not found or "Non-2xx" in printed or "Socket errors" in printed:
                raise SystemExit(f"calls failed:\n{printed}")
            return max(float(found[1]), 0.1)

        bare = partial(self.bare_client, "reads", path, str(CLIENTS), str(self.sizes.load_seconds))
        contests = [
            Contest(f"Status calls, {CLIENTS} clients, HDFS", partial(rate, "GETFILESTATUS")),
            Contest(f"4 KiB reads, {CLIENTS} clients, HDFS", partial(rate, "OPEN"), bare),
        ]
        self.beside_httpfs("a second", "3×", contests)

    def small(self) -> None:
        count, path = self.sizes.small_files, f"{self.root}/small"
        source = self.folder / "files/small"
        for index in range(count):
            self.file(f"small/{index}", 4096)
        classpath = run(os.environ["HOWDAH_TEST_HADOOP_COMMAND"], "classpath").strip()
        with self.howdah(self.hdfs_home) as howdah:
            curl("-XPUT", howdah.url(self.root, "MKDIRS"))

            def put(*command: str | Path) -> float:
                taken = seconds(run, *command, source, path)
                if howdah.ask(path, "GETCONTENTSUMMARY")["length"] != count * 4096:
                    raise SystemExit(f"{command[0]} did not store every file")
                curl("-XDELETE", howdah.url(path, "DELETE&recursive=true"))
                return taken

            ours, theirs = self.medians(
                partial(put, self.binary, "--home", self.hdfs_home, "fs", "put"),
                partial(put, "java", "-cp", classpath, "org.apache.hadoop.fs.FsShell", "-put"),
            )
        report(f"{count:,} files of 4 KiB up, HDFS", "s", ours, "hadoop fs -put", theirs, theirs / ours, "3×")

    def local(self) -> None:
        mib, port = self.sizes.large_mib, free_port()
        self.file("large", mib * MIB)
        (self.folder / "nginx.conf").write_text(NGINX_SETTINGS.replace("PORT", str(port)))
        nginx = [shutil.which("nginx") or "/usr/sbin/nginx", "-e", "stderr", "-c", "nginx.conf"]

        def rate(url: str) -> float:
            return mib / seconds(download, url, mib * MIB)

        with self.howdah(self.folder) as howdah, self.serving(port, *nginx, "-p", self.folder):
            ours, theirs = self.medians(
                partial(rate, f"http://127.0.0.1:{howdah.port}/files/large?user.name=bench"),
                partial(rate, f"http://127.0.0.1:{port}/large"),
            )
        report(f"{mib} MiB down, local store", "MiB/s", ours, "nginx", theirs, ours / theirs, "0.8×")

    def memory(self) -> None:
        """A fresh server takes all the uploads at once, and then gives all the downloads."""

        def peak(server: Server, file: Path) -> float:
            paths = [f"{self.root}/many/{index}" for index in range(CLIENTS)]
            with ThreadPoolExecutor(CLIENTS) as pool:
                list(pool.map(lambda path: server.upload(file, path), paths))
                list(pool.map(lambda path: download(server.url(path, "OPEN"), file.stat().st_size), paths))
            curl("-XDELETE", server.url(f"{self.root}/many", "DELETE&recursive=true"))
            return server.peak_mib()

        for mib, target in [
            (self.sizes.transfer_mib, "0.2× or less"),
            (self.sizes.transfer_mib * 10, "No more"),
        ]:
            file = self.file("each", mib * MIB)
            with self.howdah(self.hdfs_home) as howdah:
                ours = peak(howdah, file)
            with self.httpfs() as httpfs:
                theirs = peak(httpfs, file)
            title = f"Peak memory, {CLIENTS} transfers of {mib} MiB, HDFS"
            report(title, "MiB", ours, "HttpFS", theirs, ours / theirs, target)


def main() -> None:
    cases = ["large", "calls", "small", "local", "memory"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"some of {', '.join(cases)}")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to try the benchmark itself")
    args = parser.parse_args()
    if unknown := set(args.cases) - set(cases):
        parser.error(f"there is no case `{unknown.pop()}`")
    print("| Work | Howdah | Peer | Ratio | Target | Ceiling |\n|---|---|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory(prefix="howdah-bench-") as folder:
        bench = Bench(Path(folder), QUICK if args.quick else Sizes())
        try:
            for case in args.cases or cases:
                getattr(bench, case)()
        finally:
            with bench.howdah(bench.hdfs_home) as howdah:
                curl("-XDELETE", howdah.url(bench.root, "DELETE&recursive=true"))


if __name__ == "__main__":
    main()
