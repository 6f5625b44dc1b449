// Plotly in the page's colours. A point's `customdata` is the experiment that a click selects.

import { el } from "./dom.js";
import { figuresOf } from "./format.js";
import { select } from "./route.js";
import { MOST_MARKS, evenShare, logTicks, thinned } from "./scales.js";

const MARKS = {
  trial: { symbol: "circle-open", size: 9, line: { width: 1.8 } },
  discard: { symbol: "circle", size: 9 },
  keep: { symbol: "diamond", size: 12 },
};

// Running Plotly's script blocks the page, so it waits until all else has been painted. An export
// holds the script's text, and a served page its address.
async function loadPlotly() {
  if (window.Plotly) return;
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  const { text, dataset } = document.getElementById("plotly");
  if (text) return document.head.append(el("script", text));
  await new Promise((onload, reject) => {
    const onerror = () => reject(new Error("Plotly could not be loaded. Reload the page."));
    document.head.append(el("script", { src: dataset.src, onload, onerror }));
  });
}

export const color = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

// Plotly reads some HTML in every text that it is given.
export const asText = (text) =>
  String(text)
    .slice(0, 120)
    .replaceAll("&", "&amp;")
    .replaceAll("<", "&lt;")
    .replaceAll(">", "&gt;");

export const axis = (title, rest = {}) => ({
  title: { text: asText(title), standoff: 10 },
  gridcolor: color("line"),
  zeroline: false,
  ticklabelstandoff: 6,
  automargin: true,
  ...rest,
});

// Plotly's own logarithmic ticks are bare digits.
export function logAxis(title, low, high) {
  const range = [Math.log10(low), Math.log10(high)];
  return axis(title, { type: "log", range, tickformat: ",~r", tickvals: logTicks(low, high) });
}

const describe = (run, each) =>
  `<b>#${each.number}</b> ${asText(each.change)}<br>${figuresOf(run, each)}`;

export class Chart {
  element = el("div.chart");
  #zoom = null;

  // `redraw` is called after a zoom, for a chart that thins its marks.
  constructor(redraw) {
    this.redraw = redraw;
  }

  async draw(traces, layout) {
    await loadPlotly();
    if (!this.element.isConnected) return;
    const isFirst = !this.element.data;
    const font = {
      family: getComputedStyle(document.body).fontFamily,
      size: 12,
      color: color("muted"),
    };
    const whole = {
      font,
      paper_bgcolor: color("card"),
      plot_bgcolor: color("card"),
      margin: { l: 10, r: 16, t: 30, b: 10 },
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
      hovermode: "closest",
      hoverlabel: {
        bgcolor: color("card"),
        bordercolor: color("muted"),
        font: { ...font, color: color("text") },
      },
      modebar: { bgcolor: color("card"), color: color("muted"), activecolor: color("accent") },
      uirevision: "kept",
      ...layout,
    };
    const reset = layout.scene ? "resetCameraLastSave3d" : "resetScale2d";
    const config = { responsive: true, displaylogo: false, modeBarButtons: [["toImage", reset]] };
    await Plotly.react(this.element, traces, whole, config);
    if (isFirst) this.#listen();
  }

  #listen() {
    this.element.on(
      "plotly_click",
      ({ points: [point] }) => point.customdata && select(point.customdata),
    );
    this.element.on("plotly_relayout", () => {
      const { xaxis, yaxis } = this.element.layout;
      this.#zoom = xaxis && { xaxis, yaxis };
      if (this.thinned) this.redraw();
    });
  }

  // A trace for each outcome, and a ring around the selection. A point is {x, y, experiment}, and
  // both axes are logarithmic.
  marks(run, points, axes) {
    const { xaxis, yaxis } = this.#zoom ?? axes;
    const share = (value, { range }) => evenShare(Math.log10(value), range);
    this.thinned = points.length > MOST_MARKS;
    const shown = this.thinned
      ? thinned(points, ({ x, y }) => [share(x, xaxis), share(y, yaxis)])
      : points;
    const places = (some) => ({
      x: some.map(({ x }) => x),
      y: some.map(({ y }) => y),
      mode: "markers",
    });
    const traces = Object.entries(MARKS).map(([outcome, marker]) => {
      const own = shown.filter(({ experiment }) => experiment.outcome === outcome);
      return {
        ...places(own),
        name: outcome,
        marker: { ...marker, color: color(outcome), size: marker.size - (this.thinned ? 3 : 0) },
        customdata: own.map(({ experiment }) => experiment.number),
        hovertext: own.map(({ experiment }) => describe(run, experiment)),
        hoverinfo: "text",
      };
    });
    const selected = run.selected;
    return [...traces, ring(places(points.filter(({ experiment }) => experiment === selected)))];
  }
}

export const ring = (places) => ({
  ...places,
  name: "selected",
  mode: "markers",
  marker: { symbol: "circle-open", size: 23, color: color("text"), line: { width: 1.5 } },
  hoverinfo: "skip",
  showlegend: false,
});
