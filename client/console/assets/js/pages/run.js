// One run, live: its graph, its timeline and the chosen step.

import { get, path } from "../api.js";
import { fill, h, patch, reveal } from "../dom.js";
import { capital, plain, slotTime, took } from "../format.js";
import { here, query, to } from "../links.js";
import { live } from "../live.js";
import { redo, runActions } from "../run/actions.js";
import { stepPanel } from "../run/step.js";
import { showTimeline } from "../run/timeline.js";
import { whatWasDone } from "../ui/activity.js";
import { stepGraph } from "../ui/graph.js";
import { errorBox, note, prose, warning } from "../ui/notices.js";
import { ago, card, facts, link, muted, pageHead } from "../ui/parts.js";
import { runState, startedBy } from "../ui/run-table.js";
import { isActive } from "../ui/states.js";

/** The step that most needs looking at. An item says more than the step that holds it. */
function mostTelling({ steps }) {
  const parents = new Set(steps.map((step) => step.parent));
  const first = (state) =>
    steps.find((step) => step.state === state && !parents.has(step.name)) ?? steps.find((step) => step.state === state);
  return (
    first("failed") ??
    first("running") ??
    first("waiting") ??
    first("cancelled") ??
    steps.findLast((step) => step.attempts) ??
    steps[0]
  );
}

function head(run, refresh) {
  const pipeline = run.version ? link(to.pipeline(run.pipeline), run.pipeline) : muted(run.pipeline);
  const isExplainedByAStep = run.steps.some((step) => step.error && step.state === "failed");
  const params = Object.entries(run.params).map(([name, value]) => h("code.line", `${name}=${plain(value)}`));
  return [
    pageHead({
      trail: [link("/runs", "Runs"), pipeline],
      title: `${run.pipeline} · ${slotTime(run.slot, run.timezone)}`,
      beside: runState(run),
      actions: runActions(run, refresh),
    }),
    facts({
      Run: h("code", run.id),
      "Time zone": run.timezone,
      "Started by": startedBy(run),
      Started: ago(run.started_at),
      Took: took(run),
      Version: run.version
        ? [
            link(to.pipeline(run.pipeline, { tab: "versions", version: run.version }), run.version),
            run.newer_version && muted(` (now ${run.newer_version})`),
          ]
        : "A file",
      Parameters: params.length > 0 && h("span.row", params),
    }),
    run.error && !isExplainedByAStep && errorBox(run.error),
    run.reason && !run.idle && note(prose(capital(run.reason))),
    run.outdated_by.length > 0 && warning(`It read ${run.outdated_by[0]}, which has been redone since.`),
  ];
}

function activity({ actions }) {
  const entry = (one) =>
    h(
      "li",
      h("span.line", { title: one.detail }, h("strong", one.taken_by), ` ${whatWasDone(one)} `, muted(one.detail)),
      muted(ago(one.taken_at)),
    );
  return actions.length > 0 && card("Activity", h("ul.history", actions.map(entry)));
}

export default async function runPage(page, name) {
  const [top, bars, actions] = [h("div.stack"), h("div.timeline"), h("div")];
  const graph = stepGraph("Steps");
  const panel = stepPanel(page, () => refresh());
  let [run, revealed] = [];

  function revealChosen() {
    reveal(bars, bars.querySelector("[aria-current]"));
  }

  function show(loaded = run) {
    run = loaded;
    const chosen = run.steps.find((step) => step.name === query().step) ?? mostTelling(run);
    const href = (step) => to.run(name, { step: step.name });
    const node = (step) => ({
      name: step.name,
      state: step.state,
      needs: step.needs,
      caption: [step.kind, took(step)].filter(Boolean).join(" · "),
      href: href(step),
      isChosen: step.name === (chosen.parent ?? chosen.name),
    });
    patch(
      top,
      head(run, () => refresh()),
    );
    graph.show(run.steps.filter((step) => !step.parent).map(node));
    showTimeline(bars, run.steps, chosen, href);
    patch(actions, activity(run));
    panel.show(run, chosen);
    if (revealed !== chosen.name) revealChosen();
    revealed = chosen.name;
  }

  // A name may come to mean a later run, so the first answer fixes which one this is.
  const load = () => get(path`/runs/${run?.id ?? name}`);
  const refresh = await live(page.signal, load, show, (run) => (isActive(run) ? 500 + run.steps.length : 4000));
  page.title = `${run.pipeline} ${slotTime(run.slot, run.timezone)}`;
  page.onQuery = () => show();
  page.onShown = () => {
    revealChosen();
    if (!query().redo) return;
    history.replaceState(null, "", here({ redo: null }));
    redo(run, refresh, { onCurrentVersion: true });
  };
  fill(page.root, top, graph.element, h("div.split", h("div.stack", card("Timeline", bars), actions), panel.element));
}
