"""Runs as they happen: logs, waits, attempts, cancel and skip, and backfill and pause."""

from pathlib import Path

from driver import browser
from playwright.sync_api import expect

LINES = 1_000_000
GATED = f"""\
name: gated
steps:
  - name: talk
    shell: |
      echo first words
      until [ -e {Path.cwd()}/go ]; do sleep 0.1; done
      seq {LINES}
    timeout: 10m
  - {{ name: arrive, wait: {{ path: /never }} }}
  - {{ name: flaky, shell: 'echo attempt $HOWDAH_ATTEMPT; [ $HOWDAH_ATTEMPT = 2 ]', retries: 1, retry_delay: 10ms }}
  - {{ name: each, for_each: [a, b], shell: '[ $HOWDAH_ITEM = a ]' }}
"""

with browser() as console:
    page, step = console.page, console.region("Step")
    console.store(GATED)
    run = console.api("pipelines/gated/trigger", {})["id"]
    console.visit(f"/runs/{run}?step=talk")
    console.sign_in()
    log = step.get_by_role("log")
    expect(log).to_contain_text("first words")
    console.expect_state("Running")
    console.look("run-running")
    Path("go").touch()
    expect(log).to_contain_text(str(LINES))
    assert len(log.text_content()) < 2 << 20
    console.click("Start")
    expect(log).to_contain_text("first words")
    console.click("Later")
    expect(log).not_to_contain_text("first words")
    console.click("Earlier")
    expect(log).to_contain_text("first words")
    with page.expect_download() as download:
        console.follow("Download", step)
    numbers = [line for line in Path(download.value.path()).read_text().splitlines() if line.isdigit()]
    assert numbers == [str(number + 1) for number in range(LINES)]

    page.locator(".node", has_text="flaky").click()
    expect(step).to_contain_text("Waits for")
    page.locator(".node", has_text="arrive").click()
    expect(step.locator(".notice")).to_contain_text("/never")
    console.look("run-waiting")
    console.click("Cancel")
    expect(console.dialog.locator(".chips")).to_have_text(["arrive", "flakyeach"])
    console.look("cancel")
    console.confirm("Cancel run")
    console.expect_state("Cancelled")

    console.click("Redo")
    expect(console.dialog.locator(".plan li")).to_have_text(
        ["arrive runs: it was cancelled", "flaky runs: it follows arrive", "each runs: it follows flaky"]
    )
    expect(console.dialog.locator(".chips")).to_have_text(["talk"])
    console.confirm("Redo")
    expect(step.locator(".notice")).to_contain_text("/never")
    console.expect_state("Waiting")
    console.click("Skip")
    expect(console.dialog.locator(".plan li > code:first-child")).to_have_text(["flaky", "each"])
    console.confirm("Skip step")
    console.expect_state("Failed")
    console.visit(f"/runs/{run}")
    expect(step.get_by_role("heading", name="each[2]")).to_be_visible()
    console.click("Redo from here")
    expect(console.dialog.locator(".plan li > code:first-child")).to_have_text(["each", "each[2]"])
    console.click("Close")
    page.locator(".node", has_text="flaky").click()
    expect(log).to_contain_text("attempt 2")
    step.get_by_role("link", name="Attempt 1").click()
    expect(log).to_contain_text("attempt 1")
    expect(step.get_by_role("alert")).to_be_visible()
    console.look("run-attempts")

    console.store(
        "name: daily\nschedule: '@daily'\nsteps: [{name: a, shell: '[ $HOWDAH_RUN_DATE != 2024-03-02 ]'}]"
    )
    console.visit("/pipelines/daily")
    console.click("Backfill")
    console.dialog.get_by_label("From").fill("2024-03-01")
    console.dialog.get_by_label("To", exact=True).fill("2024-03-03")
    expect(console.dialog).to_contain_text("3 runs will start")
    assert console.api("runs?pipeline=daily&to=2025-01-01T00:00:00Z")["items"] == []
    console.look("backfill")
    console.confirm("Start backfill")
    for day, state in [(1, "succeeded"), (2, "failed"), (3, "succeeded")]:
        expect(page.get_by_role("link", name=f"a, 2024-03-0{day} 00:00: {state}")).to_be_visible()
    console.click("Pause")
    expect(page.locator(".page-head")).to_contain_text("Paused")

    console.store(
        "name: slow\nschedule: { cron: '* * * * * ?', overlap: skip }\ndeadline: 1s\n"
        "steps: [{name: a, wait: {path: /never}}]"
    )
    console.follow("Overview")
    for region, text in [("Failing", "gated"), ("Waiting", "slow"), ("Late", "slow"), ("Next", "slow")]:
        expect(console.region(region)).to_contain_text(text)
    console.look("overview-busy")
    names = page.locator("td strong")
    console.follow("Paused")
    expect(names).to_have_text(["daily"])
    console.follow("All")
    expect(names).to_have_count(3)
    page.keyboard.press("/")
    page.keyboard.type("GAT")
    expect(names).to_have_text(["gated"])
    page.reload()
    expect(names).to_have_text(["gated"])

    console.visit("/pipelines/daily")
    console.click("Resume")
    console.confirm("Resume")
    expect(page.locator(".page-head")).not_to_contain_text("Paused")
    console.click("Delete")
    console.confirm("Delete pipeline")
    expect(names).to_have_text(["gated", "slow"])
