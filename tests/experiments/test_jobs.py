import threading

import pytest

from experiments import jobs
from experiments.jobs import Job
from kinet_jax.errors import KinetError


@pytest.fixture
def calls():
    return []


@pytest.fixture
def job(tmp_path, calls):
    def make(name, settings=None, needs=()):
        def work(folder):
            calls.append(name)
            if settings == "broken":
                raise KinetError("it broke")
            jobs.save(folder, {name})
            return {"settings": settings}

        return Job(tmp_path, name, work, settings, needs)

    return make


def run(*wanted):
    jobs.run_all(wanted, lambda: None)


def test_needs_come_first_and_nothing_is_done_twice(job, calls):
    data = job("data")
    cells = job("first", needs=(data,)), job("second", needs=(data,))
    run(*cells)
    run(*cells)
    assert calls == ["data", "first", "second"]
    assert jobs.load(cells[1]) == {"second"}


def test_a_changed_setting_redoes_what_depends_on_it_and_keeps_the_old(job, calls):
    for steps in (1, 2, 1):
        run(job("cell", needs=(job("training", steps),)), job("other"))
    assert calls == ["training", "cell", "other", "training", "cell"]


def test_a_held_job_is_skipped_and_taken_up_once_it_is_free(job, calls, tmp_path):
    second_done = threading.Event()
    worker = threading.Thread(
        target=jobs.run_all, args=([job("first"), job("second")], second_done.set), daemon=True
    )
    with jobs.lock(tmp_path, "first"):
        worker.start()
        assert second_done.wait(30)
        assert calls == ["second"]
    worker.join(30)
    assert calls == ["second", "first"]


def test_a_failure_costs_only_the_jobs_that_need_it(job, calls):
    broken = job("training", "broken")
    with pytest.raises(KinetError, match="training"):
        run(job("cell", needs=(broken,)), job("other"))
    assert calls == ["training", "other"]
    assert not broken.done
