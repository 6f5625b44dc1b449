// The selected experiment: its verdict, its profile, and what was said of it.

import { badge, caption, el, empty, facts, meter } from "./dom.js";
import { milliseconds, percent, times } from "./format.js";
import { SHARE_NAMES } from "./run.js";

function verdictOf({ outcome, stage, verdict = {} }) {
  if (outcome === "failed") return `Rejected at stage ${stage ?? verdict.stage ?? "unknown"}`;
  if (outcome === "trial") return "Timed, but not checked";
  if (outcome === "untimed" && !verdict.correct) return "Compiled, not run";
  return verdict.max_abs_err == null
    ? "Correct"
    : `Correct; largest error ${verdict.max_abs_err && verdict.max_abs_err.toExponential(1)}`;
}

function gauges(run, details) {
  const { kernel, values } = run.sharesOf(details);
  if (values.every((share) => share == null)) return null;
  const gauge = (share, place) => [
    el("span.muted", SHARE_NAMES[place]),
    share == null
      ? el("span.unmeasured", "not measured")
      : [meter(share), el("b.number", percent(share))],
  ];
  const source = kernel
    ? `The counters of ${kernel}.`
    : "The problem's bytes and FLOPs over the call's time.";
  return [el("div.gauges", values.map(gauge)), caption(source)];
}

export function inspect(run, details) {
  if (!details) return empty("Nothing to show yet.");
  const { number, outcome, time_ms, verdict, diagnosis } = details;
  const speedup = outcome === "failed" ? null : (run.speedup(time_ms) ?? verdict?.speedup);
  return [
    el("h2", number ? `Experiment ${number}` : "The result", number > 0 && badge(outcome)),
    number > 0 && el("p.prose", details.change),
    gauges(run, details),
    facts([
      ["Time", [milliseconds(time_ms) ?? "Not timed", times(speedup)].filter(Boolean).join(" · ")],
      ["Verdict", verdictOf(details)],
      ["Feedback", details.feedback],
      ["Warnings", verdict?.warnings?.join("\n")],
      ["Bottleneck", diagnosis?.bottleneck],
      ["Critic", diagnosis?.summary],
      ["Reasoning", details.reasoning],
      ["Strategy", details.strategy],
      ["Author", details.generator],
    ]),
  ];
}
