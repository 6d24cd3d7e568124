import pickle
import shutil

import pandas as pd
import pytest
import upright
from distributed import Client, LocalCluster, as_completed

NETWORK = {"kind": "network", "teacher": "lqr", "steps": 200, "runs": 20}


def travelled(value):
    return pickle.loads(pickle.dumps(value))


def assert_same(first, second):
    assert first.summary == second.summary
    pd.testing.assert_frame_equal(pd.DataFrame(first.cases), pd.DataFrame(second.cases), check_exact=True)


@pytest.fixture(scope="module")
def rich(pendulum):
    changes = {"repeats": 3, "sweeps": {"g": {"range": [5, 20], "points": 3}}, "safety": {"engage": "abs(angle) < 0.6"}}
    return pendulum.changed({**changes, "controllers": {"net": NETWORK}})


def test_ranges_of_cases_and_seeds_merge_into_the_whole(rich, world):
    whole = rich.run()
    by_seed = [rich.part(seeds=range(seed, seed + 1)) for seed in range(3)]
    trained = travelled(rich.train())
    by_case = [trained.part(cases) for cases in (range(250, 999), range(0, 41), range(30, 250))]
    for parts in (by_seed, by_case, by_seed[1:] + by_case):
        assert_same(upright.merge(map(travelled, parts)), whole)
    assert_same(upright.merge([travelled(world.part(range(9, 30))), world.part(range(9))]), world.run())


def test_a_merge_takes_the_finer_steps_that_a_late_case_needs(tmp_path):
    pd.DataFrame({"x": [0.1] * 99 + [4]}).to_csv(tmp_path / "starts.csv", index=False)
    task = {"duration": 1, "starts": tmp_path / "starts.csv"}
    settings = {"plant": {"equations": "x' = u - x^3"}, "loop": {"period": 0.05}, "task": task}
    study = upright.Study({**settings, "controllers": {"none": {"kind": "none"}}})
    merged = upright.merge([study.part(range(50)), study.part(range(50, 100))])
    assert merged.summary["results"]["nominal"]["none"]["substeps"] > 4
    assert_same(merged, study.run())


def test_parts_that_do_not_make_a_whole_are_refused(pendulum, rich):
    first, last = pendulum.part(range(100)), pendulum.part(range(200, 300))
    for parts, cause in [
        ([], "no part"),
        (
            [pendulum.changed({"controllers": {"m": lambda seen, k=k: k * seen[:, 0]}}).part() for k in (1, 2)],
            "callables",
        ),
        ([first, last], "no part has cases 100 to 199"),
        ([first, pendulum.with_seed(2).part(range(100, 300))], "differ in their study, their seed"),
        ([rich.part(seeds=range(2))], "of training seed 2"),
    ]:
        with pytest.raises(upright.InputError, match=cause):
            upright.merge(parts)


def test_results_pickle_whole(rich, world, tmp_path):
    for study in (rich, world):
        result = study.run()
        assert_same(travelled(result), result)
        assert travelled(result).write(tmp_path / "a").read_text() == result.write(tmp_path / "b").read_text()


def test_a_pickled_study_needs_none_of_its_files(result, tmp_path):
    home = tmp_path / "home"
    result.write(home)
    files = {
        "model.toml": "equations = \"angle' = rate\\nrate' = 9*sin(angle) + u\"",
        "starts.csv": "angle\n0.1\n-0.2\n",
        "wanted.csv": "t,angle\n0,0\n1,0.1\n",
        "plant.toml": 'plant.model = "model.toml"\nloop.period = 0.02\n'
        'task = { duration = 1, starts = "starts.csv", reference.angle.log = "wanted.csv" }\n'
        'controllers.old = { kind = "saved", file = "controllers/lqr.json" }',
        "room.pgm": "P2 4 4 255\n" + "254 " * 16,
        "room.yaml": "{image: room.pgm, resolution: 1, origin: [0, 0, 0], negate: 0,"
        " occupied_thresh: 0.6, free_thresh: 0.2}",
        "world.toml": 'world.map = "room.yaml"\ntask.cases = 3\ncontrollers.a.kind = "guarded"',
    }
    for name, text in files.items():
        (home / name).write_text(text)
    studies = [upright.Study.load(home / name) for name in ("plant.toml", "world.toml")]
    shutil.rmtree(home)
    for study in studies:
        assert_same(travelled(study).changed({}).run(), study.run())


@pytest.mark.parametrize("lose_a_worker", [False, True])
def test_a_dask_cluster_gives_the_single_machine_result(rich, lose_a_worker):
    study = rich.changed(
        {"task": {"cases": 6_000}, "controllers": {"mine": lambda seen: -30 * seen[:, 0] - 7 * seen[:, 1]}}
    )
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        trained = client.submit(study.train).result()
        parts = client.map(trained.part, [range(first, first + 250) for first in range(0, study.cases, 250)])
        if lose_a_worker:
            victim = client.who_has(first := next(as_completed(parts)))[first.key][0]
            assert not all(part.done() for part in parts)
            next(
                nanny for nanny in cluster.workers.values() if nanny.worker_address == victim
            ).process.process._process.kill()
        merged = client.submit(upright.merge, parts).result()
        if lose_a_worker:
            assert victim not in client.nthreads()
    assert_same(merged, study.run())
