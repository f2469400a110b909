"""The manual's examples print what it says, its links resolve, and it has a row for every field."""

import re
import subprocess
import typing
from pathlib import Path

import pytest
from helpers import ROOT, start

from ff_jax import Augment, Config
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


def rows_of(section):
    """Each row of its tables, as the parts that the table is headed by, and the row's cells."""
    tables = [table.splitlines() for table in re.findall(r"(?:^\|.*\n)+", section, re.MULTILINE)]
    return [
        (re.findall(r"`(\w+)`", header), row.split("|")[1:])
        for header, _, *rows in tables
        for row in rows
    ]


def undocumented(cls, rows, is_nested=False):
    """A field heads a row of its part's table, or shares a row with its part's name."""
    for name, annotation in field_types(cls).items():
        is_shared = any(name in field_types(base) for base in cls.__mro__[1:-2])
        places = [
            cells
            if is_shared or f"`{cls.__name__}`" in "".join(cells)
            else cells[:1] * (cls.__name__ in owners if owners else not is_nested)
            for owners, cells in rows
        ]
        if not any(f"`{name}`" in cell for cells in places for cell in cells):
            yield f"{cls.__name__}.{name}"
        for part in choices(annotation):
            yield from undocumented(part, rows, is_nested=True)


def test_every_field_has_a_row_in_its_own_section():
    _, *sections = re.split(r"^## ", PAGES[ROOT / "docs/config.md"], flags=re.MULTILINE)
    rows = {text.split("\n")[0].strip("`"): rows_of(text) for text in sections}
    missing = []
    for name, annotation in field_types(Config).items():
        if not any(f"`{name}`" in cells[0] for _, cells in rows["Top level"]):
            missing.append(name)
        for part in choices(annotation):
            missing += undocumented(part, rows["optimizer" if name == "group_optimizers" else name])
    assert missing == []


def test_a_row_of_another_part_documents_no_field():
    rows = rows_of(
        "| `Warp` field |\n| --- |\n| `shift` |\n\n| Field |\n| --- |\n| `grid` | `wrap` |\n"
    )
    missing = set(undocumented(Augment, rows))
    assert {"Augment.shift", "Augment.wrap", "Warp.grid"} <= missing
    assert "Warp.shift" not in missing
