// Opens the page that the address names, and keeps it up to date.

import { Unreachable, get, isExport, load } from "./api.js";
import { el, empty, fill, releaseCharts } from "./dom.js";
import { route } from "./route.js";
import { restoreTheme, themeButton } from "./theme.js";

const POLL_MS = 1000;
// Each page's module. Its `page` returns {update(), draw()}, where `update` fetches, and returns
// whether there is more to draw.
const PAGES = new Map([
  ["run", "run_page"],
  ["sweep", "sweep"],
  ["skills", "skills"],
]);
const [bar, notices, root] = ["bar", "notices", "page"].map((id) => document.getElementById(id));

let listed = null;
let open = null;
let queue = Promise.resolve();

function drawBar() {
  const { page, id } = route();
  const link = (text, path, isHere) =>
    el("a", { href: `#/${path}`, "aria-current": isHere && "page" }, text);
  const sweeps = (listed?.sweeps ?? []).filter(({ missing }) => !missing);
  const exportLink = page === "run" ? `export?run=${id}` : "export";
  fill(
    bar,
    el("a.brand", { href: "#/" }, "openkernel"),
    el(
      "nav",
      link("Runs", "", page !== "sweep" && page !== "skills"),
      sweeps.map((each) =>
        link(`Sweep: ${each.name}`, `sweep/${each.id}`, page === "sweep" && id === each.id),
      ),
      listed?.skills && link("Skills", "skills", page === "skills"),
    ),
    themeButton(() => refresh()),
    !isExport &&
      el(
        "a.button",
        { href: exportLink, download: "" },
        page === "run" ? "Export run" : "Export all",
      ),
  );
}

function drawNotices(trouble) {
  const recorded =
    "Recorded on an H100, not on this machine. The model's replies were scripted.";
  fill(
    notices,
    listed?.recorded && el("p.notice", recorded),
    trouble && el("p.notice.trouble", trouble),
  );
}

async function show(isPoll) {
  const { page, id } = route();
  const isNew = open?.key !== `${page}/${id}`;
  try {
    if (isNew) {
      const module = await load(PAGES.get(page) ?? "runs");
      releaseCharts(root);
      open = { key: `${page}/${id}`, ...module.page(fill(root), id, () => listed) };
    }
    let changed = !isPoll;
    if (isNew || isPoll) {
      const before = listed;
      const [list, update] = await Promise.allSettled([get("runs"), open.update()]);
      listed = list.value ?? listed;
      if (JSON.stringify(before?.sweeps) !== JSON.stringify(listed?.sweeps)) drawBar();
      if (list.reason ?? update.reason) throw list.reason ?? update.reason;
      changed ||=
        isNew ||
        update.value ||
        (open.showsList && JSON.stringify(before) !== JSON.stringify(listed));
    }
    if (!isPoll) drawBar();
    drawNotices();
    if (changed) await open.draw();
  } catch (error) {
    drawNotices(error instanceof Unreachable && error.message);
    if (error instanceof Unreachable && !isNew) return;
    open = null; // the next poll tries again
    releaseCharts(root);
    fill(root, empty(error.message));
  }
}

// One at a time, so that a slow answer never draws over a later one.
function refresh(isPoll = false) {
  queue = queue.then(() => show(isPoll));
  return queue;
}

async function poll() {
  if (!document.hidden) await refresh(true);
  setTimeout(poll, POLL_MS);
}

restoreTheme(() => refresh());
addEventListener("hashchange", () => refresh());
await refresh();
if (!isExport) setTimeout(poll, POLL_MS);
