"""The commands and their options, as describe.c prints them."""
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# What a shell offers for a value, by the value's name in the help.
KINDS = {"FILE": "file", "OUT": "file", "PAGE": "file", "DIR": "directory", "PATH": "directory",
         "PROGRAM": "program", "PID": "pid"}


@dataclass(frozen=True)
class Option:
    name: str
    letter: str
    value: str  # its name; empty for a switch
    help: str
    choices: tuple[str, ...]

    @property
    def flags(self) -> list[str]:
        return [f"-{self.letter}", f"--{self.name}"] if self.letter else [f"--{self.name}"]

    @property
    def kind(self) -> str:
        return KINDS.get(self.value, "")

    @property
    def default(self) -> str:
        """As the help gives it, or empty."""
        stated = re.search(r"\(default ([^\s,;)]+)\)", self.help)
        return stated[1] if stated else ""


@dataclass(frozen=True)
class Group:
    title: str
    options: tuple[Option, ...]


@dataclass(frozen=True)
class Command:
    name: str
    summary: str
    synopsis: str
    description: str
    examples: str
    operands: str  # "files", "command" or empty
    streams: str  # that its --stream takes; empty where it takes all
    groups: tuple[Group, ...]

    @property
    def options(self) -> list[Option]:
        return [option for group in self.groups for option in group.options]


def read_option(fields: dict[str, Any]) -> Option:
    spelled_out = [word for word in fields["value"].split("|") if word.islower()]
    # A list of keys is checked only against a recording, so its parser takes any word.
    is_list = fields["value"].endswith(",...")
    keys = re.findall(r"(\w+), ", fields["help"].partition("or ")[0]) if is_list else []
    choices = spelled_out or fields["choices"] or keys
    return Option(fields["name"], fields["letter"], fields["value"], fields["help"],
                  tuple(dict.fromkeys(choices)))


def read_group(fields: dict[str, Any]) -> Group:
    return Group(fields["title"], tuple(map(read_option, fields["options"])))


def read_commands(path: Path) -> list[Command]:
    return [Command(**fields | {"groups": tuple(map(read_group, fields["groups"]))})
            for fields in json.loads(path.read_text())]
