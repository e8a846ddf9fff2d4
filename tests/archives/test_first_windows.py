import subprocess
import sys

# The first thing that each inference asks of OpenVINO, which sets it up once a process.
RACE = """
import threading
from aslant.detection.openvino_runtime import openvino
go, types = [], []
def first_window():
    while not go: pass  # spinning, so that each takes the GIL the moment it is free
    types.append(openvino.Type.u8.to_dtype().name)
threads = [threading.Thread(target=first_window) for _ in range(8)]
for thread in threads: thread.start()
go.append(True)
for thread in threads: thread.join()
print(*types)
"""


def test_threads_that_start_together_do_not_deadlock():
    run = subprocess.run([sys.executable, "-c", RACE], capture_output=True, text=True, timeout=60)
    assert run.stdout.split() == ["uint8"] * 8
