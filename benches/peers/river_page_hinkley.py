"""River's Page-Hinkley detector for each key in a JSON Lines file. Prints its alerts."""

import json
import sys
from collections import defaultdict
from pathlib import Path

from river.drift import PageHinkley

detectors: defaultdict[str, PageHinkley] = defaultdict(PageHinkley)
with Path(sys.argv[1]).open() as lines:
    for line in lines:
        event = json.loads(line)
        detector = detectors[event["key"]]
        detector.update(event["value"])
        if detector.drift_detected:
            print(json.dumps({"time": event["ts"], "key": event["key"], "status": "firing"}))
