"""The series in /metrics. See docs/metrics.md."""
