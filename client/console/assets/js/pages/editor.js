// Creates or changes a pipeline, in forms or as YAML.

import { get, path, request } from "../api.js";
import { fill, h, patch } from "../dom.js";
import { codeEditor } from "../editor/code.js";
import { Draft } from "../editor/draft.js";
import { filesView } from "../editor/files.js";
import { formsView } from "../editor/forms.js";
import { partOf, problemText } from "../editor/problems.js";
import { save } from "../editor/save.js";
import { describe } from "../editor/schema.js";
import { kindOf } from "../editor/steps.js";
import { count, plain } from "../format.js";
import { here, query, to } from "../links.js";
import { go } from "../router.js";
import { button, buttonLink, choiceLinks } from "../ui/controls.js";
import { stepCaption, stepGraph } from "../ui/graph.js";
import { errorBox, toast } from "../ui/notices.js";
import { card, link, muted, pageHead } from "../ui/parts.js";
import { badge } from "../ui/states.js";

const BLANK = { bundle: { source: "name: my-pipeline\nsteps: []\n", origin: null, files: {} }, params: {} };
const MOST_PROBLEMS_LISTED = 8;

function yamlView(draft) {
  const editor = codeEditor("YAML", draft.source, (source) => draft.setSource(source));
  return {
    element: card(null, editor.element),
    update: () => editor.showProblems(draft.checked.problems),
    goTo: editor.goTo,
  };
}

/** The server works out implied needs only for a sound file. Until then, those written must do. */
function nodes(draft, shape) {
  const faulty = new Set(draft.checked.problems.map(partOf));
  const linked = new Map(draft.checked.steps.map((step) => [step.name, step.needs]));
  return draft.steps.map((step, at) => ({
    name: plain(step.name ?? "(no name)"),
    needs: linked.get(step.name) ?? [step.needs ?? draft.steps[at - 1]?.name ?? []].flat(),
    caption: stepCaption(kindOf(step, shape), step),
    isCall: "call" in step,
    href: here({ view: null, part: at + 1 }),
    state: faulty.has(String(at + 1)) && "failed",
    isChosen: !query().view && query().part === String(at + 1),
  }));
}

function problemList(draft, view, { problems, tone, label }) {
  function entry(problem) {
    const part = partOf(problem);
    const where = view.goTo
      ? button(`Line ${problem.line}`, () => view.goTo(problem), { class: "link" })
      : link(
          here({ view: draft.fitsForms ? null : "yaml", part }),
          plain(draft.steps[part - 1]?.name ?? (part || "general")),
        );
    return h("li", where, ": ", problemText(problem));
  }
  const rest = problems.length - MOST_PROBLEMS_LISTED;
  const entries = [problems.slice(0, MOST_PROBLEMS_LISTED).map(entry), rest > 0 && h("li", `and ${rest} more`)];
  return problems.length > 0 && h(`ul.notice.${tone}`, { "aria-label": label }, entries);
}

export default async function editor(page, name) {
  const base = name && (await get(path`/pipelines/${name}`));
  const [schema, version] = await Promise.all([
    request("GET", "/api/pipeline.schema.json"),
    base ? get(path`/pipelines/${name}/versions/${query().from ?? base.version}`, {}, { exact: true }) : BLANK,
  ]);
  const [shape, draft] = [describe(schema, schema.$defs), new Draft(version)];
  await draft.settle();
  if (draft.error) throw draft.error;

  const [status, tabs, body, problems] = [h("span", { role: "status" }), h("div"), h("div"), h("div.problem-bar")];
  const graph = stepGraph("Steps");
  let [makeView, view, saveError] = [];
  // A pipeline that has only just been started is unfinished, not wrong.
  const isUnstarted = () => !base && !draft.steps.length && draft.checked.problems.every(({ key }) => key === "steps");

  function update() {
    const [faults, error] = [draft.checked.problems.length, draft.error ?? saveError];
    const verdict = faults ? badge("failed", count(faults, "problem")) : badge("succeeded", "Valid");
    patch(status, isUnstarted() ? muted("Add a step to begin") : verdict);
    patch(
      tabs,
      choiceLinks("tabs", "Views", "view", { "": "Forms", yaml: "YAML", files: `Files (${draft.files.size})` }),
    );
    patch(
      problems,
      error && errorBox(error),
      !isUnstarted() && problemList(draft, view, { problems: draft.checked.problems, tone: "bad", label: "Problems" }),
      problemList(draft, view, { problems: draft.checked.warnings, tone: "warn", label: "Warnings" }),
    );
    if (draft.fitsForms) {
      graph.element.hidden = !draft.steps.length;
      graph.show(nodes(draft, shape));
    }
    view.update();
    saveError = null;
  }

  async function showView() {
    const wanted = () => ({ yaml: yamlView, files: filesView })[query().view] ?? formsView;
    // The YAML and the forms differ until the server has answered, and one would undo the other.
    if (wanted() !== makeView) await draft.settle();
    if (wanted() !== makeView && draft.error) return;
    makeView = wanted();
    view = makeView(draft, shape);
    const [hadFocus, label] = [body.contains(document.activeElement), document.activeElement.textContent];
    fill(body, view.element);
    update();
    const same = [...body.querySelectorAll("button:enabled")].find((one) => one.textContent === label);
    if (hadFocus) (same ?? body.querySelector("[aria-current]"))?.focus({ preventScroll: true });
  }

  async function saveAndLeave() {
    const invalid = body.querySelector("input:invalid");
    if (invalid) return invalid.reportValidity();
    await draft.settle();
    if (draft.error) return;
    if (draft.checked.problems.length) return toast(isUnstarted() ? "Add a step first." : "Mend the problems first.");
    const saved = await save(draft, base).catch((error) => {
      saveError = error;
      update();
    });
    if (!saved) return;
    draft.isChanged = false;
    toast(saved.change === "unchanged" ? "Nothing had changed." : `Saved version ${saved.version}.`);
    const isMending = query().run && saved.name === name;
    await go(isMending ? to.run(query().run, { redo: "current" }) : to.pipeline(saved.name));
  }

  await showView();
  draft.onChecked = update;
  Object.assign(page, {
    title: base ? `Edit ${name}` : "New pipeline",
    onQuery: showView,
    onShown: update,
    hasUnsavedWork: () => draft.isChanged,
  });
  const back = query().run ? to.run(query().run) : base ? to.pipeline(name) : "/";
  const head = pageHead({
    trail: [link("/", "Pipelines"), ...(base ? [link(to.pipeline(name), name)] : [])],
    title: page.title,
    beside: [status, query().from && muted(`from version ${query().from}`)],
    actions: [buttonLink("Cancel", back), button("Save", saveAndLeave, { class: "primary" })],
  });
  head.classList.add("pinned");
  fill(page.root, head, graph.element, tabs, body, problems);
}
