// A pipeline at a glance: its graph, its runs by step, how long they took, and what comes next.

import { get, may, path } from "../api.js";
import { h, patch } from "../dom.js";
import { dateTime, duration, elapsed, fromNow } from "../format.js";
import { query, to } from "../links.js";
import { live } from "../live.js";
import { chart } from "../ui/chart.js";
import { pager } from "../ui/controls.js";
import { stepCaption, stepGraph } from "../ui/graph.js";
import { card, empty, muted } from "../ui/parts.js";
import { isActive, runTile, tile } from "../ui/states.js";
import { checkCharts } from "./checks.js";

/** The grid shows fewer runs of a long pipeline, to stay near this many cells. */
const CELLS = 5000;

function stateOf(run, step, kind) {
  if (Object.hasOwn(run.steps, step)) return run.steps[step];
  if (!isActive(run)) return null;
  // A call has no state of its own until its steps have ended.
  const isCalled = (name) => name.startsWith(`${step}.`) || name.startsWith(`${step}[`);
  return kind === "call" && Object.keys(run.steps).some(isCalled) ? "running" : "waiting";
}

function grid({ steps, timezone }, runs) {
  if (!runs.length) return empty("It has not run yet", h("p", "“Run now” starts a run."));
  const slots = runs.map((run) => dateTime(run.slot, timezone));
  const top = (run, at) => h("th", { scope: "col" }, h("span.day", slots[at].slice(5, 16)), runTile(run, slots[at]));
  function cell({ name: step, kind, keys }, run, at) {
    const state = stateOf(run, step, kind);
    const isTolerated = state === "failed" && (keys.optional || run.state === "succeeded");
    const [look, said] = isTolerated ? ["warned", "failed (optional)"] : [state, state];
    return h("td", state && tile(look, to.run(run.id, { step }), `${step}, ${slots[at]}: ${said}`, { tabindex: -1 }));
  }
  const row = (step) =>
    h(
      "tr",
      h("th", { scope: "row" }, step.name),
      runs.map((run, at) => cell(step, run, at)),
    );
  const table = h(
    "table",
    h("thead", h("tr", h("th", { scope: "col" }, "Whole run"), runs.map(top))),
    h("tbody", steps.map(row)),
  );
  return h("div.grid", table);
}

function durations({ timezone }, runs) {
  const point = (run) => ({
    value: elapsed(run),
    state: run.state,
    label: dateTime(run.slot, timezone),
    href: to.run(run.id),
  });
  return chart(runs.filter((run) => run.started_at).map(point), duration);
}

function coming({ paused, timezone }, slots) {
  if (!slots.length) return empty("Nothing is scheduled");
  return h(
    "ul.history",
    slots.map((slot) => h("li", dateTime(slot, timezone), muted(paused ? "paused" : fromNow(slot)))),
  );
}

export async function summaryTab(page, pipeline) {
  const graph = stepGraph("Steps");
  const [cells, columns, slots] = [h("div"), h("div"), h("div")];
  const limit = Math.max(10, Math.min(30, Math.floor(CELLS / pipeline.steps.length)));
  const load = () =>
    Promise.all([
      get(path`/pipelines/${pipeline.name}/grid`, { limit, cursor: query().cursor }),
      get(path`/pipelines/${pipeline.name}/next`, { count: 6 }),
    ]);
  let drawn;
  function show([{ items, next }, nextSlots]) {
    const runs = items.toReversed();
    const content = JSON.stringify([items, next, pipeline.version]);
    const href = (at) => (may("jobs") ? to.editor(pipeline.name, { part: at + 1 }) : null);
    graph.show(
      pipeline.steps.map((step, at) => ({
        name: step.name,
        needs: step.needs,
        caption: stepCaption(step.kind, step.keys),
        isCall: step.kind === "call",
        href: href(at),
      })),
    );
    if (content !== drawn) patch(cells, grid(pipeline, runs), pager(next));
    drawn = content;
    patch(columns, durations(pipeline, runs));
    patch(slots, coming(pipeline, nextSlots));
  }
  const [checks] = await Promise.all([get("/checks", { pipeline: pipeline.name }), live(page.signal, load, show)]);
  return [
    graph.element,
    card("Runs by step", cells),
    h("div.split.wide-first", card("Duration", columns), card(`Coming slots (${pipeline.timezone})`, slots)),
    checkCharts(checks),
  ];
}
