// Makes the form for any part of a pipeline file, from its shape in the schema.

import { fill, h } from "../dom.js";
import { capital } from "../format.js";
import { button, labelled, select } from "../ui/controls.js";
import { prose } from "../ui/notices.js";
import { isMap } from "./draft.js";
import { input, isLong } from "./inputs.js";
import { kept, member, rowOf, shorthand } from "./places.js";
import { problemSpot } from "./problems.js";
import { suggestionsFor } from "./suggestions.js";

const LABELS = {
  to: { list: "Sinks" },
  fs: { list: "Changes" },
  app: { text: "Application" },
  sql: { text: "SQL" },
  conf: { map: "Settings" },
  py_files: { list: "Python files" },
  run: { text: "Script" },
  env: { map: "Environment" },
  params: { map: "Parameters" },
  timezone: { text: "Time zone" },
  assert: { list: "SQL checks" },
  warn: { record: "Checks that only warn" },
};

const labelOf = (name, shape) => LABELS[name]?.[shape.form] ?? capital(name.replaceAll("_", " "));
const isSingle = ({ form }) => !["record", "list", "map", "variant"].includes(form);
const single = (shape, place) => input(shape, place, suggestionsFor(place.key()));

/** The control for `place`, with its label, its help and a spot for its problems. */
export function field(name, shape, place, isRequired) {
  const [label, help] = [labelOf(name, shape), shape.help && prose(shape.help.replaceAll("\n", " "))];
  if (isSingle(shape)) {
    const control = single(shape, place);
    control.ariaRequired = isRequired ? "true" : null;
    const element = labelled(label, control, help);
    element.classList.toggle("whole", isLong(place));
    control.after(problemSpot(place, control));
    return element;
  }
  const isNarrow = shape.form === "list" && isSingle(shape.item());
  return h(
    "fieldset.field",
    { class: [!isNarrow && "whole", isRequired && "required", shape.form].filter(Boolean).join(" ") },
    h("legend", label),
    !isNarrow && help && h("small", help),
    content(shape, place, label),
    problemSpot(place),
    isNarrow && help && h("small", help),
  );
}

/** The controls alone. `label` names them for a screen reader. */
export function content(shape, place, label) {
  if (!isSingle(shape)) return { record, list, map, variant }[shape.form](shape, place, label);
  return Object.assign(single(shape, place), { ariaLabel: label });
}

/** Fields for some of a record's keys. */
export function fields(shape, place, names) {
  const one = (name) => field(name, shape.members[name](), member(place, name), shape.required.includes(name));
  return h("div.fields", names.map(one));
}

/** Its content is made when it is first opened, since checks hold checks without end. */
export function folded(summary, isOpen, make) {
  const element = h("details", { open: isOpen }, h("summary", summary), isOpen && make());
  element.ontoggle = () => element.children.length === 1 && element.append(make());
  return element;
}

function record(shape, written) {
  const place = shape.main ? shorthand(written, shape.main) : written;
  // The checks under `warn` are of their step's data, and cannot be nested.
  const isWarn = place.key().endsWith(".warn");
  const names = Object.keys(shape.members).filter((name) => !isWarn || (name !== "data" && name !== "warn"));
  const first = isWarn ? [] : shape.first;
  const rest = names.filter((name) => !first.includes(name));
  const isSet = rest.some((name) => place.get()?.[name] !== undefined);
  return h(
    "div.stack",
    first.length > 0 && fields(shape, place, first),
    rest.length > 0 && folded(isWarn ? "Choose them" : "More options", isSet, () => fields(shape, place, rest)),
  );
}

/** Rows that can be added and removed. `draw` makes the controls of one. */
function rowEditor({ label, rows, commit, draw, blank, isBoxed }) {
  const lines = h("div.stack.tight");
  function show(row) {
    function drop() {
      rows.splice(rows.indexOf(row), 1);
      line.remove();
      add.focus();
      commit();
    }
    const remove = button("×", drop, { class: "quiet", "aria-label": `Remove from ${label}` });
    const line = h("div.item", { class: isBoxed && "boxed" }, draw(row), remove);
    lines.append(line);
    return line;
  }
  function append() {
    rows.push({ name: "", value: blank?.() });
    commit();
    show(rows.at(-1)).querySelector("input, select, textarea")?.focus();
  }
  const add = button("+ Add", append, { class: "small", "aria-label": `Add to ${label}` });
  rows.forEach(show);
  return h("div.stack.tight", lines, h("div", add));
}

function list(shape, place, label) {
  const item = shape.item();
  const rows = [place.get() ?? []].flat().map((value) => ({ value }));
  if (!rows.length && isSingle(item)) rows.push({});
  const filled = () => rows.filter((row) => row.value !== undefined);
  const commit = () => place.set(filled().length ? filled().map((row) => row.value) : undefined);
  function draw(row) {
    const at = rowOf(place, () => Math.max(0, filled().indexOf(row)), row, commit);
    return h("div.stack.tight", content(item, at, label), !isSingle(item) && problemSpot(at));
  }
  const blank = () => (item.form === "variant" ? blankVariant(item, Object.keys(item.variants)[0]) : undefined);
  return rowEditor({ label, rows, commit, draw, blank, isBoxed: !isSingle(item) });
}

function map(shape, place, label) {
  const item = shape.item();
  const rows = Object.entries(isMap(place.get()) ? place.get() : {}).map(([name, value]) => ({ name, value }));
  const names = new Map();
  const blank = { any: null, record: {}, list: [] }[item.form];
  function commit() {
    const named = rows.filter((row) => row.name !== "");
    // Of two rows with one name, one would be lost.
    for (const row of rows) {
      const isRepeated = named.some((other) => other !== row && other.name === row.name);
      names.get(row)?.setCustomValidity(isRepeated ? "Another row has this name" : "");
    }
    const entries = named.map(({ name, value }) => [name, value ?? (blank === undefined ? "" : blank)]);
    place.set(entries.length ? Object.fromEntries(entries) : undefined);
  }
  function draw(row) {
    function oninput({ target }) {
      row.name = target.value.trim();
      commit();
    }
    names.set(
      row,
      h("input", {
        value: row.name,
        oninput,
        list: suggestionsFor(place.key()),
        placeholder: "Name",
        "aria-label": `${label}: name`,
        spellcheck: "false",
      }),
    );
    const at = rowOf(place, () => row.name, row, commit);
    return h("div.stack.tight", h("div.pair", names.get(row), content(item, at, `${label}: value`)), problemSpot(at));
  }
  return rowEditor({ label, rows, commit, draw, isBoxed: !isSingle(item) });
}

const blankVariant = (shape, name) => ({ [name]: isSingle(shape.variants[name].shape()) ? "" : {} });

function variant(shape, place) {
  const [body, help] = [h("div.stack"), h("small.muted")];
  const names = Object.keys(shape.variants);
  function show(name) {
    const chosen = shape.variants[name];
    const blank = blankVariant(shape, name)[name];
    fill(help, prose(chosen.help ?? ""));
    fill(body, content(chosen.shape(), kept(member(place, name), blank), "Path"));
  }
  function choose(name) {
    place.set(blankVariant(shape, name));
    show(name);
  }
  const current = names.find((name) => place.get()?.[name] !== undefined) ?? names[0];
  show(current);
  const chooser = select(
    names.map((name) => [name, name]),
    { value: current, "aria-label": "Kind" },
    choose,
  );
  return h("div.stack", h("div.row", chooser, help), body);
}
