// The graph of a pipeline's or a run's steps.

import { fill, h, patchEach, reveal } from "../dom.js";
import { button } from "./controls.js";
import { layOut, NODE } from "./layout.js";
import { cardHead } from "./parts.js";
import { mark } from "./states.js";

const ZOOM = { least: 0.2, most: 1.4, step: 1.25, leastByItself: 0.7 };

/** For a step as it is written. `keys` may be unfinished. */
export function stepCaption(kind, { optional, call }) {
  const file = call?.file ?? call;
  const parts = [kind, optional === true && "optional", typeof file === "string" && file.split("/").at(-1)];
  return parts.filter(Boolean).join(" · ");
}

function node({ x, y, ...step }) {
  const style = { left: `${x}px`, top: `${y}px`, width: `${NODE.width}px`, height: `${NODE.height}px` };
  return h(
    step.isCall ? "a.node.call" : "a.node",
    { class: step.state, href: step.href, style, title: step.name, "aria-current": step.isChosen },
    step.state && mark(step.state, step.said),
    h("span", h("strong", step.label ?? step.name), h("small", { title: step.caption }, step.caption)),
  );
}

/**
 * `show` takes steps with `name`, `needs`, `caption` and `href`, and perhaps `label`, `isCall`,
 * `isChosen`, `state` and `said`, which is the state in words.
 */
export function stepGraph(title) {
  const [lines, nodes] = [h("div"), h("div")];
  const canvas = h("div.canvas", { style: { zoom: ZOOM.leastByItself } }, lines, nodes);
  const box = h("div.graph", canvas);
  let [shape, layout, chosen, zoom] = [];

  const fitting = () => Math.min(1, box.clientWidth / layout.width);
  function scale() {
    if (!layout || !box.clientWidth) return;
    canvas.style.zoom = zoom ?? Math.max(ZOOM.leastByItself, fitting());
    reveal(box, canvas.querySelector("[aria-current]"));
  }
  function zoomTo(wanted) {
    zoom = Math.min(ZOOM.most, Math.max(ZOOM.least, wanted));
    scale();
  }
  const zoomBy = (factor) => () => zoomTo(Number(canvas.style.zoom) * factor);
  new ResizeObserver(() => requestAnimationFrame(scale)).observe(box);

  function show(steps) {
    const newShape = JSON.stringify(steps.map((step) => [step.name, step.needs]));
    const newChosen = steps.findIndex((step) => step.isChosen);
    const hasMoved = newShape !== shape || newChosen !== chosen;
    if (newShape !== shape) {
      layout = layOut(steps);
      const { width, height, edges } = layout;
      Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
      fill(lines, h("svg", { width, height, "aria-hidden": true }, h("path", { d: edges })));
    }
    [shape, chosen] = [newShape, newChosen];
    const placed = steps.map((step, at) => ({ ...step, x: layout.corners[at].x, y: layout.corners[at].y }));
    patchEach(nodes, placed, node);
    if (hasMoved) scale();
  }

  const head = cardHead(
    title,
    button("−", zoomBy(1 / ZOOM.step), { class: "small", "aria-label": "Zoom out" }),
    button("+", zoomBy(ZOOM.step), { class: "small", "aria-label": "Zoom in" }),
    button("Fit", () => zoomTo(fitting()), { class: "small" }),
  );
  return { element: h("section.card", head, box), show };
}
