// What the browser offers while a name is typed.

import { session } from "../api.js";
import { h } from "../dom.js";

const TYPES = ["string", "bigint", "int", "double", "boolean", "date", "timestamp", "decimal(12,2)"];

const SPARK_SETTINGS = [
  "spark.driver.memory",
  "spark.executor.memory",
  "spark.executor.memoryOverhead",
  "spark.executor.cores",
  "spark.executor.instances",
  "spark.dynamicAllocation.maxExecutors",
  "spark.sql.shuffle.partitions",
];

/** The id of the datalist that the form of a `call` fills from its file. */
export const CALLED_PARAMS = "called-params";

const filesLike = (pattern) => (draft) => [...draft.files.keys()].filter((path) => pattern.test(path));

/** By the id of its datalist: which keys take it, and its values. */
const LISTS = {
  steps: [/\.(data|repeat\.from|(needs|input)\.\d+)$/, (draft) => draft.steps.map((step) => step.name)],
  files: [/\.(sql\.file|jar\.path|upload\.from|(files|archives|libjars|jars|py_files)\.\d+)$/, filesLike(/./)],
  apps: [/\.spark\.app$/, filesLike(/\.(py|jar|sql)$/)],
  pipelines: [/\.call\.file$/, filesLike(/\.(ya?ml|json)$/)],
  crons: [/\.cron$/, () => ["0 2 * * *", "0 * * * *", "*/15 * * * *", "0 6 * * MON-FRI", "0 3 1 * *"]],
  zones: [/\.timezone$/, () => ["UTC", ...Intl.supportedValuesOf("timeZone")]],
  pools: [/\.pool$/, () => Object.keys(session.me.pools)],
  types: [/\.columns\./, () => TYPES],
  "spark-settings": [/\.spark\.conf$/, () => SPARK_SETTINGS],
};

/** For a map's own key, these are the names of its entries. */
export function suggestionsFor(key) {
  // A called file's parameters may have any names, such as `data` or `pool`.
  if (key.includes(".call.params")) return key.endsWith(".call.params") ? CALLED_PARAMS : undefined;
  return Object.keys(LISTS).find((id) => LISTS[id][0].test(key));
}

export const datalists = (draft) =>
  Object.entries(LISTS).map(([id, [, values]]) =>
    h(
      "datalist",
      { id },
      values(draft).map((value) => h("option", { value })),
    ),
  );
