// A sweep: its scores, its fast_p curves, and a row for each problem.

import { get } from "./api.js";
import { badge, caption, card, chooser, el, empty, fill, tiles } from "./dom.js";
import { count, milliseconds, percent, spending, times } from "./format.js";
import { Chart, axis, color } from "./plot.js";
import { choose, route } from "./route.js";
import { sortedTable } from "./table.js";

const KEY =
  "The share of all problems that have a correct kernel, more than p times as fast as the baseline.";
const figure = (name, field, show) => ({ name, value: (row) => row[field], show, isNumber: true });

function resultOf({ correct, changes_reference }) {
  if (correct == null) return "not run";
  return !correct ? "failed" : changes_reference ? "correct" : "PyTorch alone";
}

const COLUMNS = [
  {
    name: "Problem",
    value: (row) => row.problem,
    show: (name, { run }) => (run ? el("a", { href: `#/run/${run}/trajectory` }, name) : name),
  },
  {
    name: "Result",
    value: resultOf,
    show: (result, row) => el("span", { title: row.feedback }, badge(result)),
  },
  figure("vs eager", "speedup", times),
  figure("vs compile", "speedup_vs_compile", times),
  figure("Time", "t_new_ms", milliseconds),
  figure("Eager", "t_ref_ms", milliseconds),
  figure("Of roofline", "roofline_frac", percent),
  figure("Experiments", "experiments", count),
];

// As the engine scores it: the baseline's time over ours, and every row in the denominator.
function curves(rows) {
  const kernels = rows.filter((row) => resultOf(row) === "correct" && row.t_new_ms);
  const baselines = [
    ["eager", "t_ref_ms", "trial"],
    ["torch.compile", "t_compile_ms", "violet"],
  ];
  const traces = baselines.map(([name, field, shade]) => {
    const speedups = kernels
      .filter((row) => row[field])
      .map((row) => row[field] / row.t_new_ms)
      .sort((a, b) => a - b);
    const x = speedups.length > 0 ? [0, ...speedups] : [];
    const y = x.map((_, passed) => (speedups.length - passed) / rows.length);
    const line = { shape: "hv", width: 2, color: color(shade) };
    return {
      name: `vs ${name}`,
      x,
      y,
      mode: "lines",
      line,
      hovertemplate: "p = %{x:.2f}: %{y:.0%}<extra></extra>",
    };
  });
  // A few great speedups would squeeze the rest, so they lie past the edge until one zooms out.
  const speedups = traces[0].x;
  const last = Math.max(3, 1.25 * (speedups[Math.ceil(0.9 * (speedups.length - 1))] ?? 0));
  const parity = {
    type: "line",
    x0: 1,
    x1: 1,
    yref: "paper",
    y0: 0,
    y1: 1,
    line: { color: color("muted"), width: 1, dash: "dash" },
  };
  const xaxis = axis("Speedup threshold p", { range: [0, last], ticksuffix: "×" });
  return [
    traces,
    { xaxis, yaxis: axis("fast_p", { range: [0, 1.04], tickformat: ".0%" }), shapes: [parity] },
  ];
}

export function page(root, id, listed) {
  const chart = new Chart();
  const [head, holder, table] = [el("div.heading"), el("div"), el("div")];
  let sweep = null;

  async function update() {
    const before = JSON.stringify(sweep);
    sweep = await get(`sweep/${id}`);
    return JSON.stringify(sweep) !== before;
  }

  async function draw() {
    const { summary } = sweep;
    const folders = Object.keys(summary.folders);
    const folder = folders.find((name) => name === route().query.get("folder"));
    const score = folder ? summary.folders[folder] : summary.overall;
    const rows = sweep.rows.filter(({ problem }) => !folder || problem.startsWith(`${folder}/`));
    const name = listed().sweeps[id - 1].name;
    document.title = `Sweep ${name} · openkernel`;
    if (!head.isConnected)
      fill(
        root,
        head,
        el("div.view", { "data-view": "sweep" }, card("fast_p", holder), card("Problems", table)),
      );
    const options = [["", "all"], ...folders.map((each) => [each, each])];
    fill(
      head,
      el(
        "div",
        el("h1", `Sweep: ${name}`, !score.vs_eager && badge("not timed")),
        el("p.muted", [...new Set(rows.map(({ gpu }) => gpu))].join(", ")),
        folders.length > 1 &&
          chooser("Folder", options, folder ?? "", (value) => choose({ folder: value || null })),
      ),
      tiles([
        ["correct", `${score.correct} of ${score.problems}`],
        ["vs eager, geometric mean", times(score.vs_eager?.geometric_mean)],
        ["vs compile, geometric mean", times(score.vs_compile?.geometric_mean)],
        ["fast_1 vs eager", percent(score.vs_eager?.fast_1)],
        ["cost", !folder && spending(summary)],
      ]),
    );
    fill(table, sortedTable(COLUMNS, rows));
    if (!score.vs_eager)
      return fill(holder, empty("This sweep was not timed, so there is nothing to plot."));
    if (!chart.element.isConnected) fill(holder, chart.element, caption(KEY));
    await chart.draw(...curves(rows));
  }

  return { update, draw };
}
