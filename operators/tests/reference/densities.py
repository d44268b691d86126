"""Writes densities.json beside this file. Needs SciPy."""

import json
from pathlib import Path

import numpy as np
import scipy
from scipy import special, stats

REALS = [-40, -1.5, 0, 1e-3, 0.5, 2, 3, 21.25, 1e6]
COUNTS = [-1, 0, 0.5, 1, 2, 7, 12, 13, 400]


def mixed(x):
    parts = [stats.norm(0, 1).logpdf(x), stats.expon(scale=10).logpdf(x)]
    return special.logsumexp(parts, b=[0.9, 0.1])


MIXTURE = [{"weight": 0.9, "dist": "normal", "mean": 0, "sd": 1}, {"weight": 0.1, "dist": "exponential", "rate": 0.1}]
CASES = [
    ({"dist": "normal", "mean": 20, "sd": 0.5}, stats.norm(20, 0.5).logpdf, REALS),
    ({"dist": "bernoulli", "p": 0.3}, stats.bernoulli(0.3).logpmf, COUNTS),
    ({"dist": "binomial", "n": 12, "p": 0.35}, stats.binom(12, 0.35).logpmf, COUNTS),
    ({"dist": "binomial", "n": 12, "p": 0}, stats.binom(12, 0).logpmf, COUNTS),
    ({"dist": "binomial", "n": 12, "p": 1}, stats.binom(12, 1).logpmf, COUNTS),
    ({"dist": "poisson", "rate": 3.5}, stats.poisson(3.5).logpmf, COUNTS),
    ({"dist": "exponential", "rate": 0.25}, stats.expon(scale=4).logpdf, REALS),
    ({"dist": "lognormal", "median": 3, "log_sd": 0.4}, stats.lognorm(0.4, scale=3).logpdf, REALS),
    ({"dist": "student_t", "mean": 1, "scale": 2, "df": 3.5}, stats.t(3.5, 1, 2).logpdf, REALS),
    ({"dist": "uniform", "low": -1.5, "high": 3}, stats.uniform(-1.5, 4.5).logpdf, REALS),
    (
        {"dist": "categorical", "p": {"red": 0.2, "amber": 0, "green": 0.8}},
        stats.rv_discrete(values=([0, 1, 2], [0.2, 0, 0.8])).logpmf,
        COUNTS,
    ),
    ({"dist": "mixture", "of": MIXTURE}, mixed, REALS),
]

cases = [
    {"distribution": settings, "x": xs, "ln": [float(y) if np.isfinite(y) else None for y in map(ln, xs)]}
    for settings, ln, xs in CASES
]
record = {
    "description": "Log densities; null where impossible.",
    "source": f"scipy {scipy.__version__}",
    "cases": cases,
}
Path(__file__).with_suffix(".json").write_text(json.dumps(record) + "\n")
