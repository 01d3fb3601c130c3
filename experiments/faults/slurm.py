"""Run ``deploy/slurm.py`` on a real SLURM of one node, and compare its cube with one process's.

Run as root, with Debian's slurmctld, slurmd, slurm-client and munge installed:

    python -m experiments.faults.slurm
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import xarray as xr

import daskdr
from daskdr.storage import store_kind, unfinished
from experiments.benchmarks.harness import simulate
from experiments.faults.services import DEPLOY, enter_sandbox, make_hosts, run, wait_until

CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
NodeName=localhost CPUs=2 RealMemory=8000
PartitionName=main Nodes=localhost Default=YES State=UP
"""


def start_slurm(folder: Path) -> None:
    """The daemons end with the sandbox."""
    (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder))
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
    run("mungekey", "--create", f"--keyfile={folder}/munge.key")
    files = (f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "log", "seed"))
    run("munged", "--force", f"--socket={folder}/munge.socket", *files)
    for daemon in ("slurmctld", "slurmd"):
        run(daemon, "-L", folder / f"{daemon}.log")
    wait_until(lambda: ask("sinfo", "--format=%t") == ["idle"], 60)


def ask(*command: str) -> list[str]:
    return subprocess.run([*command, "--noheader"], capture_output=True, text=True).stdout.split()


def running_jobs() -> list[str]:
    return ask("squeue", "--format=%i", "--states=running")


def main() -> None:
    enter_sandbox()
    make_hosts()  # SLURM resolves no name on a machine that has only loopback
    with tempfile.TemporaryDirectory() as name:
        start_slurm(Path(name))
        cohort, cube = f"{name}/cohort.zarr", f"{name}/cube.zarr"
        daskdr.save_cohort(daskdr.make_cohort(*simulate(n=60, p=400)), cohort)
        expected = daskdr.compare(cohort, ["pca", "univ"], k=range(1, 4), replicates=1000)
        recipe = [sys.executable, DEPLOY / "slurm.py", "--cores=1", "--memory=2GB", "--max-jobs=2"]
        study = ["--methods=pca,univ", "--k=1-3", "--replicates=1000", "--out", cube]
        client = psutil.Popen([*recipe, "--", "compare", cohort, *study], cwd=name)

        wait_until(lambda: len(running_jobs()) == 2 or client.poll() is not None)
        assert store_kind(cube) and unfinished(cube), "the cluster did not grow"
        run("scancel", running_jobs()[0])  # as pre-emption does
        assert client.wait(600) == 0
        xr.testing.assert_allclose(daskdr.open_cube(cube).load(), expected, rtol=0, atol=1e-9)
        wait_until(lambda: not running_jobs(), 60)
        assert not list(Path(name).glob(".dask-jobqueue.*"))
        print("SLURM grew from one job to two, lost one, and gave the cube of one process")


if __name__ == "__main__":
    main()
