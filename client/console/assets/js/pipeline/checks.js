// What `verify` steps found: in one attempt, and over time.

import { parseExactly } from "../api.js";
import { h } from "../dom.js";
import { number, slotTime } from "../format.js";
import { to } from "../links.js";
import { chart } from "../ui/chart.js";
import { card, muted, table } from "../ui/parts.js";
import { objectTable } from "../ui/rows.js";
import { badge } from "../ui/states.js";

const MOST_POINTS = 24;

const stateOf = ({ passed, level }) => (passed ? "succeeded" : level === "warn" ? "warned" : "failed");

export function checkTable(findings) {
  const columns = [
    ["Check", (finding) => h("code", finding.name)],
    ["Outcome", (finding) => badge(stateOf(finding), finding.passed ? "Passed" : undefined)],
    ["Expected", (finding) => finding.expected],
    ["Found", (finding) => finding.actual],
  ];
  const samples = ({ name, samples }) =>
    samples.length > 0 && [h("h3", "Rows that break ", h("code", name)), objectTable(samples.map(parseExactly))];
  return [h("h3", "Checks"), h("div.boxed", table(columns, findings)), findings.map(samples)];
}

/** `measurements` are latest first. */
export function checkCharts(measurements) {
  const series = Map.groupBy(
    measurements.filter(({ value }) => value !== null),
    ({ step, name }) => `${step} ${name}`,
  );
  const point = (found) => ({
    value: found.value,
    state: stateOf(found),
    label: slotTime(found.slot),
    href: to.run(found.run_id, { step: found.step, attempt: found.attempt }),
  });
  const figure = (found) =>
    h(
      "figure",
      h("figcaption.line", h("code", found[0].name), " ", muted(`in ${found[0].step}: ${found[0].actual}`)),
      chart(found.slice(0, MOST_POINTS).map(point).reverse(), number),
    );
  return series.size > 0 && card("Checks over time", h("div.figures", [...series.values()].map(figure)));
}
