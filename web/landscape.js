// Time over two fields of one group's schedule, in three dimensions.

import { caption, card, chooser, el, empty, fill } from "./dom.js";
import { milliseconds, settings } from "./format.js";
import { Chart, asText, axis, color } from "./plot.js";
import { choose, route } from "./route.js";
import { extent } from "./scales.js";

const KEY =
  "Lower is faster. Each point is the fastest that was measured with those two values; other fields " +
  "may differ. The surface only joins the points. Drag to turn it.";
const valuesOf = (tries, field) =>
  [...new Set(tries.map(({ schedule }) => schedule[field]))].sort((a, b) => a - b);

// The address's choices where they are valid, and otherwise those that vary most.
function settle(run, rows) {
  const { query } = route();
  const pick = (name, options, usual = options[0]) =>
    options.includes(query.get(name)) ? query.get(name) : usual;
  const groups = new Map();
  for (const [number, name, schedule, ownMs] of rows) {
    const experiment = run.experiments[number - 1];
    if (!groups.has(name)) groups.set(name, []);
    if (experiment)
      groups.get(name).push({ experiment, schedule, group: ownMs, call: experiment.ms });
  }
  const variety = new Map(
    [...groups].map(([name, all]) => [name, new Set(all.map((t) => settings(t.schedule))).size]),
  );
  const names = [...groups.keys()].sort((a, b) => variety.get(b) - variety.get(a));
  const group = pick("group", names);
  const measures = ["call", "group"].filter((measure) =>
    groups.get(group).some((each) => each[measure]),
  );
  const z = pick("z", measures);
  const all = groups.get(group).filter((each) => each[z]);
  const spread = new Map(
    Object.keys(all[0]?.schedule ?? {}).map((field) => [field, valuesOf(all, field).length]),
  );
  const fields = [...spread.keys()].sort((a, b) => spread.get(b) - spread.get(a));
  const x = pick("x", fields);
  const y = pick("y", fields, fields.find((field) => field !== x) ?? x);
  const tries = all.filter(({ schedule }) => x in schedule && y in schedule);
  return { names, group, measures, z, fields, x, y, tries };
}

function figure(run, { x, y, z, tries }) {
  const [xs, ys] = [valuesOf(tries, x), valuesOf(tries, y)];
  const fastest = new Map();
  for (const each of tries.toSorted((a, b) => b[z] - a[z]))
    fastest.set(`${each.schedule[x]} ${each.schedule[y]}`, each);
  const points = [...fastest.values()];
  const places = (some) => ({
    x: some.map(({ schedule }) => xs.indexOf(schedule[x])),
    y: some.map(({ schedule }) => ys.indexOf(schedule[y])),
    z: some.map((each) => each[z]),
  });
  const marks = (some, marker) => ({
    ...places(some),
    type: "scatter3d",
    mode: "markers",
    marker,
    customdata: some.map(({ experiment }) => experiment.number),
    hovertext: some.map(
      (t) =>
        `<b>#${t.experiment.number}</b> ${milliseconds(t[z])}<br>${asText(settings(t.schedule))}`,
    ),
    hoverinfo: "text",
  });
  const at = places(points);
  const [low, high] = extent(at.z);
  const ground = Math.max(low - 0.15 * (high - low || low), 0);
  const colorscale = [
    [0, color("keep")],
    [0.4, color("trial")],
    [1, color("violet")],
  ];
  const stems = {
    type: "scatter3d",
    mode: "lines",
    line: { color: color("muted"), width: 2 },
    hoverinfo: "skip",
  };
  for (const name of "xyz")
    stems[name] = at[name].flatMap((value) => [name === "z" ? ground : value, value, null]);
  const isFlat = at.x.every(
    (_, i) =>
      (at.x[i] - at.x[0]) * (at.y[1] - at.y[0]) === (at.y[i] - at.y[0]) * (at.x[1] - at.x[0]),
  );
  const surface = {
    ...at,
    type: "mesh3d",
    intensity: at.z,
    colorscale,
    opacity: 0.45,
    showscale: false,
    hoverinfo: "skip",
  };
  const selected = run.selected;
  const traces = [
    ...(points.length < 3 || isFlat ? [] : [surface]),
    stems,
    marks(points, { size: 6, color: at.z, colorscale }),
    {
      ...marks(
        tries.filter((t) => t.experiment === selected),
        { size: 12, symbol: "circle-open", color: color("text") },
      ),
      name: "selected",
    },
  ];
  const wall = (title, rest) =>
    axis(title, { showbackground: false, showspikes: false, gridcolor: color("rule"), ...rest });
  const steps = (values) => ({
    tickvals: [...values.keys()],
    ticktext: values.map(asText),
    range: [-0.3, values.length - 0.7],
  });
  const scene = {
    xaxis: wall(x, steps(xs)),
    yaxis: wall(y, steps(ys)),
    zaxis: wall("ms", { nticks: 6 }),
    aspectratio: { x: 1.25, y: 1.25, z: 0.8 },
    camera: { eye: { x: 1.6, y: -1.4, z: 0.6 }, center: { x: 0, y: 0, z: -0.25 } },
  };
  return [traces, { scene, showlegend: false, margin: { l: 0, r: 0, t: 0, b: 0 } }];
}

export function view(root, run) {
  const chart = new Chart();
  const [controls, holder] = [el("div.controls"), el("div")];
  fill(root, card("Optimization landscape", controls, holder));

  return async () => {
    if (run.whyUntimed) return fill(holder, empty(run.whyUntimed));
    const rows = await run.part("schedules");
    if (rows.length === 0)
      return fill(holder, empty("No timed experiment of this run has a schedule."));
    const chosen = settle(run, rows);
    const labels = new Map([
      ["call", "the whole call"],
      ["group", "this group alone"],
    ]);
    const menu = (label, name, options) =>
      chooser(
        label,
        options.map((o) => [o, name === "z" ? labels.get(o) : o]),
        chosen[name],
        (value) => choose({ [name]: value }),
      );
    const menus = el(
      "div",
      menu("Group", "group", chosen.names),
      menu("Across", "x", chosen.fields),
      menu("Along", "y", chosen.fields),
      menu("Time of", "z", chosen.measures),
    );
    if (!menus.isEqualNode(controls.firstChild)) fill(controls, menus); // which would close an open one
    if (!chart.element.isConnected) fill(holder, chart.element, caption(KEY));
    await chart.draw(...figure(run, chosen));
  };
}
