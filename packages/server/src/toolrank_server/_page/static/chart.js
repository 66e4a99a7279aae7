// A chart of stacked bars over time.

import { card, h, number } from "./dom.js";

// With fewer bars than this, each would be a slab.
const FEWEST_BARS = 24;

export const moment = (time) =>
  new Date(time).toLocaleString([], { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });

/** `layers` maps each label to a function of a point. Returns null if there is nothing to draw. */
export function chart(title, points, layers) {
  const labels = Object.keys(layers);
  const stacks = points.map((point) => labels.map((label) => layers[label](point)));
  const sum = (values) => values.reduce((total, value) => total + value, 0);
  const peak = Math.max(0, ...stacks.map(sum));
  if (!peak) return null;
  const inWords = (values) => values.map((value, layer) => `${labels[layer]} ${number(value)}`).join(", ");
  const bars = stacks.map((stack, index) =>
    h("div", { title: `${moment(points[index].time)}: ${inWords(stack)}` }, stack.map((value, layer) => {
      const part = h(`span.layer-${layer}`);
      part.style.height = `${(Math.max(0, value) / peak) * 100}%`;
      return part;
    })));
  const padding = Array.from({ length: FEWEST_BARS - bars.length }, () => h("div"));
  const totals = labels.map((_, layer) => sum(stacks.map((stack) => stack[layer])));
  const [first, last] = [points[0], points.at(-1)].map((point) => moment(point.time));
  return card(title,
    h("p.note", `Tallest bar: ${number(peak)}`),
    h("div.chart", { role: "img", "aria-label": `${title}: ${inWords(totals)}` }, bars, padding),
    h("p.note", first === last ? first : `${first} to ${last}`),
    h("p.legend", labels.map((label, layer) => h("span", h(`span.dot.layer-${layer}`), `${label} ${number(totals[layer])}`))));
}
