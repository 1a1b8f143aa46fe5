"""Builds HTML and SVG. A plain string is always escaped, so text cannot turn into markup."""

from __future__ import annotations

import html

from ..escapes import printable_lines


class Markup(str):
    """What `tag` has made, or a constant of ours."""


def escape(text: str) -> str:
    return html.escape(printable_lines(text))


def tag(name: str, *children: str, **attributes: str | float) -> Markup:
    """In an attribute's name, `class_` stands for class and `aria_label` for aria-label."""
    opening = name
    for key, value in attributes.items():
        text = escape(value) if isinstance(value, str) else f"{round(value, 1):g}"
        opening += f' {key.rstrip("_").replace("_", "-")}="{text}"'
    if name == "meta":
        return Markup(f"<{opening}>")
    content = "".join(c if isinstance(c, Markup) else escape(c) for c in children)
    return Markup(f"<{opening}>{content}</{name}>")
