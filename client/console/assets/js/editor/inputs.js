// The controls for single values.

import { parseExactly } from "../api.js";
import { h } from "../dom.js";
import { plain } from "../format.js";
import { select } from "../ui/controls.js";

/** Keys that hold a script, a query or a message. */
const LONG = /\.(query|run|until|no_rows|spark\.sql|notify\.text)$/;

const places = new WeakMap();

/** The key that a text control edits. */
export const keyOf = (control) => places.get(control)?.key();

export const isLong = (place) =>
  LONG.test(place.key()) || (typeof place.get() === "string" && place.get().includes("\n"));

const numberOrText = (text) => (String(Number(text)) === text && Number.isFinite(Number(text)) ? Number(text) : text);

function jsonOrText(text) {
  try {
    return parseExactly(text);
  } catch {
    return text;
  }
}

/** Text that would read back as something else is shown in quotes. An input drops line breaks. */
function showAny(value) {
  const readsBack = typeof value === "string" && /^[^\r\n]+$/.test(value) && jsonOrText(value) === value;
  return readsBack ? value : JSON.stringify(value);
}

const READ = { text: (text) => text, number: numberOrText, scalar: numberOrText, any: jsonOrText };

function textInput(shape, place, suggestions) {
  const value = place.get() ?? null;
  const text = value === null ? "" : shape.form === "any" ? showAny(value) : plain(value);
  const oninput = ({ target }) => place.set(target.value === "" ? undefined : READ[shape.form](target.value));
  const common = { value: text, oninput, spellcheck: "false", autocomplete: "off", autocapitalize: "off" };
  if (shape.form !== "any" && isLong(place)) return h("textarea.code", { ...common, rows: 5 });
  const placeholder = shape.example ? `such as ${shape.example}` : typeof shape.default === "number" && shape.default;
  return h("input", { ...common, placeholder, list: suggestions, inputmode: shape.form === "number" && "numeric" });
}

/** `suggestions` is the id of a datalist. */
export function input(shape, place, suggestions) {
  if (shape.form === "choice") {
    const options = [
      ["", shape.default ? `Default (${shape.default})` : "Default"],
      ...shape.options.map((option) => [option, option]),
    ];
    return select(options, { value: place.get() ?? "" }, (choice) => place.set(choice || undefined));
  }
  if (shape.form === "flag") {
    const options = { "": shape.default === false ? "Default (no)" : "Default", true: "Yes", false: "No" };
    return select(options, { value: plain(place.get() ?? "") }, (choice) =>
      place.set(choice ? choice === "true" : undefined),
    );
  }
  const control = textInput(shape, place, suggestions);
  places.set(control, place);
  return control;
}
