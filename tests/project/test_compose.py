"""The Compose files: what Compose makes of them, and their services run as plain processes."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import pytest

from clsi_server.cli.server import _MOST_PROCESSES
from clsi_server.store.database import POSTGRES_CONNECTIONS
from tests.servers import ADMIN_KEY, START_SECONDS, environment, eventually

ROOT = Path(__file__).parents[2]
ONE_HOST = ["docker-compose.yml"]
SCALED = [*ONE_HOST, "docker-compose.scale.yml"]
SECRETS = {"CLSI_ADMIN_KEY": ADMIN_KEY, "POSTGRES_PASSWORD": "p@ss/word", "S3_SECRET_KEY": "an-s3-secret"}
DEMO = ROOT / "examples" / "demo.ndjson"


def require(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        pytest.skip(f"needs {', '.join(missing)} on PATH: see .ci/run")


def compose_config(files, folder, **variables):
    """With another folder as the project's, so that a developer's own .env is not read."""
    require("docker-compose")
    options = [f"--file={ROOT / file}" for file in files]
    command = ["docker-compose", f"--project-directory={folder}", *options, "config", "--format=json"]
    return subprocess.run(command, env=environment(**SECRETS | variables), capture_output=True, text=True)


def services_of(files, folder):
    done = compose_config(files, folder)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


class Topology(ExitStack):
    """Each container is a process with a loopback address of its own, and each volume a folder.

    Commands, variables, start order and health checks are the files'. Postgres is the tests' own cluster.
    """

    def __init__(self, services, folder, database_url):
        super().__init__()
        self.services, self.folder, self.database_url = services, folder, database_url
        self.addresses = {
            name: [
                f"127.{1 + os.getpid() % 250}.{number}.{replica + 1}"
                for replica in range(service.get("deploy", {}).get("replicas", 1))
            ]
            for number, (name, service) in enumerate(services.items())
        }
        self.processes = {"postgres": []}

    def localised(self, text, name, address):
        text = text.replace("postgresql://clsi@postgres:5432/clsi", "DATABASE")
        text = re.sub(r"0\.0\.0\.0|127\.0\.0\.1", address, text)
        text = re.sub(r"(?<=//)[a-z][\w-]*(?=:\d)", lambda host: self.addresses[host[0]][0], text)
        for volume in self.services[name].get("volumes", []):
            text = text.replace(volume["target"], str(self.place(volume, address)))
        return text.replace("DATABASE", self.database_url)

    def place(self, volume, address):
        place = self.folder / volume.get("source", address)
        if volume["type"] == "volume":
            place.mkdir(exist_ok=True)
        return place

    def launch(self, name, address, command):
        variables = {"CLSI_DATA_DIR": "/data"} | self.services[name].get("environment", {})  # the first is the image's
        variables = {key: self.localised(value, name, address) for key, value in variables.items()}
        variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        with (self.folder / f"{name}.log").open("ab") as log:
            arguments = [self.localised(argument, name, address) for argument in command]
            return subprocess.Popen(arguments, env=variables, cwd=self.folder, stdout=log, stderr=log, process_group=0)

    def up(self, name):
        if name in self.processes:
            return
        service = self.services[name]
        for needed, terms in service.get("depends_on", {}).items():
            self.up(needed)
            self.wait_for(needed, terms["condition"])
        command = [*(service["entrypoint"] or []), *service["command"]]
        self.processes[name] = [self.launch(name, address, command) for address in self.addresses[name]]
        for process in self.processes[name]:
            self.callback(kill, process)

    def wait_for(self, name, condition):
        for address, process in zip(self.addresses[name], self.processes[name], strict=False):
            if condition == "service_completed_successfully":
                assert process.wait(START_SECONDS) == 0, self.log(name)
                continue
            deadline = time.monotonic() + START_SECONDS
            while self.launch(name, address, self.services[name]["healthcheck"]["test"][1:]).wait():
                assert time.monotonic() < deadline, self.log(name)
                with suppress(subprocess.TimeoutExpired):
                    pytest.fail(f"{name} ended with status {process.wait(0.5)}:\n{self.log(name)}")

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def client(self, name, replica=0):
        url = f"http://{self.addresses[name][replica]}:8000/collections/demo"
        headers = {"Authorization": f"Bearer {ADMIN_KEY}"}
        patient = httpx.HTTPTransport(retries=6)  # of connections only: the proxy may not be listening yet
        return self.enter_context(httpx.Client(base_url=url, headers=headers, timeout=120, transport=patient))


def kill(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def write_proxy_config(topology):
    """The proxy's own file, with a line for each replica in place of Docker's DNS."""
    text = (ROOT / "deploy" / "haproxy.cfg").read_text().replace("0.0.0.0", topology.addresses["proxy"][0])
    servers = "\n".join(f"server {address} {address}:8000" for address in topology.addresses["api"])
    (topology.folder / "deploy").mkdir()
    (topology.folder / "deploy" / "haproxy.cfg").write_text(re.sub(r"server-template .* api:8000 .*", servers, text))


def load_demo(client):
    client.post("/documents", content=DEMO.read_bytes(), headers={"Content-Type": "application/x-ndjson"})
    assert client.post("/admin/reindex", params={"wait": True}).json()["status"] == "succeeded"


def semantic_hits(client):
    answer = client.get("/search", params={"q": "heart attack", "mode": "semantic"}).raise_for_status().json()
    return answer["hits"] if answer["mode"] == "semantic" else None


@pytest.mark.parametrize("secret", SECRETS)
def test_a_missing_secret_is_refused_with_what_to_set(secret, tmp_path):
    done = compose_config(SCALED, tmp_path, **{secret: None})

    assert done.returncode != 0
    assert f"put {secret}=<secret> in .env" in done.stderr


@pytest.mark.parametrize(("files", "entrance"), [(ONE_HOST, "api"), (SCALED, "proxy")])
def test_one_port_is_published_and_only_on_loopback(files, entrance, tmp_path):
    services = services_of(files, tmp_path)

    published = [(name, port["host_ip"]) for name, service in services.items() for port in service.get("ports", [])]

    assert published == [(entrance, "127.0.0.1")]


def test_postgres_has_connections_for_the_documented_scale_on_any_number_of_cores(tmp_path):
    services = services_of(SCALED, tmp_path)
    replicas = int(re.search(r"--scale api=(\d+)", (ROOT / "docs" / "deployment.md").read_text())[1])
    options = dict(word.split("=") for word in services["postgres"]["command"] or [] if "=" in word)

    processes = replicas * _MOST_PROCESSES + services["worker"]["deploy"]["replicas"] + 1  # and `migrate`

    assert processes * POSTGRES_CONNECTIONS <= int(options.get("max_connections", 100)) - 3  # kept for superusers


def test_the_proxy_accepts_its_configuration():
    require("haproxy")

    assert subprocess.run(["haproxy", "-c", "-f", ROOT / "deploy" / "haproxy.cfg"]).returncode == 0


def test_one_host_rebuilds_in_the_worker_and_serves_from_the_api(tmp_path, postgres):
    with Topology(services_of(ONE_HOST, tmp_path), tmp_path, postgres.create_database()) as topology:
        for name in topology.services:
            topology.up(name)
        topology.wait_for("api", "service_healthy")
        client = topology.client("api")

        load_demo(client)

        assert "myocardial-infarction" in [hit["id"] for hit in semantic_hits(client)]
        assert client.get("/stats", headers={"Authorization": "Bearer wrong"}).status_code == 401


def test_replicas_share_generations_through_s3_and_the_proxy_outlives_one(tmp_path, postgres):
    require("haproxy", "weed", "wget")
    with Topology(services_of(SCALED, tmp_path), tmp_path, postgres.create_database()) as topology:
        write_proxy_config(topology)
        for name in topology.services:
            topology.up(name)
        proxy = topology.client("proxy")

        load_demo(proxy)
        first, second = (eventually(lambda n=n: semantic_hits(topology.client("api", n))) for n in (0, 1))
        kill(topology.processes["api"][0])

        assert "myocardial-infarction" in [hit["id"] for hit in first]
        assert second == first
        assert [semantic_hits(proxy) for _ in range(4)] == [first] * 4
        assert "Receive client connection" in topology.log("scheduler")
