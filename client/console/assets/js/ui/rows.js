// Users' rows, as tables.

import { h } from "../dom.js";
import { plain } from "../format.js";
import { table } from "./parts.js";

const MOST_CHARACTERS = 2000;
const NUMERIC = /^((tiny|small|big)?int|float|double|decimal)/;

function cell(value) {
  if (value === null || value === undefined) return h("em.muted", "NULL");
  const text = plain(value);
  return text.length > MOST_CHARACTERS ? `${text.slice(0, MOST_CHARACTERS)}…` : text;
}

/** Rows as lists of text, under columns that have a `name` and a `type`. */
export function rowTable({ columns, rows }) {
  const column = ({ name, type }, at) => [
    [name, h("small", type)],
    (row) => cell(row[at]),
    NUMERIC.test(type) && "right",
  ];
  return h("div.rows", table(columns.map(column), rows, "It has no rows"));
}

/** Values by name, under a heading. Nothing if there are none. */
export function namedValues(heading, values = {}) {
  const pairs = Object.entries(values);
  const columns = [
    ["Name", ([name]) => name],
    ["Value", ([, value]) => (value === "" ? h("em.muted", "empty") : cell(value))],
  ];
  return (
    pairs.length > 0 &&
    h("section.stack.tight", { "aria-label": heading }, h("h3", heading), h("div.rows", table(columns, pairs)))
  );
}

/** Rows as JSON objects. */
export function objectTable(objects) {
  const names = [...new Set(objects.flatMap(Object.keys))];
  return h(
    "div.rows",
    table(
      names.map((name) => [name, (row) => cell(row[name])]),
      objects,
    ),
  );
}
