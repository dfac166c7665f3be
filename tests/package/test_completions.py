"""The installed completions, typed into real shells."""
import os
import pty
import re
import select
import subprocess

import pytest

from support.tools import lookback, need

# Each makes Ctrl-T list all that would complete the line, drop the line and print END.
BASH = r"""
PS1=; . /usr/share/bash-completion/bash_completion
bind 'set page-completions off'; bind 'set completion-query-items 0'; bind 'set bell-style none'
bind 'set completion-display-width 0'; bind 'set enable-bracketed-paste off'
bind '"\C-t": "\e?\C-e\C-uecho E\"\"ND\n"'
"""
ZSH = r"""
PS1= LISTMAX=9999; fpath=($XDG_DATA_DIRS/zsh/site-functions $fpath)
autoload compinit; compinit -u -D; unset zle_bracketed_paste
bindkey -e; bindkey '^X^L' list-choices; unsetopt always_last_prompt
bindkey -s '^T' '^X^L^Uecho E""ND\n'
"""


class Terminal:
    def __init__(self, command, **options):
        self.fd, theirs = pty.openpty()
        self.shell = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs,
                                      start_new_session=True, **options)
        os.close(theirs)

    def type(self, keys):
        os.write(self.fd, keys.encode())
        screen = b""
        while b"END\r\n" not in screen:
            assert select.select([self.fd], [], [], 60)[0], screen
            screen += os.read(self.fd, 65536)
        return screen.decode()

    def offers(self, line):
        listed = self.type(line + "\x14").split("\r\n")[1:-2]
        # zsh puts " -- " before a description.
        return {word for row in listed if "echo E" not in row and not row.startswith(line)
                for word in row.split(" -- ")[0].split()}

    def close(self):
        self.shell.kill()
        self.shell.wait()
        os.close(self.fd)


@pytest.fixture(scope="module", params=["bash", "zsh", "fish"])
def offers(request, installed, tmp_path_factory):
    """A function from the start of a command line to the words that the shell offers for it."""
    here, home = tmp_path_factory.mktemp("here"), tmp_path_factory.mktemp("home")
    for name in "one.lbk", "other.lbk":
        (here / name).touch()
    for name in "dir1", "dir2":
        (here / name).mkdir()
    shell = need(request.param)
    options = {"cwd": here, "env": {
        "PATH": f"{installed}/bin:/usr/bin", "XDG_DATA_DIRS": f"{installed}/share", "HOME": home,
        "TERM": "dumb" if request.param == "bash" else "xterm", "COLUMNS": "500", "LINES": "500"}}

    def tidy(words):
        return {word.rstrip("/=").rpartition("=")[2] for word in words}

    def ask_fish(line):
        rows = subprocess.run([shell, "-c", "complete --do-complete=$argv[1]", line], text=True,
                              capture_output=True, check=True, **options)
        assert not rows.stderr
        return tidy(row.split("\t")[0] for row in rows.stdout.splitlines())

    if request.param == "fish":
        (home / ".local/share/fish/generated_completions").mkdir(parents=True)
        yield ask_fish
        return
    (home / "rc").write_text(BASH if request.param == "bash" else ZSH)
    terminal = Terminal([shell, "--norc" if request.param == "bash" else "-f", "-i"], **options)
    terminal.type('. ~/rc; echo E""ND\n')
    yield lambda line: tidy(re.sub(r"\x1b\[[\d;?]*\w", "", word) for word in terminal.offers(line))
    terminal.close()


@pytest.mark.parametrize("line, expected", [
    ("lookback rec", "record recover"),
    ("lookback help ex", "explain export extract"),
    ("lookback record --hist", "--history --history-size"),
    ("lookback record --stacks ", "unwind fp"),
    ("lookback report --format t", "table tree"),
    ("lookback report --format=t", "table tree"),
    ("lookback export one.lbk -f p", "parquet pprof perf"),
    ("lookback report --by c", "container cgroup comm"),
    ("lookback report --since -5s o", "one.lbk other.lbk"),
    ("lookback snap -o o", "one.lbk other.lbk"),
    ("lookback snap --dir ", "dir1 dir2"),
    ("lookback snap --last ", ""),
    ("lookback run -F 9 -- sha2", "sha224sum sha256sum"),
    ("lookback run --stacks=fp -- lookback rec", "record recover"),
])
def test_a_line_completes(offers, line, expected):
    assert offers(line) - {""} == set(expected.split())


@pytest.mark.parametrize("command", ["record", "report", "pause"])
def test_the_flags_are_those_of_help(offers, command):
    flags = re.findall(r"^  (?:-\w, )?(--[\w-]+)", lookback(command, "--help").stdout, re.MULTILINE)
    assert {word for word in offers(f"lookback {command} --") if word.startswith("--")} == {
        *flags, "--help"}
