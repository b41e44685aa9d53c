"""The progress bar."""

import time

from mechanobio.core import progress


def test_the_bar_is_drawn_while_nothing_is_reported_and_fills_only_at_the_end(capsys):
    shown = ""
    with progress.progress_bar(True) as report:
        report(0, "preparing")
        report(1, "drawing")
        for _ in range(1000):
            if (shown := shown + capsys.readouterr().err).count("drawing") > 1:
                break
            time.sleep(0.01)
    assert shown.count("drawing") > 1
    assert "100%" not in shown
    assert "100%" in capsys.readouterr().err
