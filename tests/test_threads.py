"""Work on threads gives what `map` gives."""

import itertools
import threading

import pytest

from kinet_jax import threads


def test_results_keep_their_order_when_later_work_ends_first():
    second_is_done = threading.Event()

    def work(item):
        if item == 0:
            assert second_is_done.wait(60)
        second_is_done.set()
        return -item

    assert list(threads.each(work, range(9), workers=2)) == [-item for item in range(9)]


def test_endless_items_are_drawn_only_a_little_ahead():
    items = itertools.count()
    assert list(itertools.islice(threads.each(abs, items, workers=2), 5)) == [0, 1, 2, 3, 4]
    assert next(items) < 10


def test_a_failure_is_raised_in_the_place_of_its_result():
    results = threads.each(lambda item: 1 / item, [2, 0, 1])
    assert next(results) == 0.5
    with pytest.raises(ZeroDivisionError):
        next(results)
