// The skill library.

import { get } from "./api.js";
import { badge, caption, el, empty, facts, fill } from "./dom.js";
import { digits, milliseconds, settings } from "./format.js";
import { sortedTable } from "./table.js";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const rounded = (size) =>
  size < 1e5 && Number.isInteger(size) ? size : compact.format(size).replace("B", "G");
const sizesOf = ({ sizes }) =>
  Object.entries(sizes)
    .map(([name, size]) => `${name.replaceAll("_", " ")} ${rounded(size)}`)
    .join(" · ");

function more({ approach, trigger, choices, evidence, template, author }) {
  const lines = (items, show) => items.map(show).join("\n");
  return el(
    "details",
    el("summary", approach),
    facts([
      ["GPU", trigger.gpu],
      ["Operators", trigger.operators.join(", ")],
      ["Author", author],
      [
        "Choices",
        lines(
          choices,
          (c) => `${digits(c.slowdown, 3)}× the time: ${c.strategy ?? settings(c.schedule)}`,
        ),
      ],
      [
        "Evidence",
        lines(
          evidence,
          (e) =>
            `${milliseconds(e.time_ms)} against ${milliseconds(e.baseline_ms)}, on ${e.problem}`,
        ),
      ],
      ["Template", choices.length === 0 && template && el("pre", template)],
    ]),
  );
}

const COLUMNS = [
  {
    name: "Kind",
    value: (skill) => (skill.warning ? "warning" : skill.kind),
    show: (kind) => badge(kind),
  },
  {
    name: "For",
    value: (skill) => skill.trigger.subject,
    show: (subject, { trigger }) => [subject, caption(sizesOf(trigger))],
  },
  { name: "Approach", value: (skill) => skill.approach, show: (_, skill) => more(skill) },
  { name: "Wins", value: (skill) => skill.wins, isNumber: true },
  { name: "Losses", value: (skill) => skill.losses, isNumber: true },
];

export function page(root) {
  let skills = null;
  async function update() {
    const before = JSON.stringify(skills);
    skills = await get("skills");
    return JSON.stringify(skills) !== before;
  }
  function draw() {
    document.title = "Skills · openkernel";
    const body =
      skills.length > 0
        ? sortedTable(COLUMNS, skills)
        : empty("No skills yet. Every timed search adds to them.");
    fill(root, el("h1", "Skill library"), el("section.card", body));
  }
  return { update, draw };
}
