// Activity: the report, its charts, and the latest events.

import { get, refresher } from "./api.js";
import { chart, moment } from "./chart.js";
import { card, counted, empty, fill, h, number, percent, table, toolName } from "./dom.js";

const PERIODS = { "All time": 0, "Last hour": 1, "Last day": 24, "Last week": 168, "Last 30 days": 720 };
const TROUBLE = new Set(["failed", "weak", "degraded", "cancelled"]);

export function activityTab(session) {
  const onchange = () => refresh();
  const options = Object.entries(PERIODS).map(([label, value]) => h("option", { value }, label));
  const period = h("select", { "aria-label": "Period", onchange }, options);
  const field = (label) => h("input", { type: "search", "aria-label": label, placeholder: label, onchange });
  const [caller, model] = [field("Caller"), field("Model")];
  const body = h("div.report");
  const filter = () => ({ hours: period.value, caller: caller.value.trim(), model: model.value.trim() });

  const refresh = refresher(() => get("activity", filter()), ({ report, events, is_recording: isRecording }) => {
    const isFiltered = period.value !== "0" || caller.value || model.value;
    if (report?.events) fill(body, figures(report), charts(report), lists(report), eventTable(events));
    else if (report && isFiltered) fill(body, empty("Nothing fits these filters", "Choose a longer period, or clear the caller and model."));
    else if (isRecording) fill(body, empty("Nothing has happened yet", "Connect an agent, or post to ", h("code", "/v1/search"), ". What you type under Try is not recorded."));
    else fill(body, empty("Nothing is being recorded", "Set ", h("code", "TOOLRANK_RECORD=1"), " where your agent runs, or start the server with ", h("code", "--record"), ". If the agent has a store, give this page the same ", h("code", "--store"), "."));
  });

  const element = h("div",
    h("h1.unseen", "Activity"),
    h("div.filters", period, caller, model, h("button", { onclick: onchange }, "Refresh")),
    !session.admin && h("p.status", "This key’s activity only. An admin key sees everyone’s."),
    body);
  return { element, open: refresh };
}

const figure = (title, value, note) => card(title, h("p.figure", value), h("p.note", note));

function share(title, { count, of, share, low, high }, noun) {
  return of > 0 && figure(title, percent(share), `${number(count)} of ${noun(of)}; 95% interval ${percent(low)} to ${percent(high)}`);
}

function figures(report) {
  const { tokens, cached_cost: cost, reach, hosted, milliseconds } = report;
  const [calls, searches] = [(count) => counted(count, "call"), (count) => counted(count, "search", "searches")];
  return h("div.figures",
    tokens.before > 0 && figure("Tokens saved", percent(tokens.share), `${number(tokens.saved)} of ${number(tokens.before)}`),
    cost.before > 0 && figure("Input cost saved", percent(cost.share), "against a whole list that is always cached"),
    share("Preloaded", reach.preloaded, calls),
    share("Needed a search", reach.searched, calls),
    share("Would be hidden", reach.hidden, calls),
    share("Weak searches", report.weak, searches),
    share("Failed calls", report.failed, calls),
    share("Agrees with hosted search", hosted.overlap, (count) => counted(count, "tool")),
    milliseconds?.median != null && figure("Median time", `${milliseconds.median.toFixed(1)} ms`, `95% within ${milliseconds.p95.toFixed(1)} ms`));
}

function charts({ series }) {
  const fields = (names) => Object.fromEntries(Object.entries(names).map(([label, name]) => [label, (point) => point[name]]));
  return h("div.panels",
    chart("Traffic", series, fields({ Searches: "searches", Calls: "calls", Refusals: "refusals", "Model requests": "requests" })),
    chart("Tool tokens", series, { Saved: (point) => point.tokens_before - point.tokens_after, Sent: (point) => point.tokens_after }),
    chart("How called tools were reached", series, fields({ Preloaded: "preloaded", Searched: "searched", Hidden: "hidden" })));
}

function lists({ sides, missed, pinned, failing, most_called: mostCalled, weak_searches: weak, refused, unused }) {
  const list = (title, headings, rows, ...rest) => rows.length > 0 && card(title, table(headings, rows), rest);
  const byTool = (rows, ...names) => rows.map((row) => [toolName(row.tool), ...names.map((name) => number(row[name]))]);
  const compared = Object.entries(sides.shadow && sides.live ? sides : {}).map(([name, side]) =>
    [name, number(side.conversations), percent(side.failed.share), percent(side.tokens.share)]);
  return h("div.panels",
    list("Live and shadow", ["Side", "Conversations", "Failed calls", "Tokens saved"], compared),
    list("Most often missed", ["Tool", "Calls", "Searched", "Hidden"], byTool(missed, "calls", "searched", "hidden"),
      pinned.length > 0 && [h("h3", "To always show them"), h("pre", `pinned=${JSON.stringify(pinned)}`)]),
    list("Failing tools", ["Tool", "Calls", "Failed"], byTool(failing, "calls", "failed")),
    list("Most called", ["Tool", "Calls"], byTool(mostCalled, "calls")),
    list("Requests with no good match", ["Request", "Times"], weak.map(({ text, count }) => [text, number(count)])),
    list("Refusals", ["Reason", "Times"], Object.entries(refused).map(([reason, count]) => [reason, number(count)])),
    list("Never used", [`${number(unused.count)} of ${counted(unused.of, "tool")}`], unused.tools.map((id) => [toolName(id)])));
}

function eventTable(events) {
  const rows = events.map((event) => [
    moment(event.time),
    event.kind,
    event.caller,
    [event.text && h("p", `“${event.text}”`), toolName(event.tool || event.tools[0] || ""), event.tools.length > 1 && ` +${event.tools.length - 1}`],
    event.outcome && h(event.kind === "refusal" || TROUBLE.has(event.outcome) ? "span.tag.warn" : "span.tag", event.outcome),
    event.seconds !== null && `${(event.seconds * 1000).toFixed(1)} ms`,
  ]);
  const element = card("Recent events", table(["Time", "Kind", "Caller", "Tools", "Outcome", "Took"], rows));
  element.classList.add("events");
  return element;
}
