import builtins
import keyword
import re
from collections.abc import Iterable

# What the emitted code and the script around it use.
RESERVED = {
    *keyword.kwlist,
    *dir(builtins),
    "torch",
    "F",
    "f",
    "printed",
    "trip",
    "unpack",
    "DATA",
    "while_loop",
    "body",
    "grad",
}


class Names:
    """Turns a user's names into identifiers that are distinct and hide nothing."""

    def __init__(self, also_reserved: Iterable[str] = ()) -> None:
        self._taken = {*RESERVED, *also_reserved}
        self._given: dict[object, str] = {}

    def of(self, key: object, wish: str) -> str:
        if key not in self._given:
            name = re.sub(r"\W", "_", wish, flags=re.ASCII)
            # Operators' functions start with op_.
            name = f"v{name}" if re.match(r"\d|op_|__|$", name) else name
            while name in self._taken:
                name += "_"
            self._taken.add(name)
            self._given[key] = name
        return self._given[key]
