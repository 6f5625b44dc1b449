"""Writes the figures of docs/results.md, each between `<!-- NAME -->` and `<!-- end -->`."""

import re
import statistics
import textwrap
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

import groups
import scores
import suite
import tables
from groups import LEVELS, Group
from scores import Baseline
from tables import Measured, Opinion, Row

PAGE = suite.HERE.parents[1] / "docs/results.md"
BLOCK = re.compile(r"(<!-- (?!end )([a-z-]+) -->\n).*?(<!-- end -->)", re.DOTALL)

LOSS = 0.98  # smaller ones are only named
MODEST_PEAK = 1.25

Table = Mapping[str, Row]
Columns = dict[str, Callable[[list[Row]], str]]


def text(words: str) -> str:
    """Words from a table stay words."""
    return re.sub(r"([\\`*<\[\]|&])", r"\\\1", " ".join(words.split()))


def grid(head: Sequence[str], lines: Sequence[Sequence[str]]) -> str:
    rule = "|" + "---|" * len(head)
    written = ["| " + " | ".join(cells) + " |" for cells in (head, *lines)]
    return "\n".join([written[0], rule, *written[1:]]) if lines else ""


def paragraphs(*parts: str) -> str:
    def wrap(part: str) -> str:
        return textwrap.fill(part, 100, break_long_words=False, break_on_hyphens=False)

    return "\n\n".join(part if "\n" in part else wrap(part) for part in parts if part)


def names(keys: Iterable[str]) -> str:
    """As "L1#3, 7; L2#5"."""
    by_folder = defaultdict(list)
    for key in suite.in_order(keys):
        by_folder[suite.short_name(key).partition("#")[0]].append(str(suite.number_of(key)))
    return "; ".join(f"{folder}#{', '.join(numbers)}" for folder, numbers in by_folder.items())


def title(key: str) -> str:
    return text(f"{suite.short_name(key)} {key.partition('_')[2].replace('_', ' ')}")


def by_date(table: Mapping[str, Measured]) -> list[Measured]:
    return sorted(table.values(), key=lambda row: row.finished_at)


def short_commit(row: Measured) -> str:
    return text(row.commit[:7] + ("-dirty" if row.commit.endswith("-dirty") else ""))


def over(baseline: Baseline) -> Callable[[list[Row]], str]:
    def cell(rows: list[Row]) -> str:
        score = scores.score(rows, baseline)
        if score is None:
            return "not timed"
        some = f", on {score.problems}" if score.problems < len(rows) else ""
        return f"{score.geometric_mean:.2f} ({score.median:.2f}){some}"

    return cell


def correct(rows: list[Row]) -> str:
    return f"{sum(row.correct for row in rows)} of {len(rows)}"


BASELINES = {"torch.compile": scores.compiled, "eager": scores.eager, "the faster": scores.faster}
SCORES: Columns = {"Correct": correct} | {f"Over {n}": over(b) for n, b in BASELINES.items()}
PLAIN: Columns = {
    "Over torch.compile, without rewrites": lambda rows: over(scores.compiled)(
        scores.without_rewrites(rows)
    )
}
STRICT: Columns = {
    "Over torch.compile, under KernelBench's rule": lambda rows: over(scores.compiled)(
        scores.by_kernelbench(rows)
    )
}


def by_group(table: Table, shown: list[Group], columns: Columns, missing: bool = False) -> str:
    """With `missing`, a line follows for each level that has no score."""
    lines = []
    for group in shown:
        if rows := group.rows(table):
            is_total = group in (*LEVELS, groups.HELD_OUT) and any(
                part in shown for each in shown for part in each.parts
            )
            label = f"**{group.name}**" if is_total else group.name
            lines.append([label, *(cell(rows) for cell in columns.values())])
    parts = [part for group in shown for part in group.parts]
    absent = [group for group in shown if missing and group not in parts and not group.rows(table)]
    return paragraphs(grid(["", *columns], lines), *(each.why_no_score(table) for each in absent))


def headline(table: Table) -> str:
    modes = [
        f"{level.name} scores {over(scores.best_mode)(rows)} over the best of the "
        "[modes of torch.compile](evaluation.md#modes-of-torchcompile) that were timed."
        for level in LEVELS
        if (rows := level.rows(table)) and any(map(scores.best_mode, rows))
    ]
    untimed = [key for key in suite.SCORED if key in table and not table[key].t_compile_ms]
    commits = dict.fromkeys(short_commit(row) for row in by_date(table))
    return paragraphs(
        by_group(table, groups.with_parts(LEVELS), SCORES | PLAIN, missing=True),
        f"Measured with openkernel [at {', '.join(commits)}](#where-the-rows-are-from).",
        *modes,
        f"torch.compile has no time on {names(untimed)}, which count only against eager."
        if untimed
        else "",
    )


def strict(table: Table) -> str:
    rows = scores.by_kernelbench([table[key] for key in suite.SCORED if key in table])
    failing = [row.problem for row in rows if table[row.problem].correct and not row.correct]
    return paragraphs(
        by_group({row.problem: row for row in rows}, groups.with_parts(LEVELS), SCORES),
        f"Correct by our rule alone: {names(failing)}." if failing else "",
    )


def fast(table: Table) -> str:
    def shares(rows: list[Row], baseline: Baseline) -> str:
        score = scores.score(rows, baseline)
        return " / ".join(f"{share:.0%}" for share in score.fast) if score else "not timed"

    lines = [
        [level.name, rule, *(shares(judged, baseline) for baseline in BASELINES.values())]
        for level in LEVELS
        if (rows := level.rows(table))
        for rule, judged in (("Ours", rows), ("KernelBench's", scores.by_kernelbench(rows)))
    ]
    return grid(["", "Rule", *(f"Over {name}" for name in BASELINES)], lines)


def losses(table: Table, keys: list[str]) -> str:
    def ratio(row: Row) -> float:
        return scores.speedup(row, scores.faster) or scores.speedup(row, scores.eager) or 1

    def remark(row: Row) -> str:
        if not row.correct:
            return "No correct kernel"
        calls = ", ".join(dict.fromkeys(row.pytorch_calls.replace("aten.", "").split()))
        left = f"Left to PyTorch: {calls}." if calls else ""
        return text(f"{left} {row.note}")

    def figure(row: Row, baseline: Baseline) -> str:
        value = scores.speedup(row, baseline)
        return f"{value:.2f}" if value else "not timed"

    rows = sorted((table[key] for key in keys if key in table), key=ratio)
    lost = [row for row in rows if ratio(row) < LOSS or not row.correct]
    others = [row for row in rows if row not in lost]
    close = [row.problem for row in others if ratio(row) < 1]
    bare = [row.problem for row in others if not row.changes_reference]
    helped = [row.problem for row in others if row.changes_reference and row.pytorch_calls]
    lines = [
        [
            title(row.problem),
            *(figure(row, baseline) for baseline in (scores.compiled, scores.eager)),
            remark(row),
        ]
        for row in lost
    ]
    return paragraphs(
        grid(["Loss", "Over torch.compile", "Over eager", ""], lines),
        f"Behind by less than {1 - LOSS:.0%}: {names(close)}." if close else "",
        f"No correct kernel beat eager, so the result is PyTorch: {names(bare)}." if bare else "",
        f"Other plans that leave an operator to PyTorch: {names(helped)}." if helped else "",
    )


def roofline(table: Table) -> str:
    def shares(rows: list[Row], time: Baseline) -> list[float]:
        return [row.t_min_ms / ms for row in rows if row.t_min_ms and (ms := time(row))]

    def median_share(time: Baseline) -> Callable[[list[Row]], str]:
        return lambda rows: f"{statistics.median(shares(rows, time) or [0]):.0%}"

    columns: Columns = {
        "openkernel": median_share(scores.scored_ms),
        "torch.compile": median_share(scores.compiled),
        "Eager": median_share(scores.eager),
        "Ours above 100%": lambda rows: str(sum(s > 1 for s in shares(rows, scores.scored_ms))),
    }
    return by_group(table, groups.with_parts(LEVELS), columns)


def known(
    field: str, summary: Callable[[list[float]], float], form: str
) -> Callable[[list[Row]], str]:
    def cell(rows: list[Row]) -> str:
        values = [value for row in rows if (value := getattr(row, field)) is not None]
        some = f", on {len(values)}" if len(values) < len(rows) else ""
        return form.format(summary(values)) + some if values else "not recorded"

    return cell


def cost(rows: list[Row]) -> str:
    kernels = sum(map(scores.has_kernel, rows))
    return known("cost_usd", lambda costs: sum(costs) / max(kernels, 1), "${:.2f}")(rows)


EFFORT: Columns = {
    "Seconds": known("seconds", statistics.median, "{:.1f}"),
    "The longest": known("seconds", max, "{:.0f}"),
    "Seconds of a sweep": known("sweep_seconds", statistics.mean, "{:.1f}"),
    "Cost": cost,
    "Iterations": known("experiments", statistics.median, "{:g}"),
    "To convergence": known("iterations_to_convergence", statistics.median, "{:g}"),
    "The engine's memory": known("engine_peak_mb", max, "{:.0f} MB"),
}


def memory(settings: dict[str, Table]) -> str:
    lines, unweighed = [], []
    for setting, table in settings.items():
        for level in LEVELS:
            rows = level.rows(table)
            ratios = [
                row.peak_bytes / row.ref_peak_bytes
                for row in rows
                if row.peak_bytes and row.ref_peak_bytes
            ]
            if ratios and len(ratios) >= sum(row.correct for row in rows):
                modest = f"{sum(ratio <= MODEST_PEAK for ratio in ratios)} of {len(rows)}"
                figures = [f"{statistics.median(ratios):.2f}", f"{max(ratios):.2f}", modest]
                lines.append([f"{level.name}, {setting}", *figures])
            elif rows:
                unweighed.append(f"{level.name.lower()}, {setting}")
    return paragraphs(
        grid(["", "Median", "Worst", f"At most {MODEST_PEAK}"], lines),
        f"Not measured on every problem: {'; '.join(unweighed)}." if unweighed else "",
    )


def precisions(default: Table, others: Mapping[str, Table]) -> str:
    plain = {row.problem: row for row in scores.without_rewrites(list(default.values()))}
    lines, absent = [], []
    for name, table in {"The defaults": default, "Without rewrites": plain, **others}.items():
        group = Group(name, suite.PRECISION_SAMPLE)
        if rows := group.rows(table):
            lines.append([name, *(cell(rows) for cell in SCORES.values())])
        else:
            absent.append(group.why_no_score(table))
    return paragraphs(
        f"The sample has seed {suite.SAMPLE_SEED}: {names(suite.PRECISION_SAMPLE)}.",
        grid(["", *SCORES], lines),
        *absent,
    )


def held_out(first: Table, latest: Table) -> str:
    whole, columns = groups.HELD_OUT, SCORES | STRICT
    if not whole.rows(first):
        return whole.why_no_score(first)
    shown = groups.with_parts([whole])
    parts = ["Their first run:", by_group(first, shown, columns), losses(first, whole.keys)]
    if again := sum(latest[key].finished_at != first[key].finished_at for key in whole.keys):
        count = "all" if again == len(whole.keys) else again
        parts += [
            f"After {count} of them were run again. By then they were no longer unseen:",
            by_group(latest, shown, columns),
            losses(latest, whole.keys),
        ]
    return paragraphs(*parts)


def spread(pairs: list[tuple[float | None, float | None]]) -> list[str]:
    ratios = [theirs / ours for theirs, ours in pairs if theirs and ours]
    return [f"{pick(ratios):.2f}" for pick in (statistics.median, min, max)] if ratios else []


def opinions(rows: list[Opinion]) -> str:
    accepted = [row for row in rows if row.their_verdict == "correct"]
    expected = [row for row in rows if row.correct and row.passes_kernelbench]
    differing = [row for row in rows if (row in accepted) != (row in expected)]
    kernels = spread([(row.their_t_new_ms, row.t_new_ms) for row in accepted])
    eager = spread([(row.their_t_ref_ms, row.t_ref_ms) for row in rows])
    both = [
        (row.their_t_ref_ms / row.their_t_new_ms, row.t_ref_ms / row.t_new_ms)
        for row in accepted
        if row.their_t_ref_ms and row.their_t_new_ms and row.t_ref_ms and row.t_new_ms
    ]
    means = [statistics.geometric_mean(side) for side in zip(*both, strict=True)]
    fell_back = [row.problem for row in rows if row.fell_back]
    objections = Counter(each for row in rows for each in row.static_errors.split("; ") if each)
    return paragraphs(
        f"It accepts {len(accepted)} of {len(rows)}. By its rule our judge accepts "
        f"{len(expected)}, and the two agree on {len(rows) - len(differing)}.",
        grid(
            ["They differ on", "Its verdict", "Its reason"],
            [
                [suite.short_name(row.problem), text(row.their_verdict), text(row.their_feedback)]
                for row in differing
            ],
        ),
        grid(
            ["Its time over ours", "Median", "Least", "Most"],
            [[name, *cells] for name, cells in (("Kernels", kernels), ("Eager", eager)) if cells],
        ),
        f"On the {len(both)} that both timed, the speedup over eager is {means[0]:.2f} by its "
        f"clock and {means[1]:.2f} by ours."
        if both
        else "",
        f"Under it, `ModelNew` fell back to PyTorch on {names(fell_back)}." if fell_back else "",
        f"Its static checker accepts {sum(not row.static_errors for row in rows)}."
        + "".join(f' "{text(error)}": {count}.' for error, count in sorted(objections.items())),
    )


def evaluator(table: Mapping[str, Opinion]) -> str:
    group = Group("KernelBench's evaluator", suite.SAMPLE)
    rows = group.rows(table)
    networks = names(set(suite.SAMPLE) - set(suite.PRECISION_SAMPLE))
    return paragraphs(
        f"The problems are the [sample above](#other-precisions) and {networks}.",
        opinions(rows) if rows else group.why_no_score(table),
    )


def origins(named: dict[str, Mapping[str, Measured]]) -> str:
    lines = []
    for name, table in named.items():
        runs = defaultdict(list)
        for row in by_date(table):
            runs[short_commit(row), f"{row.torch}, {row.triton}"].append(row)
        for (commit, versions), rows in runs.items():
            notes = {getattr(row, "note", "") for row in rows}
            lines.append(
                [
                    f"[{name}](../bench/kernelbench/{name})",
                    str(len(rows)),
                    commit,
                    text(versions),
                    text(notes.pop()) if len(notes) == 1 else "",
                ]
            )
    return grid(["Table", "Rows", "Commit", "PyTorch, Triton", ""], lines)


def figures() -> dict[str, str]:
    files = [tables.DEFAULT, tables.CUDA, *tables.PRECISIONS.values()]
    rows = {
        name: tables.committed(name, Row)
        for name in (*files, tables.HELD_OUT_FIRST, tables.HELD_OUT)
    }
    judged = tables.committed(tables.EVALUATOR, Opinion)
    default, cuda, first = rows[tables.DEFAULT], rows[tables.CUDA], rows[tables.HELD_OUT_FIRST]
    others = {f"`--precision {name}`": rows[file] for name, file in tables.PRECISIONS.items()}
    return {
        "scores": headline(default),
        "kernelbench-rule": strict(default),
        "fast": fast(default),
        "losses": losses(default, suite.SCORED),
        "roofline": roofline(default),
        "effort": by_group(default, LEVELS, EFFORT),
        "memory": memory({"the defaults": default, "CUDA kernels alone": cuda}),
        "cuda": paragraphs(
            by_group(cuda, LEVELS, SCORES | PLAIN | STRICT), losses(cuda, suite.SCORED)
        ),
        "few-channels": by_group(default, [groups.FEW_CHANNELS], SCORES | PLAIN | STRICT),
        "precisions": precisions(default, others),
        "held-out": held_out(first, first | rows[tables.HELD_OUT]),
        "evaluator": evaluator(judged),
        "origins": origins({**rows, tables.EVALUATOR: judged}),
    }


def with_figures(page: str) -> str:
    blocks = figures()
    marked = sorted(match[2] for match in BLOCK.finditer(page))
    if marked != sorted(blocks):
        raise suite.Refusal(f"{PAGE} must mark each of these once: {', '.join(blocks)}.")
    return BLOCK.sub(lambda match: f"{match[1]}\n{blocks[match[2]]}\n\n{match[3]}", page)
