// The trajectory's chart, in plain SVG. It is the first thing that a run shows, and Plotly takes
// over a second to start. A point is {x, y, experiment}, and y is logarithmic.

import { el, fill, svg } from "./dom.js";
import { count, figuresOf } from "./format.js";
import { select } from "./route.js";
import { MOST_MARKS, evenShare, evenTicks, logShare, logTicks, thinned } from "./scales.js";

const MARGIN = { left: 66, top: 6, bottom: 44 };
const HEIGHT = 356;
const LABEL_PIXELS = 16;
const REACH_PIXELS = 14;
const LEAST_DRAG_PIXELS = 6;
// Each about the origin, `r` from it. Later ones are drawn on top.
const circle = (r) => `m${-r} 0a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
const SHAPES = {
  trial: circle,
  discard: circle,
  failed: (r) => `m${-r} ${-r}l${2 * r} ${2 * r}m0 ${-2 * r}l${-2 * r} ${2 * r}`,
  keep: () => "m-7 0l7 -7l7 7l-7 7z",
};

const symbol = (kind, d) => svg("svg", { width: 18, height: 16 }, svg(`path.${kind}`, { d }));

export class Scatter {
  #legend = el("div.legend");
  #picture = svg("svg", { height: HEIGHT, role: "img", "aria-label": "The trajectory" });
  #tip = el("div.tip", { hidden: "" });
  #band = svg("rect.band");
  element = el("div.scatter", this.#legend, this.#picture, this.#tip);
  #figure = null;
  #zoom = null;
  #width = 0;
  #shown = [];
  #pressed = null;

  constructor(run) {
    this.run = run;
    Object.assign(this.#picture, {
      onpointerdown: (event) => this.#press(event),
      onpointermove: (event) => this.#move(this.#spot(event)),
      onpointerup: (event) => this.#release(this.#spot(event)),
      onpointercancel: () => (this.#pressed = null),
      onpointerleave: () => (this.#tip.hidden = true),
      ondblclick: () => this.#zoomTo(null),
    });
    new ResizeObserver(() => {
      if (this.element.clientWidth !== this.#width) this.#paint();
    }).observe(this.element);
  }

  // {points, ranges: {x, y}, yTitle, suffix, best: {name, corners}, levels: [{name, ms, y, color}]}
  draw(figure) {
    this.#figure = figure;
    this.#paint();
  }

  get #ranges() {
    return this.#zoom ?? this.#figure.ranges;
  }

  get #isWide() {
    return this.#width > 560;
  }

  get #frame() {
    const { left, top, bottom } = MARGIN;
    const right = this.#isWide ? 160 : 90;
    return { x: left, y: top, width: this.#width - left - right, height: HEIGHT - top - bottom };
  }

  #paint() {
    this.#width = this.element.clientWidth;
    if (!this.#figure || this.#frame.width <= 0) return;
    const [{ points, best }, frame, ranges] = [this.#figure, this.#frame, this.#ranges];
    const across = (x) => frame.x + frame.width * evenShare(x, ranges.x);
    const up = (y) => frame.y + frame.height * (1 - logShare(y, ranges.y));
    const place = ({ x, y }) => [across(x), up(y)];
    const shown = thinned(points, ({ x, y }) => [evenShare(x, ranges.x), logShare(y, ranges.y)]);
    this.#shown = shown.map((point) => ({ ...point, at: place(point) }));

    const radius = shown.length > MOST_MARKS / 4 ? 2.5 : 4;
    const marks = Object.entries(SHAPES).map(([outcome, shape]) =>
      this.#shown
        .filter(({ experiment }) => experiment.outcome === outcome)
        .map(({ at, experiment: { number } }) =>
          svg(`path.mark.${outcome}`, { d: `M${at}${shape(radius)}`, "data-number": number }),
        ),
    );
    const [first, ...corners] = best.corners.map(place);
    const steps = `M${first}${corners.map(([x, y]) => `H${x}V${y}`).join("")}`;
    const chosen = points[this.run.selected?.number - 1];
    const clip = { x: frame.x - 12, y: 0, width: frame.width + 24, height: HEIGHT - MARGIN.bottom };
    fill(
      this.#picture,
      this.#axes(across, up),
      this.#levels(up),
      svg(
        "svg",
        { ...clip, viewBox: Object.values(clip).join(" ") },
        svg("path.best", { d: steps }),
        marks,
        chosen && svg("path.ring", { d: `M${place(chosen)}${circle(11)}` }),
      ),
      this.#band,
    );
    const outcomes = new Set(points.map(({ experiment }) => experiment.outcome));
    fill(
      this.#legend,
      el("span", symbol("best", "M0 8h18"), best.name),
      Object.entries(SHAPES)
        .filter(([outcome]) => outcomes.has(outcome))
        .map(([outcome, shape]) => el("span", symbol(outcome, `M9 8${shape(4)}`), outcome)),
      shown.length < points.length &&
        el("span", `${count(shown.length)} of ${count(points.length)} drawn`),
      this.#zoom && el("button.link", { onclick: () => this.#zoomTo(null) }, "Zoom out"),
    );
  }

  #axes(across, up) {
    const [{ yTitle, suffix }, frame, ranges] = [this.#figure, this.#frame, this.#ranges];
    const middle = frame.y + frame.height / 2;
    return [
      logTicks(...ranges.y).map((tick) => [
        svg("path.grid", { d: `M${frame.x} ${up(tick)}h${frame.width}` }),
        svg("text.tick", { x: frame.x - 8, y: up(tick) }, `${tick}${suffix}`),
      ]),
      evenTicks(...ranges.x, frame.width / 60, 1)
        .filter((tick) => tick > 0)
        .map((tick) => svg("text.centred", { x: across(tick), y: HEIGHT - 30 }, count(tick))),
      svg("text.centred", { x: frame.x + frame.width / 2, y: HEIGHT - 8 }, "Experiment"),
      svg("text.centred", { transform: `translate(8 ${middle}) rotate(-90)` }, yTitle),
    ];
  }

  // From the top down, and each label clear of the one above.
  #levels(up) {
    const { x, width } = this.#frame;
    const [low, high] = this.#ranges.y;
    let taken = -Infinity;
    return this.#figure.levels
      .filter(({ y }) => y >= low && y <= high)
      .sort((a, b) => b.y - a.y)
      .map(({ name, time, y, color }) => {
        taken = Math.max(up(y), taken + LABEL_PIXELS);
        return svg(
          "g.level",
          { style: `color: var(--${color})` },
          svg("path", { d: `M${x} ${up(y)}h${width}` }),
          svg("text", { x: x + width + 8, y: taken }, this.#isWide ? `${name} ${time}` : name),
        );
      });
  }

  #spot({ clientX, clientY }) {
    const { left, top } = this.#picture.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  #nearest([x, y]) {
    const distance = ({ at }) => Math.hypot(at[0] - x, at[1] - y);
    const near = this.#shown.filter((point) => distance(point) < REACH_PIXELS);
    return near.sort((a, b) => distance(a) - distance(b))[0];
  }

  // The box from the press to here. A drag along one axis takes all of the other.
  #dragged(spot) {
    const { x, y, width, height } = this.#frame;
    const moved = spot.map((at, i) => Math.abs(at - this.#pressed[i]) >= LEAST_DRAG_PIXELS);
    const side = (i, start, length) =>
      moved[i]
        ? [spot[i], this.#pressed[i]].map((at) => Math.max(start, Math.min(at, start + length)))
        : [start, start + length];
    const sides = [side(0, x, width), side(1, y, height)].map((ends) => ends.sort((a, b) => a - b));
    return moved.includes(true) && sides.every(([from, to]) => from < to) ? sides : null;
  }

  #press(event) {
    if (event.button !== 0) return;
    this.#pressed = this.#spot(event);
    this.#picture.setPointerCapture(event.pointerId);
  }

  #move(spot) {
    const point = this.#pressed ? null : this.#nearest(spot);
    this.#tip.hidden = !point;
    this.#picture.style.cursor = point ? "pointer" : "";
    if (this.#pressed) this.#showBand(this.#dragged(spot));
    if (!point) return;
    const { experiment, at } = point;
    const words = [el("b", `#${experiment.number} `), experiment.change];
    fill(this.#tip, el("p.change", words), el("p.muted", figuresOf(this.run, experiment)));
    const left = Math.min(at[0] + REACH_PIXELS, this.#width - this.#tip.offsetWidth);
    this.#tip.style.cssText = `left: ${left}px; bottom: ${HEIGHT - at[1] + REACH_PIXELS}px`;
  }

  #showBand(box) {
    const [[left, right], [top, bottom]] = box ?? [[0, 0], [0, 0]];
    const shape = { x: left, y: top, width: right - left, height: bottom - top };
    for (const [name, value] of Object.entries(shape)) this.#band.setAttribute(name, value);
  }

  #release(spot) {
    if (!this.#pressed) return;
    const box = this.#dragged(spot);
    this.#pressed = null;
    this.#showBand(null);
    if (!box) {
      const point = this.#nearest(spot);
      return point && select(point.experiment.number);
    }
    const [frame, { x, y }] = [this.#frame, this.#ranges];
    const zoom = {
      x: box[0].map((at) => x[0] + ((at - frame.x) / frame.width) * (x[1] - x[0])),
      y: box[1].map((at) => y[1] * (y[0] / y[1]) ** ((at - frame.y) / frame.height)).reverse(),
    };
    if (zoom.x[1] - zoom.x[0] >= 1 && zoom.y[1] / zoom.y[0] > 1.001) this.#zoomTo(zoom);
  }

  #zoomTo(ranges) {
    this.#zoom = ranges;
    this.#paint();
  }
}
