"""The shape of the code base."""

import ast

from helpers import ROOT, command

# Each module or folder may import those before it, never those after.
LAYERS = [
    *("errors", "files", "part", "randomness", "kernels", "data", "nets", "optimizers", "rules"),
    *("config", "training", "devices", "plots", "runs", "cli", "sweep", "predict", "report"),
    *("__init__", "main"),
]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_one_way():
    for path in (ROOT / "ff_jax").rglob("*.py"):
        layer = path.relative_to(ROOT / "ff_jax").parts[0].removesuffix(".py")
        for name in imports(path):
            package, target, *_ = [*name.split("."), "__init__"]
            if package == "ff_jax":
                assert LAYERS.index(target) <= LAYERS.index(layer), f"{path} imports {name}"
            # A config holds modules, so it has to know one when it saves it.
            assert layer in ("nets", "config") or not name.startswith("flax.linen"), path
            assert not name.startswith("flax.nnx"), path


def test_importing_starts_no_device_and_loads_nothing_heavy():
    script = (
        "import sys, jax, ff_jax.main, ff_jax.sweep.__main__;"
        "jax.config.update('jax_num_cpu_devices', 3);"
        "print(jax.device_count('cpu'), {'matplotlib', 'tensorflow_datasets'} & set(sys.modules))"
    )
    assert command("-c", script, module=None).splitlines()[-1] == "3 set()"
