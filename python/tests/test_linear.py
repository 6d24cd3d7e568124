import control
import numpy as np
import pytest
import scipy.linalg
import upright


@pytest.mark.parametrize("states", [1, 2, 6, 20, 160])
def test_riccati_solutions_are_scipys(states):
    random, inputs = np.random.default_rng(states), 1 + states // 2
    a, b = random.normal(size=(states, states)) / np.sqrt(states), random.normal(size=(states, inputs))
    q, r = random.uniform(1, 2, states), random.uniform(1, 2, inputs)
    for ours, theirs in [
        (upright.lqr, scipy.linalg.solve_continuous_are),
        (upright.dlqr, scipy.linalg.solve_discrete_are),
    ]:
        k, p, poles = ours(a.T.copy().T, b.tolist(), q, np.diag(r))
        np.testing.assert_allclose(p, theirs(a, b, np.diag(q), np.diag(r)), atol=1e-9)
        assert abs(poles[:, None] - np.linalg.eigvals(a - b @ k)).min(axis=0).max() < 1e-7


def test_lqr_takes_plain_numbers_and_names_what_is_wrong():
    np.testing.assert_allclose(upright.lqr([[0, 1], [0, 0]], [0, 1], [1, 1], 1)[0], [[1, np.sqrt(3)]])
    with pytest.raises(upright.InputError, match="Q must be 2 × 2"):
        upright.lqr(np.eye(2), [0, 1], 1, 1)
    with pytest.raises(upright.InputError, match="cannot be reached from any input"):
        upright.lqr(np.eye(2), [0, 1], [1, 1], 1)
    with pytest.raises(upright.InputError, match="must be"):
        upright.lqr([], [], [], [])


LAG = control.tf([-2, 1], [1, 3, 2, 1])
SYSTEMS = [
    LAG,
    control.ss(LAG),
    control.c2d(LAG, 0.1),
    control.c2d(control.ss(LAG), 0.1),
    control.tf([[[1], [2]], [[0], [-1, 1]]], [[[1, 1], [3, 1]], [[1], [1, 2, 1]]]),
    control.ss([[-1, 2], [0, -3]], np.eye(2), np.eye(2), 0, states=["a", "b"], inputs=["p", "q"], outputs=["a", "b"]),
]


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_system_of_python_control_is_a_plant(system):
    inputs = upright.analyze(system)["inputs"]
    study = upright.Study(
        {
            "plant": system,
            "loop": {"period": 0.1},
            "task": {"duration": 5, "disturbance": {name: 1 + place for place, name in enumerate(inputs)}},
            "controllers": {"none": {"kind": "none"}},
        }
    )
    trace, outputs = study.simulate(), study.analyze()["outputs"]
    for row, name in enumerate(outputs):
        steps = [control.step_response(system[row, column], trace["t"]).outputs for column in range(len(inputs))]
        np.testing.assert_allclose(trace[name], np.arange(1, len(inputs) + 1) @ np.array(steps), atol=1e-9)


def test_a_discrete_system_sets_the_period():
    settings = {"plant": {"model": SYSTEMS[2]}, "controllers": {"pid": {"kind": "pid"}}}
    assert upright.Study(settings).run().controllers["pid"].period == 0.1
    with pytest.raises(upright.InputError, match="discrete with a period of 0.1 s"):
        upright.Study(settings).changed({"scenarios": {"slow": {"period": 0.2}}})
    assert upright.Study(settings).changed({"plant": control.c2d(LAG, 0.2)}).analyze()["period"] == 0.2
    with pytest.raises(upright.InputError, match="a plant but no controller"):
        upright.Study({"plant": LAG, "controllers": {"lead": LAG}})


@pytest.mark.parametrize("output_count", [2, 3, 8])
def test_a_cross_term_gives_scipys_solution(output_count):
    random = np.random.default_rng(output_count)
    a, b = random.normal(size=(4, 4)), random.normal(size=(4, 2))
    # A cost on the output C x + D u. With few outputs, Q - N inv(R) N' is singular or zero.
    c, d = random.normal(size=(output_count, 4)), random.normal(size=(output_count, 2))
    q, r, n = c.T @ c, d.T @ d, c.T @ d
    for solve, solve_reference, period in [(upright.lqr, control.lqr, 0), (upright.dlqr, control.dlqr, 0.1)]:
        system = control.ss(a, b, np.eye(4), 0, period)
        expected_gain, expected_cost, _ = solve_reference(system, q, r, n, method="scipy")
        solutions = [solve(a, b, q, r, n), solve(a=a, b=b, q=q, r=r, n=n), solve(system, q, r, n)]
        for gain, cost, poles in [*solutions, upright.lqr(system, q=q, r=r, n=n)]:
            np.testing.assert_allclose(gain, expected_gain, rtol=1e-6, atol=1e-8)
            np.testing.assert_allclose(cost, expected_cost, rtol=1e-6, atol=1e-8)
            assert abs(poles[:, None] - np.linalg.eigvals(a - b @ gain)).min(axis=0).max() < 1e-6


def test_lqr_names_what_is_wrong_with_a_system_or_a_cross_term():
    system = control.ss([[0, 1], [0, 0]], [[0], [1]], np.eye(2), 0)
    np.testing.assert_allclose(upright.lqr(system, [1, 1], 1)[0], [[1, np.sqrt(3)]])
    for solve, arguments, cause in [
        (upright.lqr, (system, [1, 1], 1, [2, 0]), "N is too large"),
        (upright.lqr, (system, [1, 1], 1, [[0, 0]]), "N must be 2 × 1"),
        (upright.lqr, (system, 1, 1, [0, 0]), "Q must be 2 × 2"),
        (upright.lqr, (LAG, 1, 1), "control.ss"),
        (upright.dlqr, (system, [1, 1], 1), "c2d"),
    ]:
        with pytest.raises(upright.InputError, match=cause):
            solve(*arguments)


@pytest.mark.parametrize(
    ("c", "labels", "expected"),
    [
        ([1, 2], {"states": ["u", "y"]}, [["u_"], ["y_"], ["u", "y"]]),
        ([0, 1], {"states": ["u", "y"]}, [["u_"], ["y"], ["u", "y"]]),
        ([1, 2], {"states": ["u", "y"], "inputs": "u", "outputs": "y"}, [["u"], ["y"], ["u_", "y_"]]),
        ([1, 0], {"states": ["t", "pi"], "outputs": "t"}, [["u"], ["t_"], ["t_", "pi_"]]),
        ([1, 2], {"states": ["a b", "a-b"], "inputs": "v", "outputs": "v"}, [["v"], ["v_"], ["a_b", "a_b_"]]),
        ([1, 2], {"inputs": "x1"}, [["x1"], ["y"], ["x1_", "x2"]]),
    ],
)
def test_colliding_names_become_distinct(c, labels, expected):
    system = control.ss([[-1, 2], [0, -3]], [[1], [1]], [c], 0, **labels)
    analysis = upright.analyze(system)
    assert [analysis[key] for key in ("inputs", "outputs", "states")] == expected
    task = {"duration": 3, "disturbance": {expected[0][0]: 1}}
    settings = {"plant": system, "loop": {"period": 0.1}, "task": task, "controllers": {"none": {"kind": "none"}}}
    trace = upright.Study(settings).simulate()
    np.testing.assert_allclose(trace[expected[1][0]], control.step_response(system, trace["t"]).outputs, atol=1e-9)
