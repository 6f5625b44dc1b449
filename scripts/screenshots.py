"""Takes pictures of the recorded example: the README's two, or with --all, every view.

python scripts/screenshots.py docs/images
"""

import argparse
import asyncio
import html
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

from kernel_code.app import KernelCode
from kernel_code.engine import Feed

sys.path.insert(0, str(Path(__file__).parent.parent / "tests/ui"))
from ui_support import RECORDING, chromium, dashboard

RUN_VIEWS = ["trajectory", "roofline", "landscape", "strategies", "diff", "groups", "cost"]
# The keys that lead from each screen to the next.
SCREENS = {
    "run": [],
    "source": ["end", "enter"],
    "diff": ["escape", "k"],
    "roofline": ["escape", "r"],
    "runs": ["escape", "escape"],
}
CELL = "display: inline-block; width: 9px; height: 18px; text-align: center; vertical-align: top"


def as_html(app: KernelCode) -> str:
    """Each character in a cell of its own, as a terminal draws it."""
    rows = []
    for strip in app.screen._compositor.render_strips():
        cells = ""
        for text, style, _ in strip:
            css = style.get_html_style() if style else ""
            cells += "".join(f'<i style="{css}">{html.escape(letter)}</i>' for letter in text)
        rows.append(f"<div>{cells}</div>")
    return (
        f"<style>i {{ {CELL}; font: 15px/18px 'DejaVu Sans Mono', monospace }}</style>"
        "<main style='display: inline-block; white-space: pre; padding: 8px; background: #16181f'>"
        f"{''.join(rows)}</main>"
    )


async def terminal_screens(size: tuple[int, int], names: list[str]) -> dict[str, str]:
    screens = {}
    with closing(Feed(example=True)) as feed:
        app = KernelCode(feed, RECORDING.id)
        async with app.run_test(size=size) as pilot:
            for name in names:
                await pilot.press(*SCREENS[name])
                while not app.screen.query("FooterKey"):
                    await pilot.pause(0.1)
                await pilot.pause(1)
                screens[f"terminal-{name}-{size[0]}x{size[1]}"] = as_html(app)
    return screens


def take(page: Any, link: str, file: Path) -> None:
    page.goto(link)
    page.wait_for_selector(".card")
    page.wait_for_timeout(500)
    page.wait_for_selector(".chart:empty", state="detached")
    page.wait_for_timeout(3000 if "landscape" in link else 500)
    page.screenshot(path=file, full_page=file.name != "dashboard.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--all", action="store_true")
    arguments = parser.parse_args()
    out, run = arguments.out, f"run/{RECORDING.id}"
    (whole,) = asyncio.run(terminal_screens((124, 34), ["run"])).values()
    screens = {"terminal": whole}
    for size in [(80, 24), (124, 34)] if arguments.all else []:
        screens |= asyncio.run(terminal_screens(size, list(SCREENS)))
    paths = ["runs", "skills", "sweep/1", *(f"{run}/{view}" for view in RUN_VIEWS)]

    with dashboard("--example") as url, chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        for name, markup in screens.items():
            page.set_content(markup)
            page.locator("main").screenshot(path=out / f"{name}.png")
        take(page, f"{url}/#/{run}/trajectory", out / "dashboard.png")
        for theme in ["light", "dark"] if arguments.all else []:
            page.emulate_media(color_scheme=theme)
            for path in paths:
                name = path.removeprefix(f"{run}/").partition("/")[0]
                take(page, f"{url}/#/{path}", out / f"dashboard-{name}-{theme}.png")


if __name__ == "__main__":
    main()
