// What can be done to a pipeline.

import { path, post, remove } from "../api.js";
import { h } from "../dom.js";
import { count, dateTime, plain, slotTime } from "../format.js";
import { to } from "../links.js";
import { go } from "../router.js";
import { button, buttonLink, checkbox, labelled, select } from "../ui/controls.js";
import { affected, ask } from "../ui/dialog.js";
import { toast } from "../ui/notices.js";

const DAY = 86_400_000;
const PLANS = {
  run: "Will run",
  rerun: "Will start over",
  succeeded: "Left alone: succeeded",
  active: "Left alone: under way",
  future: "Left for the schedule",
};

async function trigger({ name, params, steps, timezone }) {
  const shown = (value) => (value === null ? "" : plain(value));
  const inputs = Object.entries(params).map(([param, value]) => ({
    param,
    initial: shown(value),
    input: h("input", { value: shown(value), required: value === null }),
  }));
  const lastSteps = [["", "Every step"], ...steps.map((step) => [step.name, `Up to ${step.name}`])];
  let last = {};
  function act({ at, until }) {
    const changed = inputs.filter(({ input, initial }) => input.value !== initial);
    const given = Object.fromEntries(changed.map(({ param, input }) => [param, input.value]));
    const options = { params: given, at: at.trim() || null, until: until || null };
    // The same request again, as after a lost reply, keeps its key and so starts no second run.
    const text = JSON.stringify(options);
    if (last.text !== text) last = { text, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    return post(path`/pipelines/${name}/trigger`, { ...options, request_key: last.key });
  }
  const body = [
    inputs.map(({ param, input }) => labelled(h("code", param), input)),
    labelled(
      "Slot",
      h("input", { name: "at", placeholder: "Now" }),
      `A time in ${timezone}, such as 2026-01-31 02:00, or a date for that day's slot.`,
    ),
    labelled("Steps", select(lastSteps, { name: "until" })),
  ];
  const run = await ask({ title: `Run ${name}`, body, confirm: "Start run", act });
  if (run) await go(to.run(run.id));
}

async function backfill({ name, timezone }) {
  const daysAgo = (days) => dateTime(Date.now() - days * DAY, timezone).slice(0, 10);
  const send = ({ from, to, concurrency, rerun }, how) =>
    post(path`/pipelines/${name}/backfill`, {
      from,
      to,
      concurrency: Number(concurrency) || null,
      rerun: !!rerun,
      ...how,
    });
  const starting = (slots) => slots.filter(({ plan }) => plan === "run" || plan === "rerun").length;
  async function preview(values, shown) {
    const slots = await send(values, { dry_run: true });
    shown.id = slots[0]?.plan_id;
    const times = (wanted) => slots.filter(({ plan }) => plan === wanted).map(({ slot }) => slotTime(slot, timezone));
    const groups = Object.entries(PLANS).map(([plan, label]) => affected(label, times(plan)));
    return [
      h("p", `${count(starting(slots), "run")} will start, of ${count(slots.length, "slot")} in that range.`),
      groups,
    ];
  }
  const body = [
    h(
      "div.fields",
      labelled("From", h("input", { name: "from", required: true, value: daysAgo(7) })),
      labelled("To", h("input", { name: "to", required: true, value: daysAgo(1) })),
      labelled(
        "Runs at once",
        h("input", { name: "concurrency", type: "number", min: 1, placeholder: "As scheduled" }),
      ),
    ),
    h("small.muted", `Dates or times in ${timezone}. Both ends count.`),
    checkbox("Also run the slots that have succeeded", { name: "rerun" }),
  ];
  const slots = await ask({
    title: `Backfill ${name}`,
    body,
    preview,
    wide: true,
    confirm: "Start backfill",
    act: (values, shown) => send(values, { plan_id: shown.id }),
  });
  if (slots) toast(`Queued ${count(starting(slots), "run")}.`);
}

function resume({ name, timezone }) {
  const send = (how) => post(path`/pipelines/${name}/resume`, how);
  const times = (slots) => slots.map((slot) => slotTime(slot, timezone));
  async function preview(_, plan) {
    const { catch_up, catch_up_count, queued, queued_count, skipped, plan_id } = await send({ dry_run: true });
    plan.id = plan_id;
    return [
      affected("Queued already, and will start", times(queued), queued_count),
      affected("It will catch up on", times(catch_up), catch_up_count) ?? h("p", "It has nothing to catch up on."),
      skipped > 0 && h("p", `${count(skipped, "missed slot")} will be skipped.`),
    ];
  }
  return ask({ title: `Resume ${name}`, preview, confirm: "Resume", act: (_, plan) => send({ plan_id: plan.id }) });
}

async function pause({ name }) {
  await post(path`/pipelines/${name}/pause`);
  toast("Paused. Runs that are under way go on.");
}

async function forget({ name, dependents }) {
  const body = [
    h(
      "p",
      "Its runs are cancelled, and its versions and files are forgotten for good. Its history and its results stay.",
    ),
    affected("These wait for it or follow it, and cannot run without it", dependents),
  ];
  const act = () => remove(path`/pipelines/${name}`);
  if (await ask({ title: `Delete ${name}`, body, confirm: "Delete pipeline", danger: true, act })) await go("/");
}

export function pipelineActions(pipeline, refresh) {
  const needs = "jobs";
  const toggle = () => (pipeline.paused ? resume : pause)(pipeline).then(refresh);
  return [
    button("Delete", () => forget(pipeline), { class: "quiet", needs }),
    button(pipeline.paused ? "Resume" : "Pause", toggle, { needs }),
    (pipeline.cron || pipeline.every) && button("Backfill", () => backfill(pipeline), { needs }),
    buttonLink("Edit", to.editor(pipeline.name), { needs }),
    button("Run now", () => trigger(pipeline), { class: "primary", needs }),
  ];
}
