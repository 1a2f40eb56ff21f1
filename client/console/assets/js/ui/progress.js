// What a job reports: its tasks, its applications on YARN and its counters.

import { h } from "../dom.js";
import { capital, number } from "../format.js";
import { outsideLink } from "./notices.js";
import { muted, table } from "./parts.js";

function tasks(label, { done, total }) {
  const bar = h("progress", { "aria-label": label, max: total || 1, value: done });
  return h("div.tasks", h("span", label), bar, muted(`${number(done)} of ${number(total)}`));
}

function application({ id, state, tracking_url: url }) {
  // The address comes from the cluster, and must not be a script.
  const name = /^https?:\/\//i.test(url) ? outsideLink(url, id) : id;
  return h("p", "YARN application ", name, " ", muted(state.toLowerCase()));
}

export function progressView({ note, maps, reduces, applications }, isRunning) {
  return [
    isRunning && note && h("p", capital(note)),
    maps && tasks("Map", maps),
    reduces?.total > 0 && tasks("Reduce", reduces),
    applications.map(application),
  ];
}

export function counterTable({ counters = {} }) {
  const rows = Object.entries(counters).flatMap(([group, values]) =>
    Object.entries(values).map((pair) => [group, ...pair]),
  );
  const columns = [
    ["Group", ([group]) => muted(group.split(".").at(-1))],
    ["Counter", ([, name]) => name],
    ["Value", ([, , value]) => number(value), "right"],
  ];
  return (
    rows.length > 0 && h("details", h("summary", `Counters (${rows.length})`), h("div.rows", table(columns, rows)))
  );
}
