// A run's steps as bars along its time.

import { h, patchEach } from "../dom.js";
import { elapsed, took } from "../format.js";
import { query } from "../links.js";
import { muted } from "../ui/parts.js";
import { mark } from "../ui/states.js";
import { holdersOf, isCall, stateInWords, tallyInWords } from "./tree.js";

/** In a run with more steps than this, calls start folded. */
const MOST_UNFOLDED = 30;

/**
 * Where each step starts and ends once the stretches in which none ran, as before a redo, are cut out.
 * A call stays open through those, so its bar only spans its steps'.
 */
function offsets(steps) {
  const started = steps
    .filter((step) => step.started_at && !isCall(step))
    .sort((a, b) => a.started_at.localeCompare(b.started_at));
  const found = new Map();
  let [busyUntil, idle] = [0, 0];
  for (const step of started) {
    const start = Date.parse(step.started_at);
    idle += Math.max(0, start - busyUntil);
    busyUntil = Math.max(busyUntil, start + elapsed(step));
    const [from, to] = [start - idle, start - idle + elapsed(step)];
    for (const one of [step, ...holdersOf(step).filter(isCall)]) {
      const known = found.get(one) ?? { from, to };
      found.set(one, { from: known.from, to: Math.max(known.to, to) });
    }
  }
  return { found, span: busyUntil - idle || 1 };
}

function row({ name, label, look, said, tally, href, depth, isOpen, isChosen, length, bar }, toggle) {
  const fold = { type: "button", "aria-label": `Steps of ${name}`, "aria-expanded": String(isOpen) };
  return h(
    "div",
    { style: { "--depth": depth } },
    h(
      "a",
      { href, "aria-current": isChosen },
      h("span.name", mark(look, said), h("span.line", { title: name }, label, tally && muted(` ${tally}`))),
      h("span.track", bar && h("span.bar", { class: look, style: bar })),
      muted(length),
    ),
    isOpen !== null && h("button.fold", { ...fold, onclick: () => toggle(name, !isOpen) }),
  );
}

/** Its `show` takes steps that `linkSteps` has linked. */
export function timeline(href) {
  const element = h("div.timeline");
  /** Whether each call is open, for those that were opened or folded on this page. */
  const opened = new Map();
  let [steps, chosen] = [];

  function toggle(name, isOpen) {
    opened.set(name, isOpen);
    draw();
  }

  function draw() {
    const { found, span } = offsets(steps);
    const share = (millis) => `${Math.round((200 * millis) / span) / 2}%`;
    const bar = ({ from, to }) => ({ left: share(from), width: share(to - from) });
    const around = holdersOf(chosen);
    const folds = (step) => isCall(step) && step.below.length > 0;
    const isOpen = (step) =>
      !folds(step) || (opened.get(step.name) ?? (steps.length <= MOST_UNFOLDED || around.includes(step)));
    const describe = (step) => ({
      name: step.name,
      label: step.label,
      look: step.look,
      said: stateInWords(step),
      tally: !isOpen(step) && tallyInWords(step),
      href: href(step),
      depth: holdersOf(step).length,
      isOpen: folds(step) ? isOpen(step) : null,
      isChosen: step === chosen,
      length: took(step),
      bar: found.has(step) && bar(found.get(step)),
    });
    element.classList.toggle("with-calls", steps.some(folds));
    const shown = steps.filter((step) => holdersOf(step).every(isOpen));
    patchEach(element, shown.map(describe), (one) => row(one, toggle));
  }

  function show(newSteps, newChosen) {
    for (const { name } of newChosen.name === chosen?.name ? [] : holdersOf(newChosen)) {
      // While the page follows the run by itself, calls fold again behind it.
      if (query().step) opened.set(name, true);
      else if (!opened.get(name)) opened.delete(name);
    }
    [steps, chosen] = [newSteps, newChosen];
    draw();
  }

  return { element, show };
}
