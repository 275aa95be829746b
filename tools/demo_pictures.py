"""Draws the demo's pictures as SVG: a living room, a kitchen, a bedroom or a street for each flat."""

from random import Random
from typing import NamedTuple

_WIDTH, _HEIGHT, _FLOOR = 600, 400, 300
_WHITE, _INK, _WOOD = "#fbf9f4", "#33363d", "#a9744a"
_LEAVES = ("#3f7d56", "#58976a", "#2f6647")


class _Palette(NamedTuple):
    wall: str
    floor: str
    furniture: str
    accent: str
    sky: str


_PALETTES = (
    _Palette("#efe6d8", "#c89b6d", "#3f6f73", "#e2a33c", "#b5dcf0"),
    _Palette("#c9d6c4", "#d8b78d", "#b8603f", "#f0d9a8", "#cbe6f2"),
    _Palette("#eed5c5", "#b98a60", "#37506e", "#d9785a", "#fbe2b8"),
    _Palette("#d3dfe8", "#cfa97e", "#d6a03d", "#3f5f7f", "#a9d3ee"),
    _Palette("#42606b", "#c2946a", "#e0cdb0", "#d98a4e", "#f7d3b0"),
    _Palette("#f3efe7", "#dcc3a0", "#70875f", "#c96f53", "#bfe0ee"),
    _Palette("#cf9172", "#a87b56", "#efe2cb", "#35564f", "#d5e9f0"),
)


def picture(number: int) -> str:
    dice, colours = Random(number), _PALETTES[number % len(_PALETTES)]
    scenes = (_living_room, _street, _kitchen, _living_room, _bedroom)
    scene = scenes[number % len(scenes)](dice, colours)
    mirror = f"matrix(-1 0 0 1 {_WIDTH} 0)" if dice.random() < 0.5 else "scale(1)"
    size = f'width="{_WIDTH}" height="{_HEIGHT}" viewBox="0 0 {_WIDTH} {_HEIGHT}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}><g transform="{mirror}">{scene}</g></svg>'


def _living_room(dice: Random, colours: _Palette) -> str:
    shapes = [
        _room(dice, colours),
        _oval(370, 356, 185, 27, _WHITE, 0.75),
        _oval(385, 322, 145, 9, _INK, 0.2),
    ]
    shapes += [_art(dice, colours, x, 78) for x in dice.choice(((345,), (305, 390)))]
    shapes += [_box(x, 300, 8, 22, _INK) for x in (272, 490)]
    shapes += [_box(268, 205, 234, 75, colours.furniture, 18), _box(268, 205, 234, 75, _INK, 18, 0.14)]
    shapes += [_box(x, 262, 112, 42, colours.furniture, 10) for x in (272, 386)]
    shapes += [_box(x, 238, 30, 66, colours.furniture, 13) for x in (250, 490)]
    shapes += [_box(290, 224, 46, 42, colours.accent, 10), _box(436, 226, 44, 40, _WHITE, 10)]
    shapes += [_line("M338 330l-9 36M422 330l9 36", _INK, 4), _oval(380, 328, 62, 10, _WOOD)]
    shapes += [_box(366, 303, 15, 24, colours.accent, 6), _line("M556 160V322m-17 0h34", _INK, 4)]
    shapes += [_oval(556, 160, 52, 52, "#fff3c9", 0.3), _shape("M539 124h34l13 44h-60z", "#fbe9bd")]
    return "".join(shapes) + _plant(dice, 48, 340, 1.1)


def _kitchen(dice: Random, colours: _Palette) -> str:
    shapes = [_room(dice, colours), _box(250, 160, 350, 62, _WHITE, 0, 0.8), _box(250, 222, 350, 94, _INK)]
    for x in range(250, _WIDTH, 70):
        shapes += [_box(x, 226, 69, 82, colours.furniture), _box(x + 22, 237, 26, 4, colours.accent, 2)]
    shapes += [_box(244, 216, 356, 10, _WOOD), _line("M470 216v-30a12 12 0 0 0-24 0v6", _INK, 4)]
    for y in (84, 132):
        shapes.append(_box(380, y, 190, 6, _WOOD))
        for x in range(392, 550, 28):
            tall, colour = dice.randint(14, 32), dice.choice((_WHITE, colours.accent, colours.furniture))
            shapes.append(_box(x, y - tall, 19, tall, colour, 4))
    shapes += [
        _box(290, 192, 44, 24, colours.accent, 5),
        _plant(dice, 550, 216, 0.45),
        _pendant(colours, 305),
    ]
    shapes += [_oval(150, 372, 105, 10, _INK, 0.15), _line("M115 290l-16 80M185 290l16 80", _INK, 5)]
    shapes += [_line("M45 262l8 60h38l4 48m-42-48l-6 48M255 262l-8 60h-38l-4 48m42-48l6 48", _WOOD, 6)]
    return (
        "".join(shapes) + _oval(150, 287, 76, 13, _WHITE) + _shape("M128 272h44q-22 26-44 0z", colours.accent)
    )


def _bedroom(dice: Random, colours: _Palette) -> str:
    shapes = [_room(dice, colours), _oval(385, 364, 200, 24, colours.accent, 0.55)]
    shapes += [_art(dice, colours, x, 62) for x in (305, 390)]
    shapes += [_box(280, 186, 210, 90, _WOOD, 14), _box(262, 340, 10, 22, _INK), _box(498, 340, 10, 22, _INK)]
    shapes += [_box(x, 220, 84, 40, _WHITE, 14) for x in (295, 391)]
    shapes += [
        _shape("M280 254h210l28 52H252z", _WHITE),
        _shape("M269 274h232l17 32v40H252v-40z", colours.furniture),
    ]
    shapes += [_box(252, 306, 266, 40, _INK, 0, 0.14), _box(358, 232, 54, 32, colours.accent, 10)]
    shapes += [_box(526, 258, 58, 54, _WHITE, 4), _oval(555, 276, 3, 3, _INK), _pendant(colours, 555)]
    return "".join(shapes) + _plant(dice, 555, 258, 0.4) + _plant(dice, 52, 345, 1)


def _street(dice: Random, colours: _Palette) -> str:
    shapes = [_box(0, 0, _WIDTH, _HEIGHT, colours.sky), _oval(dice.randint(40, 160), 48, 26, 26, "#fff6d8")]
    shapes += [
        _box(x + dice.randint(0, 90), dice.randint(14, 50), 96, 20, _WHITE, 10, 0.8) for x in (90, 400)
    ]
    for x, house in zip((-30, 190, 410), dice.sample(_PALETTES, 3), strict=True):
        storeys = 4 if x == 190 else dice.randint(3, 4)
        top = 356 - 68 * storeys
        shapes += [_shape(f"M{x} {top}l22-34h176l22 34z", dice.choice(("#a4553f", "#4b515c", "#7d4a3c")))]
        shapes += [_box(x, top, 220, 400, house.wall), _box(x, top, 220, 7, _WHITE)]
        for y in range(top + 18, 340, 68):
            for left in range(x + 20, x + 200, 50):
                glass = "#fbe3a2" if dice.random() < 0.2 else "#6f93a8"
                shapes += [_box(left - 3, y - 3, 36, 48, _WHITE, 2), _box(left, y, 30, 42, glass)]
                shapes.append(_line(f"M{left + 15} {y}v42M{left} {y + 13}h30", _WHITE, 2))
            if y < 280:
                bars = "".join(f"M{bar} {y + 30}v18" for bar in range(x + 62, x + 160, 8))
                shapes.append(_line(f"M{x + 62} {y + 30}h96m0 18h-96{bars}", _INK, 1.6))
        shapes.append(_box(x + 116, 298, 38, 70, house.accent, 6))
    shapes += [_box(0, 356, _WIDTH, 18, "#d5cfc4"), _box(0, 374, _WIDTH, 26, "#777b82")]
    for x in (dice.randint(40, 130), dice.randint(470, 560)):
        shapes.append(_box(x - 4, 280, 8, 86, "#6b4a33"))
        shapes += [
            _oval(x + dx, y, 36, 36, leaf)
            for dx, y, leaf in zip((-22, 22, 0), (274, 270, 240), _LEAVES, strict=True)
        ]
    return "".join(shapes)


def _room(dice: Random, colours: _Palette) -> str:
    """A wall and a floor, with a window and its light."""
    shapes = [_box(0, 0, _WIDTH, _FLOOR, colours.wall), _box(0, _FLOOR, _WIDTH, 100, colours.floor)]
    shapes += [_line(f"M{x} {_FLOOR}L{2 * x - 300} {_HEIGHT}", "#00000014", 2) for x in range(0, _WIDTH, 36)]
    shapes += [_box(0, _FLOOR - 10, _WIDTH, 10, _WHITE), _box(62, 50, 150, 190, colours.sky)]
    for x in range(62, 212, 30):
        tall = dice.randint(35, 95)
        shapes.append(_box(x, 240 - tall, 30, tall, "#5d7f99", 0, dice.uniform(0.25, 0.5)))
    shapes += [_oval(x, 224, 24, 17, dice.choice(_LEAVES)) for x in (88, 120, 186)]
    shapes += [_line("M62 50h150v190H62zM137 50v190M62 104h150", _WHITE, 7), _box(52, 240, 170, 8, _WHITE)]
    shapes += [_shape("M70 304h142l90 84H110z", "#fff8e040"), _line("M28 36h218", _INK, 3)]
    curtain = dice.choice((_WHITE, colours.accent))
    return "".join(shapes + [_box(x, 37, 14, 246, curtain, 6, 0.9) for x in (34, 46, 214, 226)])


def _art(dice: Random, colours: _Palette, x: int, y: int) -> str:
    frame = _box(x, y, 72, 92, _INK) + _box(x + 3, y + 3, 66, 86, _WHITE)
    sun = _oval(x + dice.randint(24, 48), y + 30, 13, 13, colours.accent)
    return frame + sun + _shape(f"M{x + 10} {y + 80}q{dice.randint(10, 42)}-62 52 0z", colours.furniture)


def _pendant(colours: _Palette, x: int) -> str:
    lamp = _oval(x, 112, 8, 8, "#ffe9a8") + _shape(f"M{x - 27} 112a27 27 0 0 1 54 0z", colours.accent)
    return _line(f"M{x} 0v90", _INK, 2) + lamp


def _plant(dice: Random, x: int, y: int, scale: float) -> str:
    leaves = "".join(
        f'<path d="M0 0q-22-62 0-{dice.randint(78, 118)}q22 50 0 78z" fill="{dice.choice(_LEAVES)}" '
        f'transform="translate(0 -30) rotate({angle})"/>'
        for angle in (-42, 42, -22, 22, 0)
    )
    pot = _shape("M-22-40h44l-6 40h-32z", dice.choice((_WHITE, "#c2714f")))
    return f'<g transform="translate({x} {y}) scale({scale})">{leaves}{pot}</g>'


def _box(x: int, y: int, width: int, height: int, fill: str, radius: int = 0, opacity: float = 1) -> str:
    place = f'x="{x}" y="{y}" width="{width}" height="{height}" rx="{radius}"'
    return f'<rect {place} fill="{fill}" opacity="{opacity:.2f}"/>'


def _oval(x: int, y: int, across: int, up: int, fill: str, opacity: float = 1) -> str:
    return f'<ellipse cx="{x}" cy="{y}" rx="{across}" ry="{up}" fill="{fill}" opacity="{opacity}"/>'


def _shape(path: str, fill: str) -> str:
    return f'<path d="{path}" fill="{fill}"/>'


def _line(path: str, colour: str, width: float) -> str:
    return f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="{width}" stroke-linecap="round"/>'
