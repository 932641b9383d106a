"""The block types of a document. The HTML and PDF templates draw each by its tag and add no wording of their own."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from roomtrace import Area, Swatch

type Style = Literal["plain", "bold", "muted", "warning", "code", "lead-strong", "lead-possible", "lead-none"]
type Point = tuple[float, float]


class Block(Struct, tag=str.lower):
    """The lower-case class name is the `type` tag that the templates dispatch on."""


type Content = str | Block | Sequence[Content]
"""A string is a paragraph. The elements of a sequence are stacked vertically."""


class Text(Block):
    text: str
    style: Style = "plain"
    link: str | None = None  # The anchor of a section, card or chart.


class Heading(Block):
    text: str


class Bullets(Block):
    entries: list[str]


class Tiles(Block):
    """Large numbers, each above its label."""

    entries: list[tuple[str, str]]


class Facts(Block):
    """A definition list."""

    rows: list[tuple[str, Content]]


class Table(Block):
    columns: dict[str, int]  # The width of each column in percent, by heading.
    rows: list[list[Content]]


class Row(Block):
    """Cells side by side."""

    cells: Sequence[Content]
    widths: list[int]  # In percent.


class Palette(Block):
    swatches: tuple[Swatch, ...]


class Figure(Block):
    """A picture with numbered boxes, above its palette. Without `jpeg`, an outline with `placeholder`."""

    caption: str
    jpeg: bytes | None
    aspect_ratio: float  # Width divided by height.
    boxes: Sequence[Area]
    palette: Palette
    placeholder: str = "Picture not reproduced"


class Panel(Block):
    """A call-out that is set apart from the findings: a caution, or the examiner's own work."""

    kind: Literal["caution", "examiner"]
    title: str
    body: Content


class Card(Block):
    anchor: str
    title: str
    badge: Text
    summary: Content  # In print, it stays on one page with the title and the start of `body`.
    body: Content


class SignatureLines(Block):
    statement: Content
    labels: list[str]


class Marker(Struct):
    """A ring around a feature, joined by a leader line to a number in the margin. Millimetres within the plate."""

    number: int
    point: Point
    line_end: Point  # On the ring, so that the line does not cover the feature.
    label: Point
    is_difference: bool


class Plate(Struct):
    """One side of a chart. Lengths are in millimetres."""

    heading: str
    caption: Content
    jpeg: bytes | None
    placeholder: str
    size: Point
    picture_box: tuple[float, float, float, float]  # Left, top, width and height.
    ring_radius: float
    markers: list[Marker]


class Inset(Struct):
    """Enlargements centred on one numbered point: of the evidence, then of the reference."""

    number: int
    label: str
    is_difference: bool
    jpegs: tuple[bytes | None, bytes | None]


class Chart(Block):
    """Two pictures side by side, on a landscape page of their own."""

    anchor: str
    title: str
    plates: tuple[Plate, Plate]
    insets: list[Inset]
    body: Content


class Section(Struct):
    anchor: str
    title: str
    body: Content
    precedes_contents: bool = False  # In print, the table of contents follows this section.
    starts_page: bool = False


class Document(Struct):
    title: str
    case: str  # Printed on every page, as are `banner` and `footer`.
    banner: str | None
    footer: str
    opening: Content
    sections: list[Section]
