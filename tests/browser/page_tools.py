"""Inputs for the page, and ways to read it as a person would."""

import csv
import json
from collections import namedtuple
from xml.etree import ElementTree

SVG = "{http://www.w3.org/2000/svg}"
Box = namedtuple("Box", "left top right bottom")

# At time 2, b and c are live and fill 96 bytes, as c and d do at time 4.
ROWS = [("a", 0, 2, 16, 0), ("b", 1, 3, 64, 32), ("c", 2, 5, 32, 0), ("d", 4, 6, 64, 32)]


def write_table(folder, rows=ROWS, more=("offset",)):
    path = folder / "table.csv"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("id", "lower", "upper", "size", *more), *rows])
    return path


def write_graph(folder, *methods):
    path = folder / "graph.json"
    path.write_text(json.dumps({"arenaplan_graph": 1, "methods": methods}))
    return path


def write_plan(folder, size, offsets):
    path = folder / "plan.json"
    tensors = {name: {"arena": 0, "offset": offset} for name, offset in offsets.items()}
    plan = {"arenaplan_plan": 1, "arenas": [{"bytes": size}], "methods": [{"tensors": tensors}]}
    path.write_text(json.dumps(plan))
    return path


def settle(page):
    """Waits until what was asked for has been drawn."""
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


def rows(page):
    return page.locator("#rows [role=row]").evaluate_all(
        "(rows) => rows.map((row) => Array.from(row.children, (cell) => cell.textContent))"
    )


def names(page):
    return [row[0] for row in rows(page)]


def card(page):
    terms, values = (page.locator(f"#card {tag}").all_inner_texts() for tag in ("dt", "dd"))
    return {"name": page.locator("#card h3").text_content()} | dict(zip(terms, values, strict=True))


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def pixel(page, x, y):
    """The colour on the last panel's canvas."""
    settle(page)
    return page.locator(".surface canvas:first-child").last.evaluate(
        """(canvas, [x, y]) => {
            const copy = new OffscreenCanvas(1, 1).getContext("2d");
            copy.drawImage(canvas, -Math.round(x), -Math.round(y));
            return Array.from(copy.getImageData(0, 0, 1, 1).data);
        }""",
        [x, y],
    )


class Picture:
    """The exported SVG. Each shape that stands for something has a title."""

    def __init__(self, page, frame=None):
        with page.expect_download() as download:
            (frame or page).get_by_role("button", name="Export SVG").dispatch_event("click")
        self.root = ElementTree.parse(download.value.path()).getroot()

    def shapes(self, title):
        return [
            node
            for node in self.root.iter()
            if node is not self.root and node.findtext(f"{SVG}title", "").startswith(title)
        ]

    def boxes(self, title):
        return [box_of(node) for node in self.shapes(title)]

    def box(self, title):
        (only,) = self.boxes(title)
        return only

    @property
    def texts(self):
        return [node.text for node in self.root.iter(f"{SVG}text")]


def box_of(node):
    if "points" in node.attrib:
        numbers = [float(word) for word in node.get("points").split()]
        return Box(min(numbers[::2]), min(numbers[1::2]), max(numbers[::2]), max(numbers[1::2]))
    x, y, width, height = (float(node.get(key)) for key in ("x", "y", "width", "height"))
    return Box(x, y, x + width, y + height)
