"""The manual's examples print what it says, its links resolve, and it has a row for every field."""

import re
import subprocess
import typing
from pathlib import Path

import pytest
from helpers import ROOT, start

from ff_jax import Config
from ff_jax.part import REGISTRY, field_types, is_built_in

PAGES = {
    path: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
NNX_IMPORT = "from flax import nnx"


def examples(text):
    return re.findall(r"```python\n(.*?)```", text, re.DOTALL)


def promised(code):
    """What the comment that ends each `print` line says that it prints."""
    lines = [line for line in code.splitlines() if re.search(r"\bprint\(", line)]
    for line in lines:
        assert ")  # " in line, f"End this line with a comment that gives its output: {line}"
    return [line.partition(")  # ")[2] for line in lines]


def printed(code):
    Path("example.py").write_text(code, encoding="utf-8")
    with start("example.py", module=None, stderr=subprocess.PIPE) as process:
        output, errors = process.communicate()
    assert process.returncode == 0, errors
    return output.splitlines()


@pytest.mark.parametrize("page", [p for p in PAGES if examples(PAGES[p])], ids=lambda p: p.name)
def test_a_page_says_what_its_examples_print(page):
    assert promised("\n".join(examples(PAGES[page])))


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in PAGES if examples(PAGES[p])], ids=lambda p: p.name)
def test_a_pages_examples_print_that_when_run_in_order(page):
    code = "\n".join(each for each in examples(PAGES[page]) if NNX_IMPORT not in each)
    assert printed(code) == promised(code)


@pytest.mark.slow
def test_the_nnx_recipe():
    pytest.importorskip("flax.nnx", exc_type=ImportError)  # It fails to import on jax 0.12.2.
    (code,) = [each for text in PAGES.values() for each in examples(text) if NNX_IMPORT in each]
    assert printed(code) == promised(code)


def test_links_resolve():
    for page, text in PAGES.items():
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", text):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def choices(annotation):
    """The built-in parts that a field of that type can hold."""
    if typing.get_origin(annotation) or not isinstance(annotation, type):
        return [cls for each in typing.get_args(annotation) for cls in choices(each)]
    return [cls for cls in REGISTRY.values() if is_built_in(cls) and issubclass(cls, annotation)]


def undocumented(cls, rows, is_nested=False):
    """A field belongs in a row that names its part. A section's own may instead head a row."""
    for name, annotation in field_types(cls).items():
        named = [row for row in rows if re.search(rf"[`.]{name}[`.]", row)]
        is_shared = any(name in field_types(base) for base in cls.__mro__[1:-2])
        heads_a_row = any(re.search(rf"[`.]{name}[`.]", row.split("|")[1]) for row in named)
        is_with_part = any(f"`{cls.__name__}`" in row for row in named)
        if not (is_with_part or (is_shared and named) or (heads_a_row and not is_nested)):
            yield f"{cls.__name__}.{name}"
        for part in choices(annotation):
            yield from undocumented(part, rows, is_nested=True)


def test_every_field_has_a_row_in_its_own_section():
    _, *sections = re.split(r"^## ", PAGES[ROOT / "docs/config.md"], flags=re.MULTILINE)
    rows = {text.split("\n")[0]: re.findall(r"^\|.*", text, re.MULTILINE) for text in sections}
    top, missing = rows["Top level"], set()
    for name, annotation in field_types(Config).items():
        heading = "`optimizer`" if name == "group_optimizers" else f"`{name}`"
        if heading not in rows and not any(f"`{name}" in row.split("|")[1] for row in top):
            missing.add(name)
        for part in choices(annotation):
            missing.update(undocumented(part, rows.get(heading, top)))
    assert sorted(missing) == []
