"""Stacks with each frame's file and line, which `events` leaves out and a pprof export has."""
import gzip
from collections import defaultdict, namedtuple

from support.tools import lookback

Frame = namedtuple("Frame", "function file line")


def varint(data, at):
    value = shift = 0
    while data[at] & 0x80:
        value, shift, at = value | (data[at] & 0x7f) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def message(data):
    """A protocol buffer's values by field. A profile has only numbers and strings of bytes."""
    fields, at = defaultdict(list), 0
    while at < len(data):
        tag, at = varint(data, at)
        value, at = varint(data, at)
        if tag & 7 == 2:
            value, at = data[at:at + value], at + value
        fields[tag >> 3].append(value)
    return fields


def numbers(values):
    for value in values:
        if isinstance(value, int):
            yield value
            continue
        at = 0
        while at < len(value):
            number, at = varint(value, at)
            yield number


def source_stacks(snapshot, stream="cpu", *flags):
    """One list of frames for each event, the innermost first, folded as in a report."""
    path = snapshot.with_suffix(".pb.gz")
    lookback("export", snapshot, "--format", "pprof", "--stream", stream, *flags, "-o", path)
    profile = message(gzip.decompress(path.read_bytes()))
    strings = [text.decode() for text in profile[6]]
    functions = {each[1][0]: (strings[sum(each[2])], strings[sum(each[4])])
                 for each in map(message, profile[5])}
    places = {each[1][0]: [Frame(*functions[line[1][0]], sum(line[2]))
                           for line in map(message, each[4])] for each in map(message, profile[4])}
    stacks = []
    for sample in map(message, profile[2]):
        stack = [frame for place in numbers(sample[1]) for frame in places[place]]
        stacks += [stack] * next(numbers(sample[2]))
    return stacks
