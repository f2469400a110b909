"""Forward-Forward against backprop, with the same net, data, augmentation and tuning budget.

python -m experiments.ff_or_backprop [--fashion=IDX_FOLDER]
"""

import itertools

from absl import flags

import ff_jax as ff
from experiments.harness import Experiment, Results, markdown
from experiments.probes import step_mib

RULES: dict[str, ff.Rule] = {
    "Forward-Forward": ff.ForwardForward(label=ff.LabelVectors(), contrast=ff.SymBa()),
    "All-label contrast": ff.LocalScores(),
    "Backprop": ff.Backprop(),
}
AUGMENTATIONS = {"MNIST": ff.Augment(shift=(-1, 1)), "Fashion-MNIST": ff.Augment(flip=True)}
RATES, TUNING_EPOCHS = (1e-3, 3e-3, 1e-2, 3e-2), 3
EPOCHS = (2, 6, 18)
DEPTHS = (2, 4, 8, 16)

experiment = Experiment("ff_or_backprop", __doc__)
FLAGS = experiment.flags
flags.DEFINE_string("fashion", "tfds:fashion_mnist", "SOURCE: Fashion-MNIST.", FLAGS)


def measure() -> Results:
    results: Results = {}
    pairs = list(itertools.product(AUGMENTATIONS, RULES))
    for data, method in pairs[2:3] if FLAGS.quick else pairs:
        base = ff.Config(
            name=f"{data}-{method.replace(' ', '-')}",
            data=ff.Data("mnist" if data == "MNIST" else FLAGS.fashion),
            augment=AUGMENTATIONS[data],
            model=ff.MLP((16, 16) if FLAGS.quick else (500, 500), normalization="rms"),
            rule=RULES[method],
            optimizer=ff.Adam(weight_decay=0.05, schedule=ff.Cosine()),
            log=ff.Log(every=max(EPOCHS)),
        )
        results[f"{data}, {method}"] = _errors_and_times(base, _best_rate(base))
        results[f"memory, {method}"] = [step_mib(RULES[method], depth) for depth in DEPTHS]
    return results


def _best_rate(base: ff.Config) -> float:
    shared = {"epochs": TUNING_EPOCHS, "data.validation": 10_000}
    configs = [ff.resolve(base, shared | {"optimizer.learning_rate": rate}) for rate in RATES]
    runs = experiment.train(configs, part=f"{base.name}-tuning")
    best = min(runs, key=lambda run: run.result.get("validation_error_percent", 100))
    return best.config.optimizer.learning_rate


def _errors_and_times(base: ff.Config, rate: float) -> Results:
    configs = [ff.resolve(base, {"epochs": n, "optimizer.learning_rate": rate}) for n in EPOCHS]
    runs = experiment.train(configs, at_once=1, part=base.name)
    return {
        "rate": rate,
        "runs": [[run.result.get("test_error_percent"), run.result.get("seconds")] for run in runs],
    }


def draw(results: Results) -> str:
    errors = [
        [*cell.split(", "), entry["rate"]]
        + [f"{error:.2f}% in {time:.0f} s" if time else "diverged" for error, time in entry["runs"]]
        for cell, entry in results.items()
        if not cell.startswith("memory")
    ]
    memory = [[rule, *results[key]] for rule in RULES if (key := f"memory, {rule}") in results]
    first = markdown(errors, ["Data", "Rule", "Rate", *(f"{n} epochs" for n in EPOCHS)])
    return f"{first}\n\n{markdown(memory, ['MiB a step', *(f'{n} layers' for n in DEPTHS)])}"


if __name__ == "__main__":
    experiment.run(measure, draw)
