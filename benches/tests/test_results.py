"""The check of results must pass what agrees and fail everything else."""

import json
import unittest

from harness import results
from harness.process import BenchmarkError


def check(workload, found, expected):
    results.compare(results.read(workload, found), results.read(workload, expected))


def outlier(time=1, key="a", decision="outlier", nis=20.0):
    return json.dumps({"time": time, "key": {"key": key}, "decision": decision, "nis": nis})


class ResultsTest(unittest.TestCase):
    def test_order_header_rounding_and_the_spelling_of_undefined_are_free(self):
        found = ["key.key,count,mean,variance\n", "b,1,7,\n", "a,2,1.5000000000001,0.5\n"]
        check("moments", found, ["a,2,1.5,0.5", "b,1,7.0,NaN"])

    def test_other_moments_fail(self):
        right = "a,2,1.5,0.5"
        for found in (
            [],
            [right, right],
            [right, "b,1,7,"],
            ["a,3,1.5,0.5"],
            ["a,2,1.50000001,0.5"],
            ["a,2,1.5,"],
            ["a"],
        ):
            with self.subTest(found), self.assertRaises(BenchmarkError):
                check("moments", found, [right])

    def test_other_decisions_fail(self):
        check("track", [outlier()], [outlier()])
        for found in (outlier(time=2), outlier(key="b"), outlier(decision="reacquired"), outlier(nis=20.001), "{}"):
            with self.subTest(found), self.assertRaises(BenchmarkError):
                check("track", [found], [outlier()])
