"""Writes one HTML page, and its figures as PNG and PDF, for a run, several runs or a sweep.

python -m ff_jax.report DIR [DIR ...] [--output=DIR]
"""

from absl import flags

from ff_jax.cli import command
from ff_jax.cli.console import Console
from ff_jax.report.write import write_report

FLAGS = command.shared_flags()
_OPTIONS = {
    "output": "DIR: Where to write; by default DIR/report, or ./report for several folders.",
    "x": "FIELD: With several runs: the field to draw the metric against.",
    "line": "FIELD: The field that gets a line per value. Any other that varies gets lines too.",
    "metric": "NAME: A column of summary.csv; by default the validation error, or the test error.",
}
for _name, _help in _OPTIONS.items():
    flags.DEFINE_string(_name, None, _help, FLAGS)
flags.DEFINE_bool("tensorboard", False, "Also writes TensorBoard events, in the output.", FLAGS)


def main(*folders: str) -> int:
    options = {name: getattr(FLAGS, name) for name in (*_OPTIONS, "tensorboard")}
    print(f"Wrote {write_report(*folders, monitor=Console(), **options)}")
    return 0


if __name__ == "__main__":
    command.run(main, FLAGS, __doc__, takes_paths=True)
