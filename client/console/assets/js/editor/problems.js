// Shows each problem and warning beside the field that it is about.

import { fill, h, newId } from "../dom.js";
import { capital } from "../format.js";
import { prose, warning } from "../ui/notices.js";

const spots = new WeakMap();

export const problemText = ({ message, hint }) => [prose(capital(message)), hint && [". ", prose(capital(hint))]];

/** Where the problems of `place` show, and of any key below it that has no spot of its own. */
export function problemSpot(place, control) {
  const element = h("div.problems", { id: newId() });
  control?.setAttribute("aria-errormessage", element.id);
  spots.set(element, { place, control });
  return element;
}

const isWithin = (key, outer) => key === outer || key.startsWith(`${outer}.`);

/** A missing key is reported at one of its neighbours, so it is looked for from there upwards. */
function missingSpot({ key, message }, all) {
  const name = /^the key `(\w+)` is missing/.exec(message)?.[1];
  const parts = key.split(".");
  const keys = parts.map((_, at) => [...parts.slice(0, parts.length - at), name].join("."));
  const isIt = (key) => (spot) => spot.key === key && spot.place.get() === undefined;
  return name && [...keys, name].map((key) => all.find(isIt(key))).find(Boolean);
}

export function placeProblems(form, problems, warnings = []) {
  const all = [...form.querySelectorAll(".problems")].map((element) => {
    const spot = spots.get(element);
    return { ...spot, element, key: spot.place.key(), found: [], warned: [] };
  });
  all.sort((a, b) => b.key.length - a.key.length);
  for (const problem of problems) {
    const missing = missingSpot(problem, all);
    const spot = missing ?? all.find(({ key }) => isWithin(problem.key, key));
    spot?.found.push(missing ? { message: "this is needed" } : problem);
  }
  for (const one of warnings) all.find(({ key }) => isWithin(one.key, key))?.warned.push(one);
  for (const { element, control, found, warned } of all) {
    fill(
      element,
      found.map((problem) => h("p", problemText(problem))),
      warned.map((one) => warning(problemText(one))),
    );
    if (control) control.ariaInvalid = found.length ? "true" : null;
  }
}

/** The part of the forms that a problem belongs to: a step's number, or a section's name. */
export function partOf({ key }) {
  const [top, at] = key.split(".");
  if (top === "steps" && at) return String(Number(at) + 1);
  return { schedule: "schedule", params: "params", alerts: "alerts", deadline: "alerts" }[top] ?? "";
}
