from tests.recovery.chaos import trial


def test_a_short_run_of_random_faults(kafka_classpath):
    summary = trial.run(faults=8, records=500_000, seed=3)
    assert summary["counted"] + summary["rejected"] == summary["records"] >= 500_000
    assert summary["rejected"] == summary["records"] // 10_000
