// What every chart needs: ranges, round numbers, and fewer marks.

export const MOST_MARKS = 800;
const GRID = { columns: 70, rows: 28 };

export function extent(values) {
  return values.reduce(
    ([low, high], v) => [Math.min(low, v), Math.max(high, v)],
    [Infinity, -Infinity],
  );
}

const multiples = (factors, power) => factors.map((f) => Number(`${f}e${power}`));

// About `count` of them, a step of 1, 2 or 5 apart.
export function evenTicks(low, high, count, leastStep = 0) {
  const rough = Math.max((high - low) / count, leastStep);
  const step = multiples([1, 2, 5, 10], Math.floor(Math.log10(rough))).find((s) => s >= rough);
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step) - first + 1;
  return Array.from({ length }, (_, i) => Number(((first + i) * step).toPrecision(12)));
}

export function logTicks(low, high) {
  const decades = Math.log10(high / low);
  if (decades <= 0.5) return evenTicks(low, high, 7);
  const factors = decades > 3 ? [1] : decades > 1.3 ? [1, 2, 5] : [1, 1.5, 2, 3, 4, 5, 7];
  const ticks = [];
  for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; power++) {
    ticks.push(...multiples(factors, power));
  }
  return ticks.filter((tick) => tick >= low && tick <= high);
}

// Where a value lies in a range, from 0 to 1.
export const evenShare = (value, [low, high]) => (value - low) / (high - low);
export const logShare = (value, [low, high]) => Math.log(value / low) / Math.log(high / low);

// The first or the last of each cell would line the marks up in columns.
const lot = ({ experiment }) => Math.imul(experiment.number ** 2, 0x9e3779b1);

// The points in sight. If they are many, only one of those that would cover one another, and every
// kept one. `shares` gives a point's place across and up.
export function thinned(points, shares) {
  const seen = points.filter((point) => shares(point).every((share) => share >= 0 && share <= 1));
  if (seen.length <= MOST_MARKS) return seen;
  const cells = new Map();
  for (const point of seen) {
    const [across, up] = shares(point);
    const cell = Math.floor(across * GRID.columns) * (GRID.rows + 1) + Math.floor(up * GRID.rows);
    const key = point.experiment.outcome === "keep" ? point : cell;
    if (!cells.has(key) || lot(point) < lot(cells.get(key))) cells.set(key, point);
  }
  return [...cells.values()];
}
