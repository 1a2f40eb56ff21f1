// What is failing, running, late and next, and every pipeline's recent runs.

import { get, post } from "../api.js";
import { fill, h, patch } from "../dom.js";
import { nextStart, number } from "../format.js";
import { query, to } from "../links.js";
import { live } from "../live.js";
import { go } from "../router.js";
import { button, buttonLink, choiceLinks, pager, searchBox } from "../ui/controls.js";
import { ago, link, muted, pageHead, table, tag } from "../ui/parts.js";
import { runNote, runState } from "../ui/run-table.js";
import { mark, strip } from "../ui/states.js";

const IN_A_PANEL = 4;
const IN_A_STRIP = 15;
const FILTERS = {
  "": "All",
  failed: "Failing",
  running: "Running",
  waiting: "Waiting",
  succeeded: "Succeeded",
  paused: "Paused",
};

const latestRun = (pipeline) => pipeline.recent_runs.find((run) => run.state !== "skipped");

async function loadPanels() {
  const limit = IN_A_PANEL;
  const [counts, failing, running, waiting, late, next] = await Promise.all([
    get("/counts"),
    get("/pipelines", { state: "failed", runs: 0, limit }),
    get("/runs", { state: "running", limit }),
    get("/runs", { state: "waiting", limit }),
    get("/runs", { late: true, limit }),
    get("/pipelines", { upcoming: true, runs: 0, limit }),
  ]);
  return {
    counts,
    failing: failing.items.map((one) => one.failed_run).filter(Boolean),
    running: running.items,
    waiting: waiting.items,
    late: late.items,
    next: next.items,
  };
}

function loadList() {
  const { search, show, cursor } = query();
  const filter = show === "paused" ? { paused: true } : { state: show };
  return get("/pipelines", { search, cursor, runs: IN_A_STRIP, ...filter });
}

const entry = (href, name, time, detail) => h("li", h("a", { href }, h("strong.line", name), muted(ago(time)), detail));

function panel({ title, state, total, href, entries, none }) {
  const rest = total - entries.length;
  return h(
    "section.card.panel",
    { "aria-label": title },
    h("h2", mark(entries.length ? state : "skipped"), title, total !== undefined && h("span.total", number(total))),
    entries.length ? h("ul", entries) : h("p.muted", none),
    rest > 0 && link(href, `and ${number(rest)} more`),
  );
}

function panels({ counts, failing, running, waiting, late, next }) {
  const ofRun = (run) =>
    entry(to.run(run.id), run.pipeline, run.finished_at ?? run.started_at ?? run.slot, runNote(run));
  return [
    panel({
      title: "Failing",
      state: "failed",
      total: counts.failing,
      href: "/?show=failed",
      entries: failing.map(ofRun),
      none: "Nothing is failing.",
    }),
    panel({
      title: "Running",
      state: "running",
      total: counts.running,
      href: to.runs({ state: "running" }),
      entries: running.map(ofRun),
      none: "Nothing is running.",
    }),
    panel({
      title: "Waiting",
      state: "waiting",
      total: counts.waiting,
      href: to.runs({ state: "waiting" }),
      entries: waiting.map(ofRun),
      none: "Nothing is waiting.",
    }),
    panel({
      title: "Late",
      state: "late",
      total: counts.late,
      href: to.runs({ state: "late" }),
      entries: late.map(ofRun),
      none: "No run is past its deadline.",
    }),
    panel({
      title: "Next",
      state: "waiting",
      entries: next.map((one) => entry(to.pipeline(one.name), one.name, nextStart(one))),
      none: "Nothing is scheduled.",
    }),
  ];
}

function schedule({ cron, every, after, after_any }) {
  if (cron) return h("code", cron);
  if (every) return `Every ${every}`;
  return muted(after.length ? `After ${after.join(after_any ? " or " : " and ")}` : "By hand");
}

function list({ items, next }) {
  const name = (one) => [
    h(
      "span.row",
      link(to.pipeline(one.name), h("strong", one.name)),
      one.failed_run && link(to.run(one.failed_run.id), tag("Failing", "warn")),
    ),
    one.description && h("small.line.muted", one.description),
  ];
  const columns = [
    ["Pipeline", name, "fill"],
    ["Latest run", (one) => (latestRun(one) ? runState(latestRun(one)) : muted("None"))],
    ["Recent runs", (one) => strip(one.recent_runs, one.timezone)],
    ["Schedule", schedule, "unbroken"],
    ["Next", (one) => (one.paused ? tag("Paused", "warn") : ago(nextStart(one))), "unbroken"],
    ["Owner", (one) => muted(one.owner)],
  ];
  return [table(columns, items, "No pipeline matches"), pager(next)];
}

async function addExample() {
  const { name } = await post("/pipelines", { bundle: await get("/example"), base_version: 0 });
  await go(to.pipeline(name));
}

function welcome() {
  return h(
    "section.card.welcome",
    h("h2", "There are no pipelines yet"),
    h(
      "p",
      "The example counts the words in two short books, checks the counts, and publishes them for look-up, for search and as a file.",
    ),
    h(
      "div.row",
      button("Add the example pipeline", addExample, { class: "primary", needs: "jobs" }),
      buttonLink("Start from scratch", "/new", { needs: "jobs" }),
    ),
  );
}

export default async function overview(page) {
  const [top, filters, rows] = [h("div.panels"), h("div"), h("div")];
  const pipelines = h("section.card", h("div.card-head", searchBox("Search pipelines", "search"), filters), rows);
  const greeting = welcome();
  function showPanels(loaded) {
    const isEmpty = loaded.counts.pipelines === 0;
    [greeting.hidden, pipelines.hidden, top.hidden] = [
      !isEmpty,
      isEmpty,
      isEmpty && !loaded.running.length && !loaded.waiting.length,
    ];
    patch(top, panels(loaded));
  }
  function showList(loaded) {
    patch(filters, choiceLinks("segments", "Filter", "show", FILTERS));
    patch(rows, list(loaded));
  }
  [, page.onQuery] = await Promise.all([
    live(page.signal, loadPanels, showPanels),
    live(page.signal, loadList, showList),
  ]);
  page.title = "Overview";
  const create = buttonLink("New pipeline", "/new", { class: "primary", needs: "jobs" });
  fill(page.root, pageHead({ title: page.title, actions: create }), greeting, top, pipelines);
}
