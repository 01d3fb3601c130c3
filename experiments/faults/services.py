"""An S3 server and a Dask cluster on hosts of their own, all on this machine."""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import yaml

DEPLOY = Path(__file__).parents[2] / "deploy"
BUCKET = "s3://study"
SECRET = "not-a-real-secret"
HOSTS = {"client": 2, "scheduler": 3, "worker0": 4, "worker1": 5}
WORKERS = ("worker0", "worker1")
HUB = "10.77.0.1"  # this process, in a network namespace that has no way out
SCHEDULER = "tls://10.77.0.3:8786"


def run(*command: Any) -> None:
    subprocess.run(list(map(str, command)), check=True, capture_output=True)


def wait_until(condition: Callable[[], Any], seconds: float = 240) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up after {seconds} seconds")
        time.sleep(0.1)


def kill(process: psutil.Popen) -> None:
    """Kill a process that was started here, and its children, without warning."""
    if process.poll() is None:
        for each in (process, *process.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                each.kill()
    process.wait()


def enter_sandbox() -> None:
    """Go on in new namespaces: no outside network, and no process or mount outlives this one."""
    if os.getpid() != 1:
        spaces = ["--net", "--uts", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
        os.execvp("unshare", ["unshare", *spaces, sys.executable, *sys.orig_argv[1:]])
    socket.sethostname("localhost")
    run("mount", "-t", "tmpfs", "run", "/run")
    run("ip", "link", "set", "lo", "up")


def make_hosts() -> None:
    """A network namespace for each host, all on one bridge."""
    run("ip", "link", "add", "name", "hub", "up", "type", "bridge")
    run("ip", "address", "add", f"{HUB}/24", "dev", "hub")
    for host in HOSTS:
        run("ip", "netns", "add", host)
        run("ip", "link", "add", "name", host, "type", "veth", "peer", "eth0", "netns", host)
        run("ip", "link", "set", "dev", host, "master", "hub", "up")
        run("ip", "-n", host, "address", "add", f"{_address(host)}/24", "dev", "eth0")
        for link in ("lo", "eth0"):
            run("ip", "-n", host, "link", "set", link, "up")


def _address(host: str) -> str:
    return f"10.77.0.{HOSTS[host]}"


@contextmanager
def s3_server(folder: Path, host: str = "127.0.0.1") -> Iterator[dict[str, str]]:
    """Run SeaweedFS with an empty ``BUCKET``. Yields the environment that a client needs."""
    import s3fs

    services = [f"-{s}.port{p}" for s in ("s3", "master", "volume", "filer") for p in ("", ".grpc")]
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((host, 0))) for _ in services]
        ports = {name: each.getsockname()[1] for name, each in zip(services, sockets, strict=True)}
    key = {"accessKey": "test", "secretKey": SECRET}
    user = {"name": "test", "credentials": [key], "actions": ["Admin", "Read", "Write", "List"]}
    folder.mkdir()
    (folder / "users.json").write_text(json.dumps({"identities": [user]}))
    command = [
        *("weed", "server", "-s3", "-s3.config=users.json", "-dir=.", "-master.telemetry=false"),
        *(f"-ip={host}", f"-ip.bind={host}", f"-s3.ip.bind={host}", "-s3.port.iceberg=0"),
        *("-master.volumeSizeLimitMB=64", "-volume.max=32"),
        *(f"{name}={port}" for name, port in ports.items()),
    ]
    environment = {
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://{host}:{ports['-s3.port']}",
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_PROXY": host,
    }

    def listens() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((host, ports["-s3.port"])) == 0

    with (folder / "log").open("w") as log:
        server = psutil.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        wait_until(listens, 60)
        options = {"endpoint_url": environment["AWS_ENDPOINT_URL"], "region_name": "us-east-1"}
        s3fs.S3FileSystem(key="test", secret=SECRET, client_kwargs=options).mkdir(BUCKET)
        yield environment
    finally:
        kill(server)
        for port in ports.values():
            for leftover in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                leftover.unlink()


class Cluster:
    """A scheduler, workers and clients on their hosts, with the settings of ``deploy/``."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.processes: dict[str, psutil.Popen] = {}
        for authority in ("tls", "other-tls"):
            run(DEPLOY / "make-certificates.sh", folder / authority)
            text = (DEPLOY / "dask.yaml").read_text().replace("/tls/", f"{folder / authority}/")
            settings = yaml.safe_load(text)
            settings["distributed"]["comm"]["tls"]["ca-file"] = str(folder / "tls" / "ca.pem")
            # Notice a dead link in seconds, not minutes.
            settings["distributed"]["comm"]["timeouts"] = {"tcp": "11s", "connect": "10s"}
            settings["temporary-directory"] = str(folder)
            (folder / f"{authority}.yaml").write_text(yaml.safe_dump(settings))
        (folder / "none.yaml").touch()

    def start(self, host: str, *module: Any, tls: str = "tls") -> psutil.Popen:
        command = ["ip", "netns", "exec", host, sys.executable, "-m", *map(str, module)]
        environment = os.environ | {"DASK_CONFIG": str(self.folder / f"{tls}.yaml")}
        with (self.folder / f"{host}.log").open("w") as log:
            self.processes[host] = psutil.Popen(command, env=environment, stdout=log, stderr=log)
        return self.processes[host]

    def log(self, host: str) -> str:
        return (self.folder / f"{host}.log").read_text()

    def kill(self, *hosts: str) -> None:
        for host in hosts:
            kill(self.processes[host])

    def revive(self) -> None:
        """Start whichever of the scheduler and the workers is not running."""
        http = ("--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        for host in ("scheduler", *WORKERS):
            if host in self.processes and self.processes[host].poll() is None:
                continue
            if host == "scheduler":
                self.start(host, "dask", "scheduler", "--host", SCHEDULER, *http)
                wait_until(lambda: "Scheduler at" in self.log("scheduler"))
            else:
                options = ("--host", _address(host), "--nthreads", 1, "--no-nanny", *http)
                self.start(host, "dask", "worker", SCHEDULER, *options)

    def plug(self, host: str, connected: bool) -> None:
        """Connect a host to the others, or drop all its packets."""
        run("ip", "link", "set", "dev", host, *(("master", "hub") if connected else ("nomaster",)))
