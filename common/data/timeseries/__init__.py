"""From a table's rows to regular time series.

Training detects the time columns and infers their frequency. predict reuses the stored result.
A long table has a row for each step, and a wide one a row for each series.
Timestamps are in milliseconds since the Unix epoch, and a step is an index on a `TimeAxis`.
"""
