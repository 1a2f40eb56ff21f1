// One pipeline: its steps, its runs and its versions.

import { get, path } from "../api.js";
import { fill, h, patch } from "../dom.js";
import { capital, duration, nextStart } from "../format.js";
import { query, to } from "../links.js";
import { live } from "../live.js";
import { pipelineActions } from "../pipeline/actions.js";
import { summaryTab } from "../pipeline/summary.js";
import { versionsTab } from "../pipeline/versions.js";
import { whatWasDone } from "../ui/activity.js";
import { choiceLinks, pager } from "../ui/controls.js";
import { ago, card, facts, link, pageHead, table, tag } from "../ui/parts.js";
import { runTable } from "../ui/run-table.js";

const TABS = { "": "Summary", runs: "Runs", versions: "Versions", activity: "Activity" };

async function listTab(page, route, pipeline, show) {
  const element = card(null);
  const load = () => get(route, { pipeline: pipeline.name, cursor: query().cursor });
  await live(page.signal, load, ({ items, next }) => patch(element, show(items), pager(next)));
  return element;
}

const runsTab = (page, pipeline) => listTab(page, "/runs", pipeline, (runs) => runTable(runs, pipeline.timezone));

function activityTab(page, pipeline) {
  const columns = [
    ["When", (action) => ago(action.taken_at), "unbroken"],
    ["Who", (action) => action.taken_by],
    ["What", (action) => capital(whatWasDone(action)), "unbroken"],
    ["Run", (action) => action.run_id && link(to.run(action.run_id), h("code", action.run_id))],
    ["Detail", (action) => h("span.line", { title: action.detail }, action.detail), "fill"],
  ];
  return listTab(page, "/actions", pipeline, (actions) => table(columns, actions, "Nothing has been done yet"));
}

function head(pipeline, refresh) {
  return [
    pageHead({
      trail: [link("/", "Pipelines")],
      title: pipeline.name,
      beside: pipeline.paused && tag("Paused", "warn"),
      actions: pipelineActions(pipeline, refresh),
    }),
    pipeline.description && h("p.muted", pipeline.description),
    facts({
      Schedule: pipeline.cron ? h("code", pipeline.cron) : !pipeline.every && !pipeline.after.length && "By hand",
      Every: pipeline.every,
      Delay: pipeline.delay_ms > 0 && duration(pipeline.delay_ms),
      [pipeline.after_any ? "Starts after any of" : "Starts after"]:
        pipeline.after.length > 0 &&
        h(
          "span.row",
          pipeline.after.map((name) => link(to.pipeline(name), name)),
        ),
      "Time zone": pipeline.timezone,
      Next: !pipeline.paused && ago(nextStart(pipeline)),
      Version: [`${pipeline.version}, saved `, ago(pipeline.updated_at)],
      Owner: pipeline.owner,
    }),
  ];
}

export default async function pipelinePage(page, name) {
  const top = h("div.stack");
  const pipeline = {};
  const refresh = await live(
    page.signal,
    () => get(path`/pipelines/${name}`, {}, { exact: true }),
    (loaded) =>
      patch(
        top,
        head(Object.assign(pipeline, loaded), () => refresh()),
      ),
    () => 5000,
  );
  const tab = { runs: runsTab, versions: versionsTab, activity: activityTab }[query().tab] ?? summaryTab;
  page.title = name;
  fill(page.root, top, choiceLinks("tabs", "Views", "tab", TABS), await tab(page, pipeline));
}
