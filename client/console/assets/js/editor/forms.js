// The editor's forms: a menu of the pipeline's parts, and the form of the chosen one.

import { fill, h, patch, reveal } from "../dom.js";
import { plain, slotTime } from "../format.js";
import { here, query } from "../links.js";
import { button } from "../ui/controls.js";
import { affected } from "../ui/dialog.js";
import { card, cardHead, empty, muted, padded } from "../ui/parts.js";
import { mark } from "../ui/states.js";
import { calledFile } from "./called.js";
import { offerNames } from "./completion.js";
import { content, fields } from "./fields.js";
import { member, wholeFile } from "./places.js";
import { partOf, placeProblems, problemSpot } from "./problems.js";
import { addStep, kindOf, stepForm, stepShape } from "./steps.js";
import { datalists } from "./suggestions.js";

const SECTIONS = { "": "General", schedule: "Schedule", params: "Parameters", alerts: "Alerts" };

function sectionForm(part, draft, shape) {
  const file = wholeFile(draft);
  const whole = (key, label) => [
    content(shape.members[key](), member(file, key), label),
    problemSpot(member(file, key)),
  ];
  if (part === "schedule")
    return [
      muted(h("code", "0 2 * * *"), " is every day at 02:00. With no schedule, it runs only when it is asked to."),
      whole("schedule"),
    ];
  if (part === "alerts") return fields(shape, file, ["deadline", "alerts"]);
  if (part !== "params") return fields(shape, file, ["name", "description", "max_parallel"]);
  const help = [
    "Each has a name and a default. One with no default must be given at each run. Steps read them as ",
    h("code", "{{ params.NAME }}"),
    ".",
  ];
  return [muted(help), whole("params", "Parameters")];
}

/** What follows from a section's values. */
function outcome(part, draft) {
  const zone = draft.file.schedule?.timezone ?? "UTC";
  if (part === "schedule")
    return affected(
      `Coming slots (${zone})`,
      draft.checked.next_slots.map((slot) => slotTime(slot, zone)),
    );
  const given = Object.entries(draft.params).map(([name, value]) => `${name} = ${plain(value)}`);
  function drop() {
    draft.params = {};
    draft.touch();
  }
  return (
    part === "params" &&
    given.length > 0 &&
    h(
      "div.notice.warn",
      affected("Values given with apply take the place of these defaults", given),
      h("p", button("Drop them", drop)),
    )
  );
}

function menu(draft, shape, chosen) {
  const faulty = new Set(draft.checked.problems.filter(({ key }) => key !== "steps").map(partOf));
  const entry = (part, label, detail) =>
    h(
      "a",
      { href: here({ part }), "aria-current": part === chosen },
      h("span.row.apart.unbroken", h("span.line", label), faulty.has(part) ? mark("failed") : muted(detail)),
    );
  return [
    Object.entries(SECTIONS).map(([part, label]) => entry(part, label)),
    h("h3", "Steps"),
    draft.steps.map((step, at) => entry(String(at + 1), plain(step.name ?? "(no name)"), kindOf(step, shape))),
  ];
}

export function formsView(draft, shape) {
  if (!draft.fitsForms) {
    return {
      element: card(null, empty("The forms cannot show this file", h("p", "Mend its YAML first."))),
      update() {},
    };
  }
  const asked = query().part ?? "";
  const isStep = Number(asked) - 1 in draft.steps;
  const part = isStep || Object.hasOwn(SECTIONS, asked) ? asked : "";
  const [links, lists, follows] = [h("nav.menu", { "aria-label": "Parts" }), h("div"), h("div")];
  const form = h("section.card", { "aria-label": "Form" });
  const called = isStep && "call" in draft.steps[part - 1] ? calledFile(draft, part - 1) : null;
  if (isStep) offerNames(form, { draft, kinds: stepShape(shape).kinds, at: part - 1 });
  fill(
    form,
    isStep
      ? stepForm(draft, shape, part - 1, called?.element)
      : [cardHead(SECTIONS[part]), padded(sectionForm(part, draft, shape), follows)],
  );
  let isRevealed = false;
  function update() {
    patch(links, menu(draft, shape, part));
    called?.update();
    fill(lists, datalists(draft));
    patch(follows, outcome(part, draft));
    placeProblems(form, draft.checked.problems, draft.checked.warnings);
    if (!isRevealed) reveal(links, links.querySelector("[aria-current]"));
    isRevealed = links.isConnected;
  }
  const add = padded(button("Add a step", () => addStep(draft, shape)));
  return { element: h("div.split.narrow-first", card(null, links, add, lists), form), update };
}
