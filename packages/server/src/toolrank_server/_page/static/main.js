// Asks for a key if the server has any, then shows the tab that the address names.

import { activityTab } from "./activity.js";
import { get, setKey, showProblem } from "./api.js";
import { fill, h } from "./dom.js";
import { toolsTab } from "./tools.js";
import { tryTab } from "./try.js";

const [main, nav, who] = ["main", "nav", "#who"].map((selector) => document.querySelector(selector));
let tabs = null;

async function start() {
  const session = await get("session");
  if (session.needs_key) return askForKey();
  tabs = new Map([["#try", tryTab(session)], ["#tools", toolsTab()], ["#activity", activityTab(session)]]);
  nav.hidden = false;
  const signOut = h("button.quiet", { onclick: () => askForKey() }, "Sign out");
  fill(who, session.name && [h("span.muted", session.name, session.admin && " · admin"), signOut]);
  showTab();
}

function showTab() {
  if (!tabs) return;
  const name = tabs.has(location.hash) ? location.hash : "#try";
  for (const link of nav.children) link.ariaCurrent = link.hash === name ? "page" : null;
  fill(main, tabs.get(name).element);
  tabs.get(name).open();
}

function askForKey(problem = "") {
  setKey(null);
  tabs = null;
  nav.hidden = true;
  fill(who);
  const input = h("input", { id: "key", type: "password", required: "", pattern: "\\s*[!-~]+\\s*" });
  const onsubmit = (event) => {
    event.preventDefault();
    setKey(input.value.trim());
    return start();
  };
  const form = h("form.card.sign-in", { onsubmit },
    h("h1", "This server needs a key"),
    h("p.muted", "You will see only the tools that your key may use. It is kept until you close this tab."),
    h("label", { for: "key" }, "Key"),
    input,
    problem && h("p.bad", { role: "alert" }, problem),
    h("button.primary", "Sign in"));
  fill(main, form);
  input.focus();
}

addEventListener("hashchange", showTab);
addEventListener("keyrefused", (event) => askForKey(event.detail));
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  showProblem(event.reason.message);
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, select")) return;
  event.preventDefault();
  main.querySelector("input")?.focus();
});
start();
