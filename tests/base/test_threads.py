import itertools

import pytest

from lookalike import LookalikeError
from lookalike.base.progress import Reporter, notice, reporting_to
from lookalike.base.threads import map_spans, parallel_map, thread_count


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.setenv("LOOKALIKE_THREADS", "2")


def test_results_come_in_order_and_only_a_few_ahead():
    source = itertools.count()
    assert list(itertools.islice(parallel_map(abs, source), 50)) == list(range(50))
    assert next(source) < 70


def test_nested_loops_do_not_deadlock():
    assert map_spans(lambda a, b: sum(parallel_map(abs, range(a, b))), 20, 5) == [10, 35, 60, 85]


def test_workers_report_to_the_callers_reporter():
    heard, reporter = [], Reporter()
    reporter.notice = heard.append
    with reporting_to(reporter):
        list(parallel_map(notice, "abc"))
    assert sorted(heard) == ["a", "b", "c"]


def test_a_bad_thread_count_is_explained(monkeypatch):
    monkeypatch.setenv("LOOKALIKE_THREADS", "many")
    with pytest.raises(LookalikeError, match="LOOKALIKE_THREADS"):
        thread_count()
