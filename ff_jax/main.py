"""Trains one model.

python -m ff_jax.main --config=configs/ff.py [--workdir=DIR] [--config.FIELD=VALUE ...]
"""

import functools
from pathlib import Path

import jax
from absl import flags

import ff_jax
from ff_jax.cli import command
from ff_jax.cli.console import Console
from ff_jax.cli.truth_table import truth_table
from ff_jax.config import sections
from ff_jax.config.resolve import Overrides
from ff_jax.devices import hosts
from ff_jax.devices.batching import use_cpu_devices
from ff_jax.devices.cards import CARDS
from ff_jax.runs.folder import RunFolder
from ff_jax.runs.preview import preview
from ff_jax.runs.verification import environment_changes
from ff_jax.training.metrics import describe

FLAGS = command.training_flags()
_text = functools.partial(flags.DEFINE_string, default=None, flag_values=FLAGS)
_switch = functools.partial(flags.DEFINE_bool, default=False, flag_values=FLAGS)
_number = functools.partial(flags.DEFINE_integer, flag_values=FLAGS)
_text("config", help="NAME: A preset, a .py file or a run's config.json. FILE.py:ARG passes ARG.")
_switch("print_config", help="Lists every field and its value, and trains nothing.")
_switch("check", help="Checks the config's rule for common faults, and keeps no run.")
_text("verify", help="DIR: Reruns a finished run elsewhere, and says whether it agrees.")
_text("compile_for", help=f"CARD: Says whether the run fits on a GPU: {', '.join(CARDS)}.")
_number("devices", 1, "N: Splits each batch over N devices. On a CPU, N are made.", 1, 256)
_text("coordinator", help="HOST:PORT: The address of process 0, in a run on several hosts.")
_number("processes", None, "N: How many processes train the run.", 1)
_number("process_id", None, "I: Which one this is. Process 0 listens, and writes.")
_text("bind", help="HOST:PORT: Where process 0 listens, if not at the coordinator's address.")


def choose_devices() -> None:
    if FLAGS.compile_for:
        jax.config.update("jax_platforms", "cpu")  # Takes no memory from a card that is in use.
    use_cpu_devices(FLAGS.devices)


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
    if FLAGS.compile_for:
        compiled = preview(config, FLAGS.compile_for, FLAGS.devices)
        console.note(str(compiled))
        return int(not compiled.fits)
    _join_hosts()
    origin = RunFolder(Path(FLAGS.config).parent)
    if FLAGS.config.endswith("config.json") and origin.holds_run:
        changes = "; ".join(environment_changes(origin)) or "nothing"
        console.note(f"What differs from the environment of {origin.path}: {changes}.")
    run = ff_jax.train(config, FLAGS.workdir, monitor=console, devices=FLAGS.devices)
    if not hosts.is_leader():
        return 0
    if config.data.source == "xor" and config.data.targets != "real":
        console.note(truth_table(run))
    console.note(f"Result: {describe(run.result)}\nFolder: {run.workdir}")
    return 0


def _join_hosts() -> None:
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


if __name__ == "__main__":
    command.run_training(main, FLAGS, __doc__, Console(), choose_devices)
