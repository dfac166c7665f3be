"""reference.py BUILD DOCS: brings the pages under DOCS up to date with the program in BUILD.

A page asks for that with HTML comments, which readers do not see:

    <!-- generated: WHAT -->   All from here to <!-- end --> is written anew.
    <!-- names: WHAT -->       The table below has those names in its first column. The program
                               has no sentences for them, so each row's are kept. A row whose
                               names are gone is dropped, and a new name gets an empty row.
    64 MiB <!-- CONSTANT -->   The figure is that #define's.

It exits with 1 while a name lacks its sentence, or something that the program has is on no page.
"""
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import markdown
from constants import UNITS, Constants
from tables import read_commands

GENERATED = re.compile(r"^(<!-- generated: (.+?) -->\n).*?^(?=<!-- end -->)", re.M | re.S)
NAMES = re.compile(r"^(<!-- names: (.+?) -->\n.*\n(.*)\n)((?:\|.*\n)*)", re.M)
FIGURE = re.compile(rf"\d[\d,]*(?: (?:{'|'.join(UNITS.values())})\b)?"
                    r"(?=[ a-zA-Z]*<!-- ((?:\w+/)?[A-Z_]+) -->)")


def printed_json(*command: Path | str) -> Any:
    # doctor lists every feature even where it exits with 1.
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)


def stream_lists(streams: list[markdown.Stream]) -> dict[str, list[str]]:
    """Each stream's own fields, and each field's choices."""
    lists: dict[str, list[str]] = {}
    columns = {stream["name"]: [column["name"] for column in stream["columns"]]
               for stream in streams}
    for stream, names in columns.items():
        is_like_cpu = stream != "cpu" and set(columns["cpu"]) <= set(names)
        common = columns["cpu"] if is_like_cpu else ["time", "task"]
        # A waker's stack is shown inside `other`.
        lists[f"fields of {stream}"] = [name for name in names
                                        if name not in (*common, "other_stack")]
    for stream in streams:
        for column in stream["columns"]:
            # Each stream has kinds of its own.
            owner = f"{stream['name']} " if column["name"] == "kind" else ""
            if column["choices"]:
                lists[f"choices of {owner}{column['name']}"] = column["choices"]
    return lists


def names_in(row: str) -> list[str]:
    return re.findall(r"`([\w-]+)[^`]*`", row.split(" | ")[0])


class Reference:
    def __init__(self, build: Path) -> None:
        commands = read_commands(build / "packaging/tables.json")
        names = printed_json(build / "packaging/names")
        checks = printed_json(build / "lookback", "doctor", "--format", "json",
                              "--pid", str(os.getpid()))
        self.parts = {
            "commands": markdown.command_sections(commands),
            "settings": markdown.setting_sections(commands),
            "streams": markdown.stream_table(names["streams"]),
            "stored columns": markdown.stored_columns(names["streams"]),
        }
        self.lists: dict[str, list[str]] = names["lists"] | stream_lists(names["streams"])
        self.lists["features"] = [check["feature"] for check in checks]
        self.constants = Constants(Path(__file__).parent.parent / "src")
        self.used: set[str] = set()
        self.complaints: list[str] = []

    def generate(self, block: re.Match[str]) -> str:
        self.used.add(block[2])
        return f"{block[1]}{self.parts[block[2]]}\n"

    def match_names(self, table: re.Match[str]) -> str:
        head, what, rule, body = table.groups()
        self.used.add(what)
        names = self.lists[what]
        rows = [row for row in body.splitlines() if set(names_in(row)) & set(names)]
        listed = [name for row in rows for name in names_in(row)]
        rows += [f"| `{name}` |" + " |" * (rule.count("|") - 2)
                 for name in names if name not in listed]
        self.complaints += [f"{what}: the program has no {name}"
                            for name in listed if name not in names]
        self.complaints += [f"{what}: {names_in(row)[0]} lacks its sentence"
                            for row in rows if not row.split(" | ")[1].strip("| ")]
        return head + "".join(row + "\n" for row in rows)

    def update(self, page: Path) -> None:
        old = page.read_text()
        new = NAMES.sub(self.match_names, GENERATED.sub(self.generate, old))
        new = FIGURE.sub(lambda figure: self.constants.show(figure[1]), new)
        if new != old:
            page.write_text(new)


def main(build: str, docs: str) -> str | None:
    reference = Reference(Path(build))
    for page in sorted(Path(docs).rglob("*.md")):
        try:
            reference.update(page)
        except KeyError as what:
            reference.complaints.append(f"{page}: the program has no {what}")
        except ValueError as error:
            reference.complaints.append(f"{page}: {error}")
    unused = sorted({*reference.parts, *reference.lists} - reference.used)
    return "\n".join(reference.complaints + [f"no page has the {what}" for what in unused]) or None


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
