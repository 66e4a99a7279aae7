// Picking a tool, seeing what beat it, teaching it and undoing that.

import { get, post, refresher } from "./api.js";
import { card, fill, h, toolName } from "./dom.js";

const SUGGESTIONS = 6;

export function whyNotPanel(session, searchAgain) {
  let chosen = "";
  const suggestions = h("ul.suggestions", { "aria-label": "Matching tools" });
  const verdict = h("div", { "aria-live": "polite" });
  const lessons = h("ul.lessons", { "aria-label": "Taught" });
  const input = h("input", {
    type: "search",
    "aria-label": "Tool you expected",
    placeholder: "Find the tool you expected",
    autocomplete: "off",
    maxlength: 200,
    oninput: () => {
      chosen = "";
      fill(verdict);
      suggest();
    },
    onkeydown: async (event) => {
      if (event.key !== "Enter") return;
      await suggest();
      suggestions.querySelector("button")?.click();
    },
  });

  const suggest = refresher(
    () => (input.value.trim() && !chosen ? get("tools", { text: input.value }) : null),
    (answer) => fill(suggestions, answer && (answer.count
      ? answer.tools.slice(0, SUGGESTIONS).map(({ id }) => h("li", h("button.link", { onclick: () => choose(id) }, toolName(id))))
      : h("li.muted", "No tool has those words."))),
  );

  function choose(id) {
    chosen = input.value = id;
    input.focus();
    suggest();
    searchAgain();
  }

  async function teach(query, tool) {
    const lesson = { query, tool, everyone: session.admin };
    const { is_new: isNew } = await post("teach", lesson);
    const undo = async () => {
      await post("undo", lesson);
      row.remove();
      input.focus();
      await searchAgain();
    };
    const button = isNew && h("button", { onclick: undo }, "Undo");
    const row = h("li", h("span", isNew ? "Taught " : "Already taught ", toolName(tool), ` for “${query}”`), button);
    lessons.prepend(row);
    (button || input).focus();
    await searchAgain();
  }

  function teaching(query, tool) {
    if (!session.learns) return h("p.note", "To teach from here, start the server with ", h("code", "--learn"), ".");
    const reach = session.admin ? "For everyone" : "For this key only";
    return h("div.teach",
      h("button.primary", { onclick: () => teach(query, tool) }, "Teach this tool"),
      h("span.note", reach, session.has_store ? ", kept in the store." : ", until the server stops."));
  }

  function show(query, answer) {
    fill(verdict, answer && [
      h(answer.returned ? "p.verdict.good" : "p.verdict", answer.verdict),
      answer.why && h("p.why", answer.why),
      answer.ahead.length > 0 && [h("h3", "Ahead of it"), h("ol", answer.ahead.map((hit) => h("li", toolName(hit.id))))],
      answer.advice.length > 0 && [
        h("h3", "What to do"),
        h("ul", answer.advice.map((advice) => h("li", advice))),
        teaching(query, answer.tool),
      ],
    ]);
  }

  const element = card("Why not…", input, suggestions, verdict, lessons);
  element.classList.add("why-not");
  return { element, show, choose, chosen: () => chosen };
}
