"""Awkward and broken request bodies get the right answer, or a short error naming the cause."""

import io
import json
import re
import socket
from unittest.mock import patch

import numpy as np
import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from sigchart.errors import InvalidInput
from sigchart.formats.bodies import json_block
from sigchart.formats.bodies.json_arrays import json_arrays

NPY, NPZ, JSON = "application/x-npy", "application/x-npz", "application/json"


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def bomb():
    np.savez_compressed(buffer := io.BytesIO(), cir=np.zeros((30_000, 6, 64), np.complex64))
    return buffer.getvalue()


def pairs(cir):
    return np.stack([cir.real, cir.imag], -1)


def with_tap(cir, value):
    changed = cir.astype(np.complex128)
    changed[1, 2, 3] = value
    return npy(changed)


def as_json(cir):
    return orjson.dumps({"cir": pairs(cir).tolist()})


@pytest.fixture(scope="module")
def post(server, hall, model):
    server.client.create_site("bodies", hall.site)
    server.install("bodies", model)
    return lambda action, body, kind: server.http.post(
        f"/v1/sites/bodies/{action}", content=body, headers={"Content-Type": kind}
    )


@pytest.mark.parametrize(
    ("encode", "kind"),
    [
        (lambda cir: npy(cir.astype(">c16")), NPY),
        (lambda cir: npy(np.asfortranarray(cir)), NPY),
        (lambda cir: npy(np.asfortranarray(pairs(cir)).astype(">f4")), NPY),
        (as_json, JSON),
    ],
    ids=["big-endian", "fortran", "pairs", "large-json"],
)
def test_every_encoding_gives_the_same_fixes(post, model, surveyed, encode, kind):
    fixes = post("locate", encode(surveyed.cir[:40]), kind).json()["fixes"]
    found = [(fix["x"], fix["y"]) for fix in fixes]
    np.testing.assert_allclose(found, model.locate(surveyed[:40]).position, atol=1e-3)


@pytest.mark.parametrize("action", ["locate", "measurements"])
@pytest.mark.parametrize(
    ("encode", "kind", "status", "cause"),
    [
        (lambda cir: with_tap(cir, np.nan), NPY, 422, "sample 1, station 2: some taps are NaN"),
        (lambda cir: with_tap(cir, 1e39), NPY, 422, "sample 1, station 2: a tap is infinite"),
        (lambda cir: npy(cir[:, :5]), NPY, 422, "6 stations"),
        (lambda cir: npy(cir[..., :60]), NPY, 422, "64 taps"),
        (lambda cir: npy(cir[0, 0]), NPY, 422, "shape"),
        (lambda cir: npy(cir[:0]), NPY, 422, "no sample"),
        (lambda cir: npy(cir)[:-100], NPY, 422, "truncated|cut"),
        (lambda cir: npy(np.array([{}])), NPY, 422, "object|number"),
        (lambda cir: bomb(), NPZ, 413, "limit"),
        (lambda cir: b'{"cir": [[[[1, 2]], [[1, 2], [3, 4]]]]}', JSON, 422, "ragged|length"),
        (lambda cir: b'{"path_gain_db": [NaN]}', JSON, 422, "JSON"),
        (lambda cir: b"[" * 100_000, JSON, 422, "JSON|nest"),
        (lambda cir: b"x,y", "text/csv", 415, "application/x-npy"),
    ],
)
def test_a_bad_body_is_refused_briefly(post, surveyed, action, encode, kind, status, cause):
    reply = post(action, encode(surveyed.cir[:3]), kind)
    assert reply.status_code == status, reply.text
    assert reply.headers["content-type"] == "application/problem+json"
    assert re.search(cause, reply.json()["detail"]), reply.text
    assert len(reply.content) < 500


def test_a_sample_without_energy_is_named(post, surveyed):
    cir = surveyed.cir[:3].copy()
    cir[1] = 0
    fixes = post("locate", npy(cir), NPY).json()["fixes"]
    assert [fix["x"] is None for fix in fixes] == [False, True, False]
    assert "energy" in fixes[1]["reason"]
    for action in ("chart", "signatures", "measurements"):
        assert (
            post(action, npy(cir), NPY).json()["detail"] == "sample 1 has no energy at any station"
        )


def test_one_sample_may_omit_its_axis(post, surveyed):
    assert np.shape(post("signatures", npy(surveyed.cir[0]), NPY).json()["signatures"]) == (1, 6, 6)


@pytest.mark.parametrize("path", ["/v1/sites", "/v1/sites/any/locate"])
def test_an_oversized_body_is_refused_before_it_is_sent(server, path):
    head = f"POST {path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {server.key}\r\n"
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        connection.sendall(f"{head}Content-Length: {10**10}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_a_validation_error_does_not_echo_the_input(server):
    body = b'{"name": "x", "stations": [{"name": "a", "position_m": [1e300, "%s"]}]}' % (
        b"y" * 9999
    )
    reply = server.http.post("/v1/sites", content=body, headers={"Content-Type": JSON})
    assert reply.status_code == 422
    assert "stations.0.position_m" in reply.json()["detail"]
    assert len(reply.content) < 800


@given(
    st.recursive(st.floats(-1e6, 1e6) | st.integers(-9, 9), st.lists, max_leaves=12)
    | arrays(
        np.float32, array_shapes(max_dims=4, max_side=3), elements=st.floats(-9, 9, width=32)
    ).map(np.ndarray.tolist),
    st.sampled_from([None, 2]),
    st.integers(1, 100),
)
@settings(max_examples=200)
def test_the_quick_path_for_json_taps_agrees_with_the_general_one(value, indent, piece_bytes):
    def read(key):
        body = json.dumps({"device": 'a"]', key: value, "timestamp": [1]}, indent=indent).encode()
        try:
            return json_arrays(body, [key, "device", "timestamp"], 1 << 20)[key].tolist()
        except InvalidInput:
            return None

    with patch.object(json_block, "PIECE_BYTES", piece_bytes):
        assert read("cir") == read("path_gain_db")


def test_only_what_lies_around_a_block_of_taps_goes_to_the_slow_parser(rng):
    taps, slow = rng.normal(size=(40, 3, 64, 2)), []

    def run(parse, text):
        slow.append(len(text))
        return parse(text)

    body = json.dumps({"cir": taps.tolist(), "device": "cart"}).encode("utf-8-sig")
    found = json_arrays(body, ["cir", "device"], 1 << 20, run)
    assert np.array_equal(found["cir"], taps)
    assert found["device"] == "cart"
    assert len(body) > 2 * json_block.PIECE_BYTES > 100 > sum(slow)


def test_a_block_counts_only_as_the_last_value_of_the_objects_own_cir():
    assert json_arrays(b'{"cir": [[1, 2]], "cir": [[3]]}', ["cir"], 99)["cir"].tolist() == [[3]]
    key = 'a"cir'
    assert list(json_arrays(json.dumps({key: [[1, 2]]}).encode(), ["cir", key], 99)) == [key]
    with pytest.raises(InvalidInput, match=r"not JSON: .* at character 26"):
        json_arrays(b'{"cir": [[1, 2], [3, 4]], ]', ["cir"], 99)


@pytest.mark.parametrize(
    "body",
    [
        '{"cir": [[1, 2], [3], [4, 5, 6]]}',
        '{"cir": [[1, 2], 3, [4, 5, 6]], "position": [[1, 2], [3, 4], [5, 6]]}',
        '{"cir": [[1, 2], [3], [4, 5, 6]], "device": ":[[,],[,],[,]]"}',
        '{"cir": [1[, 2], [3, 4]]}',
        '{"cir": [[1, true], [3, 4]]}',
        '{"cir": [[1, 2], [3, 4],]}',
        '{"cir": [[1, 2], [3, 4]]]}',
        '{"cir": [[1, 2], [3, 4]]5}',
    ],
)
@pytest.mark.parametrize("piece_bytes", [1, 1000])
def test_json_taps_that_only_add_up_to_a_block_are_refused(body, piece_bytes):
    with patch.object(json_block, "PIECE_BYTES", piece_bytes), pytest.raises(InvalidInput):
        json_arrays(body.encode(), ["cir", "position", "device"], 1 << 20)
