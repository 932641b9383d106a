import operator
import os
import shutil
import signal
import zipfile
from functools import partial

import dask
import pytest
from distributed import LocalCluster
from PIL import Image

from roomtrace import Index, Query, RoomtraceError, Settings, WorkerPool, build_index, match
from roomtrace.execution.dask_worker import validate_scheduler_address


def test_a_cluster_that_loses_a_worker_gives_what_a_local_run_gives(gallery, evidence, colour_index, tmp_path):
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path / "dask")}
    # On a busy machine, the cluster would drop the killed worker before it has restarted.
    restart_timeout = dask.config.set({"distributed.deploy.lost-worker-timeout": "10m"})
    with restart_timeout, LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        killed = []

        def kill_worker(done_count, total_count):
            if done_count > 20 and not killed:
                killed.append(cluster.workers[0].pid)
                os.kill(killed[0], getattr(signal, "SIGKILL", signal.SIGTERM))

        cluster_options = {"scheduler": cluster.scheduler_address, "progress": kill_worker}
        hotels = gallery.parent / "hotels.csv"
        index = build_index(
            gallery,
            tmp_path / "index",
            method="colour",
            hotels=hotels,
            keep_all=True,
            thumbnails=True,
            **cluster_options,
        )
        assert killed.pop()
        settings = Settings(index=str(index.path))
        report = match([gallery], tmp_path / "distributed", settings, **cluster_options)
        assert killed
        shutil.copytree(gallery / "h01", tmp_path / "laptop")
        with zipfile.ZipFile(tmp_path / "laptop" / "room.zip", "w") as archive:
            archive.write(evidence / "DCIM" / "h01-a.jpg", "room.jpg")
        Image.open(evidence / "DCIM" / "h02.jpg").save(tmp_path / "laptop" / "booking.pdf")
        continuation = {"settings": Settings(query=Query(top=3)), "previous": report.directory}
        continued = match([tmp_path / "laptop"], tmp_path / "continued", **continuation, **cluster_options)
        assert not list((tmp_path / "dask").rglob("storage/*"))
    assert index.digest == Index(colour_index).digest
    assert report.head.findings_digest == match([gallery], tmp_path / "local", settings).head.findings_digest
    assert [item.status for item in continued if item.containers] == ["room", "room"]
    local = match([tmp_path / "laptop"], tmp_path / "continued locally", **continuation)
    assert (continued.head.previous.reexamined_count, continued.head.findings_digest) == (
        72,
        local.head.findings_digest,
    )


@pytest.mark.parametrize(
    "address", ["tcp://192.0.2.1:8786", "lab.example:8786", "ws://127.0.0.1.example:1", "tcp://[", ""]
)
def test_a_scheduler_beyond_loopback_needs_tls(address):
    with pytest.raises(RoomtraceError, match="must use TLS"):
        validate_scheduler_address(address)


@pytest.mark.parametrize("address", ["tls://lab.example:8786", "127.0.0.1:8786", "tcp://[::1]:8786", "localhost:8786"])
def test_loopback_and_tls_are_accepted(address):
    assert validate_scheduler_address(address) is None


def test_a_call_never_gets_the_response_to_an_earlier_one(tmp_path, monkeypatch):
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path / "dask")}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster,
        WorkerPool(partial(int, 10), scheduler=cluster.scheduler_address) as pool,
    ):
        worker = pool.workers[0]
        assert worker.call_function(operator.add, 1, timeout_seconds=60) == 11
        # As if Dask had repeated the first task while the second ran.
        variable = worker._response
        stale_responses, get_response = [variable.get()], variable.get
        monkeypatch.setattr(
            variable, "get", lambda timeout: stale_responses.pop() if stale_responses else get_response()
        )
        assert worker.call_function(operator.add, 2, timeout_seconds=60) == 12
