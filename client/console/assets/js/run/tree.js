// A run's steps as a tree: items and rounds under their step, and called steps under their call.

import { count, number } from "../format.js";

/**
 * Gives each step:
 * - `holder`, the step that it is directly under, and `below`, those directly under it
 * - `label`, its name without its call's
 * - `isTolerated`: it failed, but it or a call around it is optional
 * - `tally`: how many of the steps that do its work are in each state
 * - `after`: the steps beside it that it waits for. A call waits for what its first steps do
 * - `look`, the state that it is drawn in
 */
export function linkSteps(steps) {
  const byName = new Map(
    steps.map((step) => [step.name, Object.assign(step, { below: [], tally: {}, after: new Set() })]),
  );
  for (const step of steps) {
    step.holder = byName.get(step.parent ?? step.caller);
    step.holder?.below.push(step);
    step.label = step.name.split(".").at(-1);
    step.isTolerated = step.state === "failed" && [step, ...holdersOf(step)].some(({ optional }) => optional);
  }
  for (const step of steps.filter(({ below }) => !below.length)) {
    for (const { tally } of holdersOf(step)) tally[step.state] = (tally[step.state] ?? 0) + 1;
  }
  for (const step of steps) {
    for (const need of step.needs) {
      const holder = byName.get(need)?.holder;
      [...holdersOf(step), step].find((one) => one.holder === holder)?.after.add(need);
    }
    const hidesAFailure = isCall(step) && step.state === "succeeded" && !step.by_hand && step.tally.failed;
    step.look = step.isTolerated || hidesAFailure ? "warned" : step.state;
  }
}

/** Outermost first. */
export const holdersOf = (step) => (step.holder ? [...holdersOf(step.holder), step.holder] : []);

export const isCall = (step) => step.kind === "call";

export const isItemOfCall = (step) => isCall(step) && step.name.endsWith("]");

/** Those written in the pipeline's own file. */
export const ownSteps = (run) => run.steps.filter((step) => !step.holder);

export const failsTheRun = (step) => step.state === "failed" && !step.isTolerated;

/** The optional failures, each by the innermost step that shows it. */
export const toleratedSteps = (run) =>
  run.steps.filter((step) => step.isTolerated && !step.below.some(({ state }) => state === "failed"));

/** What its mark stands for. */
export function stateInWords({ state, look }) {
  if (look === state) return state;
  return state === "failed" ? "failed (optional)" : "succeeded (an optional step failed)";
}

/** Such as `12 steps`, or `1 of 12 failed`. */
export function tallyInWords({ state, tally }) {
  const total = Object.values(tally).reduce((sum, some) => sum + some, 0);
  if (tally.failed) return `${number(tally.failed)} of ${number(total)} failed`;
  if (state !== "running") return total ? count(total, "step") : "";
  return `${number(total - (tally.running ?? 0) - (tally.waiting ?? 0))} of ${number(total)} ended`;
}
