"""`python -m worker.cli.warm` compiles the kernels ahead of time, as for an image."""

import tempfile
from pathlib import Path

from worker.cli.main import theta
from worker.config.input_settings import InputSettings
from worker.kafka.warm_up import warm_up

if __name__ == "__main__":
    warm_up(InputSettings(), with_avro=True)
    with tempfile.TemporaryDirectory() as folder:
        sample = Path(folder, "sample.csv")
        sample.write_text("time,region,outcome\n2020-01-01T00:00:00Z,north,1\n")
        theta(["analyze", str(sample), "--time=time", "--by=region"], standalone_mode=False)
