"""Prints telegraf.lp: `db-1` is nearly full but steady; `web-1` starts to fill at noon, and is cleared at 20:00."""

import random

START_SECONDS = 1_772_323_200

chance = random.Random(1)
for minute in range(0, 24 * 60, 10):
    filled = 4 * (minute / 60 - 12) if 12 * 60 <= minute < 20 * 60 else 0
    for host, used in (("db-1", 91), ("web-1", 35 + filled)):
        time = (START_SECONDS + 60 * minute) * 10**9
        print(f"disk,host={host},path=/var used_percent={chance.gauss(used, 0.1):.2f} {time}")
