"""The noise of a local level in a CSV file, by statsmodels. Its rate leaves out starting up and reading the file."""

import json
import sys
from importlib import import_module
from time import perf_counter

import numpy as np

# It has no type annotations.
structural = import_module("statsmodels.tsa.statespace.structural")

values = np.loadtxt(sys.argv[1], skiprows=1)
start = perf_counter()
fitted = structural.UnobservedComponents(values, "local level", use_exact_diffuse=True).fit(disp=False)
fitted.conf_int()
print("figure rate", len(values) / (perf_counter() - start), file=sys.stderr)
print(json.dumps({"settings": dict(zip(("measurement_sd", "process_sd"), np.sqrt(fitted.params), strict=True))}))
