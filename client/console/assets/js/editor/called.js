// What the form of a `call` says about the file that it names.

import { post } from "../api.js";
import { fill, h } from "../dom.js";
import { plain } from "../format.js";
import { here } from "../links.js";
import { facts, link } from "../ui/parts.js";
import { decodeText } from "./content.js";
import { isMap } from "./draft.js";
import { CALLED_PARAMS } from "./suggestions.js";

function describe(path, file) {
  const params = Object.entries(isMap(file?.params) ? file.params : {});
  const steps = Array.isArray(file?.steps) ? file.steps : [];
  const param = ([name, value]) => h("code.line", value === null ? `${name} (needed)` : `${name}=${plain(value)}`);
  return [
    facts({
      "Called file": link(here({ view: "files", file: path }), path),
      "Its steps": steps.length,
      "It takes": params.length > 0 && h("span.row", params.map(param)),
    }),
    h(
      "datalist",
      { id: CALLED_PARAMS },
      params.map(([value]) => h("option", { value })),
    ),
  ];
}

/** Call `update` after each check of the draft. */
export function calledFile(draft, at) {
  const element = h("div");
  let shown = null;
  async function update() {
    const { call } = draft.steps[at] ?? {};
    const named = plain((isMap(call) ? call.file : call) ?? "").replace(/^(\.\/)+/, "");
    const path = draft.files.has(named) ? named : null;
    if (path === shown) return;
    shown = path;
    fill(element);
    if (!path) return;
    // Only the server reads YAML. The draft's own check is what reports an outage.
    const bundle = { source: decodeText(draft.files.get(path)) ?? "" };
    const checked = await post("/check", { bundle }, { exact: true }).catch(() => null);
    if (path === shown) fill(element, describe(path, checked?.file));
  }
  return { element, update };
}
