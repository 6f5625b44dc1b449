// Every experiment in order, against eager, torch.compile and the floor; and the run's story.

import { badge, caption, card, el, empty, fill } from "./dom.js";
import { milliseconds, times } from "./format.js";
import { select } from "./route.js";
import { extent } from "./scales.js";
import { Scatter } from "./scatter.js";

function note({ role, number, title, text }) {
  const isOfExperiment = number != null && role !== "intent";
  return el(
    "li",
    el("span", role !== "progress" && badge(role)),
    el(
      role === "progress" ? "p.prose.muted" : "p.prose",
      isOfExperiment && [
        el("button.link", { onclick: () => select(number) }, `#${number}`),
        el("b", ` ${title.replace(/\.$/, "")}. `),
      ],
      text,
    ),
  );
}

// The heading's time gets a line of its own where it is far from the best experiment's.
function levelsOf(run) {
  const ms = run.facts.result?.t_new_ms;
  const isApart = ms && Math.abs(ms / run.best.ms - 1) > 0.05;
  return isApart ? [...run.baselines, { name: "final check", ms, color: "keep" }] : run.baselines;
}

function figure(run) {
  const levels = levelsOf(run);
  // Until eager is timed there is no speedup, and the axis is calls a second.
  const height = (ms) => run.speedup(ms) ?? 1e3 / ms;
  const timed = [...run.experiments, ...levels].filter(({ ms }) => ms);
  const [least, most] = extent(timed.map(({ ms }) => height(ms)));
  const room = Math.max((most / least) ** 0.08, 1.03);
  const last = run.experiments.length;
  const leaders = [...run.leaders, { ...run.best, number: last }].filter(({ ms }) => ms);
  return {
    points: run.experiments.map((experiment) => ({
      experiment,
      x: experiment.number,
      y: experiment.ms ? height(experiment.ms) : least / room ** 1.4,
    })),
    ranges: { x: [0.5 - last / 100, last * 1.01 + 0.5], y: [least / room ** 2, most * room] },
    yTitle: run.facts.eager_ms ? `Speedup over ${run.baseline}` : "Calls a second",
    suffix: run.facts.eager_ms ? "×" : "",
    best: {
      name: `best so far, ${times(run.speedup(run.best.ms)) ?? milliseconds(run.best.ms)}`,
      corners: leaders.map(({ number, ms }) => ({ x: number, y: height(ms) })),
    },
    levels: levels.map((line) => ({ ...line, time: milliseconds(line.ms), y: height(line.ms) })),
  };
}

export function view(root, run) {
  const chart = new Scatter(run);
  const [holder, story] = [el("div"), el("ol.story")];
  let told = null;
  fill(root, card("Trajectory", holder), card("Activity", story));

  return () => {
    if (run.whyUntimed) {
      fill(holder, empty(run.whyUntimed));
    } else {
      const key = "A trial is timed but not checked. Failures lie along the bottom. Drag to zoom.";
      if (!chart.element.isConnected) fill(holder, chart.element, caption(key));
      chart.draw(figure(run));
    }
    if (told === run.notes) return;
    told = run.notes;
    fill(story, told.length > 0 ? told.toReversed().map(note) : empty("Nothing was noted."));
  };
}
