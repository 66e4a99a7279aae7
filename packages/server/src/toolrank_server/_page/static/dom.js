// Building elements. A string only ever becomes a text node, so nothing from a tool can become markup.

/** `h("p.note", {title: "..."}, "text", child)`. Children that are null, false or "" are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
      else if (value !== false) element.setAttribute(name, value);
    }
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const number = (value) => Math.round(value).toLocaleString("en");
export const counted = (count, noun, plural = `${noun}s`) => `${number(count)} ${count === 1 ? noun : plural}`;
// Rounded towards zero, so that 99.7% is not shown as all.
export const percent = (share) => (share === null ? "–" : `${Math.trunc(share * 100 + 1e-9)}%`);

export const card = (title, ...body) => h("section.card", { "aria-label": title }, h("h2", title), body);
export const empty = (title, ...advice) => h("div.empty", h("h2", title), h("p", advice));

export function toolName(id) {
  const cut = id.indexOf("/") + 1;
  return h("span.tool", h("span.muted", id.slice(0, cut)), h("wbr"), id.slice(cut));
}

export function meter(share) {
  const level = h("span");
  level.style.width = `${Math.max(0, Math.min(1, share)) * 100}%`;
  return h("span.meter", { "aria-hidden": "true" }, level);
}

export function table(headings, rows) {
  const head = h("thead", h("tr", headings.map((heading) => h("th", { scope: "col" }, heading))));
  const body = h("tbody", rows.map((row) => h("tr", row.map((cell) => h("td", cell)))));
  return h("div.scroll", { tabindex: 0 }, h("table", head, body));
}
