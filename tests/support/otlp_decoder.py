"""Reads OTLP requests with the official decoder. It runs under conda-forge's Python: see otlp.py.

Each line of input is a request in hex. Each line of output is its profiles in JSON, with every
index checked and looked up, or what is wrong with it.
"""
import json
import sys
import traceback

from opentelemetry.proto.collector.profiles.v1development import profiles_service_pb2

TABLES = "mapping", "location", "function", "link", "string", "attribute", "stack"


def plain(value):
    if value.HasField("array_value"):
        return [*map(plain, value.array_value.values)]
    return getattr(value, value.WhichOneof("value"))


def unique(pairs):
    assert len(dict(pairs)) == len(pairs), f"a key repeats in {pairs}"
    return dict(pairs)


class Dictionary:
    def __init__(self, message):
        self.tables = {name: list(getattr(message, f"{name}_table")) for name in TABLES}
        self.used = {name: {0} for name in TABLES}
        self.frames = {}

    def get(self, table, index):
        assert 0 <= index < len(self.tables[table]), f"there is no {table} {index}"
        self.used[table].add(index)
        return self.tables[table][index]

    def check(self):
        for name, table in self.tables.items():
            entries = table if name == "string" else [each.SerializeToString() for each in table]
            assert entries and not entries[0], f"the first {name} is not empty"
            assert len(set(entries)) == len(entries), f"a {name} repeats"
            assert len(self.used[name]) == len(entries), f"a {name} is unused"

    def attributes(self, message):
        found = [self.get("attribute", index) for index in message.attribute_indices]
        return unique([(self.get("string", one.key_strindex), plain(one.value)) for one in found])

    def frame(self, index):
        if index not in self.frames:
            location = self.get("location", index)
            mapping, (line,) = self.get("mapping", location.mapping_index), location.lines
            function = self.get("function", line.function_index)
            assert not location.mapping_index or (
                mapping.memory_start <= location.address <= mapping.memory_limit)
            self.frames[index] = {
                "function": self.get("string", function.name_strindex), "line": line.line,
                "file": self.get("string", function.filename_strindex),
                "binary": self.get("string", mapping.filename_strindex),
                "address": location.address, **self.attributes(location),
                **self.attributes(mapping)}
        return self.frames[index]

    def sample(self, sample):
        link, (value,) = self.get("link", sample.link_index), sample.values
        assert not sample.link_index or (len(link.trace_id), len(link.span_id)) == (16, 8)
        frames = [*map(self.frame, self.get("stack", sample.stack_index).location_indices)]
        return {"value": value, "stack": [frame["function"] for frame in frames], "frames": frames,
                "trace_id": link.trace_id.hex(), "span_id": link.span_id.hex(),
                **self.attributes(sample)}

    def profile(self, profile):
        def name(kind):
            return "/".join(self.get("string", i) for i in (kind.type_strindex, kind.unit_strindex))

        assert profile.samples, "a profile is empty"
        return {"type": name(profile.sample_type), "period": profile.period,
                "period_type": profile.HasField("period_type") and name(profile.period_type),
                "time": profile.time_unix_nano, "duration": profile.duration_nano,
                "samples": [*map(self.sample, profile.samples)], **self.attributes(profile)}


def decode(body):
    request = profiles_service_pb2.ExportProfilesServiceRequest.FromString(body)
    size = request.ByteSize()
    request.DiscardUnknownFields()
    assert request.ByteSize() == size, "it has fields that the protocol lacks"
    dictionary, profiles, resources = Dictionary(request.dictionary), [], []
    for each in request.resource_profiles:
        resource = unique([(pair.key, plain(pair.value)) for pair in each.resource.attributes])
        assert resource not in resources, f"{resource} repeats"
        resources.append(resource)
        (scope,) = each.scope_profiles
        assert scope.scope.name == "lookback"
        profiles += [{"resource": resource, **dictionary.profile(one)} for one in scope.profiles]
    dictionary.check()
    return profiles


for text in sys.stdin:
    try:
        print(json.dumps(decode(bytes.fromhex(text))), flush=True)
    except Exception:
        print(json.dumps(traceback.format_exc()), flush=True)
