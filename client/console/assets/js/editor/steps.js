// The form of one step, and adding, moving and removing steps.

import { fill, h } from "../dom.js";
import { here } from "../links.js";
import { go } from "../router.js";
import { button, labelled, select } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { cardHead, muted, padded } from "../ui/parts.js";
import { content, field, fields, folded } from "./fields.js";
import { leavesResult } from "./names.js";
import { kept, member } from "./places.js";
import { problemSpot } from "./problems.js";

const RUNNING = ["retries", "retry_delay", "max_retry_delay", "timeout", "pool", "engine"];
/** A call's steps have their own. */
const NOT_FOR_A_CALL = [...RUNNING, "repeat", "env"];

export const stepShape = (fileShape) => fileShape.members.steps().item();
const emptyKeys = (shape, kind) => (shape.members[kind]().form === "list" ? [] : {});

export const kindOf = (step, fileShape) => Object.keys(stepShape(fileShape).kinds).find((kind) => kind in step);

function setSteps(draft, steps, shownAt) {
  draft.setFile({ ...draft.file, steps });
  return go(here({ part: shownAt < 0 ? null : shownAt + 1 }), { replace: true });
}

export async function addStep(draft, fileShape) {
  const { steps } = draft;
  const shape = stepShape(fileShape);
  const data = steps.findLast((step) => leavesResult(step, shape.kinds))?.name;
  function firstKeys(kind) {
    const key = shape.kinds[kind].data_key;
    return data && key ? { [key]: data } : emptyKeys(shape, kind);
  }
  const choice = ([kind, { summary }]) =>
    h(
      "label.check",
      h("input", { type: "radio", name: "kind", value: kind, required: true }),
      h("strong", kind),
      muted(summary),
    );
  const name = h("input", { name: "name", required: true, pattern: "[a-z][a-z0-9_]*", autocomplete: "off" });
  const body = [
    labelled("Name", name, "Lower-case letters, digits and _, starting with a letter."),
    h("fieldset.field.kinds", h("legend", "Kind"), Object.entries(shape.kinds).map(choice)),
  ];
  const step = await ask({
    title: "Add a step",
    body,
    confirm: "Add step",
    act: ({ name, kind }) => ({ name, [kind]: firstKeys(kind) }),
  });
  if (step) await setSteps(draft, [...steps, step], steps.length);
}

/** No `needs` and an empty `needs` differ, which a plain list cannot show. */
function order(shape, place) {
  const list = h("div");
  const needs = { ...shape.members.needs(), help: undefined };
  const show = (mode) => fill(list, mode === "named" && field("needs", needs, kept(place, [])));
  function choose(mode) {
    place.set(mode === "above" ? undefined : []);
    show(mode);
  }
  const mode = !place.get() ? "above" : place.get().length ? "named" : "root";
  const modes = { above: "After the step above", root: "At the start of the run", named: "After named steps" };
  show(mode);
  return h(
    "div.stack.tight",
    labelled("Starts", select(modes, { value: mode }, choose), "It also waits for every step whose result it reads."),
    list,
  );
}

/** `about` goes below the keys of its kind. */
export function stepForm(draft, fileShape, at, about) {
  const shape = stepShape(fileShape);
  const place = {
    key: () => `steps.${at}`,
    get: () => draft.steps[at],
    set: (step) => draft.setFile({ ...draft.file, steps: draft.steps.with(at, step ?? {}) }),
  };
  const kind = kindOf(place.get(), fileShape);
  const shown = ["name", "needs", "optional", ...Object.keys(shape.kinds), ...RUNNING];
  const others = Object.keys(shape.members).filter((name) => !shown.includes(name));
  const isSet = (name) => name in place.get();
  function group(title, all) {
    const names = all.filter((name) => kind !== "call" || isSet(name) || !NOT_FOR_A_CALL.includes(name));
    return names.length > 0 && folded(title, names.some(isSet), () => fields(shape, place, names));
  }
  const move = (to) => () => setSteps(draft, draft.steps.toSpliced(at, 1).toSpliced(to, 0, place.get()), to);
  async function remove() {
    const body = h("p", "Steps that name it will need mending.");
    const title = `Remove step ${at + 1}`;
    const isSure = await ask({ title, body, confirm: "Remove step", danger: true, act: () => true });
    if (isSure) await setSteps(draft, draft.steps.toSpliced(at, 1), at - 1);
  }
  const own = kind && kept(member(place, kind), emptyKeys(shape, kind));
  return [
    cardHead(
      [`Step ${at + 1}`, kind && muted(` · ${kind}: ${shape.kinds[kind].summary}`)],
      button("Move up", move(at - 1), { class: "small", disabled: at === 0 }),
      button("Move down", move(at + 1), { class: "small", disabled: at === draft.steps.length - 1 }),
      button("Remove", remove, { class: "small" }),
    ),
    padded(
      problemSpot(place),
      h(
        "div.fields",
        field("name", shape.members.name(), member(place, "name"), true),
        order(shape, member(place, "needs")),
        field("optional", shape.members.optional(), member(place, "optional")),
      ),
      kind && [content(shape.members[kind](), own, "Changes"), problemSpot(own)],
      about,
      group("Retries, timeout and engine", RUNNING),
      group("Conditions, fan-out and more", others),
    ),
  ];
}
