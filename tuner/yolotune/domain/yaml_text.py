"""Reads users' YAML, after measuring what its aliases would expand to."""

from typing import Any, Literal

from ruamel.yaml import YAML, events

MAX_NESTING = 20
_VALUE_LETTERS = 100
"""A text counts as one more value for each of these, since an alias can repeat a long one."""


class YamlError(ValueError):
    def __init__(self, message: str, line: int | None) -> None:
        super().__init__(message)
        self.line = line


def read_yaml(text: str | bytes, schema: Literal["safe", "base"], most_values: int) -> Any:
    """As YAML 1.2, in which 1e-4 is a number. The base schema leaves every value as text."""
    try:
        _measure(text, most_values)
        return YAML(typ=schema, pure=True).load(text)
    except YamlError:
        raise
    except Exception as error:  # for a bad tag, key or directive, ruamel raises whatever its constructors do
        mark = getattr(error, "problem_mark", None)
        cause = f"{getattr(error, 'problem', None) or error}".partition("\n")[0] or "it cannot be parsed"
        raise YamlError(f"this is not valid YAML: {cause:.200}.", mark.line + 1 if mark else None) from None


def _measure(text: str | bytes, most_values: int) -> None:
    """From the parser's events, since merge keys and aliases used as keys expand while the values are being built."""
    values, sizes = 0, dict[str, int]()
    opened: list[tuple[str, int]] = []
    for event in YAML(typ="base", pure=True).parse(text):
        size = 0
        match event:
            case events.AliasEvent():
                size = sizes.get(event.anchor, 1)
            case events.ScalarEvent():
                size = sizes[event.anchor] = 1 + len(event.value) // _VALUE_LETTERS
            case events.CollectionStartEvent():
                opened.append((event.anchor, values))
                size, sizes[event.anchor] = 1, most_values  # an alias inside itself has no end
            case events.CollectionEndEvent():
                anchor, before = opened.pop()
                sizes[anchor] = values - before
        values += size
        if values > most_values:
            message = f"with any aliases expanded, this holds over the limit of {most_values:,} values. Write fewer."
            raise YamlError(message, event.start_mark.line + 1)
        if len(opened) > MAX_NESTING:
            message = f"this is nested deeper than the limit of {MAX_NESTING}. Give plain values."
            raise YamlError(message, event.start_mark.line + 1)
