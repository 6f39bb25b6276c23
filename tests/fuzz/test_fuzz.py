import os
import subprocess
import sys
from collections import Counter

import pytest

from tests.fuzz.run import run_case


@pytest.mark.parametrize(
    ("name", "cases", "must_reach"),
    [
        ("batches", 2000, {"intact", "damaged, read alike", "a record in it is malformed"}),
        ("json", 400, {"counted", "malformed_json"}),
        ("json_shapes", 200, {"quick", "scanned"}),
        ("json_parts", 300, {"list", "no list"}),
        ("typed_json", 50, {"time", "no time"}),
        ("rows", 200, {"counted", "malformed_row"}),
        ("headers", 500, {"read alike", "refused"}),
        ("protobuf", 400, {"intact", "damaged, read alike", "malformed_protobuf"}),
        ("proto_text", 300, {"read", "refused"}),
        ("avro", 300, {"counted", "malformed_avro"}),
        ("times", 300, {"counted", "unreadable_time"}),
        ("numbers", 400, {"stood in for", "read itself", "no number"}),
    ],
)
def test_damaged_input_is_read_as_another_decoder_reads_it_or_refused(name, cases, must_reach):
    endings = Counter(ending for seed in range(cases) for ending in run_case(name, seed))
    assert all(endings[ending] > 50 for ending in must_reach), endings


def test_a_processor_with_no_crc_instruction_gets_the_same_crcs(tmp_path):
    program = """
import google_crc32c, numba, numpy as np
from worker.kernels.crc import crc32c
kernel = numba.njit(lambda data, end: crc32c(data, 0, end))
data = np.random.default_rng(0).integers(256, size=2000, dtype=np.uint8)
assert all(kernel(data, end) == google_crc32c.value(data[:end].tobytes()) for end in range(2000))
assert "llvm.x86.sse42" not in kernel.inspect_llvm(kernel.signatures[0])
"""
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", program], env=os.environ | generic, check=True)
