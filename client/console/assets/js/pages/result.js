// One published result: reading it, its versions, and its checks over time.

import { get, path, post, request } from "../api.js";
import { fill, h, patch } from "../dom.js";
import { count, number, slotTime } from "../format.js";
import { here, query, to } from "../links.js";
import { live } from "../live.js";
import { checkCharts } from "../pipeline/checks.js";
import { go } from "../router.js";
import { button, checkbox, select } from "../ui/controls.js";
import { affected, ask } from "../ui/dialog.js";
import { errorBox, prose, toast, warning } from "../ui/notices.js";
import { ago, card, cardHead, facts, link, muted, padded, pageHead, table, tag } from "../ui/parts.js";
import { objectTable } from "../ui/rows.js";
import { badge } from "../ui/states.js";

const MOST_HITS = 50;

const versionName = ({ name, partition, version }) => `${name}${partition ? ` (${partition})` : ""} version ${version}`;

async function switchTo(version, current, refresh) {
  const { name, partition } = version;
  const send = ({ all_sinks, hold }, how) =>
    post(path`/results/${name}/rollback`, {
      partition,
      to: version.version,
      all_sinks: !!all_sinks,
      hold: !!hold,
      ...how,
    });
  async function preview(values, plan) {
    const { live, unchanged, plan_id } = await send(values, { dry_run: true });
    plan.id = plan_id;
    return [affected("Will be live", live.map(versionName)), affected("Left as they are", unchanged)];
  }
  const done = await ask({
    title: `Switch ${name} to version ${version.version}`,
    body: [
      h(
        "p",
        current.live && `Readers now get version ${current.version}, with ${count(current.rows, "row")}. `,
        `They will get version ${version.version}, with ${count(version.rows, "row")}, for the slot ${slotTime(version.slot)}.`,
      ),
      checkbox("Also switch the other results of that run", { name: "all_sinks" }),
      checkbox("Hold the result: later runs switch none of its partitions until it is released", { name: "hold" }),
    ],
    confirm: version.version < current.version ? "Roll back" : "Switch",
    danger: true,
    preview,
    act: (values, plan) => send(values, { plan_id: plan.id }),
  });
  if (!done) return;
  toast(`Live now: ${done.live.map(versionName).join(", ")}.`);
  if (done.unchanged.length) toast(h("div.notice.warn", affected("Left as they were", done.unchanged)));
  await refresh();
}

function versionTable(versions, current, refresh) {
  const action = (one) =>
    !one.live &&
    button(
      one.version < current.version ? "Roll back to this" : "Switch to this",
      () => switchTo(one, current, refresh),
      { class: "small", needs: "write" },
    );
  function state(one) {
    if (!one.live) return one.rolled_back && tag("Rolled back");
    return one.switching ? badge("running", "Switching") : badge("succeeded", "Live");
  }
  const columns = [
    ["Version", (one) => h("span.row.unbroken", h("strong", one.version), state(one))],
    ["Slot", (one) => slotTime(one.slot), "unbroken"],
    ["Rows", (one) => number(one.rows), "right"],
    ["Made by run", (one) => link(to.run(one.run_id, { step: one.step }), h("code", one.run_id)), "unbroken"],
    ["Made", (one) => ago(one.created_at), "unbroken"],
    ["Note", ({ forced }) => forced && `Forced by ${forced.by}: ${forced.reason}`, "fill"],
    ["", action, "right"],
  ];
  return table(columns, versions);
}

/** A form whose text is kept in the address, as `key`. */
function reader({ title, label, key, find }) {
  const input = h("input.grow", { type: "search", "aria-label": label, placeholder: label, value: query()[key] ?? "" });
  const answer = h("div", { "aria-live": "polite" });
  function onsubmit(event) {
    event.preventDefault();
    go(here({ [key]: input.value }), { replace: true });
  }
  async function update() {
    const text = query()[key];
    const found =
      text &&
      (await find(text).then(
        (rows) => (rows.length ? objectTable(rows) : muted("No row matches.")),
        (error) => (error.kind === "not_found" ? muted(prose(error.message)) : errorBox(error)),
      ));
    if (text === query()[key]) fill(answer, found);
  }
  return { update, element: card(title, padded(h("form.row", { onsubmit }, input, h("button", title)), answer)) };
}

/** How the schema says that a kind of sink is read: by `key`, by `search`, or neither. */
function waysToRead(kind, { $defs }) {
  const keys = $defs.Destination.oneOf.find((one) => kind in one.properties)?.properties[kind];
  return $defs[keys?.$ref.split("/").at(-1)]?.["x-read"] ?? [];
}

function readers({ name, kind }, schema) {
  const ways = waysToRead(kind, schema);
  const read = (route, more) => get(route, { partition: query().partition, ...more }, { exact: true });
  const lookUp = async (key) => [await read(path`/results/${name}/row`, { key })];
  const search = (q) => read(path`/results/${name}/search`, { q, limit: MOST_HITS });
  return [
    ways.includes("search") && reader({ title: "Search", label: 'Words, or "a phrase"', key: "q", find: search }),
    ways.includes("key") && reader({ title: "Look up", label: "Key", key: "key", find: lookUp }),
  ].filter(Boolean);
}

function head({ name, kind, pipeline }, current, refresh) {
  async function release() {
    const versions = await post(path`/results/${name}/release`, { partition: current.partition });
    if (versions.length) toast(`Released ${[...new Set(versions.map((one) => one.name))].join(", ")}.`);
    await refresh();
  }
  const isInStore = kind === "file" && current.location === current.partition;
  return [
    pageHead({
      trail: [link("/results", "Results")],
      title: name,
      beside: tag(kind),
      actions: current.held_by && button("Release", release, { needs: "write" }),
    }),
    facts({
      Pipeline: link(to.pipeline(pipeline), pipeline),
      "Live version": current.live ? [`${current.version}, since `, ago(current.live_at)] : "None",
      Rows: number(current.rows),
      Columns: current.columns.map((column) => column.name).join(", "),
      Where: isInStore ? link(to.file(current.location), current.location) : current.location,
    }),
    current.held_by &&
      warning(`${current.held_by} is holding this result. Runs keep their versions, but switch no partition.`),
  ];
}

export default async function resultPage(page, name) {
  const [results, everyVersion, schema] = await Promise.all([
    get("/results"),
    get(path`/results/${name}/versions`),
    request("GET", "/api/pipeline.schema.json"),
  ]);
  const result = results.find((one) => one.name === name);
  if (!result) throw new Error(`result \`${name}\` has no live version yet`);
  const [top, versions, forms] = [h("div.stack"), h("div"), readers(result, schema)];
  const partition = () => query().partition ?? result.live.partition;
  let readFrom;
  function show(kept) {
    const current = kept.find((one) => one.live) ?? kept[0];
    patch(
      top,
      head(result, current, () => refresh()),
    );
    patch(
      versions,
      versionTable(kept, current, () => refresh()),
    );
    const source = `${current.version} ${location.search}`;
    if (source !== readFrom) for (const form of forms) form.update();
    readFrom = source;
  }
  const load = () => get(path`/results/${name}/versions`, { partition: partition() });
  const refresh = await live(page.signal, load, show);
  const partitions = [...new Set(everyVersion.map((one) => one.partition))].map((one) => [
    one ?? "",
    one ?? "No partition",
  ]);
  const chooser =
    partitions.length > 1 &&
    select(partitions, { "aria-label": "Partition", value: partition() }, (chosen) => go(here({ partition: chosen })));
  page.title = name;
  page.onQuery = refresh;
  fill(
    page.root,
    top,
    forms.length > 0 &&
      h(
        "div.halves",
        forms.map((form) => form.element),
      ),
    h("section.card", cardHead("Versions", chooser), versions),
    checkCharts(await get("/checks", { pipeline: result.pipeline })),
  );
}
