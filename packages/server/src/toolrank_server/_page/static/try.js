// Try: hits as you type, the tokens saved, and why not another tool.

import { post, refresher } from "./api.js";
import { card, counted, empty, fill, h, meter, number, percent, toolName } from "./dom.js";
import { whyNotPanel } from "./why-not.js";

const RETRY_MILLISECONDS = 3000;

export function tryTab(session) {
  const input = h("input.request", {
    type: "search",
    "aria-label": "Request",
    placeholder: "What should the agent do?",
    autocomplete: "off",
    oninput: () => refresh(),
  });
  const status = h("p.status", { role: "status" });
  const results = h("div");
  const savings = h("div");
  const whyNot = whyNotPanel(session, () => refresh());
  const side = h("aside", savings, whyNot.element);
  let retry;

  const refresh = refresher(
    () => post("try", { query: input.value, why_not: whyNot.chosen() }),
    (answer) => {
      const query = input.value.trim();
      side.hidden = !query || !answer.of;
      fill(status, query && summary(answer));
      fill(results, query && answer.hits.length ? hitList(answer, whyNot.choose) : nothingFound(query, answer));
      fill(savings, answer.hits.length > 0 && savingsCard(answer));
      whyNot.show(query, answer.why_not);
      clearTimeout(retry);
      const isStarting = answer.degraded || !answer.of;
      if (isStarting) retry = setTimeout(() => input.isConnected && refresh(), RETRY_MILLISECONDS);
    },
  );

  side.hidden = true;
  const element = h("div", h("h1.unseen", "Try a request"), input, status, h("div.try", results, side));
  return { element, open: () => (input.focus(), refresh()) };
}

function summary({ hits, of, milliseconds, weak, degraded }) {
  return [
    h("span", h("b", number(hits.length)), ` of ${counted(of, "tool")} in ${milliseconds.toFixed(1)} ms`),
    weak && hits.length > 0 && h("span.tag.warn", "Weak match: there may be no tool for this"),
    degraded && h("span.tag.warn", "By keywords only, until the model is ready"),
  ];
}

function nothingFound(query, { of }) {
  if (!of) {
    return empty("There are no tools yet", "See whether a source is starting or down under ",
      h("a", { href: "#tools" }, "Tools"), ", or add some with ", h("code", "--from PATH"), ".");
  }
  if (query) return empty("No tool matches", "Try other words, or pick the tool you expected and teach it.");
  return empty(`Search ${counted(of, "tool")}`,
    "Type a request as a user would put it. You will see the tools that a model would get, and why.");
}

function hitList({ hits }, choose) {
  const best = Math.max(...hits.map((hit) => hit.score));
  const rows = hits.map((hit, index) => h("li",
    h("span.rank", index + 1),
    h("div",
      h("button.link", { title: "See what beat it, or teach it", onclick: () => choose(hit.id) }, toolName(hit.id)),
      h("p.gist", marked(hit.description, hit.terms)),
      h("p.why", hit.why)),
    h("div.score", hit.score.toFixed(2), meter(hit.score / best))));
  return h("ol.card.hits", { "aria-label": "Hits" }, rows);
}

function marked(text, terms) {
  const wanted = new Set(terms.map((term) => term.toLowerCase()));
  return text.split(/([\p{L}\p{N}]+)/u).map((word) => (wanted.has(word.toLowerCase()) ? h("mark", word) : word));
}

function savingsCard({ hits, tokens_saved: saved }) {
  const sent = hits.reduce((sum, hit) => sum + hit.tokens, 0);
  const all = sent + saved;
  return card("Tokens saved",
    h("p.figure", percent(saved / all), h("small", `about ${number(saved)} tokens`)),
    h("div.bars",
      h("span", "Every tool"), h("span.before", meter(1)), h("span", number(all)),
      h("span", "These"), h("span", meter(sent / all)), h("span", number(sent))));
}
