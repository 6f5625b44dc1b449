"""The terminal app under Textual's pilot: on the H100's recording, and live on the fake worker."""

import asyncio
import json
import re
import threading
import time
import urllib.request
from contextlib import closing

import pytest
from search_support import intents, last_run, marked, serve_fixture, with_model  # noqa: F401
from ui_support import LOOP, PATIENCE_S, RECORDING, make_hostile, make_long_run, rent_gpu

from kernel_code.app import KernelCode
from kernel_code.engine import Feed, Search


@pytest.fixture(autouse=True)
def own_home(fake, monkeypatch):
    monkeypatch.chdir(fake.folder)
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER", "SSH_CONNECTION"):
        monkeypatch.delenv(name, raising=False)
    for name, value in fake.environment.items():
        monkeypatch.setenv(name, value)


class User:
    def __init__(self, pilot):
        self.pilot = pilot

    def sees(self):
        strips = self.pilot.app.screen._compositor.render_strips()
        return "\n".join(strip.text for strip in strips)

    async def waits_for(self, *texts):
        deadline = time.monotonic() + PATIENCE_S
        while not all(text in self.sees() for text in texts):
            assert self.pilot.app.return_code is None and time.monotonic() < deadline, self.sees()
            await self.pilot.pause(0.02)
        return self.sees()

    async def presses(self, *keys):
        await self.pilot.press(*keys)
        await self.pilot.pause()
        return self.sees()

    async def types(self, line):
        await self.presses("i")
        self.pilot.app.focused.value = line
        await self.presses("enter", "escape")


def use(number, steps, size=(140, 44), example=False):
    async def session(feed):
        async with KernelCode(feed, number).run_test(size=size, notifications=True) as pilot:
            await pilot.pause()
            await steps(User(pilot))

    with closing(Feed(example)) as feed:
        asyncio.run(session(feed))


def test_a_loop_shows_its_hypotheses_and_its_cuda():
    async def steps(user):
        seen = await user.waits_for("cuda back end", "Generator #4", "Critic #4")
        assert f"{LOOP.result['speedup']:.2f}x eager" in seen
        assert re.search(r"\+ .*float4", await user.presses("home", "down", "down", "k"))

    use(LOOP.id, steps, example=True)


@pytest.mark.parametrize(("call_dollars", "shown"), [(0, " $1.50"), (None, "over $1.50")])
def test_the_cost_includes_the_rent_of_the_gpu(fake, call_dollars, shown):
    rent_gpu(fake.folder / "home", 1.5, call_dollars)

    async def steps(user):
        assert shown in user.sees().splitlines()[1]
        await user.presses("escape")
        await user.waits_for("Problem", shown)

    use(RECORDING.id, steps)


def test_the_recording_shows_its_measurements_at_80_by_24_and_after_a_resize():
    result, counters = RECORDING.result, RECORDING.counters

    async def steps(user):
        for size in [(80, 24), (160, 50), (80, 24)]:
            await user.pilot.resize_terminal(*size)
            seen = await user.waits_for(
                "Recorded on an H100", "scripted-replies", "floor", "q Quit"
            )
            for text in (
                "feed_forward",
                "H100 80GB",
                "back end",
                f"{result['speedup']:.2f}x eager",
            ):
                assert text in seen
            for label, key in [
                ("Bandwidth", "dram_pct"),
                ("Compute", "sm_pct"),
                ("L2 hits", "l2_hit_pct"),
                ("Occupancy", "occupancy_pct"),
            ]:
                assert re.search(rf"{label} +━* *{counters[key]:.0f}%", seen)
            speedup = result["t_ref_ms"] / RECORDING.best["time_ms"]
            await user.waits_for(f"{speedup:.2f}x keep")
        for size in [(30, 8), (5, 3)]:
            await user.pilot.resize_terminal(*size)
            await user.presses("r", "r", "k", "k")

    use(RECORDING.id, steps, size=(80, 24), example=True)


def test_a_row_opens_its_source_and_verdict_and_keys_open_the_diff_and_the_roofline():
    last = RECORDING.timed[-1]

    async def steps(user):
        seen = await user.presses("end", "enter")
        assert f"#{last['number']}" in seen and "Verdict" in seen
        assert last["reasoning"][:40] in seen and last["text"].splitlines()[0][:60] in seen

        seen = await user.presses("escape", "k")
        base = int(re.search(r"#(\d+) →", seen)[1])
        lines = (each["text"].splitlines() for each in (RECORDING.experiments[base - 1], last))
        old, new = next(pair for pair in zip(*lines, strict=False) if pair[0] != pair[1])
        assert f"- {old}" in seen and f"+ {new}" in seen
        assert f"→ {last['time_ms']:.4g} ms" in seen
        assert f"#{base - 1} →" in await user.presses("left")

        seen = await user.presses("k", "r")
        assert all(text in seen for text in ("TFLOP/s", "■", "eager", "compile", "◆", "peak"))

        await user.presses("escape", "home")
        await user.pilot.click("#log", offset=(8, 3))
        await user.waits_for("#2 ", "Verdict")

    use(RECORDING.id, steps, example=True)


def test_the_list_opens_a_run_and_d_serves_it(monkeypatch):
    monkeypatch.delenv("OPENKERNEL_PYTHON")
    monkeypatch.setenv("SSH_CONNECTION", "from afar")

    async def steps(user):
        await user.waits_for("recorded on an H100", "feed_forward", "swiglu")
        await user.presses("enter", "d")
        url = re.search(r"http://127.0.0.1:\d+", await user.waits_for("ssh -L"))[0]
        with urllib.request.urlopen(f"{url}/api/runs") as answer:
            assert json.load(answer)["recorded"]
        await user.types("/stop")
        await user.waits_for("This is a recording")
        await user.types("/kb shared memory bank conflicts")
        await user.waits_for("Knowledge bank-conflicts")
        assert "Problem" in await user.presses("escape")

    use(None, steps, example=True)


def test_with_no_runs_it_says_how_to_start():
    async def steps(user):
        assert "kernel-code --example" in await user.presses("enter")

    use(None, steps)


def test_typing_steers_a_live_search(fake, serve):
    release = threading.Event()

    def held(request):
        release.wait(PATIENCE_S)
        return marked("TAKES 0.4")

    diagnosis = {"bottleneck": "latency", "evidence": [], "recommendation": "Unroll by four."}
    server = serve(
        planner=[intents("Read x once")],
        generator=[held, marked("TAKES 0.25"), lambda _: server.closing.wait(PATIENCE_S) and ""],
        critic=[json.dumps(diagnosis | {"headroom": 3, "confidence": "high"})],
    )
    search = Search(["--reference", fake.problem(), *map(str, with_model(server))])

    async def steps(user):
        await user.waits_for("● running", "Read x once", "Unroll by four.", "4.00x so far")
        await user.types("/pause")
        await user.waits_for("● paused")
        await user.types("--try wider loads")
        await user.waits_for("from the user")
        await user.types("/budget iterations 9, time=10m")
        await user.waits_for("The budget has changed")
        await user.types("/budget")
        await user.waits_for("time 600s, iterations 9")
        await user.types("/budget cost lots")
        await user.waits_for("--max-cost")
        await user.types("/resume")
        release.set()
        await user.waits_for("8.00x so far", "it should help")
        await user.types("/stop")
        await user.waits_for("● done", "8.00x eager")
        await user.types("/pause")
        await user.waits_for("It has ended")

    try:
        use(search.wait_for_run(), steps, size=(160, 60))
    finally:
        release.set()
        assert search.finish() == 0
    assert "--try wider loads" in server.asked("generator")[1].prompt
    assert last_run(fake)["result"]["stopped_by"] == "user"


def test_without_a_model_words_are_refused_and_commands_work(fake):
    search = Search(["--reference", fake.problem(hold=["trial"], hold_after=1)])

    async def steps(user):
        await user.waits_for("no model", "0.5ms trial")
        await user.types("go faster")
        await user.waits_for("Only a model can act")
        await user.types("/halt")
        await user.waits_for("There is no /halt")
        await user.types("/stop")
        await user.waits_for("before its next move")
        fake.let_go("trial")
        await user.waits_for("● done")

    try:
        use(search.wait_for_run(), steps)
    finally:
        fake.let_go("trial")
        assert search.finish() == 0
    assert last_run(fake)["result"]["stopped_by"] == "user"


def test_an_untimed_run_says_so_and_still_shows_its_kernel(fake):
    fake.environment["FAKE_WORKER_NO_GPU"] = "1"
    number = fake.json("optimize", "--reference", fake.problem())["run"]

    async def steps(user):
        seen = await user.waits_for("This run was not timed", "Not timed, so not profiled")
        assert not re.search(r"\d\.\d+x|\d%|\d ?ms", seen)
        assert "was not timed" in await user.presses("r")
        assert "two experiments" in await user.presses("escape", "k")
        seen = await user.presses("enter")
        assert "correct, not timed" in seen and "import triton" in seen

    use(number, steps)


def test_markup_and_escapes_stay_text(fake):
    make_hostile(fake.folder / "home")

    async def steps(user):
        for keys in [(), ("enter",), ("escape", "k"), ("escape", "escape")]:
            seen = await user.presses(*keys)
            assert "[bold red]x[/] [/nope]" in seen and "␛]0;owned" in seen
            assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", seen)

    use(RECORDING.id, steps, size=(240, 50))


def test_a_long_run_can_be_read_to_its_end(fake):
    number = make_long_run(fake.folder / "home", 3000)

    async def steps(user):
        assert "Profile of #3000" in await user.presses("end")
        assert re.search(r"│ 3000 ", user.sees())
        assert f"Profile of #{RECORDING.best['number']}" in await user.presses("b")

    use(number, steps)
