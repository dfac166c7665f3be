"""The parts of the docs, in Markdown, that come whole from the program's tables."""
import re
from collections.abc import Iterable, Sequence
from typing import Any

from manuals import setting_groups, shared_groups
from tables import Command, Group, Option

Stream = dict[str, Any]  # as names.c prints it


def escape(text: str) -> str:
    """One line of running text, none of it markup, with its flags set as code."""
    plain = re.sub(r"[\\*<\[`]", r"\\\g<0>", " ".join(text.split()))
    return re.sub(r"(?<![\w-])--[a-z][a-z-]*", r"`\g<0>`", plain)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"

    return "\n".join([line(header), "|---" * len(header) + "|", *map(line, rows)])


def flag_table(options: Iterable[Option]) -> str:
    def spell(option: Option) -> str:
        *short, long = option.flags
        return ", ".join(f"`{flag}`" for flag in (*short, f"{long} {option.value}".strip()))

    return table(["Option", "Meaning"],
                 ([spell(option), escape(option.help)] for option in options))


def link(group: Group, page: str = "") -> str:
    return f"[{group.title.lower()}]({page}#{group.title.lower().replace(' ', '-')})"


def describe_command(command: Command, shared: list[Group], settings: list[Group]) -> list[str]:
    elsewhere = {link(group): group for group in shared if group in command.groups}
    if any(option.name == "config" for option in command.options):
        elsewhere = {link(group, "settings.md"): group for group in settings
                     if set(group.options) <= set(command.options)}
    own = [option for option in command.options
           if not any(option in group.options for group in elsewhere.values())]
    return [f"## {command.name}", f"```\nlookback {command.name} {command.synopsis}\n```",
            *map(escape, command.description.split("\n\n")),
            *([flag_table(own)] if own else []),
            *([f"Its `--stream` takes {command.streams}."] if command.streams else []),
            *([f"More options: {'; '.join(elsewhere)}."] if elsewhere else []),
            f"```sh\n{command.examples}\n```"]


def command_sections(commands: list[Command]) -> str:
    settings = setting_groups(commands)
    shared = [group for group in shared_groups(commands)
              if group.title not in {setting.title for setting in settings}]
    parts = [table(["Command", "Use it to"],
                   ([f"[`{command.name}`](#{command.name})", escape(command.summary)]
                    for command in commands))]
    for command in commands:
        parts += describe_command(command, shared, settings)
    for group in shared:
        parts += [f"## {group.title}", flag_table(group.options)]
    return "\n\n".join(parts)


def setting_sections(commands: list[Command]) -> str:
    def row(option: Option) -> list[str]:
        return [f"`{option.name} = {option.value}`" if option.value else f"`{option.name}`",
                ", ".join(f"`{flag}`" for flag in option.flags), escape(option.help)]

    return "\n\n".join(f"### {group.title}\n\n"
                       + table(["Key", "Flag", "Meaning"], map(row, group.options))
                       for group in setting_groups(commands))


def stream_table(streams: list[Stream]) -> str:
    return table(["`stream`", "Each event is"],
                 ([f"[`{stream['name']}`](#{stream['name']})", escape(stream["summary"])]
                  for stream in streams))


def stored_columns(streams: list[Stream]) -> str:
    def stored_as(column: dict[str, Any]) -> str:
        if column["choices"]:
            return ", ".join(f"{number} {name}" for number, name in enumerate(column["choices"]))
        if column["target"]:
            return f"→ `{column['target']}`"
        return "number?" if column["optional"] else "number"

    columns = {column["name"]: column for stream in streams for column in stream["columns"]}
    return "\n\n".join([
        table(["Stream", "Columns"],
              ([f"`{stream['name']}`", ", ".join(column["name"] for column in stream["columns"])]
               for stream in streams)),
        table(["Column", "Meaning", "Value"],
              ([f"`{name}`", escape(column["summary"]), stored_as(column)]
               for name, column in columns.items()))])
