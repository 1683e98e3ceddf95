"""Server CPU and latency of /locate, against MLServer serving the same ONNX file.

    python -m venv PEER && PEER/bin/pip install mlserver onnxruntime
    python benchmarks/serving.py MODEL PEER

MODEL is a folder, trained on the simulated 18 x 256 hall if it does not exist. MLServer runs
without worker processes or access log, its cheapest set-up. Besides the protocol's JSON tensors
it gets npy in base64, which only a runtime written for it can read.
"""

import argparse
import base64
import json
import os
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import orjson

from harness import NPY, Caller, cpu_s, eventually, free_port, hall_model, npy, serving
from sigchart.inference.model import POSITION
from sigchart.simulation import Hall

JSON = "application/json"
ROUNDS = 3


@contextmanager
def mlserver(environment, model):
    port = free_port()
    settings = {"host": "127.0.0.1", "http_port": port, "parallel_workers": 0, "debug": False}
    settings |= {"grpc_port": free_port(), "metrics_port": free_port()}
    runtime = {"name": "hall", "implementation": "mlserver_runtime.Positions"}
    runtime["parameters"] = {"uri": str(model.resolve() / POSITION)}
    variables = {"PYTHONPATH": str(Path(__file__).parent.resolve()), "ORT_DISABLE_TELEMETRY": "1"}

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "settings.json").write_text(json.dumps(settings))
        Path(folder, "model-settings.json").write_text(json.dumps(runtime))
        command = [environment.resolve() / "bin/mlserver", "start", folder]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, cwd=folder, env=os.environ | variables, **quiet) as process:
            try:
                eventually(listening)
                time.sleep(3)
                yield process.pid, port
            finally:
                process.kill()


def as_json(fields):
    return orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)


def as_tensor(pairs):
    tensor = {"name": "cir", "shape": pairs.shape, "datatype": "FP32", "data": pairs.ravel()}
    return as_json({"inputs": [tensor]})


def as_base64(pairs):
    text = base64.b64encode(npy(pairs)).decode()
    return as_json({"inputs": [{"name": "cir", "shape": [1], "datatype": "BYTES", "data": [text]}]})


def model_alone_ms(model, batches, seconds):
    graph, calls, start = model.graph(POSITION), 0, time.process_time()
    while time.process_time() - start < seconds:
        graph(cir=batches[calls % len(batches)])
        calls += 1
    return 1e3 * (time.process_time() - start) / calls


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("peer", type=Path)
    parser.add_argument("--seconds", type=float, default=2, help="per case and round")
    arguments = parser.parse_args()
    hall, rng, model = Hall(), np.random.default_rng(1), hall_model(arguments.model)
    pairs = hall.measure(hall.random_positions(256, rng), rng).cir[..., None].view(np.float32)
    with serving("--no-worker") as ours, mlserver(arguments.peer, arguments.model) as (peer, port):
        ours.client.create_site("hall", hall.site)
        ours.install("hall", model)
        locate = (ours.process.pid, ours.port, "/v1/sites/hall/locate")
        infer = (peer, port, "/v2/models/hall/infer")
        cases = {
            "sigchart, npy": (*locate, NPY, npy),
            "sigchart, JSON": (*locate, JSON, lambda batch: as_json({"cir": batch})),
            "MLServer, JSON": (*infer, JSON, as_tensor),
            "MLServer, base64 npy": (*infer, JSON, as_base64),
        }
        print("| Samples | Server | CPU ms | Beyond the model | p50 ms | p99 ms | CPU ratio |")
        for batches in (np.split(pairs, 256), [pairs]):
            spent, latencies, alone = dict.fromkeys(cases, 0.0), {name: [] for name in cases}, []
            # Cases take turns, so that a change in the machine's speed falls on all alike.
            for _ in range(ROUNDS):
                alone.append(model_alone_ms(model, batches, arguments.seconds / 4))
                for name, (pid, at, path, kind, encode) in cases.items():
                    call, bodies = Caller(at, path, kind, ours.key), list(map(encode, batches))
                    call(bodies[0])
                    before = cpu_s(pid)
                    latencies[name].extend(call.latencies_ms(bodies, arguments.seconds))
                    spent[name] += cpu_s(pid) - before
            cpu_ms = {name: 1e3 * spent[name] / len(latencies[name]) for name in cases}
            print(f"| {len(batches[0])} | the model alone | {np.mean(alone):.3f} | | | | |")
            for name, cost in cpu_ms.items():
                p50, p99 = np.quantile(latencies[name], [0.5, 0.99])
                print(
                    f"| {len(batches[0])} | {name} | {cost:.3f} | {cost - np.mean(alone):.3f} "
                    f"| {p50:.2f} | {p99:.2f} | {cost / cpu_ms['sigchart, npy']:.1f} |"
                )


if __name__ == "__main__":
    main()
