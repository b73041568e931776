"""The manual's own commands and examples, so that the tests run what users read."""

import re
from typing import NamedTuple

from deploy.local import REPOSITORY


class Step(NamedTuple):
    commands: str
    shown: str  # Each of its lines is part of what the commands print.


def text(page: str) -> str:
    return (REPOSITORY / page).read_text()


def first_block(page: str, heading: str, language: str = "sh") -> str:
    """The first block of code in that language after the heading."""
    section = text(page).split(f"# {heading}\n", 1)[1]
    return str(re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)[0])


def steps(page: str, heading: str = "") -> list[Step]:
    """The blocks of commands on the page, or in one of its sections."""
    section = text(page).split(f"# {heading}\n")[1].split("\n## ")[0] if heading else text(page)
    found = re.findall(r"```sh\n(.*?)```\n(?:```text\n(.*?)```)?", section, re.DOTALL)
    return [Step(*step) for step in found]
