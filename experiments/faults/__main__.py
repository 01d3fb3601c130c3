"""Run as root, with ``weed`` (SeaweedFS), ``ip`` and ``openssl`` on the path:

    python -m experiments.faults [--quick] [--only faults|kills] [--kills 50] [--seed 0]

A scheduler, two workers and a client run on separate hosts, over TLS, with their stores on S3.
"""

import argparse
import os
import random
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import xarray as xr

import daskdr
from daskdr.kernels.status import Status
from daskdr.storage import store_kind
from daskdr.storage.folder import Folder
from daskdr.storage.manifest import read_contents
from experiments.benchmarks.harness import simulate
from experiments.faults.services import (
    BUCKET,
    HUB,
    SCHEDULER,
    SECRET,
    WORKERS,
    Cluster,
    enter_sandbox,
    make_hosts,
    run,
    s3_server,
    wait_until,
)

COHORT = f"{BUCKET}/cohort.zarr"
STUDY = {"methods": "pca,univ", "k": "1-3", "metrics": "c_index", "replicates": 80}


class Study:
    """Runs one study into cube after cube, reruns it when it fails, and checks each cube."""

    def __init__(self, cluster: Cluster, disk: Path) -> None:
        self.cluster, self.disk = cluster, disk
        self.expected = daskdr.compare(COHORT, **STUDY | {"methods": STUDY["methods"].split(",")})
        self.cubes = self.reruns = self.finished_cells = 0
        self.url = ""

    def begin(self, place: str | Path) -> None:
        self.cubes += 1
        self.url, self.finished_cells = f"{place}/cube{self.cubes}.zarr", 0
        self._start()

    def _start(self) -> None:
        self.cluster.revive()
        options = [f"--{name}={value}" for name, value in STUDY.items()]
        command = ("compare", COHORT, *options, "--out", self.url, "--scheduler", SCHEDULER)
        self.client = self.cluster.start("client", "daskdr", *command)

    def is_finished(self) -> bool:
        """Also does what an operator would: restarts what has died, and reruns the command."""
        self.cluster.revive()
        if self.client.poll():
            said = self.cluster.log("client")
            assert "Traceback" not in said and SECRET not in said, said
            print(f"  rerun after: {said.strip().splitlines()[-1:] or 'a kill'}", flush=True)
            self.reruns += 1
            self._start()
        return self.client.poll() == 0

    def _blocks(self) -> int:
        folder = Folder.at(self.url)
        if store_kind(self.url) is None:
            return 0
        return len(folder.names(f"{read_contents(folder).manifest.ledger}/done"))

    def await_a_block(self) -> None:
        """Return when work is under way, in the next cube if this one ends first."""
        before = self._blocks()
        wait_until(lambda: self.is_finished() or self._blocks() > before)
        if self.is_finished():
            self.finish()
            self.begin(self.url.rpartition("/")[0])
            self.await_a_block()

    def check(self) -> xr.Dataset | None:
        """No finished cell is wrong, and none that was finished has been lost."""
        if store_kind(self.url) is None:
            assert not self.finished_cells
            return None
        cube = daskdr.open_cube(self.url).load()
        done = cube.status != Status.PENDING
        np.testing.assert_allclose(cube.c_index, self.expected.c_index.where(done), atol=1e-9)
        assert done.sum() >= self.finished_cells
        self.finished_cells = int(done.sum())
        return cube

    def finish(self) -> None:
        wait_until(self.is_finished)
        xr.testing.assert_allclose(self.check(), self.expected, rtol=0, atol=1e-9)


def partition(study: Study, host: str) -> None:
    """Cut a host off until the scheduler, or the client itself, has given it up."""
    cluster, lost = study.cluster, study.cluster.log("scheduler").count("Remove worker")
    cluster.plug(host, False)
    wait_until(
        lambda: (
            study.client.poll() is not None
            or cluster.log("scheduler").count("Remove worker") > lost
        )
    )
    cluster.plug(host, True)


def fill_disk(study: Study) -> None:
    with open(study.disk / "ballast", "wb", buffering=0) as ballast:
        ballast.write(bytes(shutil.disk_usage(study.disk).total))
    assert study.client.wait(240) and "No space left" in study.cluster.log("client")
    (study.disk / "ballast").unlink()


def kill_scheduler(study: Study) -> None:
    study.cluster.kill("scheduler")
    study.client.wait(240)


KILLS: dict[str, Callable[[Study], None]] = {
    "a worker killed": lambda study: study.cluster.kill(WORKERS[0]),
    "all workers replaced": lambda study: study.cluster.kill(*WORKERS),
    "the client killed": lambda study: study.cluster.kill("client"),
    "the scheduler killed": kill_scheduler,
}
PARTITIONS: dict[str, Callable[[Study], None]] = {
    "a worker cut off": lambda study: partition(study, WORKERS[1]),
    "the client cut off": lambda study: partition(study, "client"),
}


def check_screen_and_access(cluster: Cluster) -> None:
    out = f"{BUCKET}/screen.zarr"
    command = ("daskdr", "screen", COHORT, "--out", out, "--scheduler", SCHEDULER)
    cluster.revive()
    for certificate in ("none", "other-tls"):
        assert cluster.start("client", *command, tls=certificate).wait(240)
        said = cluster.log("client")
        assert "certificate" in said and "Traceback" not in said and store_kind(out) is None, said
    print("clients without the cluster's certificate: refused", flush=True)
    assert cluster.start("client", *command).wait(240) == 0, cluster.log("client")
    xr.testing.assert_allclose(daskdr.open_screen(out).load(), daskdr.screen(COHORT).load())
    print("the screen over TLS and S3: equal to one process", flush=True)


def check_faults(study: Study, quick: bool) -> None:
    """Each fault strikes a cube of its own; in a quick run they share two."""
    rounds = [(BUCKET, {name: fault}) for name, fault in (KILLS | PARTITIONS).items()]
    if quick:
        rounds = [(BUCKET, dict(list((KILLS | PARTITIONS).items())[1:5]))]
    for place, faults in [*rounds, (study.disk, {"a full disk": fill_disk})]:
        study.begin(place)
        for fault in faults.values():
            study.await_a_block()
            fault(study)
            study.check()
        study.finish()
        print(f"{', '.join(faults)}: equal to one process", flush=True)


def check_random_kills(study: Study, kills: int, rng: random.Random) -> None:
    """Half strike among the writes, and half at any moment, start-up and recovery included."""
    cubes, reruns = study.cubes, study.reruns
    study.begin(study.disk)
    for _ in range(kills):
        if study.is_finished():
            study.finish()
            study.begin(rng.choice([study.disk, BUCKET]))
        if rng.random() < 0.5:
            study.await_a_block()
            time.sleep(rng.uniform(0, 0.3))
        else:
            time.sleep(rng.uniform(0, 4))
        rng.choice(list(KILLS.values()))(study)
        study.check()
    study.finish()
    print(
        f"{kills} kills at random moments, over {study.cubes - cubes} cubes and "
        f"{study.reruns - reruns} reruns: no cell lost or wrong"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="fewer faults, and no random kills")
    parser.add_argument("--only", choices=["faults", "kills"], help="run one half")
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    enter_sandbox()
    make_hosts()
    with tempfile.TemporaryDirectory() as name, s3_server(Path(name, "s3"), HUB) as environment:
        os.environ.update(environment)
        disk = Path("/run/disk")
        disk.mkdir()
        run("mount", "-t", "tmpfs", "-o", "size=64m", "disk", disk)
        daskdr.save_cohort(daskdr.make_cohort(*simulate(n=60, p=400)), COHORT)
        cluster = Cluster(Path(name))
        try:
            check_screen_and_access(cluster)
            study = Study(cluster, disk)
            if options.only != "kills":
                check_faults(study, options.quick)
            if options.only != "faults" and not options.quick:
                check_random_kills(study, options.kills, random.Random(options.seed))
        except Exception:
            for host in cluster.processes:
                print(f"--- {host}\n{cluster.log(host)[-1500:]}")
            raise
        finally:
            cluster.kill(*cluster.processes)


if __name__ == "__main__":
    main()
