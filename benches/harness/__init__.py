"""The benchmark behind `benches/run`. To add a row to its table, add an entry to `rows.py`."""
