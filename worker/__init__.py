"""Theta: exact counts of binary observations, their θ, and alerts when it shifts."""

from worker.python.call import AnalysisWarning, ArgumentError, analyze

__all__ = ["AnalysisWarning", "ArgumentError", "analyze"]
