"""Recognising the people who are in the panel."""

import numpy as np
import polars as pl

from qhat.kernels.chunk import NOBODY


def candidates(panel, samples):
    m = dict(zip(panel.members["sample"], panel.members["population"]))
    return np.array(
        [panel.populations.index(m[s]) if s in m else NOBODY for s in samples["sample"]]
    )


def find_members(panel, cohort, people, resources, journal):
    return candidates(panel, cohort.source.samples[people])
