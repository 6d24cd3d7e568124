"""Linear-quadratic regulators."""

import sys
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from upright import _native, _systems
from upright.errors import InputError

Solution = tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.complex128]]


@overload
def lqr(a: ArrayLike, b: ArrayLike, q: ArrayLike, r: ArrayLike, n: ArrayLike | None = None) -> Solution: ...
@overload
def lqr(system: Any, /, q: ArrayLike, r: ArrayLike, n: ArrayLike | None = None) -> Solution: ...
def lqr(*arguments: Any, **keywords: Any) -> Solution:
    """`lqr(a, b, q, r, n=None)` or `lqr(system, q, r, n=None)`: the optimal state feedback for dx/dt = A x + B u.

    It minimises the integral of x'Qx + u'Ru + 2 x'Nu, and returns `k, p, poles`: the gain of u = -K x, the Riccati
    equation's stabilising solution, and the eigenvalues of A - B K. A flat `b` or `n` is one column, and a flat `q` or
    `r` is a diagonal. `system` is a state-space system of python-control; a discrete one is solved as by `dlqr`.
    `InputError` names the cause where there is no stabilising solution.
    """
    if not (arguments and _systems.is_system(arguments[0])):
        return _native.lqr(*arguments, **keywords)
    a, b = _get_dynamics(arguments[0])
    solver = _native.dlqr if arguments[0].isdtime(strict=True) else _native.lqr
    return solver(a, b, *arguments[1:], **keywords)


@overload
def dlqr(a: ArrayLike, b: ArrayLike, q: ArrayLike, r: ArrayLike, n: ArrayLike | None = None) -> Solution: ...
@overload
def dlqr(system: Any, /, q: ArrayLike, r: ArrayLike, n: ArrayLike | None = None) -> Solution: ...
def dlqr(*arguments: Any, **keywords: Any) -> Solution:
    """As `lqr`, for the sum of x'Qx + u'Ru + 2 x'Nu and x[k+1] = A x[k] + B u[k]. A `system` must be discrete."""
    if not (arguments and _systems.is_system(arguments[0])):
        return _native.dlqr(*arguments, **keywords)
    a, b = _get_dynamics(arguments[0])
    if arguments[0].isctime(strict=True):
        raise InputError("`dlqr` takes a discrete system: sample this one with `control.c2d`, or call `lqr`")
    return _native.dlqr(a, b, *arguments[1:], **keywords)


def _get_dynamics(system: Any) -> tuple[Any, Any]:
    if not isinstance(system, sys.modules["control"].StateSpace):
        raise InputError("the weights refer to states, so the system must be in state space: use `control.ss`")
    return system.A, system.B
