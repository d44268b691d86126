"""Prints access.jsonl: `checkout` fails from 10:48 to 10:58, and `search` is slow from 10:52 to 11:02."""

import json
import random

chance = random.Random(1)
for second in range(0, 135 * 60, 10):
    minute = second // 60
    for service in ("checkout", "search"):
        is_failing = service == "checkout" and 108 <= minute < 118
        is_slow = service == "search" and 112 <= minute < 122
        request = {
            "time": f"2026-03-01T{9 + minute // 60:02}:{minute % 60:02}:{second % 60:02}+00:00",
            "service": service,
            "status": 502 if chance.random() < (0.7 if is_failing else 0.03) else 200,
            "request_time": round(chance.lognormvariate(-2.5, 0.3) * (5 if is_slow else 1), 3),
        }
        print(json.dumps(request, separators=(",", ":")))
