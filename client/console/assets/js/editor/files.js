// The scripts and small inputs that are stored with a pipeline.

import { h, patch } from "../dom.js";
import { bytes } from "../format.js";
import { here, query } from "../links.js";
import { go } from "../router.js";
import { button, labelled } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { card, cardHead, empty, muted, padded } from "../ui/parts.js";
import { codeEditor } from "./code.js";
import { decodeText, encodeBytes, encodeText, lengthOf } from "./content.js";

const MOST_BYTES = 64 << 20;

const refusal = (message, hint) => Object.assign(new Error(message), { hint });
const tidy = (path) =>
  path
    .split("/")
    .map((part) => part.trim())
    .filter((part) => part && part !== ".")
    .join("/");

async function change(draft, question) {
  const file = await ask(question);
  if (file === null) return;
  draft.touch();
  await go(here({ file }), { replace: true });
}

function create(draft) {
  function act(values) {
    const path = tidy(values.path);
    if (!path || draft.files.has(path)) throw refusal("that name is empty or taken", "choose another");
    draft.files.set(path, "");
    return path;
  }
  const body = labelled(
    "Name",
    h("input", { name: "path", required: true, autocomplete: "off" }),
    "Such as map.awk, or queries/totals.sql.",
  );
  return change(draft, { title: "New file", body, confirm: "Create", act });
}

function bring(draft) {
  const picker = h("input", { type: "file", multiple: true, required: true });
  async function act({ folder }) {
    const chosen = new Map([...picker.files].map((file) => [tidy(`${folder}/${file.name}`), file]));
    const others = [...draft.files].filter(([path]) => !chosen.has(path)).map(([, content]) => lengthOf(content));
    const sizes = [...others, ...[...chosen.values()].map((file) => file.size)];
    if (sizes.reduce((sum, size) => sum + size) > MOST_BYTES) {
      throw refusal(
        "a pipeline's files may come to 64 MiB at most",
        "upload large ones under Files, and name them by their store path",
      );
    }
    for (const [path, file] of chosen) draft.files.set(path, encodeBytes(new Uint8Array(await file.arrayBuffer())));
    return [...chosen.keys()][0];
  }
  const body = [
    labelled("Files", picker, "They replace any of the same name."),
    labelled("Folder", h("input", { name: "folder", placeholder: "None" })),
  ];
  return change(draft, { title: "Add files from this computer", body, confirm: "Add", act });
}

function fileCard(draft, path) {
  if (!draft.files.has(path))
    return card(
      null,
      empty(
        "It has no files",
        h("p", "Scripts, queries, called pipelines and small inputs are kept here, with each version."),
      ),
    );
  const text = decodeText(draft.files.get(path));
  function edit(text) {
    draft.files.set(path, encodeText(text));
    draft.touch();
  }
  function act() {
    draft.files.delete(path);
    return "";
  }
  const remove = () => change(draft, { title: `Remove ${path}`, confirm: "Remove file", danger: true, act });
  return h(
    "section.card",
    cardHead(path, button("Remove", remove, { class: "small" })),
    text === null ? empty("It is binary, or too long to edit here") : codeEditor("Content", text, edit).element,
  );
}

export function filesView(draft) {
  const chosen = draft.files.has(query().file) ? query().file : [...draft.files.keys()][0];
  const links = h("nav.menu", { "aria-label": "Files" });
  const entry = ([file, content]) =>
    h(
      "a",
      { href: here({ file }), "aria-current": file === chosen, title: file },
      h("span.row.apart.unbroken", h("span.line", file), muted(bytes(lengthOf(content)))),
    );
  const tools = padded(
    button("New file", () => create(draft)),
    button("Add from this computer", () => bring(draft)),
  );
  return {
    element: h("div.split.narrow-first", card(null, links, tools), fileCard(draft, chosen)),
    update: () => patch(links, [...draft.files].map(entry)),
  };
}
