"""Howdah's processes and the real services around them, each of which can be killed or frozen."""

import json
import os
import shlex
import signal
import socket
import subprocess
import time
from pathlib import Path

import requests
from webhook import Webhook

TESTS = Path(__file__).resolve().parents[1]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(what, probe, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.1)
    return value


def output_of(*command, **options):
    done = subprocess.run(command, check=False, capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr}")
    return done.stdout


class Process:
    """A child that is started again whenever it has died, as systemd would."""

    def __init__(self, log, *command):
        self.log, self.command, self.child = log, [str(word) for word in command], None

    def revive(self):
        if self.child is None or self.child.poll() is not None:
            with self.log.open("ab") as log:
                self.child = subprocess.Popen(self.command, stdout=log, stderr=log)

    def pids(self):
        return [self.child.pid]

    def kill(self):
        if self.child:
            self.child.kill()
            self.child.wait()


class Postgres:
    def __init__(self, folder):
        self.folder = folder
        self.call("start")
        self.url = self.call("env").split("HOWDAH_TEST_POSTGRES_URL=")[1].split()[0].strip("'")

    def call(self, action):
        env = {**os.environ, "HOWDAH_TEST_SERVICES_DIR": str(self.folder)}
        return output_of(TESTS / "services/services", action, "postgres", env=env)

    def pids(self):
        pid = int((self.folder / "postgres/pid").read_text())
        return [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]

    def kill(self):
        self.call("restart")


class Cluster:
    DAEMONS = ("namenode", "datanode", "resourcemanager", "nodemanager", "hive")

    def __init__(self, folder, port):
        self.folder, self.port = folder, port
        self.yarn = f"http://127.0.0.1:{port + 8}"

    def call(self, *words):
        return output_of(TESTS / "cluster/cluster", "--dir", self.folder, "--port", str(self.port), *words)

    def settings(self):
        env = dict(word.split("=", 1) for word in shlex.split(self.call("env")) if "=" in word)
        hadoop = (self.folder / "howdah.toml").read_text().split("[sinks]")[0]
        return f"""{hadoop}
            [spark]
            home = '{env["HOWDAH_TEST_SPARK_HOME"]}'
            env.SPARK_CONF_DIR = '{env["HOWDAH_TEST_SPARK_CONF"]}'
        """


class HadoopDaemon:
    def __init__(self, cluster, name):
        self.cluster, self.name = cluster, name

    def pids(self):
        return [int((self.cluster.folder / "pids" / self.name).read_text())]

    def kill(self):
        self.cluster.call("restart", self.name)


class World:
    def __init__(self, folder, exits, cluster_port):
        """`exits` is an ExitStack, which ends all that is started here."""
        self.folder, self.binary = folder, os.environ["HOWDAH_BIN"]
        self.home, self.ledger = folder / "gateway", folder / "ledger"
        self.home.mkdir()
        output_of("mount", "-t", "tmpfs", "-o", "size=256m,mode=700", "howdah-campaign", self.home)
        exits.callback(subprocess.run, ["umount", "--lazy", self.home])
        self.postgres = Postgres(folder / "services")
        exits.callback(self.postgres.call, "stop")
        self.cluster = Cluster(folder / "cluster", cluster_port) if cluster_port else None
        if self.cluster:
            exits.callback(self.cluster.call, "destroy")
            self.cluster.call("install", "spark")
            self.cluster.call("start", "hdfs", "yarn", "hive")

        self.webhook = Webhook()
        exits.callback(self.webhook.shutdown)
        self.redis_port = free_port()
        self.thrift, self.http = (f"127.0.0.1:{free_port()}" for _ in range(2))
        self.webs = [f"127.0.0.1:{free_port()}" for _ in range(2)]
        self.processes = {}
        exits.callback(lambda: [process.kill() for process in self.processes.values()])
        durable = ["--appendonly", "yes", "--appendfsync", "always", "--dir", folder]
        self.add("redis", "redis-server", "--bind", "127.0.0.1", "--port", self.redis_port, *durable)
        self.start_howdah()

    def add(self, name, *command):
        self.processes[name] = Process(self.folder / f"{name}.log", *command)
        self.processes[name].revive()

    def start_howdah(self):
        cluster = self.cluster.settings() if self.cluster else ""
        (self.home / "howdah.toml").write_text(f"[mapreduce]\nlease = '2s'\n{cluster}")
        listen = ["--thrift-listen", self.thrift, "--http-listen", self.http]
        self.add("gateway", self.binary, "gateway", "--home", self.home, "--workers", 0, *listen)
        wait_for("the gateway", (self.home / "endpoints.json").exists)
        self.token = (self.home / "token").read_text().strip()
        for at, web in enumerate(self.webs):
            self.add(f"worker{at}", self.binary, "worker", "--home", self.home)
            # A home each, as on two machines, so that only leases tell who is alive.
            home = self.folder / f"scheduler{at}"
            home.mkdir()
            (home / "token").write_text(self.token)
            (home / "howdah.toml").write_text(f"""
                scheduler.lease = '2s'
                database.url = '{self.postgres.url}'
                connections.cache.url = 'redis://127.0.0.1:{self.redis_port}'
                connections.hook.url = '{self.webhook.url}'
                connections.db.url = '{self.postgres.url}'
            """)
            flags = ["--home", home, "--gateway", self.thrift, "--web-listen", web]
            self.add(f"scheduler{at}", self.binary, "scheduler", *flags)
            wait_for("a scheduler", (home / "endpoints.json").exists)

    def revive(self):
        for process in self.processes.values():
            process.revive()

    def victims(self):
        daemons = Cluster.DAEMONS if self.cluster else []
        hadoop = {name: HadoopDaemon(self.cluster, name) for name in daemons}
        return {**self.processes, "postgres": self.postgres, **hadoop}

    def freeze(self, victim, seconds):
        pids = victim.pids()
        try:
            send(pids, signal.SIGSTOP)
            time.sleep(seconds)
        finally:
            send(pids, signal.SIGCONT)

    def cut_off_message(self, seconds):
        """Kills a sender between the webhook's taking a message and its answer."""
        with self.webhook.holding_a_message(seconds):
            for at in range(len(self.webs)):
                self.processes[f"scheduler{at}"].kill()

    def fill_disk(self, seconds):
        filler, end = self.home / "filler", time.monotonic() + seconds
        with filler.open("wb", buffering=0) as file:
            # What Howdah frees is taken too.
            while time.monotonic() < end:
                try:
                    file.write(bytes(1 << 20))
                except OSError:
                    time.sleep(0.01)
        filler.unlink()

    def howdah(self, *words):
        places = ["--gateway", self.thrift, "--scheduler", f"http://{self.webs[0]}"]
        return output_of(self.binary, "--home", self.folder / "scheduler0", *places, *words)

    def get(self, url, **query):
        with requests.Session() as session:
            session.trust_env = False
            answer = session.get(
                url, params=query, headers={"Authorization": f"Bearer {self.token}"}, timeout=10
            )
        answer.raise_for_status()
        return answer

    def runs(self):
        return self.get(f"http://{self.webs[0]}/api/v1/runs", limit=1000).json()["items"]

    def status(self, run):
        return json.loads(self.howdah("status", run["id"], "--json"))


def send(pids, which):
    for pid in pids:
        try:
            os.kill(pid, which)
        except ProcessLookupError:
            pass
