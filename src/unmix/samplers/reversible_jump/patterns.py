"""Many responses with few values each, evaluated once for each pattern that a run of them shows."""

import numpy as np

from unmix.samplers.reversible_jump.likelihood import Likelihood

_ROWS_FOR_PATTERN = 16  # with fewer, a longer run would cost more than another look-up for each row


def with_patterns(likelihood: Likelihood) -> Likelihood:
    """The same likelihood with its `runs` set, unless some response has too many values for that to pay."""
    if len(likelihood.predictors) or len(likelihood.weight_predictors):
        return likelihood
    rows, most = len(likelihood.counts), likelihood.rows // _ROWS_FOR_PATTERN
    runs, pattern_of, ends = [], [], likelihood.ends.copy()
    first = 0
    while first < len(ends):
        end, pattern, examples = first, np.zeros(rows, np.int64), np.zeros(1, np.int64)
        for lower, upper in likelihood.ends[first:]:
            places = 1 + int(max(lower.max(), upper.max()))
            _, found, longer = np.unique((pattern * places + lower) * places + upper, True, True)
            if len(found) > most:
                break
            end, pattern, examples = end + 1, longer, found
        if end == first:
            return likelihood
        ends[first:end, :, : len(examples)] = likelihood.ends[first:end, :, examples]
        runs.append((first, end, len(examples)))
        pattern_of.append(pattern)
        first = end
    return likelihood._replace(ends=ends, runs=np.array(runs), pattern_of=np.array(pattern_of, np.uint32))
