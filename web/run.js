// One run as the page holds it, kept up to date.

import { get } from "./api.js";
import { route } from "./route.js";

const MOST_NOTES = 200;

export class Run {
  experiments = [];
  notes = [];
  intents = [];
  strategies = [];
  leaders = []; // each experiment that became the best so far
  #event = 0;
  #toldIntents = new Set();
  #answers = new Map();

  constructor(id) {
    this.id = id;
  }

  // Returns whether more than the clock has moved.
  async update() {
    const since = this.facts ? `/since/${this.#event}/${this.experiments.length}` : "";
    const news = await get(`run/${this.id}${since}`);
    const changed =
      news.event !== this.#event ||
      news.run.status !== this.facts?.status ||
      news.experiments.length > 0;
    this.facts = news.run;
    this.#event = news.event;
    for (const row of news.experiments) this.#add(row);
    if (news.notes) {
      this.intents = news.intents;
      this.strategies = news.strategies;
      const isNew = ({ role, number }) =>
        role !== "intent" || (!this.#toldIntents.has(number) && this.#toldIntents.add(number));
      this.notes = [...this.notes, ...news.notes.filter(isNew)].slice(-MOST_NOTES);
    }
    if (changed) this.#answers.clear();
    return changed;
  }

  // A kept time was checked, and so overrules the faster ones that were not.
  #add([number, parent, intent, ms, outcome, change]) {
    const experiment = {
      number,
      parent,
      intent,
      outcome,
      change,
      ms: outcome === "failed" ? null : ms,
    };
    this.experiments.push(experiment);
    if (outcome === "keep" || (outcome === "trial" && ms < (this.best?.ms ?? Infinity))) {
      this.leaders.push(experiment);
    }
  }

  // "calls", "schedules", "traffic" or "experiment/N", asked for once until the run changes.
  part(name) {
    if (!this.#answers.has(name)) {
      const answer = get(`run/${this.id}/${name}`);
      answer.catch(() => this.#answers.delete(name));
      this.#answers.set(name, answer);
    }
    return this.#answers.get(name);
  }

  get best() {
    return this.leaders.at(-1);
  }

  get selected() {
    return this.experiments[route().query.get("e") - 1] ?? this.best ?? this.experiments.at(-1);
  }

  // Of the selection, or of the result in a run without experiments. Null if there is neither.
  async selectedDetails() {
    return this.selected || this.facts.result
      ? this.part(`experiment/${this.selected?.number ?? 0}`)
      : null;
  }

  get isLive() {
    return this.facts.status === "running";
  }

  // Why there are no times to draw, if there are none.
  get whyUntimed() {
    if (!this.facts.timed) return "This run was not timed, so there is nothing to plot.";
    if (this.best?.ms) return null;
    return this.isLive ? "Nothing is timed yet." : "No experiment was timed.";
  }

  speedup(ms) {
    return this.facts.eager_ms && ms ? this.facts.eager_ms / ms : null;
  }

  // What speedups are over. A CUDA file may be its own reference.
  get baseline() {
    return this.facts.reference.endsWith(".cu") ? "the reference" : "eager";
  }

  get baselines() {
    const { eager_ms, compile_ms, roofline } = this.facts;
    return [
      { name: this.baseline, ms: eager_ms, color: "muted" },
      { name: "torch.compile", ms: compile_ms, color: "violet" },
      { name: "floor", ms: roofline?.t_min_ms, color: "cyan" },
    ].filter(({ ms }) => ms);
  }

  // An older run has only the peak that set its floor.
  get peaks() {
    const { peaks, roofline } = this.facts;
    if (peaks || !roofline?.t_min_ms) return peaks ?? {};
    const perSecond = 1e3 / roofline.t_min_ms;
    return roofline.bound === "memory"
      ? { bytes_per_s: roofline.bytes * perSecond }
      : { flops_per_s: roofline.flops * perSecond };
  }

  // Shares of the peaks: the longest kernel's counters, or else the problem's work over the time.
  sharesOf(details) {
    const kernel = details.profile?.kernels[0];
    if (Object.keys(kernel?.counters ?? {}).length > 0) {
      const keys = ["dram_pct", "sm_pct", "l2_hit_pct", "occupancy_pct"];
      return { kernel: kernel.name, values: keys.map((key) => finite(kernel.counters[key] / 100)) };
    }
    const { bytes, flops } = this.facts.roofline ?? {};
    const seconds = details.outcome === "failed" ? NaN : details.time_ms / 1e3;
    const shares = [
      bytes / seconds / this.peaks.bytes_per_s,
      flops / seconds / this.peaks.flops_per_s,
    ];
    return { values: [...shares.map(finite), null, null] };
  }
}

export const SHARE_NAMES = ["Bandwidth", "Compute", "L2 hits", "Occupancy"];
const finite = (number) => (Number.isFinite(number) ? number : null);
