"""Turns a frozen dataclass into absl flags, so that each default is written once.

A field is a flag, required if it has no default, and its trailing comment is its help. Nested
dataclasses are flattened by field name; a name that occurs twice is one flag that sets both.
"""

import ast
import contextlib
import dataclasses
import inspect
import io
import logging
import shutil
import sys
import textwrap
import tokenize
import types
import typing
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from absl import flags

from kinet_jax.errors import KinetError

Options = TypeVar("Options")

HELP_FLAGS = ("-h", "-help", "--help")
_EXIT_FAILURE, _EXIT_USAGE, _EXIT_INTERRUPTED = 1, 2, 130


class UsageError(KinetError):
    """The command line itself is wrong."""


class _Field(NamedTuple):
    owner: type
    name: str
    kind: Any
    default: Any  # `dataclasses.MISSING` if there is none.


def launch(
    options_class: type[Options],
    run: Callable[[Options], object],
    argv: Sequence[str] | None = None,
    program: str | None = None,
) -> None:
    """Calls `run` with the options in `argv` (by default, the process's own arguments)."""
    argv = sys.argv[1:] if argv is None else argv
    program = program or Path(sys.argv[0]).stem
    # Orbax reports every step of a save through absl.
    logging.getLogger("absl").setLevel(logging.ERROR)
    with one_line_errors(program):
        if any(argument in HELP_FLAGS for argument in argv):
            print(usage(options_class, program, inspect.getdoc(inspect.getmodule(run)) or ""))
        else:
            run(parse(options_class, argv))


@contextlib.contextmanager
def one_line_errors(program: str) -> Iterator[None]:
    """Exits with one line for what a user can put right; a bug keeps its traceback."""
    try:
        yield
    except KeyboardInterrupt:
        sys.exit(_EXIT_INTERRUPTED)
    except BrokenPipeError:
        sys.exit(_EXIT_FAILURE)
    except (KinetError, OSError) as error:
        print(f"{program}: {' '.join(str(error).splitlines())}", file=sys.stderr)
        sys.exit(_EXIT_USAGE if isinstance(error, UsageError) else _EXIT_FAILURE)


def parse(options_class: type[Options], argv: Sequence[str]) -> Options:
    """Builds the options from arguments, which do not include the program's name."""
    leaves = list(_leaves(options_class))
    values = flags.FlagValues()
    for field in {field.name: field for field in leaves}.values():
        if _without_none(field.kind) is bool:
            flags.DEFINE_boolean(field.name, None, field.name, flag_values=values)
        else:
            flags.DEFINE_string(field.name, None, field.name, flag_values=values)
    try:
        expanded = values.read_flags_from_files(list(argv))
        _, *stray = values(["", *(_respell(argument, values) for argument in expanded)])
    except flags.Error as error:
        raise UsageError(str(error)) from error
    if stray:
        raise UsageError(f"unexpected argument '{stray[0]}'; flags look like --name=value")
    given = {name: values[name].value for name in values if values[name].present}
    required = dict.fromkeys(field.name for field in leaves if field.default is dataclasses.MISSING)
    if missing := [f"--{name}" for name in required if name not in given]:
        raise UsageError(f"missing {' and '.join(missing)}; --help lists the flags")
    return _build(options_class, dataclasses.MISSING, given)


def usage(options_class: type, program: str, description: str) -> str:
    """The text of --help."""
    width = min(shutil.get_terminal_size().columns, 100)
    entries: dict[str, str] = {}
    required = []
    for field in _leaves(options_class):
        if field.name in entries:
            continue
        is_switch = _without_none(field.kind) is bool
        flag = f"--[no]{field.name}" if is_switch else f"--{field.name} {_placeholder(field.kind)}"
        if field.default is dataclasses.MISSING:
            required.append(flag)
            note = "required"
        else:
            note = f"default: {_show(field.default)}"
        lines = textwrap.wrap(_comment(field), width - 6)
        entries[field.name] = "\n      ".join([f"  {flag}  ({note})", *lines])
    entries["flagfile"] = "  --flagfile PATH\n      Reads more flags from a file, one a line."
    synopsis = " ".join(["usage:", program, *required, "[flags]"])
    return "\n\n".join([synopsis, description, "\n".join(entries.values())])


def _fields(owner: type, instance: Any) -> Iterator[_Field]:
    """The fields of dataclass `owner`, with the defaults that `instance` holds if it is one."""
    kinds = typing.get_type_hints(owner)
    for field in dataclasses.fields(owner):
        if not field.init:
            continue
        if instance is not dataclasses.MISSING:
            default = getattr(instance, field.name)
        elif callable(field.default_factory):
            default = field.default_factory()
        else:
            default = field.default
        yield _Field(owner, field.name, kinds[field.name], default)


def _is_nested(field: _Field) -> bool:
    return dataclasses.is_dataclass(field.kind)


def _leaves(owner: type, instance: Any = dataclasses.MISSING) -> Iterator[_Field]:
    for field in _fields(owner, instance):
        yield from _leaves(field.kind, field.default) if _is_nested(field) else [field]


def _build(owner: type[Options], instance: Any, given: dict[str, Any]) -> Options:
    arguments = {}
    for field in _fields(owner, instance):
        if _is_nested(field):
            arguments[field.name] = _build(field.kind, field.default, given)
        elif field.name in given:
            try:
                arguments[field.name] = _convert(field.kind, given[field.name])
            except ValueError as error:
                expected = f"--{field.name} takes {_placeholder(field.kind)}"
                raise UsageError(f"{expected}, not '{given[field.name]}'") from error
        else:
            arguments[field.name] = field.default
    try:
        return owner(**arguments)
    except ValueError as error:
        raise UsageError(str(error)) from error


def _respell(argument: str, values: flags.FlagValues) -> str:
    """Maps --frame-skip to --frame_skip, and --no-report to absl's --noreport."""
    if not argument.startswith("--"):
        return argument
    name, equals, value = argument[2:].partition("=")
    name = name.replace("-", "_")
    if name.startswith("no_") and name not in values:
        name = "no" + name.removeprefix("no_")
    return f"--{name}{equals}{value}"


def _without_none(kind: Any) -> Any:
    if typing.get_origin(kind) not in (typing.Union, types.UnionType):
        return kind
    (inner,) = (member for member in typing.get_args(kind) if member is not types.NoneType)
    return inner


def _convert(kind: Any, text: str | bool) -> Any:
    """Raises ValueError if `text` does not spell a value of type `kind`."""
    if isinstance(text, bool):
        return text
    inner = _without_none(kind)
    origin, members = typing.get_origin(inner), typing.get_args(inner)
    if origin is Literal and text in (spellings := [str(member) for member in members]):
        return members[spellings.index(text)]
    if inner is not kind and text.lower() == "none":
        return None
    if origin is tuple:
        parts = [part.strip() for part in text.split(",")] if text else []
        members = members[:1] * len(parts) if members[-1] is Ellipsis else members
        return tuple(_convert(member, part) for member, part in zip(members, parts, strict=True))
    if origin is Literal or (inner is Path and not text):
        raise ValueError(text)
    if inner is Path:
        # A shell leaves the tilde in --out=~/run, and a flagfile has no shell.
        return Path(text).expanduser()
    return flags.BooleanParser().parse(text) if inner is bool else inner(text)


def _placeholder(kind: Any) -> str:
    kind = _without_none(kind)
    origin, members = typing.get_origin(kind), typing.get_args(kind)
    if origin is Literal:
        return "|".join(map(str, members))
    if origin is tuple:
        return ",".join("..." if member is Ellipsis else _placeholder(member) for member in members)
    return {str: "TEXT", float: "NUMBER", int: "INTEGER"}.get(kind, kind.__name__.upper())


def _show(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(map(_show, value)) or "empty"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def _comment(field: _Field) -> str:
    """The comments on the source lines that declare a field."""
    owner = next(
        base for base in field.owner.__mro__ if field.name in inspect.get_annotations(base)
    )
    try:
        source = textwrap.dedent(inspect.getsource(owner))
    except OSError:
        return ""
    declaration = next(
        node
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.AnnAssign) and ast.unparse(node.target) == field.name
    )
    lines = range(declaration.lineno, (declaration.end_lineno or declaration.lineno) + 1)
    return " ".join(
        token.string.lstrip("# ")
        for token in tokenize.generate_tokens(io.StringIO(source).readline)
        if token.type == tokenize.COMMENT and token.start[0] in lines
    )
