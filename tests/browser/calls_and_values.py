"""Runs with calls, optional steps, and values that pass between steps."""

import json

from driver import browser
from playwright.sync_api import expect

MARKUP = "<img src=x id=planted onerror=alert(1)>"
NIGHTLY = f"""\
name: nightly
steps:
  - name: probe
    shell: |
      echo "region=eu" >> "$HOWDAH_OUTPUTS"
      echo "note={MARKUP}" >> "$HOWDAH_OUTPUTS"
  - name: newest
    shell:
      run: printf '9007199254740993\\t{MARKUP}\\n'
      columns: {{ id: bigint, name: string }}
  - name: gated
    when: not exists("/flags/" ~ steps.probe.outputs.region)
    env: {{ SINCE: "{{{{ steps.newest.first.id }}}}", NAME: "{{{{ steps.newest.first.name }}}}" }}
    shell: echo "$SINCE"
  - {{ name: extra, shell: 'exit 3', optional: true }}
  - name: load
    needs: gated
    for_each: [a, '{MARKUP}']
    call: {{ file: lib/load.yaml, params: {{ shop: "{{{{ item }}}}" }} }}
  - {{ name: last, shell: 'true' }}
"""
LOAD = """\
name: load
params: { shop: null }
steps:
  - { name: fetch, shell: 'echo "fetched $HOWDAH_PARAM_SHOP"' }
  - { name: clean, shell: '[ "$HOWDAH_PARAM_SHOP" = a ] || [ $HOWDAH_ATTEMPT = 2 ]' }
  - { name: archive, call: archive.yaml }
"""
ARCHIVE = "name: archive\nsteps: [{ name: pack, shell: echo packed }]"

with browser() as console:
    page, step = console.page, console.region("Step")
    nodes, rows = page.locator(".node strong"), page.locator(".timeline a")

    def expect_step(name: str) -> None:
        expect(step.get_by_role("heading", name=name, exact=True)).to_be_visible()
        expect(page.locator("#planted")).to_have_count(0)

    console.store(NIGHTLY, {"lib/load.yaml": LOAD, "lib/archive.yaml": ARCHIVE})
    run = console.run("nightly")["id"]
    console.visit(f"/runs/{run}")
    console.sign_in()

    # The failure that counts is the one that is shown, inside its call.
    console.expect_state("Failed")
    expect_step("load[2].clean")
    expect(nodes).to_have_text(["fetch", "clean", "archive"])
    assert len({node.bounding_box()["x"] for node in nodes.all()}) == 3, "each follows the one before"
    console.look("call-failed")
    page.locator(".node", has_text="fetch").click()
    expect(step.get_by_role("log")).to_contain_text(f"fetched {MARKUP}")
    console.follow("load[2]", step)
    expect_step("load[2]")
    expect(step.locator(".facts")).to_contain_text(MARKUP)
    console.follow("Steps")
    expect_step("load")
    expect(nodes).to_have_text(["probe", "newest", "gated", "extra", "load", "last"])
    expect(step.locator("td").filter(has_text=MARKUP)).to_be_visible()
    console.look("call")
    console.follow("load[2]", step)
    console.follow("clean", step)
    console.click("Redo from here")
    expect(console.dialog.locator(".plan")).to_contain_text("load[2].clean runs")
    expect(console.dialog.locator(".plan")).not_to_contain_text("load[1]")
    expect(console.dialog.locator(".chips li")).to_have_text(
        ["probe", "newest", "gated", "load[1]", "load[2].fetch"]
    )
    console.look("call-redo")
    console.confirm("Redo")
    console.expect_state("Succeeded")
    expect(step.get_by_role("link", name="Attempt 2")).to_be_visible()

    console.visit(f"/runs/{run}")
    expect_step("extra")
    expect(page.locator(".page-head")).to_contain_text("Optional step failed")
    expect(page.locator(".notice.warn")).to_contain_text("1 optional step failed: extra")
    expect(page.locator(".node").get_by_role("img", name="failed (optional)")).to_be_visible()
    console.look("optional")

    page.locator(".node", has_text="gated").click()
    expect(console.region("Looked up").locator("td")).to_have_text(
        ["exists(/flags/eu)", "false"]
        + ["steps.newest.first.id", "9007199254740993", "steps.newest.first.name", MARKUP]
    )
    console.look("looked-up")
    page.locator(".node", has_text="probe").click()
    outputs = console.region("Outputs").locator("td")
    expect(outputs).to_have_text(["note", MARKUP, "region", "eu"])
    step.locator("a[href^='/jobs/']").click()
    expect(console.main).to_contain_text("Submitted")
    expect(outputs).to_have_text(["note", MARKUP, "region", "eu"])
    console.look("job-outputs")

    for path in ("/runs", "/"):
        console.visit(path)
        expect(page.locator("td").get_by_text("Optional step failed")).to_be_visible()
        console.look(f"optional-list{path.replace('/', '-')}")
    expect(page.get_by_role("link", name="succeeded (an optional step failed)")).to_be_visible()
    console.visit("/pipelines/nightly")
    expect(page.get_by_role("link", name="failed (optional)")).to_be_visible()
    expect(page.locator(".node.call")).to_contain_text("load.yaml")
    console.look("pipeline-calls")

    # 300 called steps, of which the first fails.
    part = [{"name": f"s{at}", "fs": [{"mkdir": "/made"}]} for at in range(30)]
    part[0] = {"name": "s0", "shell": "exit 1"}
    calls = [{"name": f"c{at}", "call": "part.yaml"} for at in range(10)]
    console.store(
        json.dumps({"name": "long", "steps": calls}),
        {"part.yaml": json.dumps({"name": "part", "steps": part})},
    )
    console.visit(f"/runs/{console.run('long')['id']}")
    expect_step("c0.s0")
    expect(rows).to_have_count(40)
    expect(nodes).to_have_count(30)
    console.click("Steps of c0")
    expect(rows).to_have_count(10)
    console.click("Skip")
    console.confirm("Skip step")
    expect_step("c1.s0")
    expect(rows).to_have_count(40)
    console.click("Steps of c1")
    expect(rows.nth(1)).to_contain_text("1 of 30 failed")
    rows.nth(1).click()
    expect_step("c1")
    console.look("call-long")
