"""Prints metrics.prom: `checkout` fails from 10:48 to 10:58, and `search` is slow from 10:52 to 11:02."""

import random
from collections import Counter

START_MS = 1_772_355_600_000

chance = random.Random(1)
totals: Counter[str] = Counter()
for minute in range(135):
    for service in ("checkout", "search"):
        error_rate = 0.06 if service == "checkout" and 108 < minute <= 118 else 0.01
        slowness = 3 if service == "search" and 112 < minute <= 122 else 1
        for _ in range(2000):
            is_error, seconds = chance.random() < error_rate, chance.lognormvariate(-2.5, 0.5) * slowness
            totals[f'http_requests_total{{code="200",service="{service}"}}'] += not is_error
            totals[f'http_requests_total{{code="502",service="{service}"}}'] += is_error
            for bound in ("0.2", "0.4", "1", "+Inf"):
                totals[f'http_seconds_bucket{{le="{bound}",service="{service}"}}'] += seconds <= float(bound)
    for series, total in totals.items():
        print(series, total, START_MS + minute * 60_000)
