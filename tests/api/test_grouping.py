"""Requests that arrive together share their work, and each still gets its own answer."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from anyio import CapacityLimiter

import sigchart
from sigchart.api.grouping import Grouper, looked_up
from sigchart.errors import InvalidInput, Unavailable


def outcomes(items, work, threaded):
    async def run():
        grouper, threads = Grouper(), CapacityLimiter(1) if threaded else None
        waiting = [grouper.submit("key", each, work, threads, set(each[:1])) for each in items]
        return await asyncio.gather(*waiting, return_exceptions=True)

    return asyncio.run(run())


@pytest.mark.parametrize("threaded", [False, True])
def test_items_with_one_claim_take_turns_in_order(threaded):
    groups = []

    def work(items):
        groups.append(items)
        return [each.upper() for each in items]

    assert outcomes(["a1", "b1", "a2", "c1", "a3"], work, threaded) == [
        "A1",
        "B1",
        "A2",
        "C1",
        "A3",
    ]
    assert groups == [["a1", "b1", "c1"], ["a2"], ["a3"]]


def test_bad_input_fails_alone_and_an_outage_fails_all():
    def work(items):
        if "down" in items:
            raise Unavailable("down")
        if "bad" in items:
            raise InvalidInput("bad")
        return items

    first, second, third = outcomes(["a", "bad", "c"], work, False)
    assert (first, type(second), third) == ("a", InvalidInput, "c")
    assert list(map(type, outcomes(["a", "down"], work, False))) == [Unavailable] * 2


def test_requests_that_ask_together_share_one_look_up():
    reads = []

    def read(name):
        reads.append(name)
        return name.upper()

    async def run():
        return await asyncio.gather(*(looked_up(read, name) for name in "abaab"))

    assert asyncio.run(run()) == list("ABAAB")
    assert sorted(reads) == ["a", "b"]


def test_concurrent_callers_get_the_tracks_that_they_would_alone(
    each_server, trained_site, hall, model, rng
):
    site, times = trained_site(each_server), time.time() - 100 + np.arange(6) / 4
    drives = [
        hall.measure(hall.vehicle_positions(n, times), rng, timestamp=times, device=f"cart-{n}")
        for n in range(8)
    ]
    keys = [each_server.client.create_key(site, "ingest", [site]).secret for _ in drives]
    untimed = replace(drives[0][:2], timestamp=np.full(2, np.nan), device=np.array(["odd"] * 2))

    def drive(number):
        client, tracks = sigchart.Client(each_server.url, keys[number]), number % 4 > 0
        found = []
        for row in range(len(times)):
            found.append(client.locate(site, drives[number][row : row + 1], track=tracks).position)
            if number == 1:
                with pytest.raises(InvalidInput, match="needs timestamps"):
                    client.locate(site, untimed)
        expected = sigchart.locate(model, drives[number], track=tracks).position
        np.testing.assert_allclose(np.concatenate(found), expected, atol=1e-3)

    with ThreadPoolExecutor(len(drives)) as pool:
        list(pool.map(drive, range(len(drives))))
    recorded = {fix.device for fix in each_server.client.devices(site)}
    assert recorded == {f"cart-{n}" for n in range(8) if n % 4}
