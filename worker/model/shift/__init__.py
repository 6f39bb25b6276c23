"""The shift detector."""
