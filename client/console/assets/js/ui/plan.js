// A plan as the scheduler gives it. Nothing is worked out here.

import { h } from "../dom.js";
import { capital, count } from "../format.js";
import { prose, warning } from "./notices.js";

const MOST_LISTED = 60;
const OUTLOOKS = { runs: "runs", may_run: "may run", skipped: "is skipped", held: "stays cancelled", fails: "fails" };

/** Each step that the plan changes, with its reason, and what else follows from it. */
export function plannedSteps({ steps, planned_steps, notes }) {
  const line = ({ step, outlook, reason }) => h("li", h("code", step), ` ${OUTLOOKS[outlook]}: `, prose(reason));
  const rest = planned_steps.length - MOST_LISTED;
  return [
    h(
      "div",
      h("strong", steps.length ? `${count(steps.length, "step")} will run` : "No step will run"),
      h("ul.plan", planned_steps.slice(0, MOST_LISTED).map(line), rest > 0 && h("li", `and ${rest} more`)),
    ),
    notes.map((note) => warning(prose(capital(note)))),
  ];
}

export function versionNote({ version, older_version, newer_version }) {
  if (older_version) return h("p", `It moves from version ${older_version} to the current version, ${version}.`);
  return newer_version && warning(`It keeps version ${version}, which version ${newer_version} has replaced.`);
}
