"""Self-contained HTML pages."""

import base64
import html
import io

from matplotlib.figure import Figure

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 68rem; margin: 2rem auto; padding: 0 1rem; }
h2 { margin-top: 2.5rem; font-size: 1.2rem; }
table { display: block; overflow-x: auto; border-collapse: collapse; }
th, td { padding: .15rem .6rem; white-space: nowrap; font-variant-numeric: tabular-nums; }
th { text-align: left; }
tr:has(td:first-child:not(:empty)) { border-top: 1px solid #aaa; }
img { max-width: min(100%, 46rem); }
"""


def render_page(title: str, body: str, extra_style: str = "") -> str:
    """Return an HTML document. `title` is text, `body` is HTML and `extra_style` is CSS."""
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    head += f"<title>{html.escape(title)}</title><style>{STYLE}{extra_style}</style>"
    return f'<!doctype html><html lang="en">{head}\n{body}</html>\n'


def to_data_url(figure: Figure) -> str:
    """Return `figure` as a PNG in a data URL."""
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=130)
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
