"""Trains one model.

python -m ff_jax.main --config=configs/ff.py [--workdir=DIR] [--config.FIELD=VALUE ...]

--config=NAME         A preset, a .py file or a run's config.json. FILE.py:ARG passes an argument.
--config.FIELD=VALUE  Changes a field, such as --config.epochs=5, --config.seed=1,
                      --config.model.widths='(500,)' or --config.optimizer.learning_rate=1e-3.
--workdir=DIR         The run folder; by default a new one under runs/. The same command resumes.
--print_config        Lists every field and its value, and trains nothing.
--check               Checks the config's rule for common faults, and keeps no run.
--verify=DIR          Reruns a finished run in a scratch folder, and says whether it agrees.
--import=MODULE       Loads a module or .py file that defines parts of your own.
--devices=N           Splits each batch over N devices of this host. On a CPU, N are made.
--coordinator=HOST:PORT --processes=N --process_id=I [--bind=HOST:PORT]
                      Trains with N processes. Process 0 listens at that address, and writes.
"""

from pathlib import Path

from absl import flags

import ff_jax
from ff_jax.cli import command
from ff_jax.cli.console import Console
from ff_jax.config import sections
from ff_jax.config.resolve import Overrides
from ff_jax.devices import hosts
from ff_jax.devices.batching import use_cpu_devices
from ff_jax.runs.folder import RunFolder
from ff_jax.runs.verification import environment_changes
from ff_jax.training.metrics import describe

FLAGS = command.training_flags()
flags.DEFINE_string("config", None, "What to train.", flag_values=FLAGS)
flags.DEFINE_string("verify", None, "A run to reproduce.", flag_values=FLAGS)
flags.DEFINE_bool("check", False, "Check the rule.", flag_values=FLAGS)
flags.DEFINE_bool("print_config", False, "List the fields.", flag_values=FLAGS)
flags.DEFINE_integer("devices", 1, "Per host.", lower_bound=1, upper_bound=256, flag_values=FLAGS)
flags.DEFINE_string("coordinator", None, "Process 0's address.", flag_values=FLAGS)
flags.DEFINE_string("bind", None, "Where process 0 listens.", flag_values=FLAGS)
flags.DEFINE_integer("processes", None, "How many.", lower_bound=1, flag_values=FLAGS)
flags.DEFINE_integer("process_id", None, "Which this is.", flag_values=FLAGS)


def main(overrides: Overrides, console: Console) -> int:
    if FLAGS.verify:
        return _verify(overrides, console)
    if not FLAGS.config:
        raise ff_jax.InputError("No config is given. Try --config=ff, or --help.")
    config = ff_jax.resolve(FLAGS.config, overrides)
    if FLAGS.print_config:
        for path, value in sections.flatten(sections.to_tree(config)).items():
            console.note(f"{path}={value}")
        return 0
    if FLAGS.check:
        checks = ff_jax.check_rule(config)
        console.note("\n".join(f"{'ok    ' if ok else 'FAILED'} {name}" for name, ok in checks))
        return int(not all(check.passed for check in checks))
    _claim_devices()
    origin = RunFolder(Path(FLAGS.config).parent)
    if FLAGS.config.endswith("config.json") and origin.holds_run:
        changes = "; ".join(environment_changes(origin)) or "nothing"
        console.note(f"What differs from the environment of {origin.path}: {changes}.")
    run = ff_jax.train(config, FLAGS.workdir, monitor=console, devices=FLAGS.devices)
    if not hosts.is_leader():
        return 0
    if config.data.source == "xor" and config.data.targets != "real":
        _show_truth_table(run, console)
    console.note(f"Result: {describe(run.result)}\nFolder: {run.workdir}")
    return 0


def _claim_devices() -> None:
    use_cpu_devices(FLAGS.devices)
    group = FLAGS.coordinator, FLAGS.processes, FLAGS.process_id
    if None not in group:
        ff_jax.join_hosts(*group, FLAGS.bind)
    elif any(value is not None for value in (*group, FLAGS.bind)):
        raise ff_jax.InputError(
            "Several hosts need --coordinator, --processes and --process_id. Give all three."
        )


def _verify(overrides: Overrides, console: Console) -> int:
    if FLAGS.config or FLAGS.workdir or overrides.keys() - {"data.source"}:
        raise ff_jax.InputError("--verify takes only --import and --config.data.source.")
    try:
        verdict = ff_jax.verify(FLAGS.verify, source=overrides.get("data.source"), monitor=console)
    finally:
        console.workdir = None  # The scratch folder is gone, so there is nothing to resume.
    console.note(f"Verdict: {verdict.outcome}. {verdict.detail}")
    return int(verdict.outcome == "different")


def _show_truth_table(run: ff_jax.Run, console: Console) -> None:
    inputs, targets = ff_jax.load_dataset(run.config).test
    outputs, rounded = run.model.scores(inputs)[:, -1], run.model.predict(inputs)
    for pair, target, output in zip(inputs, targets, outputs, strict=True):
        console.note(f"{pair[0]:.0f} xor {pair[1]:.0f} = {target}: output {output:7.4f}")
    console.note(f"Rounded predictions: {rounded.tolist()}")


if __name__ == "__main__":
    command.run_training(main, FLAGS, __doc__, Console())
