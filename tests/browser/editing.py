"""The editor: every kind of step, YAML with errors in place, and two people saving at once."""

from driver import browser
from playwright.sync_api import expect

SOURCE = """\
# Kept by the forms.
name: kinds
params: { id: 9007199254740993, rate: 1.0 }
steps:
  # This too.
  - { name: first, shell: echo one }
"""
BY_FORMS = [
    {"name": "ready", "wait": {"path": ["/in"], "flag": "_SUCCESS"}, "needs": []},
    {"name": "tidy", "fs": [{"mkdir": "/out"}, {"move": {"from": "/a", "to": "/b"}}]},
    {
        "name": "java",
        "jar": {"path": "store:/a.jar", "args": ["a, b", "007"]},
        "retries": 2,
        "timeout": "10m",
    },
    {"name": "count", "mapreduce": {"input": "java", "mapper": "cat", "columns": {"word": "string"}}},
    {"name": "sane", "verify": {"data": "count", "rows": {"min": 1}, "assert": [{"each_row": "word <> ''"}]}},
    {"name": "serve", "publish": {"data": "count", "to": [{"file": {"name": "out", "path": "/out.csv"}}]}},
]

with browser() as console:
    page, field = console.page, console.field
    console.store(SOURCE)
    console.visit("/pipelines/kinds/edit")
    console.sign_in()

    console.add_step("ready", "wait")
    field("Path").fill("/in")
    field("Flag").fill("_SUCCESS")
    field("Starts").select_option("root")
    console.add_step("tidy", "fs")
    console.click("Add to Changes")
    field("Path").fill("/out")
    console.click("Add to Changes")
    field("Kind").last.select_option("move")
    field("From").fill("/a")
    expect(console.region("Form").locator(".field", has=page.get_by_label("To", exact=True))).to_contain_text(
        "needed"
    )
    field("To").fill("/b")
    console.look("editor-fs")
    console.add_step("java", "jar")
    field("Path").fill("store:/a.jar")
    field("Args").fill("a, b")
    console.click("Add to Args")
    field("Args").last.fill("007")
    page.get_by_text("Retries, timeout").click()
    field("Retries").fill("2")
    field("Timeout").fill("soon")
    expect(field("Timeout")).to_have_attribute("aria-invalid", "true")
    console.look("editor-jar")
    field("Timeout").fill("10m")
    console.add_step("count", "mapreduce")
    field("Mapper").fill("cat")
    console.click("Add to Columns")
    field("Columns: name").fill("word")
    field("Columns: value").fill("string")
    console.add_step("sane", "verify")
    field("Min").fill("1")
    console.click("Add to SQL checks")
    field("Each row").fill("word <> ''")
    console.add_step("serve", "publish")
    console.click("Add to Sinks")
    field("Kind").select_option("file")
    field("Name").last.fill("out")
    field("Path").fill("/out.csv")
    console.add_step("spare", "shell")
    console.click("Move up")
    expect(console.region("Form")).to_contain_text("Step 7")
    console.click("Remove")
    console.confirm("Remove step")

    # Every form opens out in full, and changes nothing by being opened.
    for name in ("General", "Schedule", "Parameters", "Alerts", "first", "count", "sane", "serve"):
        link = page.get_by_role("navigation", name="Parts").get_by_role("link", name=name)
        link.click()
        expect(link).to_have_attribute("aria-current", "true")
        while (closed := page.locator("details:not([open]) > summary")).count():
            closed.first.click()
            expect(page.locator("details[open] > summary:only-child")).to_have_count(0)
        console.look(f"editor-open-{name}")
    console.click("Save")
    expect(page.get_by_role("button", name="Run now")).to_be_visible()
    saved = console.api("pipelines/kinds")["source"]
    assert saved.startswith(SOURCE), saved
    assert console.api("check", {"bundle": {"source": saved}})["file"]["steps"][1:] == BY_FORMS, saved

    console.store(SOURCE)
    console.visit("/pipelines/kinds/edit?view=yaml")
    field("YAML").fill(SOURCE + "  - name: second\n    shel: echo two\n")
    expect(page.locator(".marks")).to_contain_text("Did you mean shell?")
    expect(page.get_by_role("list", name="Problems")).to_contain_text("Line 8")
    expect(page.locator(".node")).to_have_count(2)
    console.look("editor-yaml")
    field("YAML").fill("steps: [")
    console.follow("Forms")
    expect(console.main).to_contain_text("Mend its YAML first")
    console.follow("YAML")
    mine = SOURCE + "  - name: mine\n    shell: echo two\n"
    field("YAML").fill(mine)

    page.once("dialog", lambda question: question.dismiss())
    console.follow("Overview")
    expect(field("YAML")).to_have_value(mine)

    # The session ends, and someone else saves, while the edit is open.
    console.context.clear_cookies()
    theirs = SOURCE.replace("echo one", "echo theirs")
    console.store(theirs)
    field("YAML").fill(mine + "\n")
    field("YAML").fill(mine)
    console.sign_in()
    console.click("Save")
    expect(console.dialog.locator("del")).to_contain_text("echo theirs")
    assert console.api("pipelines/kinds")["source"] == theirs
    console.look("conflict")
    console.confirm("Save over version 4")
    assert console.api("pipelines/kinds")["source"] == mine
    assert console.api("pipelines/kinds/versions/4")["bundle"]["source"] == theirs
