// The names that a template or an expression may use, as far as the file shows them.

import { session } from "../api.js";
import { isMap } from "./draft.js";

const FILE_TESTS = {
  "exists(": "Whether a store path is there",
  "is_folder(": "Whether a store path is a folder",
  "size(": "A store path's size in bytes",
};
const WRITTEN_OUTPUT = /\b(?:echo|printf)\s+["']?(\w+)=.*HOWDAH_OUTPUTS/g;

const keysOf = (value) => (isMap(value) ? Object.keys(value) : []);
const bare = (names) => Object.fromEntries(names.map((name) => [name, ""]));

/** `kinds` are the schema's. A script has a result only if it names its columns. */
export function leavesResult(step, kinds) {
  const kind = Object.keys(kinds).find((kind) => kind in step);
  return kind === "shell" ? keysOf(step.shell?.columns).length > 0 : Boolean(kinds[kind]?.leaves_result);
}

function factsOf(step, kinds) {
  const isOneOf = (...names) => names.some((kind) => kind in step);
  return {
    ...(isOneOf("shell", "jar", "call") && !step.for_each && { "outputs.": "A value that it wrote" }),
    ...(leavesResult(step, kinds) && {
      "first.": "A value in its first row",
      "values.": "A column, as a list",
      path: "Its result's folder",
      rows: "How many rows it has",
    }),
    ...(isOneOf("mapreduce", "jar", "call") && { counters: "Hadoop's, by group and name" }),
    state: "How it ended",
    error: "Why it failed",
  };
}

function partsOf(step, source) {
  if (source === "first" || source === "values") return Object.values(step).flatMap((keys) => keysOf(keys?.columns));
  const script = isMap(step.shell) ? step.shell.run : step.shell;
  if (source !== "outputs" || typeof script !== "string") return [];
  return [...script.matchAll(WRITTEN_OUTPUT)].map(([, name]) => name);
}

/**
 * What may follow the names in `path`, in the step at `at`, with a few words on each. One that ends
 * in a dot has more below it.
 */
export function namesAfter(path, { draft, kinds, at, isCondition }) {
  const own = draft.steps[at];
  const others = draft.steps.filter((step) => step !== own && typeof step.name === "string");
  const [root, name, source] = path;
  if (root === "steps" && name) {
    const step = others.find((step) => step.name === name);
    if (!step || path.length > 3) return {};
    return source ? bare(partsOf(step, source)) : factsOf(step, kinds);
  }
  const below = new Map(
    Object.entries({
      "": {
        "steps.": "What an earlier step left",
        "params.": "A parameter",
        "run.": "This run",
        "step.": "This step",
        "vars.": "A value in howdah.toml",
        ...(own.for_each && { item: "This item" }),
        ...(own.repeat && { round: "This round's number", "previous.path": "The result of the round before" }),
        ...(isCondition && FILE_TESTS),
      },
      steps: bare(others.map((step) => `${step.name}.`)),
      params: bare(keysOf(draft.file.params)),
      vars: bare(keysOf(session.me.vars)),
      run: bare(["date", "time", "period.", "id", "pipeline", "timezone"]),
      "run.period": bare(["start", "end"]),
      step: { output: "This attempt's fresh folder", name: "", attempt: "" },
    }),
  );
  return below.get(path.join(".")) ?? {};
}
