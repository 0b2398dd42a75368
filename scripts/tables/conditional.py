"""Tables 1 and 2 of the conditional CNN paper: identification, and occluded verification."""

import statistics

from tables.runs import Report, Runner, accuracy, loss, markdown, mean_of, spread

# A model's title, and the paper's accuracy on Multi-PIE and on occluded LFW.
MODELS = {
    "cnn20": ("CNN_20", "", "72.91"),
    "cnn40": ("CNN_40", "70.81", "73.90"),
    "plain": ("One branch of c-CNN", "", ""),
    "mirrored": ("One branch, with the mirror split", "", ""),
    "cluster": ("Cluster_CNN", "69.87", ""),
    "tree": ("Tree_CNN", "71.16", ""),
    "ccnn": ("c-CNN", "73.54", "75.52"),
    "forest": ("c-CNN forest", "76.89", "76.24"),
    "gated": ("Gated", "", ""),
    "oracle": ("Routed by the true view", "", ""),
}
# The rows that are not a --model with its defaults.
ONE_BRANCH = ["--model", "cnn20", "--filters", "12,24,96"]
VARIANTS = {"plain": ONE_BRANCH, "mirrored": [*ONE_BRANCH, "--mirror", "split"]}
ROWS = [
    *MODELS,
    *(f"{name}-paper" for name in MODELS if name not in ("gated", "oracle", *VARIANTS)),
]
# The same for the systems of bench/yardsticks. Each has only a figure for the tasks that it does.
YARDSTICKS = {
    "hdlbp": ("High-dimensional LBP", "", "67.99"),
    "fisher": ("Fisher Vector", "66.60", "72.68"),
    "pem": ("PEM", "", "63.76"),
    "fip20": ("FIP_20", "67.87", ""),
    "fip40": ("FIP_40", "70.90", ""),
}


def yardsticks_for(pairs: bool) -> list[str]:
    return [name for name, row in YARDSTICKS.items() if row[2 if pairs else 1]]


def costs(runs: list[Report]) -> list[str]:
    if "parameters" not in runs[0]:
        return [""] * 4
    return [
        loss(runs),
        f"{runs[0]['parameters']:,}",
        f"{runs[0]['macs_per_image'] / 1e6:.2f} M",
        f"{1000 * min(run['ms_per_image'] for run in runs):.0f}",
    ]


def score(runs: list[Report]) -> str:
    """The spread is over the seeds, or with one seed the standard error over the folds."""
    if len(runs) > 1 or "accuracy_by_fold" not in runs[0]:
        return accuracy(runs)
    if "accuracy_standard_error" not in runs[0]:
        return f"{accuracy(runs)}, one fold"
    error, folds = runs[0]["accuracy_standard_error"], len(runs[0]["accuracy_by_fold"])
    return f"{accuracy(runs)} ± {100 * error:.1f}, {folds} folds"


def remark(runs: list[Report]) -> str:
    if "accuracy_by_tree" in runs[0]:
        return "best tree " + spread((max(run["accuracy_by_tree"]) for run in runs), 100)
    if "gate_share" in runs[0]:
        on = statistics.fmean(fraction for run in runs for fraction in run["gate_share"])
        return f"{on:.0%} of filters on"
    if "leaf_view_information" not in runs[0]:
        return ""
    smallest = min(min(run["leaf_share"]) for run in runs)
    return f"NMI {mean_of(runs, 'leaf_view_information'):.2f}, smallest leaf {smallest:.0%}"


def tables(runner: Runner, names: list[str], yardsticks: Runner, for_paper: list[str]) -> list[str]:
    pairs = runner.program.name == "ccnn_verify"
    rows = {name: name.removesuffix("-paper") for name in names}
    # These go first, since they refuse many options.
    reports = yardsticks.reports({name: ["--model", name] for name in rows if name in YARDSTICKS})
    for_recipe = {"tuned": runner, "paper": runner.overridden_by(for_paper)}
    for recipe, its_runner in for_recipe.items():
        reports |= its_runner.reports(
            {
                name: [*VARIANTS.get(model, ["--model", model]), "--recipe", recipe]
                for name, model in rows.items()
                if model in MODELS and (name == model) == (recipe == "tuned")
            }
        )
    described = {name: (MODELS | YARDSTICKS)[model] for name, model in rows.items()}
    titles = {name: described[name][0] + ", paper's recipe" * (name != rows[name]) for name in rows}
    header = ["Model", "Accuracy, %", "Final loss", "Parameters", "Multiply-adds", "µs per image"]
    summary = markdown(
        f"Table {2 if pairs else 1}.",
        [*header, "Routing", "The paper"],
        [
            [titles[name], score(runs), *costs(runs), remark(runs), described[name][1 + pairs]]
            for name, runs in reports.items()
        ],
    )
    views = list([*reports.values()][-1][0].get("accuracy_by_view", []))
    by_view = [
        [titles[name]]
        + [f"{100 * mean_of([run['accuracy_by_view'] for run in runs], v):.1f}" for v in views]
        for name, runs in reports.items()
    ]
    return [summary, markdown("By view, %.", ["Model", *views], by_view)] if views else [summary]
