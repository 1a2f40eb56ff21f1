"""A `notify` step from its form to its receiver, and the links to a job's applications."""

import json
import os
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from driver import browser
from playwright.sync_api import Route, expect

APPLICATION = "application_1700000000000_0001"
OWN_PAGE, YARNS_PAGE = f"http://yarn.test/proxy/{APPLICATION}/", f"http://yarn.test/cluster/app/{APPLICATION}"
received = []


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(204)
        self.end_headers()


@contextmanager
def daemon_with_a_webhook() -> Iterator[Path]:
    """Connections are read at the start, so the daemon that is already running will not do."""
    server = HTTPServer(("127.0.0.1", 0), Webhook)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    home = Path("notifying").absolute()
    home.mkdir()
    (home / "howdah.toml").write_text(f'[connections.chat]\nurl = "http://127.0.0.1:{server.server_port}/"')
    ports = [f"--{name}-listen=127.0.0.1:0" for name in ("thrift", "http", "web")]
    command = [os.environ["HOWDAH_BIN"], "serve", f"--home={home}", *ports]
    with open(home / "output", "w") as output:
        daemon = subprocess.Popen(command, stdout=output, stderr=output)
    try:
        while "/sign-in#" not in (home / "output").read_text():
            assert daemon.poll() is None, (home / "output").read_text()
            time.sleep(0.05)
        yield home
    finally:
        daemon.terminate()
        daemon.wait()


def as_spark_on_yarn(route: Route) -> None:
    """There is no cluster here, so a script's job is given what one would report."""
    job = route.fetch().json()
    job.update(kind="spark", engine="yarn", state="failed")
    job["progress"]["applications"] = [
        {"id": APPLICATION, "state": "FAILED", "tracking_url": OWN_PAGE},
        {"id": "<b id=planted>", "state": "KILLED", "tracking_url": "javascript:alert(1)"},
    ]
    hint = f"its own page is {OWN_PAGE}, YARN's page is {YARNS_PAGE}, and `http://other.test` is text"
    job["error"] = {"kind": "job_failed", "message": "ValueError: <b id=planted>", "hint": hint}
    route.fulfill(json=job)


with daemon_with_a_webhook() as home, browser(home) as console:
    page, field, step = console.page, console.field, console.region("Step")
    console.store("name: telling\nsteps: [{ name: work, shell: 'true' }]")
    console.visit("/pipelines/telling/edit")
    console.sign_in()
    console.add_step("tell", "notify")
    expect(console.region("Form")).to_contain_text("The message goes nowhere")
    field("Webhook").fill("chat")
    field("Subject").fill("Done")
    field("Text").fill("The work\n{{ steps.work.state }}")
    console.look("editor-notify")
    console.click("Save")
    expect(page.get_by_role("button", name="Run now")).to_be_visible()
    run = console.run("telling")["id"]
    assert [message["text"] for message in received] == ["The work\nsucceeded"], received
    console.visit(f"/runs/{run}?step=tell")
    expect(step.locator(".facts")).to_contain_text("Sent to 1 recipient")
    expect(step.get_by_role("log")).to_contain_text("sent to the webhook")
    console.look("notify")

    job = console.api(f"runs/{run}/steps/work/attempts")[0]["activity"]["job_id"]
    page.route(f"**/api/v1/jobs/{job}", as_spark_on_yarn)
    console.visit(f"/jobs/{job}")
    links = console.main.locator("a[target=_blank]")
    expect(links).to_have_count(3)
    assert [link.get_attribute("href") for link in links.all()] == [OWN_PAGE, YARNS_PAGE, OWN_PAGE]
    expect(page.locator("#planted")).to_have_count(0)
    console.look("job-spark")
