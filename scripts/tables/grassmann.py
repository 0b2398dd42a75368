"""Tables 1 to 3 and Figure 5 of the Grassmann pooling paper."""

from pathlib import Path

from tables.charts import BASELINE, METHOD, Point, Series, draw
from tables.runs import Report, Runner, accuracy, loss, markdown, mean_of

# A row's title, its options, and the paper's accuracy on all of CUB with a fine-tuned VGG-16.
HEADS = {
    "fc": ("FC", "--head fc", "70.4"),
    "fbp": ("Full bilinear", "--head fbp", "84.1"),
    "cbp-rm": ("Compact, Random Maclaurin", "--head cbp-rm", "83.9"),
    "cbp-ts": ("Compact, Tensor Sketch", "--head cbp-ts", "84.0"),
    "lrbp": ("Low-rank bilinear", "--head lrbp", "84.2"),
    "ibp": ("Improved bilinear", "--head ibp", "85.8"),
    "isqrt": ("iSQRT-COV", "--head isqrt", ""),
    "gp256": ("GP-256", "--channels 256", "85.8"),
    "gp64": ("GP-64", "--channels 64", "85.4"),
    "gp256-paper": ("GP-256, paper's recipe", "--channels 256 --recipe paper", "85.8"),
    "gp64-paper": ("GP-64, paper's recipe", "--channels 64 --recipe paper", "85.4"),
}
# The same for Table 3, where the paper measures on Aircraft.
REDUCTIONS = {
    "gp512": ("512, not reduced", "--channels 512", "89.8"),
    "conv256": ("256, 1×1 convolution", "--channels 256 --reduction conv", "89.2"),
    "gp256": ("256, projection", "--channels 256", "89.8"),
    "conv128": ("128, 1×1 convolution", "--channels 128 --reduction conv", "88.5"),
    "gp128": ("128, projection", "--channels 128", "88.9"),
    "conv64": ("64, 1×1 convolution", "--channels 64 --reduction conv", "87.7"),
    "gp64": ("64, projection", "--channels 64", "88.1"),
}
ROWS = HEADS | REDUCTIONS


def megabytes(reports: list[Report]) -> float:
    return 4 * mean_of(reports, "head_parameters") / 2**20


def draw_accuracy_against_size(path: Path, heads: list[tuple[str, list[Report]]]) -> None:
    points = [Point(name, megabytes(runs), 100 * mean_of(runs, "accuracy")) for name, runs in heads]
    series = [Series(METHOD if one.title.startswith("GP") else BASELINE, [one]) for one in points]
    draw(path, {"parameters after the backbone, MiB": series}, 520, 120)


def tables(runner: Runner, names: list[str]) -> list[str]:
    options = {name: ROWS[name][1].split() for name in names}
    # One run fills the feature cache before the others start to share it.
    Runner(runner.program, runner.options, runner.folder, 1, 1).reports(
        {names[0]: options[names[0]]}
    )
    reports = runner.reports(options)
    heads = [(row, reports[name]) for name, row in HEADS.items() if name in reports]
    reductions = [(row, reports[name]) for name, row in REDUCTIONS.items() if name in reports]
    tuned = [(row[0], runs) for row, runs in heads if "--recipe" not in row[1]]
    if tuned:
        draw_accuracy_against_size(runner.folder / "accuracy_by_size.svg", tuned)
    return [
        markdown(
            "Table 1: the size of each head.",
            ["Head", "Features", "Parameters, MiB", "Multiply-adds, millions"],
            [
                [
                    title,
                    f"{runs[0]['features']:,}",
                    f"{megabytes(runs):.2f}",
                    f"{runs[0]['head_macs_per_image'] / 1e6:.1f}",
                ]
                for title, runs in tuned
            ],
        ),
        markdown(
            "Table 2: accuracy.",
            ["Head", "Accuracy, %", "Final loss", "The paper, on CUB"],
            [[title, accuracy(runs), loss(runs), paper] for (title, _, paper), runs in heads],
        ),
        markdown(
            "Table 3: the channels before Grassmann pooling.",
            ["Channels", "Accuracy, %", "Final loss", "The paper, on Aircraft"],
            [[title, accuracy(runs), loss(runs), paper] for (title, _, paper), runs in reductions],
        ),
    ]
