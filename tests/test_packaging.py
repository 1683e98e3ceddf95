"""What is shipped: the wheel's contents and the compose file."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[1]


def test_the_wheel_is_one_package_with_its_migrations_and_console(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    names = zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()
    assert {name.split("/")[0] for name in names if ".dist-info" not in name} == {"sigchart"}
    assert {"sigchart/migrations/env.py", "sigchart/console/index.html"} <= set(names)


def test_the_compose_file_is_valid_and_publishes_on_loopback_only(program):
    checked = subprocess.run(
        [program("docker-compose"), "config"],
        cwd=ROOT,
        env=os.environ | {"POSTGRES_PASSWORD": "secret"},
        check=True,
        capture_output=True,
    )
    services = yaml.safe_load(checked.stdout)["services"]
    assert set(services) == {"api", "worker", "database"}
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert len(ports) == 1
    assert "127.0.0.1" in str(ports[0])
