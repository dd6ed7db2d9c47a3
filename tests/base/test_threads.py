import itertools

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from lookalike import LookalikeError
from lookalike.base.blas import capped_blas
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


def test_blas_is_capped_but_never_raised(monkeypatch):
    def counts():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    for allowed, given in ((1, 2), (2, 1)):
        monkeypatch.setenv("LOOKALIKE_THREADS", str(allowed))
        with threadpool_limits(given), capped_blas():
            assert counts() == {1}
