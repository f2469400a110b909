"""The table of arXiv 2304.03189: the perceptron's test error by width, with and without jitter.

python -m experiments.perceptron_table [--widths=125,500,2000,8000]
"""

import statistics

from absl import flags

import ff_jax
from experiments.harness import Experiment, Results, markdown, mean_and_spread

SEEDS = {125: 5, 500: 3, 2000: 1, 8000: 1}
SHIFTS = {"no jitter": (0, 0), "jitter": (-2, 1)}
PUBLISHED = {
    "no jitter": {125: 2.6, 500: 1.9, 2000: 1.7, 8000: 1.6},
    "jitter": {125: 2.2, 500: 1.4, 2000: 1.1, 8000: 1.0},
}

experiment = Experiment("perceptron_table", __doc__)
flags.DEFINE_list(
    "widths", list(map(str, SEEDS)), "A,B: Which widths.", flag_values=experiment.flags
)


def measure() -> Results:
    quick = experiment.flags.quick
    widths = [125] if quick else [width for width in SEEDS if str(width) in experiment.flags.widths]
    cells = [
        (f"{width}, {row}", {"model.widths": (width,), "augment.shift": shift, "seed": seed})
        for width in widths
        for row, shift in SHIFTS.items()
        for seed in range(1 if quick else SEEDS[width])
    ]
    shared = {"epochs": 1} if quick else {}
    runs = experiment.train(ff_jax.resolve("ff", shared | overrides) for _, overrides in cells)
    results: Results = {}
    for (cell, _), run in zip(cells, runs, strict=True):
        results.setdefault(cell, []).append(_late_error(run))
    return {cell: errors for cell, errors in results.items() if None not in errors}


def _late_error(run: ff_jax.Run) -> float | None:
    if run.status != "finished":
        return None
    return round(statistics.fmean(row["test_error_percent"] for row in run.metrics[-50:]), 4)


def draw(results: Results) -> str:
    lines = []
    for row, by_width in PUBLISHED.items():
        for width, published in by_width.items():
            errors = results.get(f"{width}, {row}", [])
            ours = mean_and_spread(errors) if errors else "not run"
            lines.append([row, width, ours, published, ", ".join(f"{e:.2f}" for e in errors)])
    return markdown(lines, ["Training", "Width", "Test error %", "Published", "Seeds 0, 1, ..."])


if __name__ == "__main__":
    experiment.run(measure, draw)
