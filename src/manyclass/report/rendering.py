"""From a template and its data to one file that needs nothing else.

Users' text reaches the page in two ways only: through the template, which escapes it, and as JSON, which the script
puts into text nodes. The page's policy lets no other script run, and nothing be fetched. The scripts are plain
JavaScript, joined in the order listed here, with no build step. They are formatted by Prettier, 120 columns wide.
"""

import base64
import hashlib
import json
import re
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from manyclass.data.table import format_cell
from manyclass.decision.estimate import expectation
from manyclass.utils.errors import counted

_MATRIX_SCRIPTS = ("view", "axes", "matrix", "gestures", "panel", "explorer")
_SECTION_SCRIPTS = ("charts", "table", "curves", "classes", "confidence", "search", "commands")
_SCRIPTS = ("elements", "navigation", "folding", *_MATRIX_SCRIPTS, *_SECTION_SCRIPTS, "page")


def percent(fraction: float, digits: int = 1) -> str:
    """Format a fraction, without showing nearly all as all, or a little as none."""
    step = 10.0 ** -(digits + 2)
    if 0 < fraction < step / 2:
        return f"<{step:.{digits}%}"
    return f">{1 - step:.{digits}%}" if 1 - step / 2 <= fraction < 1 else f"{fraction:.{digits}%}"


def breakable(name: str) -> Markup:
    """A name that a line may break within, after each underscore or slash."""
    return Markup("<wbr>").join(re.split(r"(?<=[_/])(?=.)", name))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": percent,
        "breakable": breakable,
        "counted": counted,
        "spelled": format_cell,
        "amount": lambda weight: f"{weight:,.0f}" if weight >= 100 or weight == int(weight) else f"{weight:.3g}",
        "points": lambda fraction: f"{100 * fraction:+.2f}".replace("-", "−"),
    }
    assets = files(__package__) / "assets"
    script = "\n".join((assets / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    environment.globals |= {
        "expectation": expectation,
        "style": Markup((assets / "page.css").read_text("utf-8")),
        "script": Markup(script),
        "script_digest": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    return environment


def as_json(data: object) -> str:
    """JSON with no "<" in it, so that nothing in the data can end its element."""
    return json.dumps(data, ensure_ascii=False, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c")


def render(template: str, title: str, source: str, data: dict[str, Any], **context: object) -> str:
    """Fill a template. `data` is for the page's script, and `context` for the template."""
    page = (
        _environment().get_template(template).render(title=title, source=source, data=Markup(as_json(data)), **context)
    )
    return page.encode(errors="replace").decode()
