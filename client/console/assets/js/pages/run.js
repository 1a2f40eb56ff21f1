// One run, live: its graph, its timeline and the chosen step.

import { get, path } from "../api.js";
import { fill, h, patch, reveal } from "../dom.js";
import { capital, count, plain, slotTime, took } from "../format.js";
import { here, query, to } from "../links.js";
import { live } from "../live.js";
import { redo, runActions } from "../run/actions.js";
import { stepPanel } from "../run/step.js";
import { timeline } from "../run/timeline.js";
import {
  failsTheRun,
  holdersOf,
  isCall,
  isItemOfCall,
  linkSteps,
  stateInWords,
  tallyInWords,
  toleratedSteps,
} from "../run/tree.js";
import { whatWasDone } from "../ui/activity.js";
import { stepGraph } from "../ui/graph.js";
import { errorBox, note, prose, warning } from "../ui/notices.js";
import { ago, card, facts, link, muted, pageHead } from "../ui/parts.js";
import { runState, startedBy } from "../ui/run-table.js";
import { isActive } from "../ui/states.js";

const MOST_FAILURES_NAMED = 5;

/** The step that most needs looking at. An item or a called step says more than the step that holds it. */
function mostTelling(run) {
  const { steps } = run;
  function first(state) {
    const found = steps.filter((step) => step.state === state && !step.isTolerated);
    return found.find((step) => !step.below.length) ?? found[0];
  }
  return (
    first("failed") ??
    first("running") ??
    first("waiting") ??
    first("cancelled") ??
    toleratedSteps(run)[0] ??
    steps.findLast((step) => step.attempts) ??
    steps[0]
  );
}

function optionalFailures(run, href) {
  const failed = toleratedSteps(run);
  const named = failed.slice(0, MOST_FAILURES_NAMED).map((step, at) => [at > 0 && ", ", link(href(step), step.name)]);
  const rest = failed.length - named.length;
  return (
    failed.length > 0 &&
    warning(
      `${count(failed.length, "optional step")} failed: `,
      named,
      rest > 0 && ` and ${rest} more`,
      ". That does not fail the run.",
    )
  );
}

/** The graph shows one file's steps at a time: those of this call, or with none the pipeline's own. */
function callAround(chosen) {
  return isItemOfCall(chosen) && chosen.below.length ? chosen : holdersOf(chosen).findLast(isCall);
}

function caption(step) {
  if (isCall(step) && (step.tally.failed || step.state === "running")) return tallyInWords(step);
  const detail = step.isTolerated ? "optional" : (isCall(step) && tallyInWords(step)) || took(step);
  return [step.kind, detail].filter(Boolean).join(" · ");
}

function graphTitle(call, href) {
  if (!call) return "Steps";
  const calls = [...holdersOf(call), call];
  return [link(href(calls[0]), "Steps"), calls.map((step) => [muted(" › "), link(href(step), step.label)])];
}

function head(run, refresh, href) {
  const pipeline = run.version ? link(to.pipeline(run.pipeline), run.pipeline) : muted(run.pipeline);
  const isExplainedByAStep = run.steps.some((step) => step.error && failsTheRun(step));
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
    optionalFailures(run, href),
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
  const [top, title, actions] = [h("div.stack"), h("span"), h("div")];
  const href = (step) => to.run(name, { step: step.name });
  const bars = timeline(href);
  const graph = stepGraph(title);
  const panel = stepPanel(page, () => refresh());
  let [run, revealed] = [];

  function revealChosen() {
    reveal(bars.element, bars.element.querySelector("[aria-current]"));
  }

  function show(loaded = run) {
    run = loaded;
    const chosen = run.steps.find((step) => step.name === query().step) ?? mostTelling(run);
    const call = callAround(chosen);
    const node = (step) => ({
      name: step.name,
      label: step.label,
      state: step.look,
      said: stateInWords(step),
      isCall: isCall(step),
      needs: [...step.after],
      caption: caption(step),
      href: href(step),
      isChosen: step.name === (chosen.parent ?? chosen.name),
    });
    patch(
      top,
      head(run, () => refresh(), href),
    );
    patch(title, graphTitle(call, href));
    graph.show(run.steps.filter((step) => step.holder === call).map(node));
    bars.show(run.steps, chosen);
    patch(actions, activity(run));
    panel.show(run, chosen);
    if (revealed !== chosen.name) revealChosen();
    revealed = chosen.name;
  }

  // A name may come to mean a later run, so the first answer fixes which one this is.
  async function load() {
    const loaded = await get(path`/runs/${run?.id ?? name}`, {}, { exact: true });
    linkSteps(loaded.steps);
    return loaded;
  }
  const refresh = await live(page.signal, load, show, (run) => (isActive(run) ? 500 + run.steps.length : 4000));
  page.title = `${run.pipeline} ${slotTime(run.slot, run.timezone)}`;
  page.onQuery = () => show();
  page.onShown = () => {
    revealChosen();
    if (!query().redo) return;
    history.replaceState(null, "", here({ redo: null }));
    redo(run, refresh, { onCurrentVersion: true });
  };
  fill(
    page.root,
    top,
    graph.element,
    h("div.split", h("div.stack", card("Timeline", bars.element), actions), panel.element),
  );
}
