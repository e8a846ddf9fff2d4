"""Every command and its Python call, at three sizes, beside the fastest peer. Needs Linux.

python benchmarks/everything.py [PATTERN...] [--sizes 0 1 2] [--inputs FOLDER] [--no-peers]

Prints a Markdown table. Peers sit out the largest size, which is there to show growth.
"""

import argparse
import json
import os
import pkgutil
import re
import shlex
import subprocess
import sys
import tempfile
import time
import warnings
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import common  # noqa: F401 (keeps the peers offline)
import jobs

JOBS = {
    job.name: job
    for module in pkgutil.iter_modules(jobs.__path__)
    for job in getattr(import_module(f"jobs.{module.name}"), "JOBS", ())
}
HEADINGS = "Job", "Size", "Command", "MB", "Start-up", "Call", "Growth", "Peer", "Whole", "Call"
CHILD, OURS, MAKE = "--child", "aslant", "make"
REPEAT_UNDER = 4.0  # seconds; a shorter run is repeated, and the better one counts


class Run(NamedTuple):
    seconds: float
    megabytes: float
    answer: object  # of a child: the seconds of its work, or the input that it made


def child(name, role, argument, answer):
    job = JOBS[name]
    warnings.simplefilter("ignore")
    if role == MAKE:
        result = str(job.make(int(argument)).absolute())
        os.sync()  # or writing it out would compete with whatever is timed next
    else:
        work = (job.call if role == OURS else job.peers[role])(Path(argument))
        start = time.perf_counter()
        work()
        result = time.perf_counter() - start
    Path(answer).write_text(json.dumps(result))


def once(job, command):
    """This process stays small, since a child's peak memory starts from its parent's."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        answer, start = Path(folder, ".answer"), time.perf_counter()
        words = [*command, answer] if CHILD in command else command
        serves, visited = job.visit and CHILD not in command, None
        streams = {"stdout": subprocess.PIPE if serves else log, "stderr": log, "text": True}
        process = subprocess.Popen(words, cwd=folder, env=os.environ | job.environment, **streams)
        if serves:
            job.visit(process.stdout.readline().strip())
            visited = time.perf_counter()
            process.terminate()
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = (visited or time.perf_counter()) - start, status
        if status and not serves:
            log.seek(0)
            raise SystemExit(f"{shlex.join(map(str, words))} failed:\n{log.read()[-3000:]}")
        result = json.loads(answer.read_text()) if answer.exists() else None
        return Run(seconds, usage.ru_maxrss * 1024 / 1e6, result)


def best(job, command):
    first = once(job, command)
    return min(first, once(job, command)) if first.seconds < REPEAT_UNDER else first


def as_child(job, role, argument):
    return [sys.executable, Path(__file__).absolute(), CHILD, job.name, role, str(argument)]


def rows_of(job, ranks, with_peers):
    calls = {}
    for rank, size in enumerate(job.sizes):
        if rank not in ranks:
            continue
        data = once(job, as_child(job, MAKE, size)).answer
        words = [word.replace("{}", data) for word in shlex.split(job.command)]
        command = best(job, [Path(sys.executable).with_name("aslant"), *words])
        call = best(job, as_child(job, OURS, data))
        calls[rank] = call.answer
        row = [job.name, f"{size:,} {job.unit}" if job.unit else "", f"{command.seconds:.2f}"]
        row += [f"{command.megabytes:,.0f}", f"{call.seconds - call.answer:.2f}"]
        row += [f"{call.answer:.3g}", f"{calls[2] / calls[1]:.1f}" if {1, 2} <= set(calls) else ""]
        names = job.peers if with_peers and rank < 2 else ()
        if peers := {name: best(job, as_child(job, name, data)) for name in names}:
            fastest = min(peers, key=lambda name: peers[name].answer)
            whole = min(run.seconds for run in peers.values()) / command.seconds
            row += [fastest, f"{whole:.1f}x", f"{peers[fastest].answer / call.answer:.1f}x"]
        yield row + [""] * (len(HEADINGS) - len(row))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=[""], help="regular expressions of names")
    parser.add_argument("--sizes", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--inputs", type=Path, help="keep the inputs here, for the next run")
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ASLANT_BENCHMARK_INPUTS"] = str((options.inputs or Path(scratch)).absolute())
        print(f"| {' | '.join(HEADINGS)} |\n|---|--:|--:|--:|--:|--:|--:|---|--:|--:|")
        for job in JOBS.values():
            if any(re.search(pattern, job.name) for pattern in options.patterns):
                for row in rows_of(job, options.sizes, not options.no_peers):
                    print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    child(*sys.argv[2:]) if sys.argv[1:2] == [CHILD] else main()
