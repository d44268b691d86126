"""The moments of each key in a CSV file, by Polars' streaming engine."""

import sys

import polars as pl

value = pl.col("value")
table = pl.scan_csv(sys.argv[1]).group_by("key").agg(count=pl.len(), mean=value.mean(), variance=value.var())
table.collect(engine="streaming").write_csv(sys.stdout.buffer, include_header=False)
