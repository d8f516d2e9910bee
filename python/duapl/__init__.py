"""Write an environment for duapl as a Python class.

    from duapl import Refused, World, action

    class Counter(World):
        count = 0

        @action
        def add(self, agent: str, amount: int) -> int:
            if amount < 0:
                raise Refused("`amount` must not be negative")
            self.count += amount
            return self.count

    Counter().run()

An atom is a `str`, a number an `int` or a `float`, a list a `list`, and `f(a, 1)` is
`Term("f", "a", 1)`. This package needs only Python 3.10 or later.
"""

import sys

# This file must parse on older versions, so that they report this and not a `SyntaxError`.
if sys.version_info < (3, 10):  # noqa: UP036
    sys.exit(
        "the module `duapl` needs Python 3.10 or later, but "
        f"`{sys.executable}` is Python {sys.version_info[0]}.{sys.version_info[1]}"
    )

from ._world import PROTOCOL as PROTOCOL
from ._world import Colour as Colour
from ._world import Drawing, Refused, Term, Value, Variable, World, action

__all__ = ["Drawing", "Refused", "Term", "Value", "Variable", "World", "action"]
