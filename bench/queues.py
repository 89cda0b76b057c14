"""Times one queue from a submission until its jobs have written a line to a FIFO.

    queues.py muster|slurm|hyperqueue FIFO ROUNDS

Prints the best seconds for one job, for 200 separate jobs, and for an array of 200.
"""

import os
import select
import subprocess
import sys
import time
from typing import Callable

JOB_COUNT = 200
PATIENCE_SECONDS = 120


def run(*words: str) -> str:
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


class Muster:
    def __init__(self, line: str) -> None:
        self.command = ["--output", "/dev/null", "--", "sh", "-c", line]
        self.jobs: list[str] = []

    def submit(self, count: int) -> None:
        self.jobs += run("muster", "submit", *([f"--array=1-{count}"] if count > 1 else []), *self.command).split()

    def is_idle(self) -> bool:
        # Other jobs may be queued, and listing them all would keep the manager busy.
        if self.jobs:
            run("muster", "wait", *self.jobs)
        self.jobs = []
        return True


class Slurm:
    def __init__(self, line: str) -> None:
        self.command = ["--output=/dev/null", f"--wrap={line}"]

    def submit(self, count: int) -> None:
        run("sbatch", *([f"--array=1-{count}"] if count > 1 else []), *self.command)

    def is_idle(self) -> bool:
        return not run("squeue", "--noheader")


class HyperQueue:
    """Its package on PyPI has no command, so server, workers and client are all in this process."""

    def __init__(self, line: str) -> None:
        from hyperqueue import Job, LocalCluster
        from hyperqueue.cluster import WorkerConfig

        self.cluster = LocalCluster()
        for _ in range(2):
            self.cluster.start_worker(WorkerConfig(cores=8))
        self.client, self.new_job, self.line, self.jobs = self.cluster.client(), Job, line, []

    def submit(self, count: int) -> None:
        job = self.new_job()
        for _ in range(count):
            job.program(["sh", "-c", self.line], stdout=None, stderr=None)
        self.jobs.append(self.client.submit(job))

    def is_idle(self) -> bool:
        if self.jobs:
            self.client.wait_for_jobs(self.jobs)
        self.jobs = []
        return True


def main(name: str, path: str, rounds: str) -> None:
    os.mkfifo(path)
    # Open for writing too, so that it never reads as ended.
    fifo = os.open(path, os.O_RDWR)
    queue = {"muster": Muster, "slurm": Slurm, "hyperqueue": HyperQueue}[name](f"echo x > {path}")

    def seconds(submit: Callable[[], object], line_count: int) -> float:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not queue.is_idle():
            if time.monotonic() > deadline:
                sys.exit(f"{name}'s jobs do not end")
            time.sleep(0.01)
        start = time.perf_counter()
        submit()
        while line_count > 0:
            if not select.select([fifo], [], [], PATIENCE_SECONDS)[0]:
                sys.exit(f"{line_count} of {name}'s jobs did not start")
            line_count -= os.read(fifo, 4096).count(b"\n")
        return time.perf_counter() - start

    cases = [
        (lambda: queue.submit(1), 1),
        (lambda: [queue.submit(1) for _ in range(JOB_COUNT)], JOB_COUNT),
        (lambda: queue.submit(JOB_COUNT), JOB_COUNT),
    ]
    print(*(min(seconds(*case) for _ in range(int(rounds))) for case in cases))
    os.unlink(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
