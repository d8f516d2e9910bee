"""The `World` base class, request dispatch, and the JSON encoding of terms."""

from __future__ import annotations

import inspect
import json
import os
import random
import sys
import threading
import types
import typing
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from inspect import Parameter
from typing import Any, Literal, TypeAlias, TypeVar

PROTOCOL = 1
_MAX_SAFE_INTEGER = 2**53 - 1
_MAX_NESTING_DEPTH = 32


@dataclass(frozen=True, init=False)
class Term:
    """A compound term. `case Term("at", (x, y))` matches `at(X, Y)`."""

    name: str
    args: tuple[Value, ...]

    def __init__(self, name: str, *args: Value) -> None:
        self.__dict__.update(name=name, args=args)


@dataclass(frozen=True)
class Variable:
    """An unbound variable. Within one term, equal numbers are the same variable."""

    number: int


Value: TypeAlias = "str | int | float | Term | Variable | Sequence[Value]"
Colour: TypeAlias = Literal[
    "army", "blue", "gray", "green", "orange", "pink", "purple", "red", "teal", "yellow"
]


class Refused(Exception):
    """Raise this, before modifying any state, to reject an action or an edit."""


@dataclass
class Drawing:
    """A grid for `--watch`, the REPL and the inspector."""

    width: int
    height: int
    y_upwards: bool = False
    notes: list[str] = field(default_factory=list)
    things: list[dict[str, object]] = field(default_factory=list)
    addable: list[dict[str, object]] = field(default_factory=list)

    def put(
        self,
        x: int,
        y: int,
        kind: str,
        symbol: str,
        colour: Colour = "gray",
        label: str | None = None,
    ) -> None:
        """Draw an entity at (`x`, `y`), above earlier ones. `symbol` is one character."""
        appearance = {"kind": kind, "symbol": symbol, "colour": colour}
        self.things.append({"x": x, "y": y, **appearance, "label": label})

    def offer(self, kind: str, symbol: str, colour: Colour = "gray") -> None:
        """Add `kind` to the inspector's palette, so that a click sends `add(kind, X, Y)`."""
        self.addable.append({"kind": kind, "symbol": symbol, "colour": colour})


_Method = TypeVar("_Method", bound=Callable[..., object])


def action(method: _Method) -> _Method:
    """Expose `method` as an action of the same name. Its first argument is the agent's name.

    A call whose arguments do not match the signature and type hints is rejected. The return value
    is the action's result; `None` means that there is no result.
    """
    method.__dict__["is_duapl_action"] = True
    return method


class World:
    """The base class of an environment. Override the hooks that you need, and call `run`."""

    name: str
    """The name in the `.mas` file."""
    parameters: dict[str, str]
    """The parameters in the `.mas` file, and those of `--param`."""
    random: random.Random
    """Seeded from the run's seed, so that runs are reproducible."""
    agents: list[str]
    """The names of the registered agents."""

    def start(self) -> None:
        """Initialise the state. `name`, `parameters`, `random` and `agents` are already set."""

    def register(self, agent: str) -> None:
        """Handle the registration of `agent`."""

    def tick(self, round: int) -> bool:
        """Update the state at the end of `round`. Return `True` to keep an idle run from ending."""
        return False

    def poll(self) -> bool:
        """Check for external input, without blocking. Return whether more input may arrive."""
        return False

    def edit(self, edit: Value) -> None:
        """Apply an edit from the user or from an `--edits` script."""
        raise Refused("this environment cannot be edited")

    def state(self) -> object:
        """Return the JSON-serialisable state that `--state` writes."""
        return {}

    def draw(self) -> Drawing | None:
        """Return the grid to display, or `None` if there is none."""
        return None

    def raise_event(self, event: Value, agent: str | None = None) -> None:
        """Send `event(Event, Name)` in the next round to `agent`, or to all agents if `None`."""
        self._duapl_session.add_event({"agent": agent, "event": _encode_term(event)})

    def run(self) -> None:
        """Serve requests until stdin closes. Redirects stdout, and so `print`, to stderr."""
        session = self._duapl_session = _Session(self)
        reply_stream = open(os.dup(1), "wb")
        os.dup2(2, 1)
        sys.stdout.flush()
        sys.stdout = sys.stderr
        if hasattr(sys, "set_int_max_str_digits"):
            sys.set_int_max_str_digits(0)
        decode_json = json.JSONDecoder().decode
        encoder = json.JSONEncoder(allow_nan=False, separators=(",", ":"), default=_encode_term)
        with reply_stream:
            for line in sys.stdin.buffer:
                request = decode_json(line.decode())
                reply = session.build_reply(request)
                reply["id"] = request["id"]
                reply_stream.write(encoder.encode(reply).encode() + b"\n")
                reply_stream.flush()


class _Session:
    """Dispatches requests to the methods of a `World`."""

    def __init__(self, environment: World) -> None:
        self.environment = environment
        self.last_round: int | None = None
        self.thread_id = threading.get_ident()
        # The events of the current request, or `None` if its reply cannot carry any.
        self.request_events: list[object] | None = None
        # The events that `start`, `state`, `draw` or another thread raised.
        self.queued_events: deque[object] = deque()
        self.actions = {
            name: _ActionHandler(getattr(environment, name))
            for name, member in inspect.getmembers(type(environment))
            if hasattr(member, "is_duapl_action")
        }
        for name in self.actions.keys() & vars(World).keys():
            raise TypeError(f"the action name `{name}` conflicts with a member of `World`")

    def add_event(self, event: object) -> None:
        if threading.get_ident() == self.thread_id and self.request_events is not None:
            self.request_events.append(event)
        else:
            self.queued_events.append(event)

    def build_reply(self, request: dict[str, Any]) -> dict[str, object]:
        events: list[object] = []
        self.request_events = None if request["type"] in ("start", "state") else events
        try:
            reply = self.dispatch_request(request)
        except Refused as error:
            return {"refused": str(error)}
        # Not on `register`: the recipient of a queued event may not be registered yet.
        if self.queued_events and request["type"] in ("action", "tick", "edit"):
            events[:0] = [self.queued_events.popleft() for _ in range(len(self.queued_events))]
        if events:
            reply["events"] = events
        return reply

    def dispatch_request(self, request: dict[str, Any]) -> dict[str, object]:
        environment = self.environment
        match request["type"]:
            case "action":
                result = self.perform_action(request["agent"], request["action"])
                return {} if result is None else {"result": _encode_term(result)}
            case "tick":
                # An environment that waits for input receives several requests for one round.
                is_new_round = request["round"] != self.last_round
                self.last_round = request["round"]
                is_busy = is_new_round and bool(environment.tick(request["round"]))
                return {"busy": is_busy, "waiting": bool(environment.poll())}
            case "start":
                environment.name, environment.parameters = request["name"], request["parameters"]
                environment.random, environment.agents = random.Random(request["seed"]), []
                environment.start()
                needs_ticks = (
                    type(environment).tick is not World.tick
                    or type(environment).poll is not World.poll
                )
                return {"protocol": PROTOCOL, "ticks": needs_ticks or bool(self.queued_events)}
            case "register":
                environment.agents.append(request["agent"])
                environment.register(request["agent"])
            case "edit":
                environment.edit(_decode_term(request["edit"]))
            case "state":
                drawing = environment.draw()
                return {"state": environment.state(), "drawing": drawing and vars(drawing)}
        return {}

    def perform_action(self, agent: str, term: Any) -> Any:
        if isinstance(term, dict) and "name" in term:
            name, arguments = term["name"], [_decode_term(argument) for argument in term["args"]]
        else:
            name, arguments = str(term), []
        handler = self.actions.get(name)
        if handler is None:
            raise Refused(f"there is no action `{name}`; there are: {', '.join(self.actions)}")
        handler.validate_arguments(name, arguments)
        handler.convert_bool_arguments(arguments)
        return handler.method(agent, *arguments)


class _ActionHandler:
    """An action's method, with the arity and type hints that its arguments must match."""

    def __init__(self, method: Callable[..., object]) -> None:
        self.method = method
        hints = typing.get_type_hints(method, localns={"Sequence": Sequence, **_TERM_TYPES})
        parameters = list(inspect.signature(method).parameters.values())
        if not parameters:
            raise TypeError(f"the action `{method.__name__}` lacks its first parameter, `agent`")
        del parameters[0]
        positional = [
            parameter
            for parameter in parameters
            if parameter.kind is Parameter.POSITIONAL_OR_KEYWORD
        ]
        self.hints = [(parameter.name, hints.get(parameter.name, Any)) for parameter in positional]
        self.bool_indices = [
            index for index, (_, hint) in enumerate(self.hints) if _contains_bool(hint)
        ]
        self.min_arity = sum(parameter.default is Parameter.empty for parameter in positional)
        is_variadic = any(parameter.kind is Parameter.VAR_POSITIONAL for parameter in parameters)
        self.max_arity = sys.maxsize if is_variadic else len(positional)

    def validate_arguments(self, name: str, arguments: list[Value]) -> None:
        if not self.min_arity <= len(arguments) <= self.max_arity:
            parameter_list = ", ".join(parameter for parameter, _ in self.hints)
            raise Refused(f"the form is `{name}({parameter_list})`")
        for argument, (parameter, hint) in zip(arguments, self.hints, strict=False):
            if type(argument) is not hint and not _matches_hint(argument, hint):
                expected = hint.__name__ if type(hint) is type else hint
                raise Refused(f"`{parameter}` of `{name}` must be {expected}, not {argument!r}")

    def convert_bool_arguments(self, arguments: list[Value]) -> None:
        for index in self.bool_indices:
            if index < len(arguments):
                arguments[index] = _convert_bools(arguments[index])


_TERM_TYPES = {"Term": Term, "Variable": Variable, "Value": Value}


def _matches_hint(value: object, hint: Any) -> bool:
    """Return whether `value` has the type `hint`. An unsupported hint matches every value."""
    origin, hint_args = typing.get_origin(hint), typing.get_args(hint)
    if origin is Literal:
        return value in hint_args
    if origin in (typing.Union, types.UnionType):
        return any(_matches_hint(value, hint_arg) for hint_arg in hint_args)
    if origin in (list, Sequence):
        return isinstance(value, list) and all(
            _matches_hint(item, hint_arg) for item in value for hint_arg in hint_args
        )
    if hint is bool:
        return value in ("true", "false")
    if hint is float:
        return isinstance(value, int | float)
    return isinstance(value, hint) if hint in (str, int, list, Term, Variable, type(None)) else True


def _contains_bool(hint: Any) -> bool:
    return hint is bool or any(map(_contains_bool, typing.get_args(hint)))


def _convert_bools(value: Value) -> Value:
    if isinstance(value, list):
        return [_convert_bools(item) for item in value]
    return value == "true" if value in ("true", "false") else value


def _decode_term(data: Any) -> Value:
    if isinstance(data, list):
        return [_decode_term(item) for item in data]
    if not isinstance(data, dict):
        return typing.cast("Value", data)
    if "args" in data:
        return Term(data["name"], *map(_decode_term, data["args"]))
    if "variable" in data:
        return Variable(data["variable"])
    if "integer" in data:
        return int(data["integer"])
    if "tail" in data:
        tail = _decode_term(data["tail"])
        for item in reversed(data["items"]):
            tail = Term(".", _decode_term(item), tail)
        return tail
    return _decode_postfix(data["postfix"])


def _decode_postfix(items: list[Any]) -> Value:
    stack: list[Value] = []
    for item in items:
        if not (isinstance(item, dict) and "arity" in item):
            stack.append(_decode_term(item))
            continue
        arguments = stack[len(stack) - item["arity"] :]
        del stack[len(stack) - item["arity"] :]
        match item["name"], arguments:
            case ".", [head, list(tail)]:
                tail.insert(0, head)
                stack.append(tail)
            case name, _:
                stack.append(Term(name, *arguments))
    return stack[0]


def _encode_term(value: object, depth: int = 0) -> object:
    if isinstance(value, int):
        return value if abs(value) <= _MAX_SAFE_INTEGER else {"integer": str(value)}
    if isinstance(value, (str, float)):
        return value
    if isinstance(value, Variable):
        return {"variable": value.number}
    if not isinstance(value, (Term, Sequence)):
        raise TypeError(f"{value!r} is not a term: use str, int, float, list or Term")
    if depth >= _MAX_NESTING_DEPTH:
        return {"postfix": _encode_postfix(value)}
    if isinstance(value, Term):
        return {
            "name": value.name,
            "args": [_encode_term(argument, depth + 1) for argument in value.args],
        }
    return [_encode_term(item, depth + 1) for item in value]


def _encode_postfix(value: object) -> list[object]:
    items: list[object] = []
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, Term):
            items.append({"name": value.name, "arity": len(value.args)})
            pending.extend(value.args)
        elif isinstance(value, Sequence) and not isinstance(value, str):
            items.extend([{"name": ".", "arity": 2}] * len(value))
            items.append([])
            pending.extend(value)
        else:
            items.append(_encode_term(value))
    return items[::-1]
