// Asks before acting, and shows what the action would do.

import { fill, h, newId } from "../dom.js";
import { debounce } from "../live.js";
import { button } from "./controls.js";
import { errorBox } from "./notices.js";

const MOST_NAMED = 60;

/**
 * `preview(values, plan)` and `act(values, plan)` get the named controls in `body`. The preview
 * follows every change, and nothing can be confirmed until it has shown. It may set `plan.id`, so that
 * `act` does what was shown or nothing. Resolves to `act`'s result, or to null if it was dismissed.
 */
export function ask({ title, body, preview, confirm, danger, wide, act }) {
  const { promise, resolve } = Promise.withResolvers();
  const [effects, problem, titleId] = [h("div.effects.stack", { "aria-live": "polite" }), h("div"), newId()];
  const submit = h("button", { class: danger ? "danger" : "primary", disabled: Boolean(preview) }, confirm);
  const dismiss = button("Close", () => dialog.close());
  const footer = h("div.row.end", dismiss, submit);
  const form = h("form.stack", h("h2", { id: titleId }, title), body, preview && effects, problem, footer);
  const dialog = h("dialog", { class: wide && "wide", "aria-labelledby": titleId }, form);
  const values = () => Object.fromEntries(new FormData(form));
  let turn = 0;
  let shown = {};

  async function showEffects() {
    const [mine, plan] = [turn, {}];
    const outcome = await Promise.resolve(preview(values(), plan)).then(
      (content) => ({ content, isPossible: true }),
      (error) => ({ content: errorBox(error) }),
    );
    if (mine !== turn) return;
    shown = plan;
    fill(effects, outcome.content);
    submit.disabled = !outcome.isPossible;
  }

  const showEffectsSoon = debounce(200, showEffects);
  form.oninput = () => {
    if (!preview) return;
    turn += 1;
    submit.disabled = true;
    showEffectsSoon();
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    submit.disabled = true;
    try {
      resolve((await act(values(), shown)) ?? true);
      dialog.close();
    } catch (error) {
      fill(problem, errorBox(error));
      if (preview && error.kind === "conflict") await showEffects();
      else submit.disabled = false;
    }
  };
  dialog.onclose = () => {
    dialog.remove();
    resolve(null);
  };
  document.body.append(dialog);
  dialog.showModal();
  if (preview) showEffects();
  return promise;
}

/** A heading, and the names that it applies to, of `total` in all. Nothing if there are none. */
export function affected(heading, names, total = names.length) {
  if (!names.length) return null;
  const chips = names.slice(0, MOST_NAMED).map((name) => h("li", name));
  const rest = total - chips.length;
  return h("div", h("strong", heading), h("ul.chips", chips, rest > 0 && h("li", `and ${rest} more`)));
}
