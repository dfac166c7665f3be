"""The parts of the shells' completions that come from the tables."""
import re
from shlex import quote

from tables import Command, Option

BASH_OPERANDS = {"files": ":file", "command": ":command", "": ""}
ZSH_ACTIONS = {"file": "_files", "directory": "_files -/", "program": "_absolute_command_paths",
               "pid": "_pids", "": " "}
ZSH_OPERANDS = {"files": "'*:file:_files'", "command": "'(-)*::command:_normal'"}
FISH_VALUES = {"file": "-r -F", "directory": "-x -a '(__fish_complete_directories)'",
               "program": "-r -F", "pid": "-x -a '(__fish_complete_pids)'", "": "-x"}


def brief(option: Option) -> str:
    """Enough of the help for one line of a menu."""
    return re.split(r"; | \((?:default|\d)", option.help)[0]


def bash(commands: list[Command]) -> str:
    names = " ".join(command.name for command in commands)
    lines = [f"\t'') options='--help --version' operands='{names}' ;;"]
    for command in commands:
        flags = " ".join(f"--{option.name}" for option in command.options)
        lines += [f"\t{command.name})",
                  f"\t\toptions='{flags} --help' operands={BASH_OPERANDS[command.operands]}",
                  "\t\tvalues=("]
        for option in command.options:
            offer = quote(f":{option.kind}" if option.kind else " ".join(option.choices))
            lines += [f"\t\t\t[{flag}]={offer}" for flag in option.flags if option.value]
        lines.append("\t\t) ;;")
    return "\n".join(lines)


def zsh_specifications(option: Option) -> list[str]:
    text = re.sub(r"[][\\]", r"\\\g<0>", brief(option))
    action = f"({' '.join(option.choices)})" if option.choices else ZSH_ACTIONS[option.kind]
    value = ":{}:{}".format(option.value.replace(":", r"\:"), action) if option.value else ""
    return [quote(f"*{flag}{value and ('=' if flag.startswith('--') else '+')}[{text}]{value}")
            for flag in option.flags]


def zsh(commands: list[Command]) -> str:
    summaries = (quote(f"{command.name}:{command.summary}") for command in commands)
    lines = ["\t'') reply=(", *(f"\t\t{summary}" for summary in summaries), "\t) ;;"]
    for command in commands:
        words = [word for option in command.options for word in zsh_specifications(option)]
        if command.operands:
            words.append(ZSH_OPERANDS[command.operands])
        lines += [f"\t{command.name}) reply=(", *(f"\t\t{word}" for word in words), "\t) ;;"]
    return "\n".join(lines)


def fish_quote(text: str) -> str:
    return "'{}'".format(re.sub(r"['\\]", r"\\\g<0>", text))


def fish_option(option: Option) -> str:
    value = f"-x -a '{' '.join(option.choices)}'" if option.choices else FISH_VALUES[option.kind]
    words = (option.letter and f"-s {option.letter}", f"-l {option.name}", option.value and value,
             f"-d {fish_quote(brief(option))}")
    return " ".join(filter(None, words))


def fish(commands: list[Command]) -> str:
    lines = []
    for command in commands:
        prefix = f"complete -c lookback -n '__lookback_takes_options {command.name}'"
        lines += ["", f"complete -c lookback -n __lookback_needs_command -a {command.name} "
                  f"-d {fish_quote(command.summary)}",
                  f"{prefix} -l help -d 'show its help'",
                  *(f"{prefix} {fish_option(option)}" for option in command.options)]
        if command.operands == "files":
            lines.append(f"complete -c lookback -n '__lookback_is {command.name}' -F")
        elif command.operands == "command":
            lines.append(f"complete -c lookback -n '__lookback_is {command.name}' "
                         "-a '(__lookback_complete_recorded)'")
    return "\n".join(lines)
