"""A pipeline's whole life, with no file touched: made in the forms, run, mended, redone, rolled back."""

from driver import browser, howdah
from playwright.sync_api import expect

QUERY = "SELECT city, visits * {{ params.weight }} AS score FROM visits"

with browser() as console:
    page = console.page
    console.visit("/")
    console.sign_in()
    console.follow("New pipeline")
    console.field("Name").fill("cities")
    console.follow("Schedule")
    console.field("Cron").fill("0 2 1 1 *")
    console.field("Time zone").fill("Europe/Berlin")
    console.follow("Parameters")
    console.click("Add to Parameters")
    console.field("Parameters: name").fill("weight")
    console.field("Parameters: value").fill("1")

    console.follow("Files (0)")
    console.click("New file")
    console.dialog.get_by_label("Name").fill("visits.csv")
    console.confirm("Create")
    console.field("Content").fill("city,visits\nOslo,3\nLima,5\nOslo,4\n")
    console.look("editor-files")
    console.follow("Forms")

    console.add_step("visits", "upload")
    console.field("From").fill("visits.csv")
    console.add_step("scores", "sql")
    console.field("Query").fill(QUERY.replace("weight", "wieght"))
    expect(console.region("Form")).to_contain_text("Did you mean weight?")
    console.look("editor-problem")
    console.field("Query").fill(QUERY)
    console.add_step("sane", "verify")
    console.field("Unique").fill("city")
    console.look("editor-verify")
    console.add_step("serve", "publish")
    console.click("Add to Sinks")
    console.field("Name").nth(1).fill("city-scores")
    console.field("Key").fill("city")
    console.expect_state("Valid")
    expect(page.locator(".node strong")).to_have_text(["visits", "scores", "sane", "serve"])
    console.look("editor-publish")
    console.click("Save")

    console.click("Run now")
    console.look("trigger")
    console.confirm("Start run")
    console.expect_state("Failed")

    # From the overview, one click shows the cause.
    console.follow("Overview")
    console.region("Failing").get_by_role("link").click()
    step = console.region("Step")
    expect(step.get_by_role("heading", name="sane", exact=True)).to_be_visible()
    expect(step.get_by_role("alert")).to_contain_text("1 check failed")
    expect(step.locator(".rows")).to_contain_text("Oslo")
    console.look("run-failed-check")

    console.follow("Edit pipeline")
    page.locator(".node", has_text="scores").click()
    console.field("Query").fill(
        "SELECT city, sum(visits) * {{ params.weight }} AS score FROM visits GROUP BY city"
    )
    console.click("Save")
    expect(console.dialog.get_by_label("Version")).to_have_value("current")
    expect(console.dialog).to_contain_text("scores runs: it has been edited")
    expect(console.dialog).to_contain_text("3 steps will run")
    console.look("redo")
    console.confirm("Redo")
    console.expect_state("Succeeded")

    console.follow("cities")
    console.click("Run now")
    console.dialog.get_by_label("weight").fill("100")
    console.confirm("Start run")
    console.expect_state("Succeeded")
    console.follow("city-scores", step)
    console.field("Key").fill("Oslo")
    console.click("Look up")
    expect(page.locator(".rows td")).to_have_text(["Oslo", "700"])
    console.look("result")

    console.click("Roll back to this")
    console.look("rollback")
    console.dialog.get_by_label("Hold the result").check()
    console.confirm("Roll back")
    expect(page.locator(".rows td")).to_have_text(["Oslo", "7"])
    assert console.api("results/city-scores/row?key=Oslo") == {"city": "Oslo", "score": 7}
    expect(page.locator("tr", has_text="Rolled back")).to_have_count(1)

    howdah("pipeline", "trigger", "cities", "--wait")
    console.visit("/runs/cities")
    expect(page.locator(".page-head")).to_contain_text("Not published")
    console.visit("/")
    expect(page.locator(".strip .warned")).to_have_count(1)

    console.visit("/pipelines/cities?tab=versions")
    expect(page.locator("del")).to_contain_text(QUERY)
    expect(page.locator("ins")).to_contain_text("GROUP BY city")
    console.look("versions")
