// The tree of strategies, intents and experiments, and the strategies' Pareto frontier.

import { badge, caption, card, el, empty, fill } from "./dom.js";
import { count, milliseconds, percent, times } from "./format.js";
import { Chart, asText, axis, color, ring } from "./plot.js";
import { select } from "./route.js";

const MOST_INTENTS = 60; // of one strategy
const MOST_CHIPS = 30; // of one intent
const KEY =
  "Up and to the left is better, and a larger mark is more often correct. A strategy is dominated " +
  "when another is as good in all three.";

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) groups.get(keyOf(item))?.push(item) ?? groups.set(keyOf(item), [item]);
  return (key) => groups.get(key) ?? [];
}

// The search calls no strategy dominated while it has an open intent. Here the figures decide.
function standing(run, strategy) {
  const isNoWorse = (one, other) =>
    (one.best_ms ?? Infinity) <= (other.best_ms ?? Infinity) &&
    one.correct_rate >= other.correct_rate &&
    one.iterations <= other.iterations;
  const beats = (rival) =>
    rival.best_ms && isNoWorse(rival, strategy) && !isNoWorse(strategy, rival);
  return strategy.best_ms && run.strategies.some(beats) ? "dominated" : strategy.status;
}

// The first so many, and any other that `matters`.
function some(items, most, matters, show) {
  const shown = items.filter((item, place) => place < most || matters(item));
  return [
    shown.map(show),
    shown.length < items.length &&
      el("span.muted", `and ${count(items.length - shown.length)} more`),
  ];
}

function tree(run) {
  const selected = run.selected;
  const experimentsOf = groupBy(run.experiments, ({ intent }) => intent);
  const intentsOf = groupBy(run.intents, ({ strategy }) => strategy);
  const strategiesUnder = groupBy(run.strategies, ({ parents }) => parents[0]);
  const chip = (each) =>
    el(
      "button.chip",
      {
        "data-kind": each.outcome,
        "aria-pressed": each === selected && "true",
        title: each.change,
        onclick: () => select(each.number),
      },
      each.number,
    );

  function intentItems(intents) {
    const shown = intents.filter(
      ({ id }, place) => place < MOST_INTENTS || id === selected?.intent,
    );
    const ids = new Set(shown.map(({ id }) => id));
    const under = groupBy(shown, ({ parent }) => (ids.has(parent) ? parent : null));
    const item = ({ id, text, status, origin, priority, best_ms }) =>
      el(
        "li",
        el(
          "div.node",
          el("span.prose", text),
          el(
            "span.muted",
            [status, `from the ${origin}`, `priority ${priority.toFixed(2)}`, milliseconds(best_ms)]
              .filter(Boolean)
              .join(" · "),
          ),
          el(
            "span.chips",
            some(experimentsOf(id), MOST_CHIPS, (each) => each === selected, chip),
          ),
        ),
        el("ul", under(id).map(item)),
      );
    return [
      under(null).map(item),
      shown.length < intents.length &&
        el("li.muted", `and ${count(intents.length - shown.length)} more`),
    ];
  }

  const isUsed = ({ name }) => intentsOf(name).length > 0 || strategiesUnder(name).some(isUsed);
  const item = (strategy) => {
    const { name, description, best_ms, parents } = strategy;
    return el(
      "li",
      el(
        "div.node",
        el("b", { title: description }, name),
        badge(standing(run, strategy)),
        el(
          "span.muted",
          times(run.speedup(best_ms)),
          parents.length > 1 && ` from ${parents.join(" + ")}`,
        ),
      ),
      el("ul", intentItems(intentsOf(name)), strategiesUnder(name).filter(isUsed).map(item)),
    );
  };
  const unused = run.strategies.filter((each) => !isUsed(each)).map(({ name }) => name);
  return [
    el("ul.tree", strategiesUnder(undefined).filter(isUsed).map(item), intentItems(intentsOf(""))),
    unused.length > 0 && caption(`Not tried: ${unused.join("; ")}.`),
  ];
}

function frontier(run) {
  const strategyOf = (experiment) => run.intents[experiment?.intent - 1]?.strategy;
  const experimentsOf = groupBy(
    run.experiments.filter(({ ms }) => ms),
    strategyOf,
  );
  const fastest = ({ name }) => experimentsOf(name).reduce((a, b) => (a?.ms <= b.ms ? a : b), null);
  const height = ({ best_ms }) => run.speedup(best_ms) ?? 1e3 / best_ms;
  const timed = run.strategies
    .filter(({ best_ms }) => best_ms)
    .sort((a, b) => height(b) - height(a));
  const places = (list) => ({ x: list.map(({ iterations }) => iterations), y: list.map(height) });
  const top = height(timed[0]);
  const last = Math.max(...places(timed).x);

  // A name that would cover a faster one's is left to the hover.
  const named = [];
  for (const each of timed) {
    const covers = (other) =>
      Math.abs(height(other) - height(each)) < top / 14 &&
      Math.abs(other.iterations - each.iterations) < last / 4;
    if (!named.some(covers)) named.push(each);
  }
  const marks = (status, shade) => {
    const own = timed.filter((each) => standing(run, each) === status);
    return {
      ...places(own),
      name: status,
      mode: "markers+text",
      text: own.map((each) => (named.includes(each) ? asText(each.name.slice(0, 40)) : "")),
      textposition: "bottom right",
      marker: {
        color: color(shade),
        opacity: 0.85,
        size: own.map(({ correct_rate }) => 6 + 9 * correct_rate),
      },
      customdata: own.map((each) => fastest(each)?.number),
      hovertext: own.map(
        (s) =>
          `<b>${asText(s.name)}</b><br>${milliseconds(s.best_ms)} · ${percent(s.correct_rate)} correct`,
      ),
      hoverinfo: "text",
    };
  };
  const edge = timed.filter((each, place) =>
    timed.slice(0, place).every(({ iterations }) => iterations > each.iterations),
  );
  const line = { shape: "vh", dash: "dot", width: 1.5, color: color("keep") };
  const chosen = strategyOf(run.selected);
  return [
    [
      { ...places(edge), mode: "lines", line, hoverinfo: "skip", showlegend: false },
      marks("dominated", "muted"),
      marks("frontier", "keep"),
      ring(places(timed.filter(({ name }) => name === chosen))),
    ],
    {
      xaxis: axis("Attempts to reach its best", {
        range: [0.5, 1.3 * last + 0.5],
        dtick: last < 15 ? 1 : undefined,
      }),
      yaxis: axis(run.facts.eager_ms ? `Speedup over ${run.baseline}` : "Calls a second", {
        range: [0, 1.15 * top],
        ticksuffix: run.facts.eager_ms ? "×" : "",
      }),
    },
  ];
}

export function view(root, run) {
  const chart = new Chart();
  const [holder, branches] = [el("div"), el("div")];
  fill(root, card("Pareto frontier", holder), card("Strategy tree", branches));

  return async () => {
    fill(branches, run.strategies.length > 0 ? tree(run) : empty("This run has no strategies."));
    const why =
      run.whyUntimed ??
      (!run.strategies.some(({ best_ms }) => best_ms) && "No strategy was timed.");
    if (why) return fill(holder, empty(why));
    if (!chart.element.isConnected) fill(holder, chart.element, caption(KEY));
    await chart.draw(...frontier(run));
  };
}
