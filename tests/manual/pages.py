"""The manual's pages, and the commands, snippets and links in them."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]

_FENCED = re.compile(r"^( *)```(?P<language>\w*)\n(?P<code>.*?)^\1```$", re.MULTILINE | re.DOTALL)
_BLOCK = re.compile(_FENCED.pattern + r"|(?<=\n\n)(?P<indented>(?: {4}[^\n]*\n)+)", _FENCED.flags)
_SHELLS = (None, "", "sh", "bash", "shell", "console")


class Step(NamedTuple):
    """A line for the shell or a block of Python. `shown` is the output that the page quotes right after it."""

    language: str
    code: str
    shown: str = ""


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def steps_of(text):
    steps, end = [], 0
    for block in _BLOCK.finditer(text):
        language, code = block["language"], block["indented"] or block["code"]
        if language == "python":
            steps.append(Step("python", re.sub(f"(?m)^{block[1]}", "", code)))
        elif language in _SHELLS:
            lines = code.replace("\\\n", " ").splitlines()
            steps += [Step("shell", line.strip().removeprefix("$ ")) for line in lines if line.strip()]
        elif language == "text" and steps and not text[end : block.start()].strip():
            steps[-1] = steps[-1]._replace(shown=code)
        end = block.end()
    return steps


def commands_of(text):
    """Those that stand alone, and those within a sentence that have a flag."""
    lines = [step.code for step in steps_of(text) if step.language == "shell"]
    lines += [code for code in re.findall(r"`([^`]+)`", _FENCED.sub("", text)) if " -" in code]
    return [line for line in lines if line.startswith("manyclass ")]


def links_of(text):
    prose = re.sub(r"`[^`]*`", "", _BLOCK.sub("", text))
    return [target for target in re.findall(r"\]\(([^)\s]+)\)", prose) if not re.match(r"\w+:", target)]


def anchors_of(text):
    """As GitHub names them: a heading that comes again gets a number."""
    headings = re.findall(r"(?m)^#+ (.*)", _FENCED.sub("", text))
    slugs = [re.sub(r"[^\w -]", "", re.sub(r"\]\(.*?\)", "", each.lower())).replace(" ", "-") for each in headings]
    return {f"{slug}-{seen}" if (seen := slugs[:place].count(slug)) else slug for place, slug in enumerate(slugs)}
