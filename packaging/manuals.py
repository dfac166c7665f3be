"""The parts of the manual pages, in scdoc, and of the sample config that come from the tables."""
import re
import textwrap
from collections import Counter
from collections.abc import Iterable

from tables import Command, Group, Option


def escape(text: str) -> str:
    """One line of running text, none of it markup."""
    return re.sub(r"[\\*_]|^[-#.|\[\]:`]", r"\\\g<0>", " ".join(text.split()))


def entry(heading: str, option: Option) -> str:
    value = f" _{escape(option.value)}_" if option.value else ""
    return f"{heading}{value}\n\t{escape(option.help)}"


def flag_entries(options: Iterable[Option]) -> list[str]:
    return [entry(", ".join(f"*{flag}*" for flag in option.flags), option) for option in options]


def shared_groups(commands: list[Command]) -> list[Group]:
    uses = Counter(group for command in commands for group in command.groups)
    return [group for group, count in uses.items() if count > 1 and group.title != "Options"]


def command_sections(commands: list[Command]) -> str:
    shared, parts = shared_groups(commands), []
    for command in commands:
        parts += [f"## {command.name}", f"*lookback {command.name}* {escape(command.synopsis)}",
                  escape(command.description)]
        for group in command.groups:
            parts += [] if group in shared else flag_entries(group.options)
        if command.streams:
            parts += flag_entries([Option("stream", "", "NAME", command.streams, ())])
        if titles := [f"*{group.title}*" for group in command.groups if group in shared]:
            parts.append(f"It also takes the options under {', '.join(titles)}.")
        parts.append("```\n{}\n```".format(command.examples.replace("\\", "\\\\")))
    return "\n\n".join(parts)


def shared_sections(commands: list[Command]) -> str:
    return "\n\n".join(part for group in shared_groups(commands)
                       for part in (f"## {group.title}", *flag_entries(group.options)))


def setting_groups(commands: list[Command]) -> list[Group]:
    record = next(command for command in commands if command.name == "record")
    return [Group("Scope and directory" if group.title == "Options" else group.title,
                  tuple(option for option in group.options if option.name != "config"))
            for group in record.groups]


def setting_sections(commands: list[Command]) -> str:
    parts = []
    for group in setting_groups(commands):
        parts.append(f"## {group.title}")
        parts += [entry(f"*{option.name}*{' =' if option.value else ''}", option)
                  for option in group.options]
    return "\n\n".join(parts)


def sample_settings(commands: list[Command]) -> str:
    parts = []
    for group in setting_groups(commands):
        parts.append(f"### {group.title}")
        for option in group.options:
            comment = textwrap.fill(option.help, 80, initial_indent="# ", subsequent_indent="# ",
                                    break_on_hyphens=False, break_long_words=False)
            value = f" = {option.default or option.value}" if option.value else ""
            parts.append(f"{comment}\n{'' if option.name == 'all' else '#'}{option.name}{value}")
    return "\n\n".join(parts)
