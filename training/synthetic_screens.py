"""Synthetic screens: chats, adverts, documents and icons, with a photograph in them or without."""

import string

from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont, ImageOps

from roomtrace import Area
from roomtrace.evaluation import augmentation

Colour = tuple[int, ...]


def draw_screenshot(photograph: Image.Image | None, rng: Generator) -> tuple[Image.Image, Area]:
    """Return a chat or an advert, and the area of `photograph` in it. Most are compressed, as shared copies are."""
    layout = (_draw_chat, _draw_chat, _draw_advert, _draw_web_page)[rng.integers(4)]
    screen = layout(photograph, rng)
    return _compress_sometimes(screen.image, rng), screen.area


def draw_document(rng: Generator) -> Image.Image:
    """Return a page of random text."""
    page = _Screen((420, 594), rng, is_dark=False)
    margin, y = int(rng.integers(20, 60)), int(rng.integers(20, 80))
    for _ in range(rng.integers(2, 9)):
        y = page.draw_text(margin, y, 420 - 2 * margin, int(rng.integers(1, 8))) + page.line_height
    return _compress_sometimes(page.image, rng)


def draw_graphic(rng: Generator) -> Image.Image:
    """Return an icon, or part of a document or of a screen without a photograph."""
    choice = rng.random()
    if choice < 0.3:
        return _draw_icon(rng)
    page = draw_document(rng) if choice < 0.55 else draw_screenshot(None, rng)[0]
    width, height = (rng.uniform(0.5, 1.5, 2).clip(0, 1) * page.size).tolist()
    return page.crop((0, 0, width, height))


def _draw_icon(rng: Generator) -> Image.Image:
    """Return up to three flat shapes on a flat background."""
    side = int(rng.integers(32, 256))
    background, *colours = map(tuple, rng.integers(-80, 336, (4, 3)).clip(0, 255).tolist())
    icon = Image.new("RGB", (side, side), background)
    for colour in colours[: rng.integers(4)]:
        circle = *(rng.uniform(0.3, 0.7, 2) * side), rng.uniform(0.1, 0.45) * side
        ImageDraw.Draw(icon).regular_polygon(circle, int(rng.choice([3, 4, 5, 40])), int(rng.integers(90)), colour)
    return icon


class _Screen:
    def __init__(self, size: tuple[int, int], rng: Generator, is_dark: bool) -> None:
        self.rng = rng
        self.background = _sample_tinted_grey(20 if is_dark else 250, rng)
        self.card_colour = _sample_tinted_grey(48 if is_dark else 230, rng)
        self.text_colour = _sample_tinted_grey(225 if is_dark else 30, rng)
        self.image = Image.new("RGB", size, self.background)
        self.draw = ImageDraw.Draw(self.image)
        self.line_height = int(rng.integers(15, 24))
        self.font = ImageFont.load_default(self.line_height * 0.72)
        self.area: Area = (0.0, 0.0, 0.0, 0.0)

    def draw_text(self, x: int, y: int, width: int, line_count: int) -> int:
        """Draw `line_count` lines of random words, and return the y coordinate below them."""
        for index in range(line_count):
            letter_count = int(
                width / self.line_height * 2.4 * self.rng.uniform(0.3 if index == line_count - 1 else 0.85, 1)
            )
            words = "".join(self.rng.choice(list(string.ascii_lowercase + " " * 5), letter_count))
            self.draw.text((x, y + index * self.line_height), words, self.text_colour, self.font)
        return y + line_count * self.line_height

    def paste_photograph(self, photograph: Image.Image, x: int, y: int, width: int) -> int:
        """Paste `photograph`, perhaps with round corners, and return the y coordinate below it."""
        height = _compute_height(photograph, width)
        outline = Image.new("L", (width, height))
        ImageDraw.Draw(outline).rounded_rectangle((0, 0, width, height), int(self.rng.choice([0, 6, 14])), 255)
        self.image.paste(ImageOps.fit(photograph, outline.size), (x, y), outline)
        screen_width, screen_height = self.image.size
        self.area = x / screen_width, y / screen_height, (x + width) / screen_width, (y + height) / screen_height
        return y + height

    def draw_bars(self) -> None:
        """Draw a title bar with an avatar, and a bar with an input field."""
        width, height = self.image.size
        colour = _sample_accent_colour(self.rng) if self.rng.random() < 0.5 else self.card_colour
        self.draw.rectangle((0, 0, width, 70), colour)
        self.draw.ellipse((30, 30, 62, 62), _sample_accent_colour(self.rng))
        self.draw_text(10, 3, 50, 1)
        self.draw_text(74, 36, 180, 1)
        self.draw.rectangle((0, height - 50, width, height), self.card_colour)
        self.draw.rounded_rectangle((12, height - 42, width - 56, height - 8), 16, self.background)
        self.draw.ellipse((width - 44, height - 42, width - 10, height - 8), _sample_accent_colour(self.rng))


def _draw_chat(photograph: Image.Image | None, rng: Generator) -> _Screen:
    screen = _Screen((390, 844), rng, is_dark=rng.random() < 0.5)
    if rng.random() < 0.3:  # Wallpaper with faint doodles.
        for x, y, size in rng.integers((0, 0, 6), (390, 844, 24), (400, 3)).tolist():
            screen.draw.ellipse((x, y, x + size, y + size), outline=screen.card_colour)
    own_colour, y, photograph_index = _sample_accent_colour(rng), 80, rng.integers(4)
    for message_index in range(int(rng.integers(4, 14))):
        attachment = photograph if message_index == photograph_index else None
        width = int(rng.integers(210, 300) if attachment else rng.integers(90, 290))
        x, colour = (12, screen.card_colour) if rng.random() < 0.5 else (378 - width, own_colour)
        line_count, padding = int(rng.integers(0 if attachment else 1, 4)), int(rng.choice([0, 4]))
        text_top = y + (_compute_height(attachment, width - 2 * padding) + padding if attachment else 0)
        end = text_top + (line_count * screen.line_height + 14 if line_count else padding)
        screen.draw.rounded_rectangle((x, y, x + width - 1, end - 1), 12, colour)
        if attachment:
            screen.paste_photograph(attachment, x + padding, y + padding, width - 2 * padding)
        screen.draw_text(x + 10, text_top + 6, width - 20, line_count)
        y = end + int(rng.integers(4, 16))
    screen.draw_bars()
    return screen


def _draw_advert(photograph: Image.Image | None, rng: Generator) -> _Screen:
    screen = _Screen((390, 844), rng, is_dark=rng.random() < 0.4)
    margin = int(rng.choice([0, 12, 24]))
    y = screen.draw_text(16, 80, 358, int(rng.integers(0, 5))) + 8
    if photograph:
        y = screen.paste_photograph(photograph, margin, y, 390 - 2 * margin)
    y = screen.draw_text(16, y + 10, 358, int(rng.integers(2, 12))) + 12
    screen.draw.rounded_rectangle((16, y, int(rng.integers(150, 374)), y + 40), 8, _sample_accent_colour(rng))
    screen.draw_text(16, y + 56, 358, int(rng.integers(0, 12)))
    screen.draw_bars()
    return screen


def _draw_web_page(photograph: Image.Image | None, rng: Generator) -> _Screen:
    screen = _Screen((1024, 680), rng, is_dark=rng.random() < 0.3)
    x, width = int(rng.integers(30, 220)), int(rng.integers(300, 460))
    screen.draw.rectangle((0, 0, x - 20, 680), screen.card_colour)
    y = screen.draw_text(x, 84, 600, int(rng.integers(1, 3))) + 8
    screen.draw_text(x + width + 24, y, 980 - x - width, int(rng.integers(3, 20)))
    if photograph:
        y = screen.paste_photograph(photograph, x, y, width)
    screen.draw_text(x, y + 12, width, int(rng.integers(0, 8)))
    screen.draw_bars()
    return screen


def _compute_height(photograph: Image.Image, width: int) -> int:
    return min(round(width * photograph.height / photograph.width), 400)


def _sample_tinted_grey(grey: int, rng: Generator) -> Colour:
    return tuple((grey + rng.integers(-12, 13) + rng.integers(-4, 5, 3)).clip(0, 255).tolist())


def _sample_accent_colour(rng: Generator) -> Colour:
    return tuple(rng.integers(30, 230, 3).tolist())


def _compress_sometimes(image: Image.Image, rng: Generator) -> Image.Image:
    return image if rng.random() < 0.3 else augmentation.apply_jpeg_compression(image, int(rng.integers(40, 95)))
