"""The keys that declare ranges, antenna arrays and the devices' height."""

import numpy as np
import pytest

from sigchart import read_dataset
from sigchart.errors import InvalidInput
from sigchart.formats import ReadOptions, write_dataset

RANGES = np.array([[3.5, np.nan, -0.4, 0.0], [np.nan, 7.0, 4e9, 2.0]])
LINKS = ("a/0", "a/1", "b/0", "c")


def saved(tmp_path, **arrays):
    np.savez(tmp_path / "in.npz", station_names=LINKS, **arrays)
    return tmp_path / "in.npz"


def test_ranges_alone_and_the_new_declarations_survive_an_export(tmp_path):
    path = saved(tmp_path, range_m=RANGES, device_height_m=0.3, station_array=["a", "a", "", ""])
    write_dataset(read_dataset(path), tmp_path / "out.npz")
    dataset = read_dataset(tmp_path / "out.npz")
    assert dataset.site == read_dataset(path).site
    assert (dataset.site.device_height_m, dataset.site.carries) == (0.3, ("range_m",))
    assert dataset.site.station_array == ("a", "a", "", "")
    expected = np.where(RANGES > 1e9, np.nan, RANGES)
    np.testing.assert_allclose(dataset.load().range_m, expected, rtol=1e-6)
    assert np.array_equal(dataset.load().heard_links(), ~np.isnan(expected))


def test_an_option_makes_arrays_of_the_links_that_are_named_as_antennas(tmp_path):
    path = saved(tmp_path, cir=np.ones((2, 4, 8), complex))
    assert read_dataset(path).site.station_array == ("",) * 4
    by_name = read_dataset(path, ReadOptions(station_array="by-name"))
    assert by_name.site.station_array == ("a", "a", "b", "")
    with pytest.raises(InvalidInput, match="station_array has 2 entries, for 4 links"):
        read_dataset(path, ReadOptions(station_array="x,x"))


@pytest.mark.parametrize("key", [{"timing": "tdoa"}, {"device_height_m": 3.0}])
def test_ranges_that_mean_something_else_on_the_site_are_refused(tmp_path, key):
    site = read_dataset(saved(tmp_path, range_m=RANGES)).site
    with pytest.raises(InvalidInput, match=f"{min(key)} is .* on the site"):
        read_dataset(saved(tmp_path, range_m=RANGES, **key), site=site)


@pytest.mark.parametrize(
    ("header", "metres"),
    [
        ("range_dock-ft,range_b,range_c", 1),
        ("range_m_ap-ft-1,range_m_b,range_m_c", 1),
        ("range_ft_a/1,range_ft_a/2,range_ft_b/1", 0.3048),
        ("range_cm1,range_cm2,range_cm3", 0.01),
    ],
)
def test_the_unit_of_ranges_is_not_taken_from_a_stations_name(read, header, metres):
    found = read(f"{header}\n10,20,30\n11,21,31\n").range_m[0]
    np.testing.assert_allclose(found, np.array([10, 20, 30]) * metres, rtol=1e-6)


def test_a_height_keeps_its_own_unit(file):
    file.write_text("rssi_a,rssi_b\n-60,-70\n")
    table = "name,lat,lon,height_ft\na,48,11,10\nb,48.0001,11,10\n"
    site = read_dataset(file, ReadOptions(stations=table)).site
    assert site.stations[0].position_m[2] == pytest.approx(3.048)
    file.write_text(
        "time,station,range,station_x,station_y,station_z_cm\n"
        "1,a,5,0,0,300\n1,b,6,20,20,300\n2,a,5,0,0,300\n2,b,7,20,20,300\n"
    )
    assert read_dataset(file).site.stations[1].position_m == pytest.approx((20, 20, 3))


def test_traffic_with_empty_label_columns_makes_a_site_with_floors(file):
    file.write_text("x_m,y_m,floor,rssi_a,rssi_b\n,,,-60,-70\n,,,-61,-71\n")
    table = "name,x,y,floor\na,0,0,0\nb,9,9,1\n"
    assert read_dataset(file, ReadOptions(stations=table)).site.floor_numbers == (0, 1)
