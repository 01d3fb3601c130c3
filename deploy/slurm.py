"""Run one daskdr command on SLURM, with as many jobs as its work can use.

    pip install ".[slurm]"
    python deploy/slurm.py --partition short --max-jobs 50 -- compare cohort.zarr --out cube.zarr

Run it on a login node or in a job of its own, in a folder that the nodes share. The scheduler runs
in this process, over TLS with a certificate that is made for this run and that only you can read.
"""

import socket
import sys
from typing import Any

import click
import dask

from daskdr.cli import main as daskdr

NO_DASHBOARD = "127.0.0.1:0"
SETTINGS = {
    "distributed.scheduler.allowed-failures": 10,  # pre-emption counts against a task
    "distributed.scheduler.http.routes": [],
}


@click.command(help=__doc__.splitlines()[0])
@click.option("--partition", "queue", help="The SLURM partition.")
@click.option("--account", help="The account to charge.")
@click.option("--cores", default=4, show_default=True, help="Workers in each job.")
@click.option("--memory", default="16GB", show_default=True, help="Memory of each job.")
@click.option("--walltime", default="01:00:00", show_default=True, help="Time limit of each job.")
@click.option("--interface", help="The network interface between nodes, such as ib0.")
@click.option("--max-jobs", default=10, show_default=True, help="Most jobs at once.")
@click.argument("command", nargs=-1, required=True)
def main(command: tuple[str, ...], max_jobs: int, **job: Any) -> None:
    from dask_jobqueue import SLURMCluster
    from distributed import Client

    scheduler = {"dashboard": False, "dashboard_address": NO_DASHBOARD}
    if not job["interface"]:
        scheduler["host"] = socket.gethostname()
    with (
        dask.config.set(SETTINGS),
        SLURMCluster(
            **job,
            processes=job["cores"],
            python=sys.executable,
            job_name="daskdr",
            log_directory="daskdr-logs",
            security=True,
            shared_temp_directory=".",  # for the workers' key, which is deleted afterwards
            scheduler_options=scheduler,
            worker_extra_args=["--no-dashboard", "--dashboard-address", NO_DASHBOARD],
        ) as cluster,
        Client(cluster),
    ):
        # Keep idle jobs for a minute: getting them back from the queue takes longer.
        cluster.adapt(minimum_jobs=1, maximum_jobs=max_jobs, interval="2s", wait_count=30)
        daskdr(command, prog_name="daskdr")


if __name__ == "__main__":
    main()
