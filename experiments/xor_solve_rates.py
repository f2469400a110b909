"""How often backprop solves XOR, by width, activation and optimiser.

python -m experiments.xor_solve_rates
"""

import itertools

import ff_jax
from experiments.harness import Experiment, Results, markdown

WIDTHS = (2, 4, 8)
ACTIVATIONS = ("elu", "relu", "leaky_relu", "tanh", "sigmoid")
OPTIMIZERS = ("SGD", "Adam")

experiment = Experiment("xor_solve_rates", __doc__)


def measure() -> Results:
    quick = experiment.flags.quick
    cells = {
        f"{activation}, {optimizer}, {width}": ff_jax.resolve(
            "xor:original",
            {
                "model.widths": (width,),
                "model.activations": (activation,),
                "rule.output_activation": activation,
                "optimizer.type": optimizer,
                "optimizer.learning_rate": 0.01,
                "log.every": 10_000,
            },
        )
        for activation, optimizer, width in itertools.product(ACTIVATIONS, OPTIMIZERS, WIDTHS)
    }
    cells = dict(list(cells.items())[:1] if quick else cells) | {"xor.py": ff_jax.resolve("xor")}
    seeds = 4 if quick else 200
    runs = experiment.train(c.replace(seed=seed) for c in cells.values() for seed in range(seeds))
    results = {}
    for i, cell in enumerate(cells):
        own = runs[i * seeds : (i + 1) * seeds]
        if all(run.status != "pending" for run in own):
            solved = sum(run.result.get("test_error_percent") == 0 for run in own)
            diverged = sum(run.status == "failed" for run in own)
            results[cell] = {"solved": solved, "diverged": diverged, "seeds": seeds}
    return results


def draw(results: Results) -> str:
    def rate(cell: str) -> str:
        if cell not in results:
            return "not run"
        solved, diverged, seeds = results[cell].values()
        return f"{solved / seeds:.1%}" + (f" ({diverged} diverged)" if diverged else "")

    lines = [
        [activation, optimizer, *(rate(f"{activation}, {optimizer}, {width}") for width in WIDTHS)]
        for activation, optimizer in itertools.product(ACTIVATIONS, OPTIMIZERS)
    ]
    table = markdown(lines, ["Activation", "Optimiser", *(f"{width} units" for width in WIDTHS)])
    return f"{table}\n\n`configs/xor.py` itself: {rate('xor.py')}."


if __name__ == "__main__":
    experiment.run(measure, draw)
