"""A plan put to the test: real runs of it, on independent draws of the uncertain inputs."""

import numpy as np
import xarray as xr
from scipy import stats
from scipy.special import ndtri

from mechanobio.core.goals import Goal
from mechanobio.studies.campaign.sampling import Campaign
from mechanobio.studies.optimisation.chance_constraints import Proposal, points_of
from mechanobio.studies.optimisation.objectives import Scorer

CONFIDENCE = 0.95
_STREAM = 2**31  # of the study's seed, which no hypercube uses


def confirm(campaign: Campaign, scorer: Scorer, goal: Goal, proposal: Proposal) -> xr.Dataset:
    """The draws depend only on the seed and the uncertain inputs, and more extend the same ones.

    A run that fails breaks the constraints, and has the worst objective. So does one that ends
    before the objective's event.
    """
    assert goal.probability
    space, level = campaign.subject.space, campaign.levels[-1]
    random = np.random.default_rng([campaign.study.seed, _STREAM])
    scenarios = random.random((goal.confirmations, len(space) - len(goal.vary)))
    quantiles = points_of(proposal.plan[None], scenarios)
    points, inputs = campaign.plan.find_or_add(quantiles), space.at_scores(ndtri(quantiles))
    results = campaign.results(level, points)

    objective, met = np.full(len(points), np.inf), np.zeros(len(points), bool)
    for row, point in enumerate(points):
        if point in results:
            scores = scorer(inputs[row], results[point])
            objective[row], met[row] = scores[0], (scores[1:] >= 0).all()
            if goal.objective.of in scorer.unreached(results[point]):
                objective[row] = np.inf

    share = stats.binomtest(int(met.sum()), met.size).proportion_ci(CONFIDENCE)
    ends = stats.quantile_test(objective, p=goal.probability).confidence_interval(CONFIDENCE)
    quantile = np.quantile(objective, goal.probability, method="inverted_cdf")
    sign = -1 if goal.maximise else 1
    return xr.Dataset(
        {
            "inputs": (("run", "input"), inputs),
            "objective": ("run", sign * objective),
            "met": ("run", met),
            "failed": ("run", [point not in results for point in points]),
            "share": met.mean(),
            "share_interval": ("end", [share.low, share.high]),
            "contradicted": share.high < goal.probability,
            "quantile": sign * quantile,
            # Too few runs leave an end open.
            "quantile_interval": (
                "end",
                np.sort(sign * np.where(np.isnan(ends), [-np.inf, np.inf], ends)),
            ),
            "forecast": sign * proposal.objective,
        },
        coords={"input": space.names, "end": ["low", "high"]},
        attrs={"level": level, "probability": goal.probability},
    )
