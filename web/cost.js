// What the run spent: money, tokens on model calls, and time in each phase.

import { caption, card, el, empty, fill, meter, tiles } from "./dom.js";
import { count, dollars, spending } from "./format.js";
import { Chart, axis, color } from "./plot.js";
import { sortedTable } from "./table.js";

const ROLE_COLORS = { planner: "violet", generator: "trial", critic: "discard" };
const total = (calls, field) => calls.reduce((sum, call) => sum + call[field], 0);
const isPriced = (calls) => calls.every(({ cost_usd }) => cost_usd != null);

const COLUMNS = [
  { name: "Role", value: ([call]) => call.role },
  { name: "Model", value: ([call]) => call.model },
  { name: "Calls", value: (calls) => calls.length, show: count, isNumber: true },
  {
    name: "Tokens in",
    value: (calls) => total(calls, "input_tokens"),
    show: count,
    isNumber: true,
  },
  {
    name: "Tokens out",
    value: (calls) => total(calls, "output_tokens"),
    show: count,
    isNumber: true,
  },
  {
    name: "Seconds",
    value: (calls) => total(calls, "seconds"),
    show: (s) => s.toFixed(1),
    isNumber: true,
  },
  {
    name: "Cost",
    value: (calls) => (isPriced(calls) ? total(calls, "cost_usd") : null),
    show: dollars,
    isNumber: true,
  },
];

// In dollars, or in tokens where the calls were free or have no price.
function figure(calls) {
  const inDollars = isPriced(calls) && total(calls, "cost_usd") > 0;
  let spent = 0;
  const points = calls.map((call, place) => {
    spent += inDollars ? call.cost_usd : call.input_tokens + call.output_tokens;
    return { call, x: place + 1, y: spent };
  });
  const places = (some) => ({ x: some.map(({ x }) => x), y: some.map(({ y }) => y) });
  const marks = Object.entries(ROLE_COLORS).map(([role, shade]) => {
    const own = points.filter(({ call }) => call.role === role);
    const customdata = own.map(({ call }) => call.experiment);
    return {
      ...places(own),
      name: role,
      mode: "markers",
      marker: { size: 9, color: color(shade) },
      customdata,
    };
  });
  const line = {
    ...places(points),
    mode: "lines",
    line: { color: color("rule") },
    hoverinfo: "skip",
    showlegend: false,
  };
  const xaxis = axis("Model call", { showgrid: false, dtick: calls.length < 25 ? 1 : undefined });
  return [
    [line, ...marks],
    { xaxis, yaxis: axis(inDollars ? "Dollars so far" : "Tokens so far", { rangemode: "tozero" }) },
  ];
}

function phases(seconds) {
  const longest = Math.max(...Object.values(seconds));
  const row = ([name, taken]) => [
    el("span.muted", name.replaceAll("_", " ")),
    meter(taken / longest),
    el("b.number", `${taken.toFixed(1)} s`),
  ];
  return el(
    "div.gauges",
    Object.entries(seconds)
      .sort((a, b) => b[1] - a[1])
      .map(row),
  );
}

export function view(root, run) {
  const chart = new Chart();
  const [sums, holder, table, time] = [el("div"), el("div"), el("div"), el("div")];
  fill(root, card("Cost", sums), card("Model calls", holder, table), card("Time by phase", time));

  return async () => {
    const { cost_usd, gpu_dollars } = run.facts;
    fill(
      sums,
      tiles([
        ["in all", spending(run.facts)],
        ["model calls", dollars(cost_usd)],
        ["GPU rent", gpu_dollars == null ? "none" : dollars(gpu_dollars)],
      ]),
    );
    const seconds = run.facts.result?.seconds;
    fill(time, seconds ? phases(seconds) : empty("The phases' times come with a search's result."));
    const calls = await run.part("calls");
    if (calls.length === 0) return fill(holder, empty("No model was called."));
    const keyOf = ({ role, model }) => `${role} ${model}`;
    const rows = [...new Set(calls.map(keyOf))].map((key) =>
      calls.filter((call) => keyOf(call) === key),
    );
    const isEstimated = calls.some(({ estimated }) => estimated);
    fill(
      table,
      sortedTable(COLUMNS, rows),
      isEstimated && caption("Some counts of tokens are estimates."),
    );
    if (!chart.element.isConnected) fill(holder, chart.element);
    await chart.draw(...figure(calls));
  };
}
