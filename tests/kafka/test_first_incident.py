import subprocess
import sys

PROBE = """
from worker.config.input_settings import InputSettings
from worker.engine.incidents import episode_steps, evidence
from worker.kafka.warm_up import warm_up

warm_up(InputSettings(), with_avro=False)
assert episode_steps.take_steps.signatures and evidence.log_likelihood_ratio.signatures
"""


def test_the_first_incident_does_not_wait_for_the_compiler():
    """In a process of its own, since other tests have loaded these kernels in this one."""
    subprocess.run([sys.executable, "-c", PROBE], check=True)
