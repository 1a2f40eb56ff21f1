// What can be done to a run and its steps. Each says first what it will affect.

import { path, post } from "../api.js";
import { h } from "../dom.js";
import { to } from "../links.js";
import { button, buttonLink, checkbox, labelled, select } from "../ui/controls.js";
import { affected, ask } from "../ui/dialog.js";
import { plannedSteps, versionNote } from "../ui/plan.js";
import { isActive } from "../ui/states.js";
import { failsTheRun, holdersOf, isCall, ownSteps } from "./tree.js";

const needs = "jobs";
const [WHAT_FAILED, EVERY_STEP] = ["", "*"];

const hasFailure = (run) => run.steps.some(({ state }) => state === "failed" || state === "cancelled");

export async function redo(run, refresh, { fromStep, onCurrentVersion } = {}) {
  const send = ({ from, version, downstream }, how) =>
    post(path`/runs/${run.id}/redo`, {
      from_step: from === WHAT_FAILED || from === EVERY_STEP ? null : from,
      all_steps: from === EVERY_STEP,
      current_version: version === "current",
      own_version: version === "own",
      downstream: !!downstream,
      ...how,
    });
  async function preview(values, plan) {
    const runs = await send(values, { dry_run: true });
    const own = runs.find(({ id }) => id === run.id);
    const planned = new Set(own.planned_steps.map(({ step }) => step));
    const isKept = ({ name, state }) => state === "succeeded" && !planned.has(name);
    const other = ({ pipeline, slot, version }) => `${pipeline}@${slot}, on version ${version}`;
    plan.id = own.plan_id;
    return [
      versionNote(own),
      plannedSteps(own),
      affected(
        "Kept as they are",
        run.steps
          .filter((step) => !step.parent && isKept(step) && !holdersOf(step).some(isKept))
          .map((step) => step.name),
      ),
      affected("Other runs that start over", runs.filter((one) => one !== own).map(other)),
    ];
  }
  const scopes = [
    ...(hasFailure(run) || onCurrentVersion ? [[WHAT_FAILED, "What failed or changed, and all that follows it"]] : []),
    [EVERY_STEP, "Every step"],
    ...run.steps.filter(({ name, holder }) => !holder || name === fromStep).map(({ name }) => [name, `From ${name}`]),
  ];
  const versions = [
    ["", "Its own for what failed, and the current one for more"],
    ["current", `The current version, ${run.newer_version}`],
    ["own", `Its own version, ${run.version}`],
  ];
  const body = [
    labelled("Steps to redo", select(scopes, { name: "from", value: fromStep ?? scopes[0][0] })),
    run.newer_version &&
      labelled("Version", select(versions, { name: "version", value: onCurrentVersion ? "current" : "" })),
    run.version && checkbox("Also redo the runs that read it", { name: "downstream" }),
  ];
  const act = (values, plan) => send(values, { plan_id: plan.id });
  if (await ask({ title: "Redo this run", body, preview, confirm: "Redo", act })) await refresh();
}

async function cancel(run, refresh) {
  // A call that has not begun stands for its steps, and one that has is stopped through them.
  const isNamed = (step) =>
    !(isCall(step) && step.state === "running") &&
    !holdersOf(step).some((one) => isCall(one) && one.state === "waiting");
  const named = (state) => run.steps.filter((step) => step.state === state && isNamed(step)).map((step) => step.name);
  const preview = () => [
    affected("Will be stopped", named("running")),
    affected("Will not start", named("waiting")),
    h("p", "What has succeeded stays, and a redo goes on from there."),
  ];
  const act = () => post(path`/runs/${run.id}/cancel`);
  if (await ask({ title: "Cancel this run", preview, confirm: "Cancel run", danger: true, act })) await refresh();
}

async function settle(run, step, state, refresh) {
  const called = run.steps.filter((one) => one.state === "running" && !isCall(one) && holdersOf(one).includes(step));
  const send = ({ note }, how) => post(path`/runs/${run.id}/steps/${step.name}/mark`, { state, note, ...how });
  async function preview(values, plan) {
    const marked = await send(values, { dry_run: true });
    plan.id = marked.plan_id;
    return [
      step.state === "running" &&
        affected("Will be stopped", isCall(step) ? called.map(({ name }) => name) : [step.name]),
      plannedSteps(marked),
      h("p", "It leaves no result for other steps to read."),
    ];
  }
  const act = (values, plan) => send(values, { plan_id: plan.id });
  const [title, confirm] =
    state === "skipped" ? [`Skip ${step.name}`, "Skip step"] : [`Mark ${step.name} as succeeded`, "Mark succeeded"];
  const body = labelled("Note", h("input", { name: "note" }), "Why, for the record.");
  if (await ask({ title, body, preview, confirm, act })) await refresh();
}

async function force(run, refresh) {
  const body = [
    h("p", "The failed checks are skipped, and readers get the data as it is."),
    labelled(
      "Reason",
      h("input", { name: "reason", required: true }),
      "It is kept with the versions that it lets through.",
    ),
    checkbox("Also replace the results of a later slot", { name: "replace_later" }),
  ];
  const send = ({ reason, replace_later }, how) =>
    post(path`/runs/${run.id}/force`, { reason, replace_later: !!replace_later, ...how });
  async function preview(values, plan) {
    const [forced] = await send(values, { dry_run: true });
    plan.id = forced.plan_id;
    return plannedSteps(forced);
  }
  const act = (values, plan) => send(values, { plan_id: plan.id });
  if (await ask({ title: "Publish past the checks", body, preview, confirm: "Publish anyway", danger: true, act }))
    await refresh();
}

export function runActions(run, refresh) {
  const failed = ownSteps(run).findIndex(failsTheRun);
  const editor = to.editor(run.pipeline, { run: run.id, part: failed < 0 ? null : failed + 1 });
  return [
    run.version && buttonLink("Edit pipeline", editor, { needs }),
    isActive(run) && button("Cancel", () => cancel(run, refresh), { needs }),
    (!isActive(run) || hasFailure(run)) && button("Redo", () => redo(run, refresh), { class: "primary", needs }),
  ];
}

export function stepActions(run, step, refresh) {
  const small = (label, action) => button(label, action, { class: "small", needs });
  const isOpen = step.state !== "succeeded" && step.state !== "skipped";
  const guardsAPublish = run.steps.some((other) => other.kind === "publish" && other.needs.includes(step.name));
  return [
    step.state === "failed" &&
      step.kind === "verify" &&
      guardsAPublish &&
      small("Publish anyway", () => force(run, refresh)),
    isOpen && small("Skip", () => settle(run, step, "skipped", refresh)),
    isOpen && small("Mark succeeded", () => settle(run, step, "succeeded", refresh)),
    !isActive(step) && small("Redo from here", () => redo(run, refresh, { fromStep: step.name })),
  ];
}
