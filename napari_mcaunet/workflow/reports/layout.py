"""Lay a document out as one self-contained HTML page, or as an A4 PDF."""

import base64
import io
import textwrap
from pathlib import Path

import jinja2
import matplotlib
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from napari_mcaunet.workflow.reports.document import DISCLAIMER, Document

_WIDTH, _HEIGHT, _MARGIN = 8.27, 11.69, 0.7
_INNER = _WIDTH - 2 * _MARGIN


def _png(figure: Figure) -> bytes:
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=150)
    return buffer.getvalue()


def write_html(path: Path, document: Document) -> None:
    template = jinja2.Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"), autoescape=True)

    def embed(figure: Figure) -> str:
        return "data:image/png;base64," + base64.b64encode(_png(figure)).decode()

    path.write_text(template.render(document=document, disclaimer=DISCLAIMER, embed=embed), encoding="utf-8")


class _Pages:
    """A cursor that runs down pages. Lengths are inches."""

    def __init__(self) -> None:
        self.pages: list[Figure] = []
        self._y = _HEIGHT

    def room(self, height: float) -> None:
        if self._y + height > _HEIGHT - _MARGIN:
            self.pages.append(Figure((_WIDTH, _HEIGHT)))
            self.pages[-1].text(
                _MARGIN / _WIDTH, 0.035, f"{DISCLAIMER}   Page {len(self.pages)}", size=7, color="#59636e"
            )
            self._y = _MARGIN

    def _put(self, x: float, text: str, **style: object) -> None:
        self.pages[-1].text(x / _WIDTH, 1 - self._y / _HEIGHT, text, va="top", **style)  # type: ignore[arg-type]

    def text(self, text: str, size: float = 9, before: float = 0.03, **style: object) -> None:
        self._y += before
        for line in textwrap.wrap(text, int(880 / size)):
            self.room(size / 50)
            self._put(_MARGIN, line, size=size, **style)
            self._y += size / 50

    def table(self, rows: list[list[str]]) -> None:
        step = (_INNER - 1.9) / max(len(rows[0]) - 1, 1)
        for number, (first, *cells) in enumerate(rows):
            wrapped = [textwrap.fill(first, 32), *(textwrap.fill(cell, int(step * 13.5)) for cell in cells)]
            height = 0.125 * max(cell.count("\n") + 1 for cell in wrapped) + 0.03
            self.room(height)
            for at, cell in enumerate(wrapped):
                x = _MARGIN + (1.9 + at * step if at else 0)
                self._put(x, cell, size=7.5, ha="right" if at else "left", weight="normal" if number else "bold")
            self._y += height + 0.04
            y = 1 - (self._y - 0.04) / _HEIGHT
            self.pages[-1].add_artist(Line2D([_MARGIN / _WIDTH, 1 - _MARGIN / _WIDTH], [y, y], lw=0.4, color="#c8ced4"))

    def figure(self, figure: Figure) -> None:
        height = _INNER * figure.get_figheight() / figure.get_figwidth()
        self._y += height
        axes = self.pages[-1].add_axes((_MARGIN / _WIDTH, 1 - self._y / _HEIGHT, _INNER / _WIDTH, height / _HEIGHT))
        axes.imshow(Image.open(io.BytesIO(_png(figure))), interpolation="none")
        axes.set_axis_off()


def write_pdf(path: Path, document: Document) -> None:
    pages = _Pages()
    pages.text(document.title, 15, weight="bold")
    pages.text(document.status, 10, weight="bold", color="#00694c" if document.sound else "#a84400")
    for name, value in document.facts.items():
        pages.text(f"{name}: {value}", before=0)
    for section in document.sections:
        figure = section.figure
        pages.room(0.6 + (_INNER * figure.get_figheight() / figure.get_figwidth() if figure else 0.3))
        pages.text(section.title, 11, 0.15, weight="bold")
        if figure:
            pages.figure(figure)
        if section.table:
            pages.table(section.table)
        for line in section.text:
            pages.text(line)
    with matplotlib.rc_context({"pdf.fonttype": 42}), PdfPages(path, metadata={"Title": document.title}) as file:
        for page in pages.pages:
            file.savefig(page)
