"""generate.py TABLES TEMPLATE [NAME=VALUE...]: prints the template with each @NAME@ filled in."""
import re
import sys
from pathlib import Path

import manuals
import shells
from tables import read_commands

PARTS = {
    "COMMAND_SECTIONS": manuals.command_sections,
    "SHARED_SECTIONS": manuals.shared_sections,
    "SETTING_SECTIONS": manuals.setting_sections,
    "SAMPLE_SETTINGS": manuals.sample_settings,
    "BASH_TABLES": shells.bash,
    "ZSH_TABLES": shells.zsh,
    "FISH_TABLES": shells.fish,
}


def main(tables: str, template: str, *assignments: str) -> None:
    commands = read_commands(Path(tables))
    values = dict(assignment.split("=", 1) for assignment in assignments)

    def fill(marker: re.Match[str]) -> str:
        return values[marker[1]] if marker[1] in values else PARTS[marker[1]](commands)

    sys.stdout.write(re.sub(r"@([A-Z_]+)@", fill, Path(template).read_text()))


if __name__ == "__main__":
    main(*sys.argv[1:])
