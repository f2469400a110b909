"""One HTML page that needs no other file, with each figure also saved as PNG and PDF."""

import base64
import html
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from tabulate import tabulate

from ff_jax import files
from ff_jax.plots.style import save

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff;
       max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h1 { overflow-wrap: anywhere } h2 { font-size: 1.15rem; margin: 2.2rem 0 .2rem }
p { margin: .2rem 0 .8rem; color: #555 } img { max-width: 100% } div { overflow-x: auto }
table { border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .2rem 1.2rem .2rem 0; border-bottom: 1px solid #ddd }
"""


class Page:
    """Escapes all the text that it is given."""

    def __init__(self, title: str, folder: Path) -> None:
        self.folder = folder
        self._title = html.escape(title)
        self._body = [f"<h1>{self._title}</h1>"]

    def text(self, text: str) -> None:
        self._body.append(f"<p>{html.escape(text)}</p>")

    def table(self, heading: str, headers: Sequence[str], lines: Sequence[Sequence[Any]]) -> None:
        table = tabulate(lines, headers, tablefmt="html", disable_numparse=True)
        self._body.append(f"<h2>{html.escape(heading)}</h2><div>{table}</div>")

    def figure(self, name: str, heading: str, caption: str, figure: Figure | None) -> None:
        """None, for a figure that does not apply, adds nothing."""
        if figure is None:
            return
        save(figure, self.folder / f"{name}.png")
        figure.set_layout_engine("none")  # The PDF keeps the layout just worked out.
        save(figure, self.folder / f"{name}.pdf")
        encoded = base64.b64encode((self.folder / f"{name}.png").read_bytes()).decode()
        self._body.append(f"<h2>{html.escape(heading)}</h2>")
        self.text(caption)
        self._body.append(
            f'<img alt="{html.escape(heading)}" width="{figure.get_figwidth() * 100:.0f}" '
            f'src="data:image/png;base64,{encoded}">'
        )

    def write(self) -> Path:
        path = self.folder / "report.html"
        head = (
            '<!doctype html><html lang="en"><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f"<title>{self._title}</title><style>{_STYLE}</style>"
        )
        files.write_text(path, "\n".join([head, *self._body, "</html>\n"]))
        return path
