"""Each preset's test error and time, beside its published figure. Runs train one at a time.

python -m experiments.presets [--presets=ff_fast,hinton] [--seeds=3] [--fashion=IDX_FOLDER]
"""

import statistics

from absl import flags

import ff_jax
from experiments.harness import Experiment, Results, markdown, mean_and_spread
from ff_jax.devices.batching import available_cores

# The published test error, and how that work's setting differs from the preset's.
PUBLISHED = {
    "ff": "2.2",
    "backprop": "about 1.4, at 4x2000 with no jitter",
    "hinton": "1.44",
    "hinton:paper": "1.36",
    "hinton:jitter": "0.64",
    "unsupervised": "1.37, at 4x2000",
    "recurrent": "1.31, at width 2000",
    "symba": "1.35 to 2.2, with the label in pixels and no dropout",
    "mono_forward": "about equal to backprop, with no jitter",
    "ff_fast": "1.0, at width 8000 with jitter and no warps",
    "ff_fast:sprint": "",
    "ff_best": "0.64 (FF, with shifts and no warps); 0.62 (a local loss)",
    "ff_best:plain": "1.31, with no dropout",
    "ff_best:shift": "0.64, at 4x2000 for 500 epochs",
    "ff_best:fashion": "10.4 (FF, with no flips); 8.54 (a local loss)",
    "conv": "0.58 (CwComp, with no warps)",
    "conv:fashion": "7.69 (CwComp, with no flips)",
    "conv_best": "0.35 (FF, in 17 layers); 0.26 (a local loss)",
    "conv_best:fashion": "6.13 (FF, in 17 layers); 4.14 (a local loss)",
    "conv_best:cifar10": "8.2",
}

experiment = Experiment("presets", __doc__)
FLAGS = experiment.flags
flags.DEFINE_list("presets", list(PUBLISHED), "A,B: Which presets. By default, all.", FLAGS)
flags.DEFINE_integer("seeds", 3, "N: How many seeds.", lower_bound=1, flag_values=FLAGS)
flags.DEFINE_string("fashion", "tfds:fashion_mnist", "SOURCE: Fashion-MNIST.", FLAGS)


def measure() -> Results:
    results = {}
    for preset in ["ff_fast"] if FLAGS.quick else FLAGS.presets:
        overrides = {"data.source": FLAGS.fashion} if preset.endswith(":fashion") else {}
        config = ff_jax.resolve(preset, overrides | ({"epochs": 1} if FLAGS.quick else {}))
        seeds = range(1 if FLAGS.quick else FLAGS.seeds)
        configs = [config.replace(seed=seed) for seed in seeds]
        runs = experiment.train(configs, at_once=1, part=config.name)
        if all(run.status == "finished" for run in runs):
            results[preset] = {
                name: [run.result[name] for run in runs]
                for name in ("test_error_percent", "seconds")
            } | {"cores": available_cores()}
    return results


def draw(results: Results) -> str:
    lines = []
    for preset, published in PUBLISHED.items():
        ours = ["not run", "", "", ""]
        if preset in results:
            errors, seconds, cores = results[preset].values()
            seeds = ", ".join(f"{error:.2f}" for error in errors)
            ours = [mean_and_spread(errors), seeds, f"{statistics.median(seconds):.0f}", cores]
        lines.append([f"`{preset}`", *ours, published])
    headers = ["Preset", "Test error %", "Seeds 0, 1, ...", "Seconds", "Cores", "Published"]
    return markdown(lines, headers)


if __name__ == "__main__":
    experiment.run(measure, draw)
