// The list of runs.

import { badge, caption, el, empty, fill } from "./dom.js";
import { count, gpuName, spending, spent, stem, times } from "./format.js";
import { sortedTable } from "./table.js";

const dates = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const timed = (speedup, run) => (run.timed ? times(speedup) : el("span.muted", "not timed"));

const COLUMNS = [
  { name: "Run", value: (run) => run.id, isNumber: true },
  {
    name: "Problem",
    value: (run) => stem(run.reference),
    show: (name, run) => [
      el("a", { href: `#/run/${run.id}/trajectory` }, name),
      run.command !== "optimize" && el("span.muted", ` ${run.command}`),
    ],
  },
  {
    name: "Status",
    value: (run) => (run.correct === false ? "rejected" : run.status),
    show: (s) => badge(s),
  },
  { name: "vs eager", value: (run) => run.speedup, show: timed, isNumber: true },
  { name: "vs compile", value: (run) => run.speedup_vs_compile, show: times, isNumber: true },
  { name: "Experiments", value: (run) => run.experiments, show: count, isNumber: true },
  { name: "Cost", value: spent, show: (_, run) => spending(run), isNumber: true },
  { name: "Model", value: (run) => run.model },
  { name: "GPU", value: (run) => gpuName(run.gpu) },
  { name: "Started", value: (run) => run.started_at, show: (at) => dates.format(new Date(at)) },
];

export function page(root, _, listed) {
  const draw = () => {
    const { runs, total } = listed();
    document.title = "Runs · openkernel";
    const none =
      "No runs yet. Start one with kernel-code optimize, or see a recorded one with --example.";
    fill(
      root,
      el("h1", "Runs"),
      el("section.card", runs.length > 0 ? sortedTable(COLUMNS, runs) : empty(none)),
      runs.length < total && caption(`The newest ${count(runs.length)} of ${count(total)}.`),
    );
  };
  return { update: () => false, draw, showsList: true };
}
