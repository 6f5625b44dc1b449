// Which operators the selected plan fuses, and where its time goes.

import { badge, caption, card, el, empty, fill, meter } from "./dom.js";
import { milliseconds, percent, settings } from "./format.js";

const sum = (values) => values.reduce((total, value) => total + (value ?? 0), 0);

function row(name, ms, total, ...about) {
  const time =
    ms == null
      ? el("span.unmeasured", "not timed apart")
      : [
          meter(ms / total),
          el("b.number", milliseconds(ms)),
          el("span.number.muted", percent(ms / total)),
        ];
  return el("li", el("div", el("b.prose", name), about), el("div.share", time));
}

function groups({ plan, steps, profile, written }) {
  if (written || !plan)
    return empty("This source was written by a model or a person, so it has no plan.");
  const timeOf = (name) =>
    steps?.find((step) => step.name === name)?.time_ms ??
    profile?.kernels.find((k) => k.name === `${name}_kernel`)?.launches?.total_ms;
  const total = sum(plan.groups.map(({ name }) => timeOf(name)));
  const item = ({ name, family, operators, arithmetic, schedule, reason }) =>
    row(
      name,
      timeOf(name),
      total,
      badge(family, family === "pytorch" ? "untimed" : "trial"),
      arithmetic && badge(arithmetic, "untimed"),
      el(
        "p.chips",
        operators.map((operator) => el("code", operator.replace(/^aten\./, ""))),
      ),
      caption(reason ?? settings(schedule)),
    );
  return [
    plan.rewrites?.length > 0 &&
      el("p.prose.rewrites", el("b", "Rewritten by "), plan.rewrites.join(", ")),
    el("ol.groups", plan.groups.map(item)),
  ];
}

function launches({ profile }) {
  const kernels = profile?.kernels.filter((kernel) => kernel.launches) ?? [];
  const total = sum(kernels.map((kernel) => kernel.launches.total_ms));
  const item = ({ name, launches: { total_ms, count, blocks, threads, registers } }) =>
    row(
      name.slice(0, 120),
      total_ms,
      total,
      caption(`${count} × ${blocks} blocks of ${threads} threads, ${registers} registers each`),
    );
  return kernels.length > 0 && card("Launches in its profile", el("ol.groups", kernels.map(item)));
}

export function view(root, run) {
  return async () => {
    const details = await run.selectedDetails();
    if (!details) return fill(root, card("Fusion groups", empty("There is no plan yet.")));
    const title = `Fusion groups of ${details.number ? `experiment ${details.number}` : "the result"}`;
    fill(root, card(title, groups(details)), launches(details));
  };
}
