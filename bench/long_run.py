"""Times how long a run of 10,000 experiments takes to open, in the terminal app and the dashboard.

The run is the recorded one, lengthened with copies of its experiments.

    python bench/long_run.py
"""

import argparse
import compileall
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import kernel_code

sys.path.insert(0, str(Path(__file__).parent.parent / "tests/ui"))
from ui_support import Terminal, chromium, dashboard, make_long_run

# Resolves once a frame with all the elements has been painted, with the time since navigation.
PAINTED = """(selectors) => new Promise((resolve) => {
    const painted = () => setTimeout(() => resolve(performance.now() / 1000));
    const look = () => selectors.every((selector) => document.querySelector(selector))
        ? requestAnimationFrame(painted) : setTimeout(look, 5);
    look();
})"""
PANELS = [".heading h1", ".row", ".scatter .mark", ".inspector .facts", ".story li"]


def cpu_seconds(pid: int) -> float:
    """Of a process and its children, with every thread."""
    tasks = list(Path(f"/proc/{pid}/task").iterdir())
    own = sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9
    children = [child for task in tasks for child in (task / "children").read_text().split()]
    return own + sum(cpu_seconds(int(child)) for child in children)


def open_terminal(number: int, count: int, environment: dict[str, str]) -> dict[str, float]:
    start = time.perf_counter()
    terminal = Terminal("show", number, environment=environment, size=(140, 44))
    for text in (f"#{count}", "Occupancy", "Outcome", "Result"):
        terminal.wait_for(text)
    taken = {"wall": time.perf_counter() - start, "cpu": cpu_seconds(terminal.process.pid)}
    terminal.type("q")
    terminal.finish()
    return taken


def open_page(browser: Any, url: str) -> dict[str, float]:
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        page = context.new_page()
        page.wait_for_timeout(1000)  # the browser's new window is not part of it
        session = context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})
        page.goto(url, wait_until="commit")
        taken = {"wall": page.evaluate(PAINTED, PANELS)}
        metrics = session.send("Performance.getMetrics")["metrics"]
        (busy,) = (each["value"] for each in metrics if each["name"] == "TaskDuration")
        taken["cpu of the page's thread"] = busy
    return taken


def report(label: str, samples: list[dict[str, float]]) -> None:
    figures = []
    for key in samples[0]:
        values = [sample[key] for sample in samples]
        figures.append(f"{key} {statistics.median(values):.2f} s (at most {max(values):.2f})")
    print(f"{label}: {', '.join(figures)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--experiments", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    count, repeats = arguments.experiments, range(arguments.repeats)
    compileall.compile_dir(Path(kernel_code.__file__).parent, quiet=1)  # as pip does
    with tempfile.TemporaryDirectory() as home:
        number = make_long_run(Path(home), count)
        environment = os.environ | {"OPENKERNEL_HOME": home}
        print(
            f"Medians of {len(repeats)}, on {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}"
        )
        report("Terminal app", [open_terminal(number, count, environment) for _ in repeats])
        with dashboard(environment=environment) as url, chromium() as browser:
            link = f"{url}/#/run/{number}/trajectory"
            report("Dashboard, nothing cached", [open_page(browser, link) for _ in repeats])


if __name__ == "__main__":
    main()
