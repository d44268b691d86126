import math
import unittest

from nab import judge


def sigmoid(position):
    """As the benchmark's paper gives it."""
    return 2 / (1 + math.exp(5 * position)) - 1


class Scoring(unittest.TestCase):
    def test_only_the_first_alert_in_a_window_earns_and_the_earlier_the_more(self):
        self.assertEqual(judge(1000, [range(500, 600)], [500, 550]), (2, 1, 1, 0))
        self.assertAlmostEqual(judge(1000, [range(500, 600)], [550]).points, 1 + sigmoid(-0.5) / sigmoid(-1))

    def test_a_false_alert_costs_less_just_after_a_window_and_nothing_while_learning(self):
        self.assertEqual(judge(1000, [range(500, 600)], [149, 150, 999]), (-0.22, 1, 0, 2))
        self.assertAlmostEqual(judge(1000, [range(500, 600)], [610]).points, 0.11 * sigmoid(11 / 99))
