// A list of runs.

import { h } from "../dom.js";
import { slotTime, took } from "../format.js";
import { to } from "../links.js";
import { prose } from "./notices.js";
import { ago, link, table, tag } from "./parts.js";
import { badge } from "./states.js";

const CAUSES = { schedule: "Schedule", upstream: "Another pipeline", backfill: "Backfill", manual: "By hand" };

export const startedBy = (run) => (run.cause === "manual" && run.requested_by) || CAUSES[run.cause];

export const runState = (run) =>
  h(
    "span.row.unbroken",
    badge(run.idle ? "waiting" : run.state),
    run.late && tag("Late", "warn"),
    run.passed_over && tag("Not published", "warn"),
    run.tolerated && tag("Optional step failed", "warn"),
  );

/** Why it failed, or what it waits for, on one line. */
export function runNote(run) {
  const text = run.error?.message ?? run.reason ?? run.tolerated?.message;
  return text && h("span.line.muted", { title: text }, prose(text));
}

/** With a `zone`, the runs are all of one pipeline, whose zone it is. */
export function runTable(runs, zone) {
  const pipeline = (run) => (run.version ? link(to.pipeline(run.pipeline), run.pipeline) : run.pipeline);
  const columns = [
    ["Run", (run) => link(to.run(run.id), h("code", run.id))],
    ["State", runState],
    !zone && ["Pipeline", pipeline, "unbroken"],
    [zone ? `Slot (${zone})` : "Slot", (run) => slotTime(run.slot, zone ?? run.timezone), "unbroken"],
    ["Started by", startedBy, "unbroken"],
    ["Started", (run) => ago(run.started_at), "unbroken"],
    ["Took", took, "right unbroken"],
    ["Note", runNote, "fill"],
  ];
  return table(columns.filter(Boolean), runs, "No runs");
}
