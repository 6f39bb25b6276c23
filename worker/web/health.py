"""Whether the worker is alive, and whether it is ready. Each answer is a list of what is wrong."""

import time

from worker.shards.worker_status import StageStatus, WorkerStatus

# Twice the longest that a blocking call may take.
STUCK_AFTER_S = 120


def stages(worker_status: WorkerStatus) -> dict[str, StageStatus]:
    return {"count": worker_status.count, "estimate": worker_status.estimate}


def stuck(worker_status: WorkerStatus) -> list[str]:
    return [
        f"the {name} loop has not come round for {silent_s:.0f} s"
        for name, stage in stages(worker_status).items()
        if (silent_s := time.monotonic() - stage.alive_at_s) > STUCK_AFTER_S
    ]


def unready(worker_status: WorkerStatus) -> list[str]:
    return stuck(worker_status) + [
        f"the {name} stage is {_doing(stage)}"
        for name, stage in stages(worker_status).items()
        if stage.phase != "running"
    ]


def _doing(stage: StageStatus) -> str:
    # Never a failure's own text: it may quote a server or a setting, and belongs in the log.
    if stage.phase == "restoring":
        return f"restoring ({stage.restored_share:.0%})"
    return stage.phase
