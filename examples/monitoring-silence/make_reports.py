"""Prints hosts.graphite: `web-1` loses one report, `web-2` is down from 09:10 to 09:20, and `web-3` never starts."""

START_SECONDS = 1_772_355_600

for minute in range(25):
    for host, is_reporting in (("web-1", minute != 5), ("web-2", not 10 < minute < 20)):
        if is_reporting:
            print(f"servers.{host}.uptime {60 * minute} {START_SECONDS + 60 * minute}")
