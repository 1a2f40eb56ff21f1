"""The editor's forms for `call`, `spark` and a script's columns, and the names that it offers."""

from driver import browser
from playwright.sync_api import expect

SOURCE = """\
name: caller
steps:
  - { name: probe, shell: 'echo "region=eu" >> "$HOWDAH_OUTPUTS"' }
  # Kept by the forms.
  - { name: short, call: lib/load.yaml }
  - name: long
    optional: true
    call:
      file: ./lib/load.yaml
      params: { id: 9007199254740993, code: "007", rates: [2, 1.0], note: "two\\nlines" }
"""
FILES = {
    "lib/load.yaml": """\
name: load
params: { id: 1, code: x, rates: [0.5], note: "<b id=planted>" }
steps: [{ name: count, sql: { file: count.sql } }]
""",
    "lib/count.sql": "SELECT 1 AS n",
    "train.py": "",
}
BY_FORMS = [
    {"name": "shops", "shell": {"run": "echo 1", "columns": {"id": "bigint"}}},
    {
        "name": "model",
        "spark": {
            "app": "train.py",
            "args": ["{{ steps.shops.first.id }}"],
            "conf": {"spark.executor.memory": "4g"},
        },
        "optional": True,
        "when": 'exists("/flags/" ~ steps.probe.outputs.region)',
    },
    {"name": "again", "call": {"file": "lib/load.yaml", "params": {"code": "{{ run.date }}"}}, "needs": []},
]

with browser() as console:
    page, field, form = console.page, console.field, console.region("Form")
    offered = page.get_by_role("listbox", name="Names").locator("code")

    def suggestions(label: str) -> list[str]:
        return field(label).first.evaluate("(one) => [...one.list.options].map(({ value }) => value)")

    def save() -> dict:
        console.click("Save")
        expect(page.get_by_role("button", name="Run now")).to_be_visible()
        return console.api(f"pipelines/caller/versions/{console.api('pipelines/caller')['version']}")[
            "bundle"
        ]

    console.store(SOURCE, FILES)
    files = console.api("pipelines/caller/versions/1")["bundle"]["files"]
    console.visit("/pipelines/caller/edit?part=3")
    console.sign_in()
    expect(form).to_contain_text("note=<b id=planted>")
    expect(form).not_to_contain_text("Retries")
    assert suggestions("File") == ["lib/load.yaml"]
    assert suggestions("Parameters: name") == ["id", "code", "rates", "note"]
    console.look("editor-call")

    console.add_step("shops", "shell")
    field("Script").fill("echo 1")
    form.get_by_text("More options").click()
    console.click("Add to Columns")
    field("Columns: name").fill("id")
    field("Columns: value").fill("bigint")

    console.add_step("model", "spark")
    assert suggestions("Application") == ["lib/count.sql", "train.py"]
    field("Application").fill("train.py")
    field("Args").press_sequentially("{{ steps.shops.")
    expect(offered).to_have_text(["outputs", "first", "values", "path", "rows", "state", "error"])
    console.look("editor-spark")
    for key in ("ArrowDown", "ArrowDown", "Enter", "ArrowDown", "Tab"):
        page.keyboard.press(key)
    page.keyboard.type(" }}")
    console.click("Add to Settings")
    field("Settings: name").fill("spark.executor.memory")
    field("Settings: value").fill("4g")
    field("Optional").select_option("true")
    form.get_by_text("Conditions, fan-out").click()
    field("When").press_sequentially("ex")
    offered.get_by_text("exists(PATH)").click()
    page.keyboard.type('"/flags/s')
    expect(offered).to_have_count(0)
    page.keyboard.press("Backspace")
    page.keyboard.type('" ~ steps.probe.o')
    offered.get_by_text("outputs").click()
    offered.get_by_text("region").click()
    page.keyboard.type(")")

    console.add_step("again", "call")
    field("Starts").select_option("root")
    field("File").fill("lib/load.yaml")
    console.click("Add to Parameters")
    field("Parameters: name").fill("cod")
    field("Parameters: value").fill("{{ run.date }}")
    expect(form).to_contain_text("Did you mean code?")
    field("Parameters: name").fill("code")
    saved = save()
    assert saved["source"].startswith(SOURCE), saved["source"]
    assert saved["files"] == files
    assert console.api("check", {"bundle": saved})["file"]["steps"][3:] == BY_FORMS, saved["source"]

    # Editing one parameter keeps the others, and its own line break.
    console.visit("/pipelines/caller/edit?part=3")
    note = field("Parameters: value").last
    note.fill(note.input_value().replace("two", "2"))
    params = console.api("check", {"bundle": save()})["file"]["steps"][2]["call"]["params"]
    assert repr(params) == repr(
        {"id": 9007199254740993, "code": "007", "rates": [2, 1.0], "note": "2\nlines"}
    )

    # A fault in the called file shows at its call.
    console.visit("/pipelines/caller/edit?part=2")
    console.follow("lib/load.yaml", form)
    field("Content").fill(FILES["lib/load.yaml"].replace("sql:", "sqll:"))
    expect(page.get_by_role("list", name="Problems")).to_contain_text("lib/load.yaml:3")
