"""Random JSON Schemas, each with a way to draw values that are often valid under it.

A value has only keys that the schema names for the branch that was drawn. It always has the keys
that could be tags. Of the optional keys, only "n" allows null.
"""

import json
from collections.abc import Callable
from typing import Any

import attrs

DRAFTS = [
    None,
    None,
    "http://json-schema.org/draft-04/schema#",
    "http://json-schema.org/draft-07/schema#",
    "https://json-schema.org/draft/2019-09/schema",
]
STRINGS = ["", "a", "b", "ab", "a1", "12", "é", "a" * 30]
PATTERNS = ["^a", "b$", r"^\d+$", "^(?!a)", "^(?=a)", r"\ba\b", r"^\p{L}+$", "^[a-b&&]", "^(a+)+$"]
NUMBERS = [-1, 0, 1, 2, 6, 2.5]


@attrs.frozen
class Sample:
    schema: Any
    draw: Callable[[], Any]


class Generator:
    def __init__(self, random):
        self.random = random
        self.draft = random.choice(DRAFTS)
        self.definitions = {}

    def document(self):
        root = self.random.choice([self.record, self.record, self.any])(depth=3)
        schema = {"allOf": [root.schema]} if isinstance(root.schema, bool) else dict(root.schema)
        if self.draft:
            schema["$schema"] = self.draft
        if self.definitions:
            schema["definitions"] = self.definitions
        return Sample(schema, root.draw)

    def any(self, depth):
        makers = [self.string, self.number, self.constants]
        if depth > 0:
            makers += [self.record, self.record, self.mapping, self.array, self.row]
            makers += [self.union, self.tagged_union, self.intersection, self.negation]
            makers += [self.reference, self.reference]
        return self.random.choice(makers)(depth - 1)

    def some(self, **keywords):
        return {word: value for word, value in keywords.items() if self.random.random() < 0.3}

    def one_of(self, values):
        return lambda: self.random.choice(values)

    def string(self, depth):
        checks = self.some(
            pattern=self.random.choice(PATTERNS),
            minLength=1,
            maxLength=self.random.choice([2, 5000]),
            format=self.random.choice(["email", "path"]),
        )
        return Sample({"type": "string", **checks}, self.one_of(STRINGS))

    def number(self, depth):
        name = self.random.choice(["integer", "number", ["integer", "boolean"]])
        checks = self.some(minimum=0, maximum=2, multipleOf=2, description="A number.", default=1)
        return Sample({"type": name, **checks}, self.one_of([*NUMBERS, True]))

    def constants(self, depth):
        values = self.random.sample(["a", 'say "b"', "1\n2", 1, 2.5, True, [1]], k=2)
        schema = self.random.choice([{"enum": values}, {"const": values[0]}])
        return Sample(schema, self.one_of(values))

    def nothing(self):
        self.definitions["nothing"] = False
        schema = self.random.choice([False, {"$ref": "#/definitions/nothing"}])
        return Sample(schema, lambda: 0)

    def record(self, depth, keys="abcn"):
        members = {key: self.member(key, depth) for key in self.random.sample(keys, k=2)}
        required = [key for key in members if self.random.random() < 0.4]
        schema = {"type": "object", "properties": {k: each.schema for k, each in members.items()}}
        schema |= {"required": required} if required else {}
        schema |= self.some(additionalProperties=False)
        always = {k for k, each in members.items() if k in required or _could_be_tag(each.schema)}
        if self.random.random() < 0.35:
            condition, named = self.condition(*members)
            schema |= condition
            members |= {key: self.number(0) for key in named}

        def draw():
            present = [key for key in members if key in always or self.random.random() < 0.6]
            return {key: members[key].draw() for key in present}

        return Sample(schema, draw)

    def member(self, key, depth):
        if self.random.random() < 0.05:
            return self.nothing()
        if key == "n":
            return Sample({"type": ["integer", "null"]}, self.one_of([1, None]))
        return self.any(depth)

    def condition(self, first, second):
        """Keywords that tie an object's members together, and the keys that only they name."""
        needs_x = {"properties": {"x": {"type": "number"}}, "required": ["x"]}
        either = [{"required": [first]}, {"required": [second]}]
        return self.random.choice(
            [
                ({"dependencies": {first: [second]}}, ""),
                ({"dependencies": {first: ["x"]}}, "x"),
                ({"dependencies": {first: {"oneOf": [needs_x, {"required": ["y"]}]}}}, "xy"),
                ({"allOf": [{"dependencies": {key: needs_x}} for key in (first, second)]}, "x"),
                ({"dependencies": {first: {"allOf": [needs_x]}}, "minProperties": 1}, "x"),
                ({"if": either[0], "then": either[1]}, ""),
                ({"oneOf": either}, ""),
                ({"anyOf": either}, ""),
                ({"not": {"required": [first, second]}}, ""),
                ({"maxProperties": 1}, ""),
                ({"minProperties": 2}, ""),
                ({"required": ["x"]}, "x"),
                ({"patternProperties": {self.random.choice(PATTERNS): {"minimum": 0}}}, ""),
            ]
        )

    def mapping(self, depth):
        values = self.any(depth)
        schema = {"type": "object", "additionalProperties": values.schema}
        schema |= self.some(propertyNames={"maxLength": 1}, required=["p"])
        return Sample(schema, lambda: {key: values.draw() for key in self.random.sample("pqr", 2)})

    def array(self, depth):
        items = self.nothing() if self.random.random() < 0.1 else self.any(depth)
        checks = self.some(minItems=2, maxItems=self.random.choice([2, 600]), uniqueItems=True)
        schema = {"type": "array", "items": items.schema, **checks}
        return Sample(schema, lambda: [items.draw() for _ in range(self.random.randrange(3))])

    def row(self, depth):
        last = self.nothing() if self.random.random() < 0.3 else self.any(depth)
        places = [self.any(depth), last]
        keyword, rest = ("items", "additionalItems") if self.draft else ("prefixItems", "items")
        schema = {"type": "array", keyword: [place.schema for place in places], rest: False}
        return Sample(schema, lambda: [each.draw() for each in places[: self.random.randrange(3)]])

    def union(self, depth, options=None):
        options = options or [self.any(depth), self.any(depth), self.nothing()]
        keyword = self.random.choice(["anyOf", "oneOf"])
        schema = {keyword: [option.schema for option in options]}
        return Sample(schema, lambda: self.random.choice(options).draw())

    def tagged_union(self, depth):
        return self.union(depth, [self.tagged(tag, self.record(depth)) for tag in "uv"])

    def tagged(self, tag, record):
        record.schema["properties"]["kind"] = {"enum": [tag]}
        return Sample(record.schema, lambda: record.draw() | {"kind": tag})

    def intersection(self, depth):
        one, other = self.record(depth, "ab"), self.record(depth, "cn")
        return Sample({"allOf": [one.schema, other.schema]}, lambda: one.draw() | other.draw())

    def negation(self, depth):
        allowed, excluded = self.string(depth), self.any(depth)
        keywords = self.random.choice(
            [
                {"not": excluded.schema},
                {"not": self.string(depth).schema},
                {"if": self.string(depth).schema, "then": {"minLength": 2}},
                {"oneOf": [self.string(depth).schema, self.string(depth).schema]},
            ]
        )
        return Sample(allowed.schema | keywords, allowed.draw)

    def reference(self, depth):
        target = self.any(depth)
        name = f"d{len(self.definitions)}"
        self.definitions[name] = target.schema
        siblings = self.some(description="Shared.", maxLength=1, maximum=1, minItems=1)
        return Sample({"$ref": f"#/definitions/{name}", **siblings}, target.draw)


def _could_be_tag(schema):
    text = json.dumps(schema)
    return any(f'"{keyword}"' in text for keyword in ("const", "enum", "$ref"))
