// One step of a run: why it failed or waits, its attempts, and what it made.

import { get, path } from "../api.js";
import { fill, h, patch } from "../dom.js";
import { capital, number, plain, took } from "../format.js";
import { here, query, to } from "../links.js";
import { checkTable } from "../pipeline/checks.js";
import { logView } from "../ui/log.js";
import { errorBox, note, prose } from "../ui/notices.js";
import { ago, facts, link, muted, padded, table, tag } from "../ui/parts.js";
import { counterTable, progressView } from "../ui/progress.js";
import { namedValues, rowTable } from "../ui/rows.js";
import { badge, mark } from "../ui/states.js";
import { stepActions } from "./actions.js";
import { isCall, stateInWords, tallyInWords } from "./tree.js";

const FIRST_ROWS = 20;
const MOST_ATTEMPTS_LISTED = 20;
const MOST_CALLED_LISTED = 12;

function attemptLinks(step, attempts, shown) {
  const choice = ({ number, state }) =>
    h(
      "a",
      { href: here({ step: step.name, attempt: number }), "aria-current": number === shown.number },
      mark(state),
      `Attempt ${number}`,
    );
  return (
    attempts.length > 1 &&
    h("nav.segments", { "aria-label": "Attempts" }, attempts.slice(-MOST_ATTEMPTS_LISTED).map(choice))
  );
}

function published(results) {
  const columns = [
    ["Result", ({ name, partition }) => link(to.result(name, { partition }), name), "unbroken"],
    ["Kind", ({ kind }) => tag(kind)],
    ["Version", ({ version, state }) => [version, " ", muted(state)], "unbroken"],
    ["Where", ({ location }) => h("span.line.muted", { title: location }, location), "fill"],
  ];
  return [h("h3", "Published"), h("div.boxed", table(columns, results))];
}

const stepLink = (step, text) => link(here({ step: step.name, attempt: null }), text);

/** Of a long call, those that need looking at come first. The graph and the timeline have them all. */
function calledSteps({ below }) {
  const isUrgent = ({ look }) => ["failed", "warned", "running"].includes(look);
  const ordered = below.length > MOST_CALLED_LISTED ? below.toSorted((a, b) => isUrgent(b) - isUrgent(a)) : below;
  function about(step) {
    const text = [step.item !== null && plain(step.item), step.error?.message ?? step.reason]
      .filter(Boolean)
      .join(": ");
    return h("span.line.muted", { title: text }, prose(text));
  }
  const columns = [
    ["Step", (step) => h("span.row.unbroken", mark(step.look, stateInWords(step)), stepLink(step, step.label))],
    ["Kind", ({ kind }) => tag(kind)],
    ["Took", took, "right unbroken"],
    ["Note", about, "fill"],
  ];
  const rest = below.length - MOST_CALLED_LISTED;
  return [
    h("div.boxed", table(columns, ordered.slice(0, MOST_CALLED_LISTED))),
    rest > 0 && h("p", stepLink(ordered[MOST_CALLED_LISTED], `and ${number(rest)} more`)),
  ];
}

function details(step, attempts, attempt, findings) {
  const isLatest = !attempt || attempt.number === step.attempts;
  const error = isLatest ? (step.error ?? (step.by_hand && attempt?.error)) : attempt.error;
  const outcome = isLatest ? step.outcome : attempt.outcome;
  const activity = (isLatest && step.activity) || attempt?.activity;
  const rows = outcome?.rows ?? null;
  // A call's own attempt only hands on the result of its steps.
  const timed = isCall(step) ? step : (attempt ?? step);
  return [
    !isCall(step) && attemptLinks(step, attempts, attempt),
    step.reason && note(prose(capital(step.reason))),
    // The table of checks shows a failed verify's details better.
    error && errorBox(findings.length ? { message: error.message } : error),
    facts({
      "Called by": step.caller && stepLink({ name: step.caller }, step.caller),
      Steps: isCall(step) && tallyInWords(step),
      Item: step.item !== null && h("code", plain(step.item)),
      Started: ago(timed.started_at),
      Took: took(timed),
      Attempts: !isCall(step) && step.attempts,
      Message: step.kind === "notify" && outcome?.summary && capital(outcome.summary),
      "Settled by": step.by_hand,
      Job: activity?.job_id && link(to.job(activity.job_id), activity.engine ?? "Its job"),
      Rows: rows !== null && number(rows),
      Result: outcome?.result && link(to.file(outcome.result.path), `${outcome.result.format} files`),
    }),
    activity && h("div.stack.tight", progressView(activity.progress, step.state === "running")),
    isCall(step) && step.below.length > 0 && calledSteps(step),
    isLatest && namedValues("Looked up", step.looked_up),
    namedValues("Outputs", outcome?.outputs),
    findings.length > 0 && checkTable(findings),
    outcome?.details?.results && published(outcome.details.results),
  ];
}

/**
 * Calls `action(isWanted, ...values)` only when its key differs from the one before, or when the
 * call before failed. The run's own polling is what reports an outage.
 */
function onChange(action) {
  let last;
  return async (key, ...values) => {
    if (key === last) return;
    last = key;
    try {
      await action(() => key === last, ...values);
    } catch (error) {
      last = null;
      if (!error.kind) throw error;
    }
  };
}

export function stepPanel(page, refresh) {
  const [head, body, rows, log, counters] = [
    h("div.card-head"),
    h("div.stack"),
    h("div.stack.tight"),
    h("div"),
    h("div"),
  ];
  let [run, step, reading] = [];
  let loaded = { attempts: [], findings: [] };

  const route = () => path`/runs/${run.id}/steps/${step.name}`;

  const loadAttempts = onChange(async (isWanted) => {
    const { name, kind } = step;
    const [attempts, findings] = await Promise.all([
      get(`${route()}/attempts`),
      kind === "verify" ? get("/checks", { run_id: run.id, step: name }) : [],
    ]);
    if (isWanted()) loaded = { name, attempts, findings };
    draw();
  });

  const loadRows = onChange(async (isWanted, hasResult) => {
    fill(rows);
    if (!hasResult) return;
    const content = await get(`${route()}/rows`, { limit: FIRST_ROWS }).then(rowTable, errorBox);
    if (isWanted()) fill(rows, h("h3", "First rows"), content);
  });

  const openLog = onChange((_, attempt) => {
    reading?.abort();
    reading = new AbortController();
    fill(log, attempt > 0 && logView(AbortSignal.any([page.signal, reading.signal]), `${route()}/log`, { attempt }));
  });

  function draw() {
    const { attempts, findings } = loaded.name === step.name ? loaded : { attempts: [], findings: [] };
    const chosen = (query().step === step.name && Number(query().attempt)) || step.attempts;
    const attempt = attempts.find(({ number }) => number === chosen);
    const title = h(
      "div.row",
      h("h2", step.name),
      tag(step.kind),
      badge(step.state),
      (step.optional || step.isTolerated) && tag("Optional", step.isTolerated && "warn"),
    );
    patch(head, title, h("div.row", stepActions(run, step, refresh)));
    patch(
      body,
      details(
        step,
        attempts,
        attempt,
        findings.filter((finding) => finding.attempt === chosen),
      ),
    );
    const activity = (chosen === step.attempts && step.activity) || attempt?.activity;
    patch(counters, counterTable(activity?.progress ?? attempt?.outcome ?? {}));
    const result = run.folder && chosen === step.attempts && step.outcome?.result;
    loadRows(`${step.name} ${result?.path}`, result);
    const logged = isCall(step) && attempt?.state !== "failed" ? 0 : chosen;
    openLog(`${step.name} ${logged}`, logged);
  }

  function show(shownRun, shownStep) {
    [run, step] = [shownRun, shownStep];
    loadAttempts(`${step.name} ${step.state} ${step.attempts} ${Boolean(step.activity)}`);
    draw();
  }

  return { element: h("section.card", { "aria-label": "Step" }, head, padded(body, rows, log, counters)), show };
}
