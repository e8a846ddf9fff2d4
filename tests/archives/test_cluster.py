"""On a real scheduler and two workers: processes on loopback, in a folder of their own."""

import json
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import dask
import numpy as np
import pytest
import shapely
from distributed import Client, get_task_stream
from helpers import UTM, write_raster

import aslant
from aslant.cli import main
from aslant.detection.model_files import BUNDLED
from aslant.errors import ClusterError, ImageError

TILED = {"tiled": True, **UTM}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    file = folder / "scheduler.json"
    common = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0 --scheduler-file"

    with ExitStack() as stack:

        def start(role, options):
            command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *options.split()]
            process = subprocess.Popen([*command, *common.split(), file], cwd=folder)
            stack.callback(stack.enter_context(process).kill)
            return process

        scheduler = start("scheduler", "--port 0")
        options = "--no-nanny --nthreads 2 --local-directory . --name"
        workers = [start("worker", f"{options} {name}") for name in "ab"]
        deadline = time.monotonic() + 120
        while not (file.exists() and file.read_text().endswith("}")):
            assert scheduler.poll() is None and time.monotonic() < deadline
            time.sleep(0.05)
        address = json.loads(file.read_text())["address"]
        client = stack.enter_context(Client(address, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        yield SimpleNamespace(address=address, client=client, scheduler=scheduler, workers=workers)


def searchers(stream):
    return {task["worker"] for task in stream.data if str(task["key"]).startswith("search")}


def test_the_windows_of_one_scene_are_spread(model, cluster, tmp_path, drawn, assert_same):
    # Half is dim, so a tone measured task by task would give other results.
    pixels = np.concatenate([drawn * np.uint16(40), drawn * np.uint16(9)])
    scene = write_raster(tmp_path / "scene.tif", pixels, **TILED)
    shares = []
    with get_task_stream(cluster.client) as stream:
        found = model.detect(scene, window=256, cluster=cluster.client, progress=shares.append)
    assert_same(found, model.detect(scene, window=256))
    assert len(searchers(stream)) == 2
    assert shares == sorted(shares) and 0 < shares[0] < shares[-1] == 1


def test_the_command_writes_the_same_file(cluster, archive, capsys):
    (archive / "cut.tif").write_bytes((archive / "0.tif").read_bytes()[:150_000])
    for options in (["-o", "alone.csv"], ["-o", "spread.csv", "--cluster", cluster.address]):
        with pytest.raises(SystemExit, match="1"):
            main(["detect", "archive", "--device", "cpu", *options])
        errors = capsys.readouterr().err
        assert "cut.tif: truncated" in errors and ("on a worker" in errors) == (len(options) > 2)
    assert Path("spread.csv").read_text() == Path("alone.csv").read_text()
    assert Path("spread.csv").read_text().count(",ship,") > 10


@pytest.mark.parametrize(
    "options",
    [
        {"mosaic": True, "window": 256},
        {"area": shapely.box(500_000, 4_999_900, 500_150, 5_000_000), "window": 256, "scale": 1.2},
    ],
    ids=["mosaic", "area"],
)
def test_options_give_the_same(model, cluster, archive, assert_same, options):
    found = model.detect(archive, cluster=cluster.client, **options)
    assert_same(found, model.detect(archive, **options))


def test_workers_need_no_model_file(model, cluster, archive, assert_same):
    file = Path(shutil.copyfile(BUNDLED / "aerial/model.onnx", "model.onnx"))
    file.write_bytes(file.read_bytes() + b"\x32\x01x")  # so it is not the one that they have seen
    own = aslant.load(file)
    file.unlink()
    assert_same(own.detect(archive, cluster=cluster.client), model.detect(archive))


def test_notes_come_back_and_arrays_stay_here(model, cluster, archive, drawn):
    with pytest.warns(aslant.AslantWarning) as notes:
        model.detect([archive / "0.tif", drawn[:128]], bands=[1], cluster=cluster.client)
    one_band, stayed = (str(note.message) for note in notes)
    assert "0.tif and 1 more: it has one band" in one_band
    assert stayed.startswith("array: workers cannot open it")


def test_a_file_that_workers_cannot_see(model, cluster, archive):
    shutil.make_archive("a", "zip", archive)
    with pytest.raises(ImageError, match=r"a\.zip.*on a worker"):
        model.detect("/vsizip/a.zip/0.tif", cluster=cluster.client)  # not in their folder


def test_no_scheduler(model, archive):
    with socket.socket() as ours, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        ours.bind(("127.0.0.1", 0))  # reserved, but not listening
        for address, message in (
            (f"tcp://127.0.0.1:{ours.getsockname()[1]}", "no Dask scheduler answers"),
            ("", "address is empty"),
        ):
            with pytest.raises(ClusterError, match=message):
                model.detect(archive, cluster=address)


# These two use the cluster up, so they come last.


def test_a_worker_is_killed_mid_run(model, cluster, archive, drawn, assert_same, monkeypatch):
    monkeypatch.setattr("aslant.detection.cluster._PIXELS_A_TASK", 2e5)
    write_raster(archive / "00.tif", np.tile(drawn, (2, 1, 1)), **TILED)
    victim = cluster.workers[0]

    def kill_once_busy(share):
        if victim.poll() is None:
            info = cluster.client.scheduler_info()["workers"]
            address = next(address for address in info if info[address]["name"] == "a")
            if cluster.client.processing()[address]:
                victim.kill()
                victim.wait()

    found = model.detect(archive, window=256, cluster=cluster.address, progress=kill_once_busy)
    assert victim.poll() is not None and not found.failures
    assert_same(found, model.detect(archive, window=256))


def test_the_scheduler_is_killed_mid_run(model, cluster, archive, drawn, assert_same):
    write_raster(archive / "last.tif", np.tile(drawn, (2, 1, 1)), **TILED)
    job = {"source": archive, "output": "a.csv", "window": 256}

    def kill(share):
        if Path(".a.csv.journal").exists():
            cluster.scheduler.kill()

    with (
        dask.config.set({"distributed.comm.timeouts.connect": "1s"}),
        pytest.raises(ClusterError, match="the cluster failed"),
    ):
        model.detect(**job, cluster=cluster.address, progress=kill)
    assert not Path("a.csv").exists()
    with pytest.warns(aslant.AslantWarning, match="were done already"):
        assert_same(model.detect(**job), model.detect(archive, window=256))
