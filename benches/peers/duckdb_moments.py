"""The moments of each key in a JSON Lines file, by DuckDB."""

import sys

import duckdb

QUERY = """
    SELECT concat(key, ',', count(*), ',', avg(value), ',', var_samp(value))
    FROM read_ndjson(?, columns = {key: 'VARCHAR', value: 'DOUBLE'})
    GROUP BY key
"""

database = duckdb.connect(config={"autoinstall_known_extensions": False})
database.execute("SET enable_progress_bar = false")
database.execute(QUERY, [sys.argv[1]])
while batch := database.fetchmany(10_000):
    print("\n".join(line for (line,) in batch))
