"""The detectors that Theta is held against."""
