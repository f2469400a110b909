"""The manual's Python examples run, its links resolve, and it names every field."""

import re
from pathlib import Path

import pytest
from helpers import ROOT, command

from ff_jax.part import REGISTRY, field_types, is_built_in

PAGES = {
    path: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}


@pytest.mark.parametrize(
    "page", sorted(p for p in PAGES if "```python" in PAGES[p]), ids=lambda p: p.name
)
def test_a_pages_examples_run_in_order(page):
    code = "\n".join(re.findall(r"```python\n(.*?)```", PAGES[page], re.DOTALL))
    Path("example.py").write_text(code, encoding="utf-8")
    assert command("example.py", module=None).strip()


def test_links_resolve():
    for page, text in PAGES.items():
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", text):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_every_field_is_documented():
    text = PAGES[ROOT / "docs/config.md"]
    for cls in filter(is_built_in, REGISTRY.values()):
        if cls.__name__ not in ("Task", "Network", "Learner"):
            for name in field_types(cls):
                assert re.search(rf"[`.]{name}[`.]", text), f"{cls.__name__}.{name}"
