"""The results as Markdown tables. Whatever is not finished yet is left out."""

from collections.abc import Iterable, Iterator
from typing import Any

from kinet_jax.evaluation.sections import figure, percentage

Cells = dict[str, dict[str, Any]]

LABELS = {
    "kinet": "KINet",
    "forwinv": "ForwInv",
    "in": "IN",
    "visin": "VisIN",
    "paper": "paper preset",
    "nothing": "nothing moves",
    "random": "random pushes",
    "deterministic": "deterministic graph",
    "no_contrastive": "no contrastive loss",
    "one_step_mm": "one-step error (mm)",
    "distance_mm": "final distance (mm)",
    "pushes_used": "pushes used",
}
# The paper's Table 2 for one to five objects: "distance x 10^-3", read as square metres.
_PUBLISHED = {
    "top/train": (0.24, 0.22, 0.18, 0.54, 0.86),
    "top/unseen": (0.31, 0.58, 0.21, 0.63, 1.73),
    "angled/train": (0.21, 0.21, 0.19, 0.51, 0.89),
    "angled/unseen": (0.35, 0.53, 0.20, 0.65, 1.64),
}
_OUTCOME = ("mean (mm)", "RMS (mm)", "placed", "posed")


def render(results: dict[str, Cells]) -> str:
    sections = {
        "table2": ("Table 2: rearranging one to five objects", _table2),
        "table1": ("Table 1: prediction error on held-out pushes", _table1),
        "ablations": ("Ablations", _ablations),
        "ten_objects": ("Ten objects", _trials),
        "figure2": ("Figure 2: three objects, top view", _trials),
        "futures": ("Sampled futures", _futures),
        "pictures": ("Pictures", _pictures),
        "training": ("Training time", _training),
    }
    blocks = ["# Results", "Brackets hold 95% intervals."]
    for part, (title, write) in sections.items():
        if results.get(part):
            blocks += [f"## {title}", *write(results[part])]
    return "\n\n".join(blocks) + "\n"


def _table(header: Iterable[str], rows: Iterable[Iterable[Any]]) -> str:
    header = list(header)
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def _names(key: str) -> list[str]:
    return [LABELS.get(word, word) for word in key.split("/")]


def _outcome(cell: dict[str, Any]) -> list[str]:
    distances, shares = (cell["mean_mm"], cell["rms_mm"]), (cell["placed"], cell["posed"])
    return [*map(figure, distances), *map(percentage, shares)]


def _table2(cells: Cells) -> Iterator[str]:
    rows = []
    for scene, published in _PUBLISHED.items():
        view, shapes = scene.split("/")
        for count, squared in enumerate(published, 1):
            if cell := cells.get(f"{scene}/{count}"):
                rms = 1000 * (squared / 1000) ** 0.5
                within = "yes" if cell["rms_mm"]["value"] <= rms / 2 else "no"
                trivial = [cells.get(f"{name}/{shapes}/{count}") for name in ("nothing", "random")]
                means = [f"{each['mean_mm']['value']:.0f}" if each else "" for each in trivial]
                paper = f"{rms:.1f}", f"{rms / 2:.1f}", within
                rows.append([view, shapes, count, *_outcome(cell), *paper, *means])
    size = next(iter(cells.values()))
    yield (
        f"{size['trials']} trials a cell, of at most {size['pushes']} pushes. The paper gives no "
        "unit; its figures are read as square metres."
    )
    paper_header = "paper's RMS", "half of it", "within half"
    header = ["view", "shapes", "objects", *_OUTCOME, *paper_header, "do nothing", "random pushes"]
    yield _table(header, rows)


def _table1(cells: Cells) -> Iterator[str]:
    columns = {
        "1 push": ("1", "moved_mm"),
        "5 pushes": ("5", "moved_mm"),
        "10 pushes": ("10", "moved_mm"),
        "1 push, displacement": ("1", "displacement_mm"),
        "1 push, still objects": ("1", "still_mm"),
    }
    yield (
        f"Millimetres, over objects that moved, in {next(iter(cells.values()))['episodes']} "
        "episodes. ForwInv, VisIN and IN start from the true centres; the displacement's error "
        "grants KINet and the paper preset the same."
    )
    yield _table(
        ["view", "model", *columns, "objects with a keypoint"],
        (
            [
                *_names(key),
                *(figure(cell["after_pushes"][after][kind]) for after, kind in columns.values()),
                percentage(cell["objects_seen"]) if key.endswith(("/kinet", "/paper")) else "",
            ]
            for key, cell in cells.items()
        ),
    )


def _ablations(cells: Cells) -> Iterator[str]:
    columns = {
        "full": "full model",
        "ablated": "ablated",
        "difference": "paired difference",
        "across_seeds": "the same, across training seeds",
    }
    yield "Three objects, top view. A positive difference favours the full model."
    yield _table(
        ["ablation", "figure", *columns.values()],
        (
            [*_names(f"{name}/{kind}"), *(figure(pair[column]) for column in columns)]
            for name, cell in cells.items()
            for kind, pair in cell.items()
        ),
    )


def _trials(cells: Cells) -> Iterator[str]:
    labels = LABELS | {"nothing": "do nothing"}
    yield _table(
        ["policy", "trials", "pushes", *_OUTCOME],
        (
            [labels[key.split("/")[0]], cell["trials"], cell["pushes"], *_outcome(cell)]
            for key, cell in cells.items()
            if "trials" in cell
        ),
    )
    yield from _pictures(cells)


def _futures(cells: Cells) -> Iterator[str]:
    yield _table(
        ["view", "rank correlation", "within the 90% region", "spread: error (mm), by quartile"],
        (
            [
                view,
                f"{cell['rank_correlation']:.2f}",
                percentage(cell["coverage_90"]),
                "; ".join(
                    "{spread_mm:.2f}: {error_mm:.2f}".format(**quartile)
                    for quartile in cell["by_spread_quartile"]
                ),
            ]
            for view, cell in cells.items()
            if cell
        ),
    )


def _pictures(cells: Cells) -> Iterator[str]:
    return (f"![{key}]({cell['file']})" for key, cell in cells.items() if "file" in cell)


def _training(cells: Cells) -> Iterator[str]:
    seconds = {key: cell["cpu_seconds"] for key, cell in cells.items()}
    yield _table(
        ["view", "model", "CPU-seconds"],
        (
            [*_names(key), "not measured" if spent is None else f"{spent:.0f}"]
            for key, spent in seconds.items()
        ),
    )
