"""What is checked: a function, its calls, and how it is compiled."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fuseproof.checking.ambient import Ambient


class Call:
    """The arguments of one call, for a call that has both positional and keyword arguments."""

    def __init__(self, /, *args: object, **kwargs: object) -> None:
        self.args = args
        self.kwargs = kwargs


def calls_of(given: Sequence[object], taker: str = "check") -> list[Call]:
    calls = []
    for each in given or [()]:
        if isinstance(each, tuple):
            calls.append(Call(*each))
        elif isinstance(each, Mapping):
            calls.append(Call(**each))
        elif isinstance(each, Call):
            calls.append(each)
        else:
            hint = f"{taker}(f, *calls)" if isinstance(each, list) else f"{taker}(f, (x,)) or {taker}(f, (x, y))"
            raise TypeError(f"each call is a tuple of arguments, as in {hint}, and not a {type(each).__name__}")
    return calls


def uncompiled(function: Any) -> Any:  # noqa: ANN401
    """Returns what was given to `torch.compile`, if the function came from there."""
    if inspect.ismethod(function):
        inner = uncompiled(function.__func__)
        return function if inner is function.__func__ else inner.__get__(function.__self__)
    if type(function).__name__ == "OptimizedModule":
        return function._orig_mod
    # A decorator copies the attributes of what it wraps, and must not be stripped along with it.
    is_dynamos = getattr(function, "_torchdynamo_wrapper_id", None) == id(function)
    return function._torchdynamo_orig_callable if is_dynamos else function


def _ambient_now() -> "Ambient":
    from fuseproof.checking.ambient import Ambient

    return Ambient.now()


@dataclass
class Subject:
    function: Callable[..., object]
    calls: list[Call]
    # None asks for the gradients only if the results have any.
    backward: bool | None = False
    options: dict[str, Any] = field(default_factory=dict)
    # `watch` sets this to the program's own compiled function, which has the history of its earlier calls.
    compiled: Callable[..., object] | None = None
    # A reduction may be asked for after the `with` block of the check has ended.
    ambient: "Ambient" = field(default_factory=_ambient_now)

    @property
    def name(self) -> str:
        owner = getattr(self.function, "__self__", None)
        name = getattr(self.function, "__name__", type(self.function).__name__)
        if inspect.ismethod(self.function):
            return type(owner).__name__ + ("" if name == "_call_impl" else f".{name}")
        return name

    @property
    def backend_name(self) -> str:
        backend = self.options.get("backend") or "inductor"
        return backend if isinstance(backend, str) else getattr(backend, "__name__", type(backend).__name__)

    @property
    def code(self) -> Callable[..., object]:
        """The function that the user wrote, which for a module is its `forward`."""
        is_modules_call = getattr(self.function, "__name__", "") == "_call_impl"
        owner = getattr(self.function, "__self__", None) if is_modules_call else self.function
        return getattr(owner, "forward", self.function)

    def named_arguments(self, call: Call) -> dict[str, object]:
        try:
            parameters = inspect.signature(self.code).parameters.values()
            names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
        except (TypeError, ValueError):
            names = []
        names += [f"args[{position}]" for position in range(len(names), len(call.args))]
        return dict(zip(names, call.args, strict=False)) | call.kwargs
