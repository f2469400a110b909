"""Trains a grid of runs, and tabulates them over seeds.

python -m ff_jax.sweep --config=configs/ff.py --workdir=DIR --config.data.validation=10000 \\
    --vary rule.contrast.threshold=5,10 --vary seed=0,1,2
"""

from absl import flags
from tabulate import tabulate

from ff_jax.cli import command
from ff_jax.cli.console import Console
from ff_jax.cli.sweep_console import SweepConsole
from ff_jax.config.resolve import Overrides, read_tree, resolve
from ff_jax.devices.batching import use_all_cores
from ff_jax.errors import Diverged, InputError
from ff_jax.sweep import grid
from ff_jax.sweep.many import Sweep

FLAGS = command.training_flags()
flags.DEFINE_multi_string(
    "config", [], "NAME: A preset or a file. Repeat it to compare methods.", FLAGS
)
flags.DEFINE_multi_string(
    "vary", [], "FIELD=V1,V2: An axis of the grid. Tuples too: 'model.widths=(9,),(9,9)'.", FLAGS
)
flags.DEFINE_bool("dry_run", False, "Checks and lists the runs, and trains nothing.", FLAGS)
flags.DEFINE_string(
    "shard", "0/1", "I/N: Trains every Nth run from run I, counting from 0, in one folder.", FLAGS
)
flags.DEFINE_integer(
    "at_once",
    None,
    "N: The most runs side by side. Default: 1 a core, or 64 an accelerator.",
    lower_bound=1,
    flag_values=FLAGS,
)


def main(overrides: Overrides, console: Console) -> int:
    if not FLAGS.config or not FLAGS.workdir:
        raise InputError("A sweep needs --config and --workdir. See --help.")
    axes = grid.parse(FLAGS.vary)
    if both := axes.keys() & overrides.keys():
        raise InputError(f"{min(both)} is both varied and set by --config.{min(both)}. Drop one.")
    points = grid.expand(axes)
    configs = [
        resolve(base, {**overrides, **point})
        for base in map(read_tree, FLAGS.config)
        for point in points
    ]
    sweep = Sweep(
        configs, FLAGS.workdir, shard=command.parse_shard(FLAGS.shard), name_by=list(axes)
    )
    if FLAGS.dry_run:
        for folder, status in sweep.statuses.items():
            console.note(f"{status:8}  {folder.path}")
        return 0
    summary = sweep.train(console, FLAGS.at_once)
    console.close_bar()
    headers, lines = summary.table()
    console.note(f"\n{tabulate(lines, headers, disable_numparse=True)}\n")
    console.note(f"{summary.verdict}\nSummary: {sweep.path / 'summary.csv'}")
    if summary.counts["failed"] == len(summary.rows):
        raise Diverged("Every run diverged. Try a lower optimizer.learning_rate.")
    return 0


if __name__ == "__main__":
    command.run_training(main, FLAGS, __doc__, SweepConsole(), use_all_cores)
