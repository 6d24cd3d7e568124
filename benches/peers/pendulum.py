"""The double pendulum's closed loop, written once for any array library, and as a study."""

from collections.abc import Callable
from typing import Any

PERIOD, STEPS, LIMIT = 0.005, 1600, 30.0
M1, L1, M2, L2, M3, G = 0.05, 0.0775, 0.13, 0.25, 0.236, 9.8
STATES = ("x", "theta1", "theta2", "v", "omega1", "omega2")
Q = (10.0, 150.0, 200.0, 5.0, 30.0, 15.0)
# Every start in this box is recovered, so all implementations take the same number of steps.
EASY_BOX = (0.06, 0.04, 0.04, 0.06, 0.15, 0.15)
LQR = f'[controllers.lqr]\nkind = "lqr"\nq = {list(Q)}\nr = [1]\n'
NETWORK = '[controllers.network]\nkind = "network"\nteacher = "lqr"\n'


def study(
    cases: int,
    controllers: str,
    loop: str = "",
    parameters: str = "m2 = [0.11, 0.15]",
    steps: int = STEPS,
    box: tuple[float, ...] = EASY_BOX,
) -> str:
    start = ", ".join(f"{name} = [{-size}, {size}]" for name, size in zip(STATES, box, strict=True))
    return f"""
[plant]
model = "double-pendulum"
parameters = {{ {parameters} }}
[loop]
period = {PERIOD}
limits = {{ u = [{-LIMIT}, {LIMIT}] }}
{loop}
[task]
duration = {steps * PERIOD}
cases = {cases}
start = {{ {start} }}
fail = "abs(x) > 0.4 or abs(theta1) > pi/2 or abs(theta2) > pi/2"
cost = "10*x^2 + 150*theta1^2 + 200*theta2^2 + 5*v^2 + 30*omega1^2 + 15*omega2^2 + u^2"
{controllers}"""


def equations(sin_cos: Any, compiled: Callable[[Any], Any]) -> tuple[Any, Any]:
    """The rates, and one period with its cost and failure. States are tuples, which is what jax is quickest with."""

    @compiled
    def rates(s: Any, u: Any, m2: Any) -> Any:
        a, b, c = (4 / 3 * M1 + 4 * m2 + 4 * M3) * L1**2, 2 * m2 * L1 * L2, 4 / 3 * m2 * L2**2
        s1, c1 = sin_cos(s[1])
        s2, c2 = sin_cos(s[2])
        coupling, swing = b * (c1 * c2 + s1 * s2), b * (s1 * c2 - c1 * s2)
        f1 = (M1 + 2 * m2 + 2 * M3) * L1 * (G * s1 + u * c1) - swing * s[5] * s[5]
        f2 = m2 * L2 * (G * s2 + u * c2) + swing * s[4] * s[4]
        inverse = 1 / (a * c - coupling * coupling)
        return s[3], s[4], s[5], u, (c * f1 - coupling * f2) * inverse, (a * f2 - coupling * f1) * inverse

    @compiled
    def moved(s: Any, k: Any, h: float) -> Any:
        return s[0] + h * k[0], s[1] + h * k[1], s[2] + h * k[2], s[3] + h * k[3], s[4] + h * k[4], s[5] + h * k[5]

    @compiled
    def period(s: Any, u: Any, m2: Any) -> Any:
        cost = 10 * s[0] ** 2 + 150 * s[1] ** 2 + 200 * s[2] ** 2 + 5 * s[3] ** 2 + 30 * s[4] ** 2 + 15 * s[5] ** 2
        k1 = rates(s, u, m2)
        k2 = rates(moved(s, k1, PERIOD / 2), u, m2)
        k3 = rates(moved(s, k2, PERIOD / 2), u, m2)
        k4 = rates(moved(s, k3, PERIOD), u, m2)
        n = moved(s, moved(moved(k1, k4, 1.0), moved(k2, k3, 1.0), 2.0), PERIOD / 6)
        return n, (cost + u * u) * PERIOD, (abs(n[0]) > 0.4) | (abs(n[1]) > 1.5707963) | (abs(n[2]) > 1.5707963)

    return rates, period
