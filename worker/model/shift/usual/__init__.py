"""What is usual for a stream: its dispersion, swings, cycles and habits, as they are learnt."""
