// Tools: the catalogue a page at a time, each source's health, and what `toolrank check` finds.

import { get, refresher } from "./api.js";
import { card, counted, empty, fill, h, number, toolName } from "./dom.js";

const FINDINGS = { undescribed: "No description", duplicate: "Near-duplicate", refused: "Refused as written" };
const SOURCES_SHOWN = 200;
const RETRY_MILLISECONDS = 2000;

export function toolsTab() {
  const filter = { text: "", source: "", finding: "", offset: 0 };
  const [list, sources, findings] = [h("div"), h("div.facets"), h("div.facets", h("p.note", "Checking…"))];
  const range = h("span", { role: "status" });
  let pageSize = 0;
  const turn = (label, pages) =>
    h("button", { onclick: () => change({ offset: Math.max(0, filter.offset + pages * pageSize) }) }, label);
  const [previous, next] = [turn("Previous", -1), turn("Next", 1)];
  const input = h("input", {
    type: "search",
    "aria-label": "Filter tools",
    placeholder: "Filter by name or description",
    maxlength: 200,
    oninput: () => change({ text: input.value }),
  });

  function change(changes) {
    Object.assign(filter, { offset: 0 }, changes);
    for (const button of element.querySelectorAll(".facet")) {
      button.ariaPressed = filter[button.name] === button.value;
    }
    return refresh();
  }

  function facet(name, value, label, count) {
    const onclick = () => change({ [name]: filter[name] === value ? "" : value });
    const pressed = String(filter[name] === value);
    return h("button.facet", { name, value, onclick, "aria-pressed": pressed }, label, h("span.muted", number(count)));
  }

  const refresh = refresher(() => get("tools", filter), ({ tools, count, of, page_size }) => {
    const last = filter.offset + tools.length;
    pageSize = page_size;
    previous.disabled = filter.offset === 0;
    next.disabled = last >= count;
    fill(range, count ? `${number(filter.offset + 1)}–${number(last)} of ${counted(count, "tool")}` : "0 tools");
    const open = new Set([...list.querySelectorAll("details[open]")].map((details) => details.dataset.id));
    if (tools.length) fill(list, h("div.card.rows", tools.map((tool) => row(tool, open.has(tool.id)))));
    else if (of) fill(list, empty("No tool fits these filters", "Use fewer words, or let go of a source or finding."));
    else fill(list, empty("There are no tools yet", "Add some with ", h("code", "--from PATH"), " or ", h("code", "toolrank ingest"), "."));
  });

  async function open() {
    const [all] = await Promise.all([get("sources"), refresh()]);
    fill(sources,
      all.slice(0, SOURCES_SHOWN).map(({ name, tools, state, problem }) => [
        facet("source", name, h("span", h(`span.dot.${state}`, { role: "img", "aria-label": state, title: state }), name), tools),
        problem && h("p.note.bad", problem),
      ]),
      !all.length && h("p.note", "No tool names a source."),
      all.length > SOURCES_SHOWN && h("p.note", `And ${number(all.length - SOURCES_SHOWN)} more. Filter to find one.`));
    if (all.some(({ state }) => state === "starting")) {
      setTimeout(() => element.isConnected && open(), RETRY_MILLISECONDS);
    }
    const { counts, compared_vectors: compared } = await get("findings");
    fill(findings,
      Object.entries(FINDINGS).map(([kind, label]) => facet("finding", kind, h("span", label), counts[kind] ?? 0)),
      h("p.note", h("code", "toolrank check"), compared ? " also tries requests." : " also compares meanings, and tries requests."));
    if (Object.keys(counts).length) await refresh();
  }

  const element = h("div.tools",
    h("h1.unseen", "Tools"),
    h("div", input, h("div.status.pager", range, previous, next), list),
    h("aside", card("Sources", sources), card("Findings", findings)));
  return { element, open };
}

function row(tool, open) {
  const body = h("div.definition");
  const ontoggle = async (event) => event.target.open && fill(body, definition(await get("tool", { id: tool.id })));
  const tags = tool.findings.map((kind) => h("span.tag.warn", FINDINGS[kind]));
  return h("details", { ontoggle, open, "data-id": tool.id },
    h("summary",
      h("span.heading", toolName(tool.id), tags, h("span.note", counted(tool.tokens, "token"))),
      h("span.gist", tool.description)),
    body);
}

function definition({ description, findings, examples, annotations, input_schema: schema }) {
  const json = (value) => h("pre", { tabindex: 0 }, JSON.stringify(value, null, 2));
  return [
    h("p.prose", description),
    findings.length > 0 && [h("h3", "Findings"), h("ul", findings.map(({ text }) => h("li", text)))],
    examples && [h("h3", "Examples"), h("ul", examples.map((example) => h("li", example)))],
    h("h3", "Input schema"),
    json(schema),
    annotations && [h("h3", "Annotations"), json(annotations)],
  ];
}
