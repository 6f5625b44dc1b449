// Any two kernels side by side, with what changed in their time and metrics.

import { badge, card, el, empty, facts, fill } from "./dom.js";
import { milliseconds, percent } from "./format.js";
import { highlight } from "./highlight.js";
import { align } from "./line_diff.js";
import { choose, route } from "./route.js";
import { SHARE_NAMES } from "./run.js";

const CONTEXT_LINES = 3;
const MOST_ROWS = 6000;
const MOST_INDENT = 16;
const textOf = (tokens) => tokens.map(({ text }) => text).join("");

// A line that wraps goes on under its own start.
const hanging = (tokens) => ({
  style: `--indent: ${Math.min(textOf(tokens).search(/\S|$/), MOST_INDENT) + 2}ch`,
});

// In a changed line, marks the words that the line across from it lacks.
function code(tokens, across) {
  const wordsOf = (line) => textOf(line).match(/\w+|\s+|[^]/g) ?? [];
  const changed = new Set();
  if (across) {
    const words = wordsOf(tokens);
    const rows = align(words, wordsOf(across));
    let at = 0;
    for (const { old, same } of rows.filter((row) => row.old != null)) {
      if (!same) changed.add(at);
      at += words[old].length;
    }
    if (changed.size > words.length / 3) changed.clear(); // another line altogether
  }
  let at = 0;
  return tokens.map(({ text, kind }) => {
    const pieces = (changed.size > 0 ? text.match(/\w+|\s+|[^]/g) : [text]).map((word) => {
      at += word.length;
      return changed.has(at - word.length) ? el("mark", word) : word;
    });
    return kind ? el(`span.${kind}`, pieces) : pieces;
  });
}

function sideBySide(old, fresh, isWhole) {
  const rows = align(old.map(textOf), fresh.map(textOf));
  const isSame = rows.every(({ same }) => same);
  const side = (lines, index, kind, across) =>
    index == null
      ? [el("td.line.absent"), el("td.absent")]
      : [
          el(`td.line.${kind}`, index + 1),
          el(`td.${kind}`, hanging(lines[index]), code(lines[index], kind !== "same" && across)),
        ];
  const shown = [];
  let hidden = 0;
  const fold = () => {
    const unfold = el(
      "button.link",
      { onclick: () => choose({ whole: 1 }) },
      `${hidden} unchanged lines`,
    );
    if (hidden > 0) shown.push(el("tr.fold", el("td", { colspan: 4 }, unfold)));
    hidden = 0;
  };
  for (const [place, row] of rows.slice(0, MOST_ROWS).entries()) {
    const near = rows.slice(Math.max(place - CONTEXT_LINES, 0), place + CONTEXT_LINES + 1);
    if (!isWhole && !isSame && near.every(({ same }) => same)) {
      hidden++;
      continue;
    }
    fold();
    const left = side(old, row.old, row.same ? "same" : "removed", fresh[row.fresh]);
    shown.push(el("tr", left, side(fresh, row.fresh, row.same ? "same" : "added", old[row.old])));
  }
  fold();
  return [
    isSame && el("p.caption", "The two have the same source."),
    el(
      "table.code",
      el("colgroup", el("col.line"), el("col"), el("col.line"), el("col")),
      el("tbody", shown),
    ),
    rows.length > MOST_ROWS && el("p.caption", `Cut at ${MOST_ROWS} lines.`),
  ];
}

function changes(run, old, fresh) {
  const change = (label, before, after, show, remark) =>
    (before != null || after != null) &&
    el("div", el("b", `${show(before) ?? "–"} → ${show(after) ?? "–"}`), el("span", label, remark));
  const [before, after] = [old, fresh].map(({ outcome, time_ms }) =>
    outcome === "failed" ? null : time_ms,
  );
  const gain = before && after && after / before - 1;
  const remark = gain
    ? badge(
        `${gain > 0 ? "+" : "−"}${Math.abs(100 * gain).toFixed(1)}%`,
        gain > 0 ? "failed" : "keep",
      )
    : null;
  const [first, second] = [run.sharesOf(old), run.sharesOf(fresh)];
  // Counters and shares of the call's time are not comparable, so both then come from the time.
  const [was, now] =
    !first.kernel === !second.kernel
      ? [first, second]
      : [old, fresh].map((each) => run.sharesOf({ ...each, profile: null }));
  const compiled = (field) =>
    [old, fresh].map(({ profile }) => profile?.kernels[0]?.compiled?.[field]);
  const plain = (value) => value?.toString();
  return el(
    "div.tiles.changes",
    change("time", before, after, milliseconds, remark),
    SHARE_NAMES.map((name, place) =>
      change(
        name.replace(/^[A-Z](?=[a-z])/, (c) => c.toLowerCase()),
        was.values[place],
        now.values[place],
        percent,
      ),
    ),
    change("registers", ...compiled("registers"), plain),
    change("spilled bytes", ...compiled("spill_bytes"), plain),
  );
}

function picker(run, label, name, details) {
  const onchange = ({ target }) =>
    target.value && target.reportValidity() && choose({ [name]: target.value });
  const input = el("input", {
    type: "number",
    min: 1,
    max: run.experiments.length,
    value: details.number,
    "aria-label": label,
    onchange,
  });
  return el(
    "div.picker",
    el("label.chooser", label, input),
    badge(details.outcome),
    el("span.change", details.change),
  );
}

export function view(root, run) {
  let drawn = null;
  return async () => {
    const fresh = await run.selectedDetails();
    if (!fresh?.source) return fill(root, card("Kernel", empty("This run has no kernel to show.")));
    const { query } = route();
    const base = run.experiments[query.get("base") - 1]?.number ?? fresh.base ?? fresh.number;
    const old = await run.part(`experiment/${base}`);
    const wanted = JSON.stringify([old, fresh, query.has("whole")]);
    for (const input of root.querySelectorAll("input")) input.max = run.experiments.length;
    if (drawn === wanted) return;
    drawn = wanted;
    if (run.experiments.length < 2) {
      const rows = highlight(fresh)
        .slice(0, MOST_ROWS)
        .map((line, i) => el("tr", el("td.line", i + 1), el("td", hanging(line), code(line))));
      return fill(
        root,
        card(
          "The only kernel",
          el("table.code", el("colgroup", el("col.line"), el("col")), el("tbody", rows)),
        ),
      );
    }
    const notes = facts([
      ["Feedback", fresh.outcome === "failed" && fresh.feedback],
      [`Critic on #${base}`, base !== fresh.number && old.diagnosis?.summary],
      [`Critic on #${fresh.number}`, fresh.diagnosis?.summary],
    ]);
    const pickers = el(
      "div.pickers",
      picker(run, "From", "base", old),
      picker(run, "To", "e", fresh),
    );
    const focused = root.contains(document.activeElement) && document.activeElement.ariaLabel;
    fill(
      root,
      card(
        "Kernel diff",
        changes(run, old, fresh),
        notes,
        pickers,
        sideBySide(highlight(old), highlight(fresh), query.has("whole")),
      ),
    );
    if (focused) root.querySelector(`input[aria-label=${focused}]`).focus();
  };
}
