// Every timed candidate under the GPU's two roofs, on logarithmic axes.

import { caption, card, el, empty, fill } from "./dom.js";
import { digits, milliseconds } from "./format.js";
import { Chart, color, logAxis } from "./plot.js";
import { extent } from "./scales.js";

const ROOM_ACROSS = 4;
const ROOM_UP = 1.4;
const KEY =
  "FLOPs are the reference's. A profiled candidate's bytes are those measured at DRAM; " +
  "any other stands at the least that the problem needs.";

export function view(root, run) {
  const chart = new Chart(plot);
  const holder = el("div");
  fill(root, card("Roofline", holder));

  async function plot() {
    const dramBytes = new Map(await run.part("traffic"));
    const { flops, bytes } = run.facts.roofline;
    const place = (ms, moved) => ({ x: flops / (moved || bytes), y: flops / ms / 1e9 });
    const points = run.experiments
      .filter(({ ms }) => ms)
      .map((experiment) => ({
        experiment,
        ...place(experiment.ms, dramBytes.get(experiment.number)),
      }));
    const others = run.baselines
      .filter(({ name }) => name !== "floor")
      .map((b) => ({ ...b, ...place(b.ms) }));
    const bandwidth = run.peaks.bytes_per_s / 1e12 || Infinity;
    const compute = run.peaks.flops_per_s / 1e12 || Infinity;
    const roof = (x) => Math.min(x * bandwidth, compute);
    const ridge = [compute / bandwidth].filter((x) => x > 0 && x < Infinity);
    const [left, right] = extent([...points, ...others].map(({ x }) => x).concat(ridge));
    const xs = [left / ROOM_ACROSS, ...ridge, right * ROOM_ACROSS];
    const [low, high] = extent([...points, ...others].map(({ y }) => y).concat(xs.map(roof)));
    const axes = {
      xaxis: logAxis("Arithmetic intensity, FLOPs a byte", xs[0], xs.at(-1)),
      yaxis: logAxis("TFLOP/s", low / ROOM_UP, high * ROOM_UP),
    };
    const peaks = [
      bandwidth < Infinity && `${digits(bandwidth, 3)} TB/s`,
      compute < Infinity && `${digits(compute, 3)} TFLOP/s`,
    ];
    const roofs = {
      name: `roof: ${peaks.filter(Boolean).join(" and ")}`,
      x: xs,
      y: xs.map(roof),
      mode: "lines",
      line: { color: color("cyan"), width: 2 },
      hoverinfo: "skip",
    };
    const labels = others.map(({ name, ms, x, y, color: shade }, side) => ({
      text: `${name} ${milliseconds(ms)}`,
      x: Math.log10(x),
      y: Math.log10(y),
      ax: side ? 36 : -36,
      ay: 0,
      xanchor: side ? "left" : "right",
      standoff: 6,
      arrowwidth: 1,
      arrowhead: 2,
      arrowcolor: color(shade),
      font: { color: color(shade) },
    }));
    const squares = {
      x: others.map(({ x }) => x),
      y: others.map(({ y }) => y),
      mode: "markers",
      marker: { symbol: "square", size: 8, color: others.map((each) => color(each.color)) },
      hoverinfo: "skip",
      showlegend: false,
    };
    const traces = [roofs, squares, ...chart.marks(run, points, axes)];
    return chart.draw(traces, { ...axes, annotations: labels });
  }

  return async () => {
    const { flops, bytes } = run.facts.roofline ?? {};
    const why =
      run.whyUntimed ?? (!(flops && bytes) && "This run has no count of FLOPs and bytes.");
    if (why) return fill(holder, empty(why));
    if (!chart.element.isConnected) fill(holder, chart.element, caption(KEY));
    await plot();
  };
}
