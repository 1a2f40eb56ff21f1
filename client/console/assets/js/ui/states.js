// States of runs, steps and jobs. Each has a shape and a name as well as a colour.

import { h } from "../dom.js";
import { capital, dateTime } from "../format.js";
import { to } from "../links.js";

export const isActive = ({ state }) => state === "waiting" || state === "running";

export const mark = (state, said = state) =>
  h("span.mark", { class: state, role: "img", "aria-label": said, title: said });

export const badge = (state, label = capital(state)) =>
  h("span.badge", { class: state }, h("span.mark", { class: state }), label);

/** A square that links to a run, or to one of its steps. */
export const tile = (state, href, label, attributes) =>
  h("a.mark.tile", { class: state, href, title: label, "aria-label": label, ...attributes });

/** A run is not shown as green if readers did not get its results, or an optional step failed. */
export function runTile(run, slot, attributes) {
  const caveat = run.passed_over ? "not published" : run.tolerated && "an optional step failed";
  const [look, said] =
    caveat && run.state === "succeeded" ? ["warned", `succeeded (${caveat})`] : [run.state, run.state];
  return tile(look, to.run(run.id), `${slot}: ${said}`, attributes);
}

/** `runs` is newest first; the newest shows last. */
export function strip(runs, zone) {
  // One stop for the Tab key is enough: the pipeline's page lists them all.
  const square = (run, at) => runTile(run, dateTime(run.slot, zone), { tabindex: at ? -1 : null });
  return h("div.strip", runs.map(square).reverse());
}

export const stateChoices = (...states) => ({
  "": "All",
  ...Object.fromEntries(states.map((state) => [state, capital(state)])),
});
