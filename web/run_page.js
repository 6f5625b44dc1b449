// One run: its heading, one of its views, and the experiments beside it.

import { Unreachable, load } from "./api.js";
import { badge, el, empty, fill, releaseCharts, tiles } from "./dom.js";
import { clock, count, gpuName, milliseconds, percent, spending, stem, times } from "./format.js";
import { inspect } from "./inspector.js";
import { experimentLog } from "./log.js";
import { route } from "./route.js";
import { Run } from "./run.js";

const LOAD_REST_MS = 2000;
// Each is a module of that name, loaded when it is first shown. Its `view` takes an element and the
// run, and returns the function that draws it.
const VIEWS = new Map([
  ["trajectory", "Trajectory"],
  ["roofline", "Roofline"],
  ["landscape", "Landscape"],
  ["strategies", "Strategies"],
  ["diff", "Diff"],
  ["groups", "Fusion groups"],
  ["cost", "Cost"],
]);

function heading(run) {
  const { facts } = run;
  const result = facts.result ?? {};
  const setting = [
    `Run ${run.id}`,
    gpuName(facts.gpu),
    `${facts.backend} back end`,
    facts.model ?? "no model",
  ];
  const figures = result.speedup
    ? [
        [`vs ${run.baseline}`, times(result.speedup)],
        ["vs torch.compile", times(result.speedup_vs_compile)],
        ["a call", milliseconds(result.t_new_ms)],
        ["of the roofline", percent(result.roofline_frac)],
      ]
    : [
        [`vs ${run.baseline}, so far`, times(run.speedup(run.best?.ms))],
        ["a call, so far", milliseconds(run.best?.ms)],
      ];
  return [
    el(
      "div",
      el(
        "h1",
        stem(facts.reference),
        badge(facts.paused ? "paused" : facts.status),
        !facts.timed && badge("not timed"),
      ),
      el("p.muted", setting.filter(Boolean).join(" · ")),
      // The figures repeat the headline of a win. Any other result needs its words.
      !(result.beats_pytorch && !(result.speedup_vs_compile < 1)) &&
        el("p", result.headline ?? result.feedback),
    ),
    tiles([...figures, ["elapsed", clock(facts.seconds)], ["cost", spending(facts)]]),
  ];
}

// A part that an export left out spoils only its own panel.
async function attempt(draw, fail) {
  try {
    await draw();
  } catch (error) {
    if (error instanceof Unreachable) throw error;
    fail(empty(error.message));
  }
}

export function page(root, id) {
  const run = new Run(id);
  const [head, tabs, view] = [el("div.heading"), el("nav.tabs"), el("div.view")];
  const [logTitle, inspector] = [el("h2"), el("section.card.inspector")];
  const log = experimentLog(run);
  const side = el("aside", el("section.card.log-card", logTitle, log.element), inspector);
  let shown = {};
  // So that they open at once, and even after the server has gone.
  setTimeout(() => VIEWS.forEach((_, name) => load(name).catch(() => {})), LOAD_REST_MS);

  async function update() {
    const changed = await run.update();
    if (changed || run.isLive) fill(head, heading(run));
    return changed;
  }

  async function draw() {
    const { query, view: wanted } = route();
    const name = VIEWS.has(wanted) ? wanted : "trajectory";
    const selection = query.has("e") ? `?e=${Number(query.get("e"))}` : "";
    const module = await load(name);
    if (!head.isConnected) fill(root, head, tabs, el("div.columns", view, side));
    document.title = `${stem(run.facts.reference)} · ${VIEWS.get(name)} · openkernel`;
    const tab = ([key, label]) =>
      el(
        "a",
        { href: `#/run/${id}/${key}${selection}`, "aria-current": key === name && "page" },
        label,
      );
    fill(tabs, [...VIEWS].map(tab));
    fill(logTitle, "Experiments ", el("span.muted", count(run.experiments.length)));
    log.draw();
    if (shown.name !== name) {
      releaseCharts(view);
      view.dataset.view = name;
      shown = { name, draw: module.view(fill(view), run) };
    }
    await Promise.all([
      attempt(
        async () => fill(inspector, inspect(run, await run.selectedDetails())),
        (message) => fill(inspector, message),
      ),
      attempt(shown.draw, (message) => {
        shown = {};
        fill(view, message);
      }),
    ]);
  }

  return { update, draw };
}
