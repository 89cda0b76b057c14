"""Runs tests of mpi4py's suite through its own main.py, and records each rank's outcomes.

usage: record_mpi4py.py SUITE_FOLDER RECORD_FOLDER TEST...

The folder must be on PYTHONPATH, where spawned workers find it too.
Each event is a line of JSON that is written at once, so a job that hangs shows where.
"""

import json
import pathlib
import sys
import traceback
import unittest


def record(event, subject="", detail=""):
    print(json.dumps([event, subject, detail]), file=log)


class Recorder(unittest.TextTestResult):
    def startTest(self, test):
        record("start", test.id())
        super().startTest(test)

    def addSuccess(self, test):
        record("pass", test.id())

    def addSkip(self, test, reason):
        record("skip", getattr(test, "test_case", test).id(), reason)

    def addError(self, test, error):
        frames = traceback.extract_tb(error[2])
        own = [frame for frame in frames if frame.filename.startswith(suite)]
        places = [f"{pathlib.Path(frame.filename).name}:{frame.lineno}" for frame in own]
        record("fail", test.id(), f"{' > '.join(places)}: {error[0].__name__}: {error[1]}")

    addFailure = addError

    def addSubTest(self, test, subtest, error):
        if error:
            self.addError(subtest, error)

    def addUnexpectedSuccess(self, test):
        record("fail", test.id(), "it was expected to fail")


class Runner(unittest.TextTestRunner):
    resultclass = Recorder


# The workers of mpi4py's pools import this file too.
if __name__ == "__main__":
    suite, records, *tests = sys.argv[1:]
    import main
    from mpi4py import MPI

    log = pathlib.Path(records, str(MPI.COMM_WORLD.rank)).open("w", buffering=1)
    record("library", MPI.Get_library_version())
    try:
        main.main(module=None, argv=["main.py", "--quiet", "--no-builddir", *tests], testRunner=Runner)
    except SystemExit as end:
        if end.code:
            raise
    record("end")
