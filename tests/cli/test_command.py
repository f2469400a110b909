"""What the commands share, in one process."""

import sys
from pathlib import Path

import pytest
from absl import flags

import ff_jax
from ff_jax.cli import command
from ff_jax.cli.console import Console
from ff_jax.config import user_code


@pytest.fixture
def launch(monkeypatch):
    """Runs a command that does nothing, and returns its exit status and all that it was given."""
    monkeypatch.setattr(command.signals, "call_with_signals", lambda work, _: work())

    def launch(*arguments):
        own, given = command.training_flags(), {}
        flags.DEFINE_string("config", None, "NAME: What to train.", own)
        flags.DEFINE_bool("quick", False, "Hurries.", own)
        monkeypatch.setattr(sys, "argv", ["command", *arguments])
        with pytest.raises(SystemExit) as ended:
            command.run_training(
                lambda found, _: given.update(found), own, "Trains.\n", Console(), lambda: None
            )
        return ended.value.code or 0, given | own.flag_values_dict()

    return launch


def test_a_flagfile_gives_what_its_flags_give_directly(launch):
    Path("inner.txt").write_text("--config.seed=2\n")
    Path("flags.txt").write_text(
        "# Why.\n--config=ff\n--config.epochs=1\n--config.model.widths=(5, 6)\n--flagfile=inner.txt"
    )
    status, given = launch("--config.epochs=9", "--flagfile=flags.txt", "--config.seed=3")
    direct = "--config=ff", "--config.epochs=1", "--config.model.widths=(5, 6)", "--config.seed=3"
    assert (status, given) == launch(*direct)
    assert (status, given["epochs"], given["seed"]) == (0, "1", "3")


@pytest.mark.parametrize("name", ["missing.txt", "binary"])
def test_a_bad_flagfile_gets_one_line(launch, capsys, name):
    Path("binary").write_bytes(b"\xff\xfe\x80")
    assert launch(f"--flagfile={name}")[0] == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "flagfile" in line


def test_help_is_made_from_the_flags(launch, capsys):
    assert launch("--help")[0] == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[:3] == ["Trains.", "", "--config=NAME What to train."]
    assert lines[3].startswith("--config.FIELD=VALUE Changes a field")
    assert "--quick Hurries." in lines
    assert "--import=MODULE Loads a module or .py file that defines parts of your own." in lines
    assert lines[-1].startswith("Presets: backprop")


@pytest.mark.slow
def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    assert ff_jax.train("xor", "~/run").workdir == home / "run"
    assert ff_jax.verify("~/run").outcome == "identical"
    assert ff_jax.train_many(["xor"], "~/sweep")[0].workdir.parent == home / "sweep"
    assert ff_jax.write_report("~/run") == home / "run/report/report.html"
    assert ff_jax.write_report("~/run", "~/sweep", output="~/out") == home / "out/report.html"
    (home / "mine.py").write_text("VALUE = 3")
    assert user_code.import_code("~/mine.py").VALUE == 3
    assert not Path("~").exists()


@pytest.mark.parametrize(
    "use",
    [
        lambda url, _: ff_jax.train("xor", url),
        lambda url, _: ff_jax.train_many(["xor"], url),
        lambda url, _: ff_jax.verify(url),
        lambda url, _: ff_jax.write_report(url),
        lambda url, run: ff_jax.write_report(run, output=url),
        lambda url, _: user_code.import_code(f"{url}.py"),
    ],
)
def test_a_url_is_refused(use, unbroken):
    with pytest.raises(ff_jax.InputError, match="is a URL"):
        use("gs://bucket/run", unbroken.workdir)
    assert not list(Path().iterdir())
