"""Closed loops that nothing was tuned for. One set of equations gives the study, a numba loop and a jax scan."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass
class Loop:
    """A plant under a state feedback. `rates` has each state's derivative, in both Python's syntax and Upright's."""

    rates: dict[str, str]
    cases: int
    steps: int
    period: float = 0.01
    start: float = 0.3
    fail: float = 50
    delay: int = 0
    linear: bool = False

    def settings(self, cases: int | None = None) -> dict[str, Any]:
        return {
            "plant": {"equations": "\n".join(f"{state}' = {rate}" for state, rate in self.rates.items())},
            "loop": {
                "period": self.period,
                "limits": {"u": [-5, 5]},
                "input_delay": self.delay * self.period,
                **({} if self.linear else {"substeps": 1}),
            },
            "task": {
                "duration": self.steps * self.period,
                "cases": cases or self.cases,
                "start": {state: [-self.start, self.start] for state in self.rates},
                "fail": f"abs({next(iter(self.rates))}) > {self.fail}",
                "cost": self.cost(),
            },
        }

    def cost(self) -> str:
        return " + ".join(f"{name}*{name}" for name in [*self.rates, "u"])

    def period_lines(self) -> list[str]:
        """One step of RK4, from the states and `u` to the states."""
        states, h = list(self.rates), self.period
        lines = [f"{name}_0 = {name}" for name in states]
        for stage, share in enumerate((h / 2, h / 2, h, None)):
            lines += [f"{name}_k{stage} = {rate}" for name, rate in self.rates.items()]
            lines += [f"{name} = {name}_0 + {share}*{name}_k{stage}" for name in states if share]
        return lines + [f"{n} = {n}_0 + {h / 6}*({n}_k0 + {n}_k3 + 2*({n}_k1 + {n}_k2))" for n in states]

    def command(self, gain: Any) -> str:
        return " + ".join(f"{-k}*{name}" for k, name in zip(gain, self.rates, strict=True))

    def numba(self, gain: Any, exact: Any) -> Any:
        """From a row of starts for each case to the costs. A linear plant takes its `exact` step, [Φ Γ]."""
        import numba

        states = list(self.rates)
        step = self.period_lines()
        if self.linear:
            rows = [" + ".join(f"{w}*{name}" for w, name in zip(row, [*states, "u"], strict=True)) for row in exact]
            step = [f"{', '.join(states)} = {', '.join(rows)}"]
        lag = [f"u, line[step % {self.delay}] = line[step % {self.delay}], u"] if self.delay else []
        body = [f"u = min(max({self.command(gain)}, -5.0), 5.0)", f"total += {self.cost()}", *lag, *step]
        source = "\n".join(
            [
                "def run(starts):",
                f"  costs, line = np.zeros(len(starts)), np.zeros({self.delay})",
                "  for case in range(len(starts)):",
                "    total = line[:] = 0.0",
                *(f"    {name} = starts[case, {place}]" for place, name in enumerate(states)),
                f"    for step in range({self.steps}):",
                *(f"      {line}" for line in [*body, f"if abs({states[0]}) > {self.fail}: break"]),
                f"    costs[case] = total*{self.period}",
                "  return costs",
            ]
        )
        names = {**vars(math), "np": np}
        exec(source, names)
        return numba.njit(fastmath=True, error_model="numpy")(names["run"])

    def jax(self, gain: Any, exact: Any) -> Any:
        import jax
        import jax.numpy as jnp

        states = list(self.rates)
        step = compile("\n".join(self.period_lines()), "period", "exec")

        def one(carry: Any, slot: Any) -> Any:
            state, total, running, line = carry
            if len(states) > 8 and self.linear:
                u = jnp.clip(-gain @ state, -5, 5)
                cost, after = (state * state).sum(0) + u * u, exact[:, :-1] @ state + exact[:, -1:] * u
            else:
                names = {**vars(jnp), **dict(zip(states, state, strict=True))}
                names["u"] = jnp.clip(eval(self.command(gain), names), -5, 5)
                cost = eval(self.cost(), names)
                if self.delay:
                    # Written before it is read, so that jax updates it in place.
                    line = line.at[slot].set(names["u"])
                    names["u"] = line[(slot + 1) % (self.delay + 1)]
                if self.linear:
                    after = tuple(sum(w * names[n] for w, n in zip(row, [*states, "u"], strict=True)) for row in exact)
                else:
                    exec(step, names)
                    after = tuple(names[name] for name in states)
            return (after, total + jnp.where(running, cost, 0), running & (abs(after[0]) <= self.fail), line), None

        @jax.jit
        def run(starts: Any) -> Any:
            zeros, state = jnp.zeros(len(starts)), starts.T if len(states) > 8 and self.linear else tuple(starts.T)
            first = (state, zeros, zeros == 0, jnp.zeros((self.delay + 1, len(starts))))
            return self.period * jax.lax.scan(one, first, jnp.arange(self.steps) % (self.delay + 1))[0][1]

        return lambda starts: np.asarray(run(starts))


def chain(links: int, spring: str) -> dict[str, str]:
    """Masses in a row, each held by its own spring and joined to its neighbours. The input pushes the first."""
    rates = {f"x{n}": f"v{n}" for n in range(links)}
    for n in range(links):
        pulls = " + ".join(f"(x{other} - x{n})" for other in (n - 1, n + 1) if 0 <= other < links)
        rates[f"v{n}"] = f"4*({pulls}) - {spring.format(f'x{n}')} - 0.2*v{n}" + (" + u" if n == 0 else "")
    return rates


def double_pendulum() -> dict[str, str]:
    coupling, swing = "(0.0050375*(cos(a)*cos(b) + sin(a)*sin(b)))", "(0.0050375*(sin(a)*cos(b) - cos(a)*sin(b)))"
    first = f"(0.060605*(9.8*sin(a) + u*cos(a)) - {swing}*q*q)"
    second = f"(0.0325*(9.8*sin(b) + u*cos(b)) + {swing}*p*p)"
    inverse = f"(1 / (0.0091936*0.010833 - {coupling}*{coupling}))"
    p, q = f"(0.010833*{first} - {coupling}*{second})*{inverse}", f"(0.0091936*{second} - {coupling}*{first})*{inverse}"
    return {"x": "v", "a": "p", "b": "q", "v": "u", "p": p, "q": q}


LOOPS = {
    "the double pendulum": Loop(double_pendulum(), 10_000, 1_000, start=0.005),
    "a lag: 1 state": Loop({"x": "u - 0.1*x"}, 100_000, 1_000, linear=True),
    "a million cases of it, of 100 periods": Loop({"x": "u - 0.1*x"}, 1_000_000, 100, linear=True),
    "the same with a delay of 5,000 periods": Loop({"x": "0.01*u - 0.01*x"}, 5_000, 20_000, delay=5_000, linear=True),
    "50 linear states": Loop(chain(25, "{}"), 2_000, 1_000, linear=True),
    "25 joined pendulums: 50 states": Loop(chain(25, "sin({})"), 2_000, 1_000),
    "Van der Pol: no trigonometry": Loop({"x": "v", "v": "(1 - x*x)*v - x + u"}, 30_000, 1_000),
    "a reactor, with exp and a division": Loop(
        {"c": "-c - 0.1*((1 + c)*exp(T/(1 + 0.05*T)) - 1)", "T": "-1.3*T + 0.8*((1 + c)*exp(T/(1 + 0.05*T)) - 1) + u"},
        20_000,
        1_000,
    ),
    "a car's tyres, with atan, tan, log and a power": Loop(
        {
            "slip": "-yaw + sin(1.3*atan(8*(0.1*u - slip - 0.1*yaw))) - 0.2*tan(slip)",
            "yaw": "6*sin(1.3*atan(8*(0.1*u - 0.2*yaw))) - yaw*(1 + yaw*yaw)**0.3 - log(1 + slip*slip)",
        },
        4_000,
        1_000,
    ),
    "a pendulum that mostly falls early": Loop({"a": "w", "w": "60*sin(a) + u"}, 300_000, 1_000, start=1, fail=1.2),
}
