"""Tables whose columns have types: Parquet files, and Arrow tables in memory."""
