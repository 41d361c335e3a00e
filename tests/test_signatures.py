"""Programs are written against these, so a change to them must be meant. Run this file to write the list again."""

import dataclasses
import inspect
import typing

import relpipe
from helpers import ROOT
from relpipe._cli.main import main

LIST = ROOT / "tests" / "signatures.txt"


def parameters(function):
    for at, each in enumerate(inspect.signature(function).parameters.values()):
        default = "" if each.default is each.empty else f" = {each.default!r}"
        if each.kind is each.VAR_KEYWORD:
            yield from (f"keyword {name}" for name in typing.get_args(each.annotation)[0].__annotations__)
        elif each.name != "self":
            yield f"{'keyword' if each.kind is each.KEYWORD_ONLY else f'argument {at}'} {each.name}{default}"


def members(kind):
    yield from (f"is a {base.__name__}" for base in kind.__mro__[1:] if issubclass(base, Exception))
    if dataclasses.is_dataclass(kind):
        yield from (f"field {each.name}" for each in dataclasses.fields(kind) if each.name[0] != "_")
    elif hasattr(kind, "get_params"):
        yield from parameters(kind)
    for name in vars(kind):
        if name[0] != "_" and callable(method := getattr(kind, name)) and method.__module__.startswith("relpipe"):
            yield f"method {name}({', '.join(inspect.signature(method).parameters)})"


def surface():
    for name in relpipe.__all__:
        public = getattr(relpipe, name)
        yield f"{name}: {'; '.join(sorted(members(public) if inspect.isclass(public) else parameters(public)))}"
    for name, command in sorted(main.commands.items()):
        arguments = [each.human_readable_name for each in command.params if each.param_type_name == "argument"]
        flags = sorted(flag for each in command.params for flag in each.opts if flag.startswith("-"))
        yield f"relpipe {name}: {' '.join(arguments + flags)}"


def test_no_public_signature_has_changed():
    assert list(surface()) == LIST.read_text().splitlines()


if __name__ == "__main__":
    LIST.write_text("".join(f"{line}\n" for line in surface()))
