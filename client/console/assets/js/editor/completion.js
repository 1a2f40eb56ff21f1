// Offers names while a template or an expression is typed. A datalist cannot: it replaces the whole text.

import { fill, h, newId, reveal } from "../dom.js";
import { muted } from "../ui/parts.js";
import { keyOf } from "./inputs.js";
import { namesAfter } from "./names.js";

const MOST_OFFERED = 50;
const EXPRESSION = /^steps\.\d+\.(when|for_each)$/;
const NOT_A_TEMPLATE = /^steps\.\d+\.(name|description|shell\.run|call\.file|mapreduce\.(mapper|reducer|combiner))$/;

/** The dotted name that ends at the caret, if one may stand there. */
function nameAtCaret(control, key) {
  const before = control.value.slice(0, control.selectionStart);
  const opened = before.lastIndexOf("{{");
  const isInBraces = opened > before.lastIndexOf("}}");
  if (NOT_A_TEMPLATE.test(key) || !(isInBraces || EXPRESSION.test(key))) return null;
  const expression = before.slice(isInBraces ? opened + 2 : 0).replace(/"[^"]*"|'[^']*'/g, "0");
  if (/["']/.test(expression)) return null;
  const [name] = /[\w.]*$/.exec(expression);
  return name || !expression.trim() ? name.split(".") : null;
}

/** `step` says which step `form` is of: `draft`, `kinds` and `at`. */
export function offerNames(form, step) {
  const list = h("ul.completions", { id: newId(), role: "listbox", "aria-label": "Names", tabindex: -1 });
  // The control must keep the focus.
  list.onmousedown = (event) => event.preventDefault();
  let control;

  function close() {
    list.remove();
    for (const name of ["aria-controls", "aria-activedescendant"]) control?.removeAttribute(name);
  }

  function accept(name, typed) {
    control.setRangeText(name, control.selectionStart - typed.length, control.selectionStart, "end");
    control.dispatchEvent(new Event("input", { bubbles: true }));
  }

  function offer({ target }) {
    close();
    const key = keyOf(target);
    const path = key && nameAtCaret(target, key);
    if (!path) return;
    const typed = path.pop();
    const names = Object.entries(namesAfter(path, { ...step, isCondition: /^steps\.\d+\.when$/.test(key) }));
    const fitting = names.filter(([name]) => name.startsWith(typed) && name !== typed).slice(0, MOST_OFFERED);
    if (!fitting.length) return;
    const option = ([name, help]) =>
      h(
        "li",
        { id: newId(), role: "option", onclick: () => accept(name, typed) },
        h("code", name.replace(/\.$/, "").replace(/\($/, "(PATH)")),
        muted(help),
      );
    control = target;
    control.setAttribute("aria-controls", list.id);
    control.after(list);
    fill(list, fitting.map(option));
    Object.assign(list.style, {
      top: `${control.offsetTop + control.offsetHeight + 2}px`,
      left: `${control.offsetLeft}px`,
      width: `${Math.min(control.offsetWidth, 420)}px`,
    });
  }

  function steer(event) {
    if (!list.isConnected) return;
    const options = [...list.children];
    const at = options.findIndex((option) => option.ariaSelected);
    if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      const next = options.at(event.key === "ArrowDown" ? (at + 1) % options.length : Math.max(at, 0) - 1);
      for (const option of options) option.ariaSelected = option === next ? "true" : null;
      control.setAttribute("aria-activedescendant", next.id);
      reveal(list, next);
      event.preventDefault();
    } else if (at >= 0 && (event.key === "Enter" || event.key === "Tab")) {
      options[at].click();
      event.preventDefault();
    } else if (["Escape", "ArrowLeft", "ArrowRight", "Home", "End"].includes(event.key)) close();
  }

  form.classList.add("completing");
  form.addEventListener("input", offer);
  form.addEventListener("keydown", steer);
  form.addEventListener("focusout", close);
  form.addEventListener("mousedown", ({ target }) => target === control && close());
}
