"""Single options as people type them: words, variables, volumes, ports and limits."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from .._errors import OptionError

_MAX_PORTS_IN_RANGE = 1024
_RANGE = r"[0-9]{1,5}(?:-[0-9]{1,5})?"
_PORT = re.compile(
    rf"(?:(?:(?P<address>\[[0-9a-f:.]+\]|[0-9]+(?:\.[0-9]+){{3}}):)?(?P<host>{_RANGE})?:)?"
    rf"(?P<container>{_RANGE})(?:/(?P<protocol>tcp|udp|sctp))?"
)
_ULIMIT = re.compile(r"([a-z]+)[=:](-1|[0-9]{1,18})(?::(-1|[0-9]{1,18}))?")
_VOLUME_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]*")


class Volume(NamedTuple):
    source: str  # an absolute host path, or a volume's name
    target: str
    options: tuple[str, ...] = ()

    def __str__(self) -> str:
        return ":".join(filter(None, (self.source, self.target, ",".join(self.options))))


class Port(NamedTuple):
    container: int
    host: int | None = None  # None lets the engine choose
    address: str = ""
    protocol: str = "tcp"

    def __str__(self) -> str:
        address = f"[{self.address}]" if ":" in self.address else self.address
        outside = f"{address}:{self.host or ''}:" if address else f"{self.host}:" if self.host else ""
        return f"{outside}{self.container}/{self.protocol}"


class Ulimit(NamedTuple):
    name: str
    soft: int
    hard: int

    def __str__(self) -> str:
        return f"{self.name}={self.soft}:{self.hard}"


def text(option: str, value: object, what: str = "a value") -> str:
    """The value as text. Messages never repeat it, since it may be a secret."""
    # By now YAML has turned `yes` into True and 1.10 into 1.1, and what was typed cannot be recovered.
    if isinstance(value, bool) or not isinstance(value, (str, int)):
        raise OptionError(option, f"{what} was read as {type(value).__name__}, not as text. Put it in quotes.")
    if "\0" in str(value):
        raise OptionError(option, f"{what} holds a NUL character, which no engine can pass on. Remove it.")
    return str(value)


def words(option: str, value: object) -> tuple[str, ...]:
    """A list as it is; a string split as a shell would, with nothing expanded."""
    if isinstance(value, (list, tuple)):
        return tuple(text(option, word, f"item {place}") for place, word in enumerate(value, 1))
    try:
        return tuple(shlex.split(text(option, value, "the value")))
    except ValueError as error:
        raise OptionError(option, f"cannot be split into words ({error}). Give it as a list.") from error


def text_mapping(option: str, typed: Mapping[object, object] | None) -> dict[str, str]:
    mapping = {}
    for key, value in (typed or {}).items():
        name = text(option, key, "a name")
        # Podman reads a name that ends in `*` as a pattern over its own environment.
        if not re.fullmatch(r"[^=\s]*[^=\s*]", name):
            raise OptionError(option, f"{name!r} is not a usable name. Leave out spaces, `=` and a final `*`.")
        mapping[name] = text(option, value, f"the value of {name}")
    return mapping


def volumes(typed: Iterable[str] | None) -> tuple[Volume, ...]:
    by_target: dict[str, Volume] = {}
    for volume in map(_volume, typed or ()):
        if by_target.setdefault(volume.target, volume) != volume:
            raise OptionError("volumes", f"{volume.target} is mounted twice. Keep one of the two.")
    return tuple(sorted(by_target.values(), key=lambda volume: volume.target))


def _volume(typed: str) -> Volume:
    parts = text("volumes", typed).strip().split(":")
    if len(parts) not in (2, 3) or not parts[1].startswith("/"):
        raise OptionError("volumes", f"{typed!r} is not SOURCE:/TARGET or SOURCE:/TARGET:OPTIONS, as in /srv:/data:ro.")
    source, target = (part.rstrip("/") or part[:1] for part in parts[:2])
    if not parts[0].startswith("/") and not _VOLUME_NAME.fullmatch(parts[0]):
        raise OptionError("volumes", f"{parts[0]!r} is neither an absolute path nor a volume's name. Start it with /.")
    options = {option.strip() for option in "".join(parts[2:]).split(",")} - {"", "rw"}
    return Volume(source, target, tuple(sorted(options)))


def ports(typed: Iterable[object] | None) -> tuple[Port, ...]:
    return tuple(sorted({port for item in typed or () for port in _ports(str(item))}, key=str))


def _ports(typed: str) -> list[Port]:
    match = _PORT.fullmatch(typed.strip().lower())
    if not match:
        raise OptionError("ports", f"{typed!r} is not [[ADDRESS:]HOST_PORT:]PORT[/PROTOCOL], as in '8080:80'.")
    inside = _port_range(typed, match["container"])
    outside = _port_range(typed, match["host"]) if match["host"] not in (None, "0") else None
    if outside and len(outside) != len(inside):
        raise OptionError("ports", f"the two ranges of {typed!r} differ in length. Make them equal.")
    address, protocol = (match["address"] or "").strip("[]"), match["protocol"] or "tcp"
    return [Port(port, outside[place] if outside else None, address, protocol) for place, port in enumerate(inside)]


def _port_range(typed: str, span: str) -> range:
    first, _dash, last = span.partition("-")
    numbers = range(int(first), int(last or first) + 1)
    if not 0 < len(numbers) <= _MAX_PORTS_IN_RANGE or numbers[0] < 1 or numbers[-1] > 65535:
        raise OptionError(
            "ports", f"{typed!r} is out of range. Use ports 1 to 65535, {_MAX_PORTS_IN_RANGE} at most, and quote them."
        )
    return numbers


def ulimits(typed: Iterable[str] | None) -> tuple[Ulimit, ...]:
    limits = {}
    for item in typed or ():
        match = _ULIMIT.fullmatch(item.strip().lower())
        if not match:
            raise OptionError("ulimits", f"{item!r} is not NAME=SOFT or NAME=SOFT:HARD, as in memlock=-1.")
        limits[match[1]] = Ulimit(match[1], int(match[2]), int(match[3] or match[2]))
    return tuple(sorted(limits.values()))
