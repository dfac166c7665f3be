"""The guide's commands, and whether a command's output has the shape that a page shows."""
import re
from dataclasses import dataclass

# What differs from run to run. The other words, their order and the punctuation must stay.
VARYING = [
    (r"[▏▎▍▌▋▊▉█]", ""),
    (r"\b(0x[0-9a-f]+|[0-9a-f]{12})\b", "0"),
    (r"(?<=\d)T(?=\d)", "T "),  # or the hour's first digit would pass for part of a name
    (r"(?<![A-Za-z_])[-+]?\d+([,.:]\d+)*( (ns|µs|ms|s|min|B|[KMG]iB)\b)?", "0"),
    (r"\s+", " "),
    (r"\busually under 0", "usually 0"),
    (r"\b0 (\w+)s\b", r"0 \1"),
    (r", 0 (wait|fault)\b", ""),  # a summary leaves out a stream without events
    (r"0% 0%", "0%"),  # and a tree a share of nothing
]

# What a reader copies from one command's output into the next command.
COPIED = [r"(?<=--since )\S+", r"(?<=--until )\S+", r"/var/lib/\S+-crash-\S+"]


@dataclass
class Example:
    command: str
    shown: list | None  # None in an `sh` block, which has no output


def blocks(page):
    """(language, text) of each fenced block."""
    return re.findall(r"^ *```(\w*)\n(.*?)^ *```$", page.read_text(), re.M | re.S)


def text_in(page, language):
    return "".join(text for kind, text in blocks(page) if kind == language)


def examples(page):
    found = []
    for language, text in blocks(page):
        if language == "sh":
            found += [Example(line, None) for line in text.splitlines()]
        elif language == "console":
            assert text.startswith("$ "), f"{page.name} has output without its command: {text}"
            for part in re.split(r"^\$ ", text, flags=re.M)[1:]:
                command, *shown = part.splitlines()
                found.append(Example(command, shown))
    for example in found:
        example.command = re.sub(r"\s+# .*", "", example.command)
    return found


def shape(line):
    for pattern, replacement in VARYING:
        line = re.sub(pattern, replacement, line)
    return line.strip()


def fits(shown, real):
    if shown.endswith(" ..."):
        return shape(real).startswith(shape(shown.removesuffix(" ...")))
    return shape(real) == shape(shown)


def differences(shown, output):
    """Rows may swap places. Three dots stand for the rest of a line, or alone for further lines."""
    wanted = [line for line in shown if line.strip() not in ("", "...")]
    real = [line for line in output.splitlines() if line.strip()]
    missing = [line for line in wanted if not any(fits(line, each) for each in real)]
    further = [line for line in real if not any(fits(each, line) for each in wanted)]
    return ([f"not printed: {line}" for line in missing] +
            [f"not shown: {line}" for line in further if "..." not in shown])


def copied_words(shown, output):
    """{the word on the page: the word in this run}"""
    pairs = ([re.search(pattern, text) for text in ("\n".join(shown), output)]
             for pattern in COPIED)
    return {on_page[0]: real[0] for on_page, real in pairs if on_page and real}
