"""A real S3 server on loopback: SeaweedFS, with its gateway as a process of its own, so that it can fail alone."""

import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from tests.servers import eventually, free_port

_KEYS = {"AWS_ACCESS_KEY_ID": "clsi", "AWS_SECRET_ACCESS_KEY": "a-secret-for-the-tests"}


class ObjectStore:
    url = "s3://clsi/index"

    def __init__(self):
        if not shutil.which("weed"):
            pytest.skip("needs SeaweedFS's weed on PATH: see .ci/run")
        self._s3fs = pytest.importorskip("s3fs")
        ports = set()
        while len(ports) < 8:
            ports.add(free_port())
        names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
        self._ports = dict(zip(names, ports, strict=True))
        self._endpoint = f"http://127.0.0.1:{self._ports['s3.port']}"
        self._folder = Path(tempfile.mkdtemp(prefix="clsi-s3-"))
        self._server = self._gateway = None
        self.variables = _KEYS | {
            "AWS_ENDPOINT_URL": self._endpoint,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def __enter__(self):
        ports = [f"-{name}={port}" for name, port in self._ports.items() if not name.startswith("s3")]
        options = ["-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=64", "-volume.max=100"]
        self._server = self._weed(
            "server", "-dir=.", "-ip=127.0.0.1", "-filer", "-filer.localSocket=filer.sock", *options, *ports
        )
        try:
            self._wait_for(f"http://127.0.0.1:{self._ports['filer.port']}/")
            self.start()
            key, secret = _KEYS.values()
            self.files = self._s3fs.S3FileSystem(
                key=key,
                secret=secret,
                endpoint_url=self._endpoint,
                use_listings_cache=False,
                client_kwargs={"region_name": "us-east-1"},
            )
            self.files.mkdir("clsi")
            self.files.pipe("clsi/first", bytes(10_000))  # which waits until a volume takes writes
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in filter(None, (self._gateway, self._server)):
            process.kill()
            process.wait()
        shutil.rmtree(self._folder)

    def start(self):
        ports = self._ports
        filer = f"-filer=127.0.0.1:{ports['filer.port']}.{ports['filer.port.grpc']}"
        listening = ["-ip.bind=127.0.0.1", f"-port={ports['s3.port']}", f"-port.grpc={ports['s3.port.grpc']}"]
        self._gateway = self._weed("s3", filer, *listening, "-port.iceberg=0", "-localSocket=s3.sock")
        self._wait_for(f"{self._endpoint}/healthz")

    def stop(self):
        self._gateway.kill()
        self._gateway.wait()

    def generations(self, url):
        return self.files.glob(f"{url}/*/*.generation")

    def index_files(self, url):
        return self.files.glob(f"{url}/*/*")

    def _weed(self, *arguments):
        with (self._folder / "log").open("ab") as log:
            command = ["weed", "-logtostderr", *arguments]
            return subprocess.Popen(command, cwd=self._folder, env=os.environ | _KEYS, stdout=log, stderr=log)

    def _wait_for(self, url):
        with httpx.Client(trust_env=False, verify=False) as client:

            def answers():
                assert self._server.poll() is None, (self._folder / "log").read_text()
                with suppress(httpx.TransportError):
                    return client.get(url).is_success

            eventually(answers, 60)
