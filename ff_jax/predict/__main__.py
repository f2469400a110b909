"""Predicts with a trained model, and reports the error if the input has labels.

python -m ff_jax.predict --model=DIR_OR_NPZ --input=PATH [--output=FILE.csv]
"""

import io
import sys
from pathlib import Path

from absl import flags

from ff_jax import files
from ff_jax.cli import command
from ff_jax.errors import InputError
from ff_jax.predict import reading, tables
from ff_jax.runs.model import load

FLAGS = command.shared_flags()
_OPTIONS = {
    "model": "PATH: A run folder, or its model.npz.",
    "input": "PATH: An image, a folder, an .npz, a table, mnist or tfds:NAME. Of several parts, "
    "it takes test, or else validation.",
    "output": "FILE: Where the CSV goes; by default to the screen.",
    "split": "NAME: Takes train, validation or test: the input's own, or as the run cut it.",
}
for _name, _help in _OPTIONS.items():
    flags.DEFINE_string(_name, None, _help, FLAGS)
flags.DEFINE_bool("resize", False, "Resizes image files to the size that the model takes.", FLAGS)


def main() -> int:
    if not FLAGS.model or not FLAGS.input:
        raise InputError("Prediction needs --model and --input. See --help.")
    output = FLAGS.output and files.local_path(FLAGS.output)
    if output and output.exists() and not (output.is_file() and _holds_predictions(output)):
        raise InputError(f"--output={output} exists, and holds no predictions. Name another file.")
    model = load(FLAGS.model)
    if model.epochs_trained < model.config.epochs:
        done = f"{model.epochs_trained:.4g} of its {model.config.epochs} epochs"
        print(f"This model has trained for only {done}.", file=sys.stderr)
    if FLAGS.split:
        given = reading.read_split(model, FLAGS.input, FLAGS.split, FLAGS.resize)
    else:
        given = reading.read_inputs(model, FLAGS.input, FLAGS.resize)
    for note in given.notes:
        print(note, file=sys.stderr)
    if not output:
        print(tables.write_predictions(model, given, sys.stdout), file=sys.stderr)
        return 0
    output.parent.mkdir(parents=True, exist_ok=True)
    with files.replacing(output.resolve()) as file:
        text = io.TextIOWrapper(file, "utf-8", "surrogateescape", newline="")
        outcome = tables.write_predictions(model, given, text)
        text.detach()
    print(f"{outcome} Wrote {output}.")
    return 0


def _holds_predictions(path: Path) -> bool:
    """Only an empty file or an earlier output may be replaced, so a slip cannot destroy data."""
    with path.open("rb") as file:
        start = file.read(20)
    return not start or start.startswith((b"row,prediction", b"file,prediction"))


if __name__ == "__main__":
    command.run(main, FLAGS, __doc__)
