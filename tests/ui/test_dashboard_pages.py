"""The dashboard in Chromium: on the H100's recording, and live on the fake worker."""

import json
import math
import re
from contextlib import closing

import pytest
from playwright.sync_api import expect
from ui_support import (
    LOOP,
    PATIENCE_S,
    RECORDED,
    RECORDING,
    chromium,
    dashboard,
    make_hostile,
    make_long_run,
    rent_gpu,
)

TIMES = "\N{MULTIPLICATION SIGN}"
RUN = f"#/run/{RECORDING.id}"
VIEWS = ["Trajectory", "Roofline", "Landscape", "Strategies", "Diff", "Fusion groups", "Cost"]
expect.set_options(timeout=1000 * PATIENCE_S)


@pytest.fixture(scope="module")
def browser():
    with chromium() as found:
        yield found


@pytest.fixture(scope="module")
def example():
    with dashboard("--example") as url:
        yield url


@pytest.fixture
def page(browser):
    """Fails a test whose page throws, breaks its policy, or reaches beyond loopback."""
    faults = []
    with closing(browser.new_context(viewport={"width": 1440, "height": 900})) as context:
        context.set_default_timeout(1000 * PATIENCE_S)
        context.on("weberror", lambda error: faults.append(str(error.error)))
        context.on("console", lambda said: "Security Policy" in said.text and faults.append(said))
        local = re.compile(r"(blob:)?http://127\.0\.0\.1:|file:|data:")
        context.on("request", lambda asked: local.match(asked.url) or faults.append(asked.url))
        yield context.new_page()
    assert not faults


def served(fake):
    environment = fake.environment.copy()
    del environment["OPENKERNEL_PYTHON"]  # the fake worker's has no Plotly
    return dashboard(environment=environment)


def open_view(page, name):
    page.locator(".tabs").get_by_text(name).click()
    expect(page).to_have_title(re.compile(name))


def plotted(page, trace):
    """The traces by name and the layout, once the chart has a trace whose name starts so."""
    script = """(name) => {
        const chart = document.querySelector('.js-plotly-plot');
        const drawn = chart?.on && chart.data.some((each) => each.name?.startsWith(name));
        return drawn && JSON.stringify([chart.data, chart.layout]);
    }"""
    while not (found := page.evaluate(script, trace)):
        expect(page.locator(".js-plotly-plot")).to_be_visible()
    traces, layout = json.loads(found)
    return {each.get("name", each.get("type")): each for each in traces}, layout


def marks_of(traces):
    """Where each experiment is drawn."""
    return {
        number: (x, y)
        for name in ("trial", "discard", "keep")
        for number, x, y in zip(*(traces[name][k] for k in ("customdata", "x", "y")), strict=True)
    }


def trajectory(page):
    """The speedup of each mark and each baseline, as one reads it off the axis."""
    expect(page.locator(".mark").first).to_be_attached()
    ticks, marks, levels = page.evaluate("""() => {
        const read = (selector, label) => [...document.querySelectorAll(selector)].map((each) =>
            [label(each), each.getAttribute("y") ?? each.getAttribute("d").split(/[ ,hm]/)[1]]);
        return [read(".tick", (tick) => parseFloat(tick.textContent)),
                read(".mark", (mark) => Number(mark.dataset.number)),
                read(".level path", (line) => line.nextSibling.textContent.split(" ")[0])];
    }""")
    (low, bottom), (high, top) = [(math.log(value), float(y)) for value, y in (ticks[0], ticks[-1])]
    return [
        {key: math.exp(low + (high - low) * (float(y) - bottom) / (top - bottom)) for key, y in all}
        for all in (marks, levels)
    ]


def point_at(page, number):
    box = page.locator(f".mark[data-number='{number}']").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def test_the_list_leads_to_the_recorded_trajectory_without_plotly(page, example):
    result = RECORDING.result
    page.goto(example)
    expect(page.locator(".notice")).to_contain_text("Recorded on an H100")
    page.get_by_role("link", name="feed_forward").click()
    expect(page.locator(".heading")).to_contain_text(f"{result['speedup']:.2f}{TIMES}vs eager")

    marks, levels = trajectory(page)
    assert len(marks) == len(RECORDING.experiments)
    for each in RECORDING.timed:
        assert marks[each["number"]] == pytest.approx(result["t_ref_ms"] / each["time_ms"])
    times = {"eager": "t_ref_ms", "torch.compile": "t_compile_ms", "floor": "t_min_ms"}
    times["final"] = "t_new_ms"
    assert levels == pytest.approx(
        {name: result["t_ref_ms"] / result[key] for name, key in times.items()}
    )
    expect(page.locator(".inspector")).to_contain_text(
        f"L2 hits{RECORDING.counters['l2_hit_pct']:.0f}%"
    )
    expect(page.locator(".story")).to_contain_text(RECORDING.experiments[-1]["reasoning"])
    assert page.evaluate("window.Plotly") is None


def test_the_roofline_has_every_timed_candidate(page, example):
    result = RECORDING.result
    page.goto(f"{example}/{RUN}/roofline")
    traces, layout = plotted(page, "roof: 3.35 TB/s")
    marks = marks_of(traces)

    assert layout["xaxis"]["type"] == layout["yaxis"]["type"] == "log"
    assert {n: y for n, (_, y) in marks.items()} == pytest.approx(
        {each["number"]: result["flops"] / each["time_ms"] / 1e9 for each in RECORDING.timed}
    )
    assert marks[1][0] == pytest.approx(result["arithmetic_intensity"])
    assert marks[RECORDING.best["number"]][0] < marks[1][0]  # by the bytes that it really moved


def test_a_loop_is_shown_with_its_cuda_and_without_plans(page, example):
    page.goto(f"{example}/#/run/{LOOP.id}/trajectory?e=3")
    expect(page.locator(".story")).to_contain_text(LOOP.best["change"])
    for view, text in [
        ("Landscape", "No timed experiment of this run has a schedule"),
        ("Strategies", "no strategies"),
        ("Diff", "float4"),
        ("Fusion groups", "2048 blocks of 256 threads"),
        ("Cost", "No model was called"),
    ]:
        open_view(page, view)
        expect(page.locator(".view")).to_contain_text(text)


def test_a_selection_holds_in_every_view_and_in_its_link(page, example):
    page.goto(f"{example}/{RUN}/trajectory")
    point_at(page, 2)
    expect(page.locator(".tip")).to_contain_text(f"#2 {RECORDING.experiments[1]['change']}")
    page.mouse.down()
    page.mouse.up()
    expect(page.locator(".inspector h2")).to_contain_text("Experiment 2")
    expect(page.locator(".row[aria-selected]")).to_contain_text("schedules 2 of")

    open_view(page, "Landscape")
    page.get_by_label("Across").select_option("stages")
    page.get_by_label("Along").select_option("block_n")
    expect(page).to_have_url(re.compile("x=stages&y=block_n"))
    page.reload()
    traces, layout = plotted(page, "selected")
    assert layout["scene"]["xaxis"]["title"]["text"] == "stages"
    assert traces["selected"]["customdata"] == [2]
    assert min(traces["mesh3d"]["z"]) == pytest.approx(min(e["time_ms"] for e in RECORDING.timed))
    expect(page.locator(".gl-container canvas")).to_be_visible()

    open_view(page, "Strategies")
    expect(page.locator(".chip[aria-pressed]")).to_have_text("2")
    traces = plotted(page, "frontier")[0]
    assert max(traces["frontier"]["y"]) > max(traces["dominated"]["y"])
    page.locator(".chip").get_by_text("1", exact=True).click()

    open_view(page, "Fusion groups")
    expect(page.locator(".view")).to_contain_text("Fusion groups of experiment 1")
    for step in json.loads(RECORDING.experiments[0]["details"])["steps"]:
        expect(page.locator(".groups")).to_contain_text(f"{step['time_ms']:.4g} ms")

    open_view(page, "Cost")
    attempts = sum(call["role"] == "generator" for call in RECORDING.calls)
    expect(page.locator("tr", has_text="generator")).to_contain_text(f"scripted-replies{attempts}")


def test_any_two_kernels_are_compared(page, example):
    best, last = RECORDING.best, RECORDING.timed[-1]
    page.goto(f"{example}/{RUN}/diff?e={last['number']}&base=1")
    page.get_by_label("From").fill(str(best["number"]))
    page.keyboard.press("Enter")

    changes = f"{best['time_ms']:.4g} ms → {last['time_ms']:.4g} ms"
    expect(page.locator(".changes")).to_contain_text(changes)
    expect(page.locator(".view")).to_contain_text(json.loads(best["diagnosis"])["summary"])
    expect(page.locator(".added mark").first).to_be_visible()
    page.get_by_text("unchanged lines").first.click()
    expect(page.locator(".fold")).to_have_count(0)
    assert page.locator(".code .keyword").count() > 10
    for column, experiment in [(2, best), (4, last)]:
        lines = page.locator(f".code td:nth-child({column}):not(.absent)").all_text_contents()
        assert lines == experiment["text"].rstrip().split("\n")


def test_a_sweep_has_curves_and_a_sortable_table_and_the_skills_are_listed(page, example):
    rows = json.loads((RECORDED / "examples/sweep.json").read_text())["rows"]
    page.goto(example)
    page.get_by_role("link", name="Sweep: examples").click()
    curve = plotted(page, "vs eager")[0]["vs eager"]
    for threshold in (1, 1.5, 2, 3):
        drawn = [y for x, y in zip(curve["x"], curve["y"], strict=True) if x <= threshold][-1]
        faster = [r for r in rows.values() if r["t_ref_ms"] / r["t_new_ms"] > threshold]
        assert drawn == sum(row["changes_reference"] for row in faster) / len(rows)

    by_speedup = sorted(rows, key=lambda key: rows[key]["speedup"])
    for order in (by_speedup[::-1], by_speedup):
        page.get_by_role("button", name="vs eager").click()
        expect(page.locator("tbody td:first-child a")).to_have_text(order)

    page.get_by_role("link", name="Skills").click()
    page.locator("summary").first.click()
    expect(page.locator("details[open]")).to_contain_text("ms against")

    page.goto(f"{example}/#/run/999/trajectory")
    expect(page.locator("main")).to_contain_text("there is no run 999")


def test_the_cost_includes_the_rent_of_the_gpu(page, fake):
    rent_gpu(fake.folder / "home", 1.5, call_dollars=0.25)
    calls = 0.25 * len(RECORDING.calls)
    with served(fake) as url:
        page.goto(url)
        expect(page.locator("tr", has_text="feed_forward")).to_contain_text(f"${calls + 1.5:.2f}")
        page.goto(f"{url}/{RUN}/cost")
        expect(page.locator(".heading")).to_contain_text(f"${calls + 1.5:.2f}cost")
        expect(page.locator(".view")).to_contain_text(f"${calls:.2f}model calls$1.50GPU rent")


def test_the_theme_follows_the_system_until_it_is_chosen(page, example):
    page.emulate_media(color_scheme="dark")
    page.goto(f"{example}/{RUN}/roofline")
    assert plotted(page, "keep")[1]["paper_bgcolor"] == "#191c25"
    page.get_by_role("button", name="Light theme").click()
    expect(page.locator(".main-svg").first).to_have_css("background-color", "rgb(255, 255, 255)")
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "light")


def test_markup_stays_text_in_the_pages_and_in_their_export(page, fake):
    make_hostile(fake.folder / "home")
    with served(fake) as url:
        page.goto(f"{url}/{RUN}/trajectory")
        point_at(page, 1)
        expect(page.locator(".tip")).to_contain_text("<img src=x")
        open_view(page, "Roofline")
        plotted(page, "keep")
        page.locator(".scatterlayer .point").last.hover(force=True)
        expect(page.locator(".hovertext")).to_contain_text("<img src=x")
        with page.expect_download() as download:
            page.get_by_role("link", name="Export run").click()
        download.value.save_as(fake.folder / "run.html")
        page.get_by_role("link", name="Skills").click()
        expect(page.locator("summary").first).to_contain_text("<img src=x")

    page.goto((fake.folder / "run.html").as_uri())
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_role("link", name="feed_forward").click()
    for view in VIEWS:
        open_view(page, view)
        drawn = page.locator(".view").locator(".mark, .main-svg, .code, .groups")
        expect(drawn.first).to_be_visible()
        expect(page.locator(".inspector")).to_contain_text("</script><img src=x")
        assert page.locator("img, a[href*=owned], svg a").count() == 0
    assert page.evaluate("window.owned") is None


def test_it_follows_a_live_search(page, fake):
    with served(fake) as url:
        page.goto(url)
        expect(page.locator("main")).to_contain_text("No runs yet")
        problem = fake.problem(hold=["trial"], hold_after=1)
        search = fake.start("optimize", "--reference", problem)
        page.get_by_role("link", name="problem").click()
        expect(page.locator(".row")).to_have_count(1)
        expect(page.locator("h1")).to_contain_text("running")
        fake.let_go("trial")
        fake.finish(search)

        expect(page.locator(".heading")).to_contain_text(f"4.00{TIMES}vs eager")
        count = len(fake.json("runs", "show", "last")["experiments"])
        expect(page.locator(".row")).to_have_count(count)
        expect(page.locator(".mark")).to_have_count(count)
    expect(page.locator(".trouble")).to_contain_text("cannot be reached")


def test_an_untimed_run_says_so_and_draws_nothing(page, fake):
    fake.environment["FAKE_WORKER_NO_GPU"] = "1"
    fake.run("sweep", fake.problem(), "--out", "swept")
    with served(fake) as url:
        page.goto(f"{url}/#/sweep/1")
        expect(page.locator(".view")).to_contain_text("This sweep was not timed")
        page.locator("tbody a").click()
        said = ["was not timed"] * 4 + ["@triton.jit", "not timed apart", "No model was called"]
        for view, text in zip(VIEWS, said, strict=True):
            open_view(page, view)
            expect(page.locator(".view")).to_contain_text(text)
            assert page.locator(".js-plotly-plot, .scatter").count() == 0
            assert not re.search(rf"\d{TIMES}|\d ms", page.locator("main").inner_text())


def test_a_long_run_is_thinned_until_one_zooms_in(page, fake):
    number = make_long_run(fake.folder / "home", 3000)
    with served(fake) as url:
        page.goto(f"{url}/#/run/{number}/trajectory?e=3000")
        expect(page.locator(".row[aria-selected]")).to_be_in_viewport()
        marks = trajectory(page)[0]
        assert len(marks) < 2000 and RECORDING.best["number"] in marks
        expect(page.locator(".legend")).to_contain_text(f"{len(marks):,} of 3,000 drawn")

        box = page.locator(".scatter > svg").bounding_box()
        page.mouse.move(box["x"] + 300, box["y"] + 100)
        page.mouse.down()
        page.mouse.move(box["x"] + 320, box["y"] + 100)
        page.mouse.up()
        zoomed = sorted(trajectory(page)[0])
        assert 50 < len(zoomed) < 200 and zoomed == list(range(zoomed[0], zoomed[-1] + 1))
        page.get_by_role("button", name="Zoom out").click()
        assert trajectory(page)[0] == marks

        open_view(page, "Roofline")
        marks = marks_of(plotted(page, "keep")[0])
        assert len(marks) < 2000 and RECORDING.best["number"] in marks
