"""chart.py: draws docs/performance.svg from the first two tables of docs/performance.md."""

import re
from html import escape
from pathlib import Path

PAGE = Path(__file__).resolve().parents[2] / "docs/performance.md"
WIDTH, LABELS, FIGURES, ROW = 640, 150, 90, 24


def panels(page: str) -> list[tuple[str, list[tuple[str, str, float]]]]:
    """Each table's second heading, and of each row the name, the figure and its value."""
    found = []
    for table in re.findall(r"(?m)(?:^\|.*\n)+", page)[:2]:
        heading, _, *rows = ([cell.replace("`", "").strip() for cell in line.split("|")[1:3]] for line in table.splitlines())
        found.append((heading[1], [(name, figure, float(re.sub(r"[^\d.]", "", figure))) for name, figure in rows]))
    return found


def draw(page: str) -> str:
    shapes, top = [], 0
    for title, rows in panels(page):
        top += ROW + 8
        shapes.append(f'<text x="12" y="{top - 8}" font-weight="bold">{escape(title)}</text>')
        for name, figure, value in rows:
            length = round((WIDTH - LABELS - FIGURES) * value / max(row[2] for row in rows))
            colour = "#1565c0" if name.lower().startswith("cordon") else "#9e9e9e"
            shapes.append(f'<text x="12" y="{top + 14}">{escape(name)}</text>'
                          f'<rect x="{LABELS}" y="{top}" width="{length}" height="18" fill="{colour}"/>'
                          f'<text x="{LABELS + length + 6}" y="{top + 14}">{escape(figure)}</text>')
            top += ROW
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{top + 8}" font-family="sans-serif" font-size="13">',
                      '<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>\n"])


if __name__ == "__main__":
    PAGE.with_suffix(".svg").write_text(draw(PAGE.read_text()))
