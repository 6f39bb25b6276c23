"""Results as JSON, tables and chart data."""
