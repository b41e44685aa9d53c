"""What makes `./run benchmark` fail, and what does not."""

import pytest

from benchmarks.__main__ import report
from benchmarks.table import Row


def test_an_aim_that_is_not_reached_is_shown_and_is_no_failure(capsys):
    report([Row("fill; a peer", 2, 14, at_least=6, aim=10, accuracy="the same")])
    header, _, row = capsys.readouterr().out.splitlines()
    assert header == "| feature | ours | peer | ratio | target | accuracy |"
    assert row == "| fill; a peer | 2 s | 14 s | 7 | at least 6, aim 10 (not reached) | the same |"


@pytest.mark.parametrize(
    "missed", [Row("slow", 2, 11, at_least=6), Row("wrong", 1, 9, at_least=6, accurate=False)]
)
def test_a_missed_bound_fails_once_the_whole_table_is_printed(missed, capsys):
    with pytest.raises(SystemExit, match=f"Missed:\n{missed.feature}$"):
        report([missed, Row("fast", 1, 7, at_least=6)])
    *_, bad, good = capsys.readouterr().out.splitlines()
    assert ("MISSED" in bad, "MISSED" in good) == (True, False)
