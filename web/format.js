// Figures as they are shown. One that was not measured gives null.

const known = (format) => (value) => (value == null ? null : format(value));

export const digits = (value, count = 4) => String(Number(value.toPrecision(count)));
export const times = known((speedup) => `${speedup.toFixed(speedup < 100 ? 2 : 0)}×`);
export const milliseconds = known((ms) => `${digits(ms)} ms`);
export const percent = known((share) => `${Math.round(100 * share)}%`);
export const count = known((number) => String(number).replace(/\B(?=(\d{3})+$)/g, ","));
export const stem = (path) =>
  path
    .split("/")
    .pop()
    .replace(/\.[^.]+$/, "");
export const gpuName = known((name) => name.replace(/^NVIDIA /, ""));

export function dollars(cost) {
  return cost == null ? "no price" : `$${cost.toFixed(cost > 0 && cost < 0.1 ? 4 : 2)}`;
}

// Model calls and the GPU's rent. Where a model has no price, the rent is all that is known.
export const spent = ({ cost_usd, gpu_dollars }) =>
  cost_usd == null && !gpu_dollars ? null : (cost_usd ?? 0) + (gpu_dollars ?? 0);
export const spending = (facts) =>
  `${facts.cost_usd == null && facts.gpu_dollars ? "over " : ""}${dollars(spent(facts))}`;

export const figuresOf = (run, { ms, outcome }) =>
  [times(run.speedup(ms)), milliseconds(ms), outcome].filter(Boolean).join(" · ");

export function clock(seconds) {
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
}

export const settings = (object) =>
  Object.entries(object ?? {})
    .map(([name, value]) => `${name}=${value}`)
    .join(" ");
