"""Bootstrap intervals of a mean."""

import random
from collections.abc import Sequence
from statistics import fmean
from typing import Any

RESAMPLES = 2000


def figure(values: Sequence[float]) -> dict[str, Any]:
    """The mean, with its 95% bootstrap interval."""
    draw = random.Random(0)
    means = sorted(fmean(draw.choices(values, k=len(values))) for _ in range(RESAMPLES))
    ends = [means[RESAMPLES // 40], means[-1 - RESAMPLES // 40]]
    return {"mean": round(fmean(values), 2), "interval": [round(end, 2) for end in ends]}
