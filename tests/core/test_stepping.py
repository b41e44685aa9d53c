import numpy as np
import pytest

from mechanobio.core.stepping import StepFailed, Stepper


@pytest.mark.parametrize("seed", range(10))
def test_steps_tile_the_interval_despite_failures_and_rejections(seed):
    random = np.random.default_rng(seed)
    end, longest_solved, longest_accurate = random.uniform([1, 0.05, 0.05], [9, 1, 1])
    kept = [0.0]

    def attempt(start, stop):
        assert start == kept[-1]
        if stop - start > longest_solved:
            raise StepFailed("too long")
        error = ((stop - start) / longest_accurate) ** 2
        if error <= 1:
            kept.append(stop)
        return error

    Stepper(first=5.0).march(0.0, end, attempt)
    assert kept[-1] == end
    assert len(kept) < 5 * end / min(longest_solved, longest_accurate) + 5


def test_it_gives_up_at_a_wall_after_getting_close():
    reached = []

    def attempt(_start, stop):
        if stop > 0.7:
            raise StepFailed("the wall")
        reached.append(stop)
        return 0.0

    with pytest.raises(StepFailed, match="the wall"):
        Stepper(first=1.0).march(0.0, 1.0, attempt)
    assert reached[-1] == pytest.approx(0.7, abs=1e-3)
    assert len(reached) < 50


@pytest.mark.parametrize("start", [0.0, 1e6])
@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (1.001, "stays at 1 times"),
        (50.0, "stays at 50"),
        (np.nan, "not a number"),
        (np.inf, "not a"),
    ],
)
def test_an_error_that_no_step_lessens_is_a_failure(start, error, cause):
    attempts = iter(range(300))  # one more is an error, and no hang
    with pytest.raises(StepFailed, match=cause):
        Stepper(first=0.1).march(start, start + 1, lambda *_: error + 0 * next(attempts))
