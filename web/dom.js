// Builds elements. A string only ever becomes a text node, so nothing from a run is markup.

// `name` is a tag with its classes: "div.card.wide".
export const el = (name, ...parts) => build("http://www.w3.org/1999/xhtml", name, parts);
export const svg = (name, ...parts) => build("http://www.w3.org/2000/svg", name, parts);

function build(namespace, name, parts) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElementNS(namespace, tag);
  element.classList.add(...classes);
  const attributes = parts[0]?.constructor === Object ? parts.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element[key] = value;
    else if (value != null && value !== false) element.setAttribute(key, value);
  }
  return fill(element, parts);
}

export function fill(element, ...children) {
  const kept = children.flat(Infinity).filter((child) => child != null && child !== false);
  element.replaceChildren(...kept);
  return element;
}

// Before an element that may hold Plotly's charts is emptied.
export function releaseCharts(element) {
  for (const chart of element.querySelectorAll(".js-plotly-plot")) Plotly.purge(chart);
}

export const empty = (text) => el("p.empty", text);
export const caption = (text) => el("p.caption", text);
export const badge = (text, kind = text) => el("span.badge", { "data-kind": kind }, text);
export const card = (title, ...body) => el("section.card", el("h2", title), body);

// Pairs of a label and a value. Those without a value are left out.
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value);
  return el(
    "dl.facts",
    known.map(([label, value]) => [el("dt", label), el("dd", value)]),
  );
}

export function tiles(pairs) {
  const known = pairs.filter(([, value]) => value);
  return el(
    "div.tiles",
    known.map(([label, value]) => el("div", el("b", value), el("span", label))),
  );
}

export function meter(share) {
  const width = `width: ${100 * Math.min(share, 1)}%`;
  return el("span.meter", el("span", { style: width }));
}

// `options` are pairs of a value and its label.
export function chooser(label, options, chosen, choose) {
  const items = options.map(([value, text]) =>
    el("option", { value, selected: value === chosen }, text),
  );
  const onchange = (event) => choose(event.target.value);
  return el("label.chooser", label, el("select", { onchange, "aria-label": label }, items));
}
