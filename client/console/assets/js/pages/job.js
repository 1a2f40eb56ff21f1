// One of the gateway's jobs, and its log.

import { get, path, post } from "../api.js";
import { fill, h, patch } from "../dom.js";
import { number, took } from "../format.js";
import { to } from "../links.js";
import { live } from "../live.js";
import { button } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { logView } from "../ui/log.js";
import { errorBox } from "../ui/notices.js";
import { ago, card, facts, link, padded, pageHead } from "../ui/parts.js";
import { counterTable, progressView } from "../ui/progress.js";
import { namedValues } from "../ui/rows.js";
import { badge, isActive } from "../ui/states.js";

function kill({ id }) {
  return ask({
    title: "Kill this job",
    body: h("p", "Its programs are stopped. If it belongs to a run, that step's attempt fails."),
    confirm: "Kill job",
    danger: true,
    act: () => post(path`/jobs/${id}/kill`),
  });
}

function head(job) {
  const { data, rows, outputs } = job.result;
  return [
    pageHead({
      trail: [link("/jobs", "Jobs")],
      title: job.name || job.id,
      beside: badge(job.state),
      actions: isActive(job) && button("Kill", () => kill(job), { needs: "jobs" }),
    }),
    facts({
      Job: h("code", job.id),
      Kind: job.kind,
      Engine: job.engine,
      Owner: job.owner,
      Submitted: ago(job.submitted_at),
      Took: took(job),
      Rows: rows !== null && number(rows),
      Result: data && link(to.file(data.path), data.path),
    }),
    job.error && errorBox(job.error),
    namedValues("Outputs", outputs),
  ];
}

export default async function jobPage(page, id) {
  const [top, progress, counters] = [h("div.stack"), h("div.stack.tight"), h("div")];
  function show(job) {
    page.title = job.name || job.id;
    patch(top, head(job));
    patch(progress, progressView(job.progress, isActive(job)));
    patch(counters, counterTable(job.progress));
  }
  await live(
    page.signal,
    () => get(path`/jobs/${id}`),
    show,
    (job) => (isActive(job) ? 1000 : Infinity),
  );
  fill(page.root, top, card(null, padded(progress, logView(page.signal, path`/jobs/${id}/log`), counters)));
}
