"""Writers for the forms in which people save measurements. Each returns the options it needs."""

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.io

# Taps that are whole multiples of this survive int16 and text unchanged.
STEP = 2.0**-26
FORMS = {}


def form(write):
    FORMS[write.__name__] = write
    return write


def arrays_of(data):
    return {"cir": data.cir, "position": data.position, "timestamp": data.timestamp}


def save(path, **arrays):
    """Write an npz at a path without a suffix, as an upload has."""
    with open(path, "wb") as file:  # noqa: PTH123
        np.savez(file, **arrays)
    return path


def save_matlab_73(path, arrays):
    """Write as MATLAB does: after a text block, with reversed axes and compound complex numbers."""
    with h5py.File(path, "w", userblock_size=512) as file:

        def text(name, value):
            file[name] = np.frombuffer(value.encode("utf-16-le"), "<u2")[:, None]
            file[name].attrs["MATLAB_class"] = np.bytes_("char")
            return file[name].ref

        for name, value in arrays.items():
            if isinstance(value, str):
                text(name, value)
            elif isinstance(value, tuple):
                cells = [text(f"#refs#/{index}", each) for index, each in enumerate(value)]
                file[name] = np.array([cells], h5py.ref_dtype)
                file[name].attrs["MATLAB_class"] = np.bytes_("cell")
            else:
                stored = np.ascontiguousarray(np.atleast_2d(value).T)
                if stored.dtype.kind == "c":
                    stored = stored.astype("c16").view([("real", "f8"), ("imag", "f8")])
                file.create_dataset(name, data=stored, compression="gzip")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def links_of(data):
    """A row per link that was heard, station by station, as separate receivers would log them."""
    station, sample = np.nonzero(data.cir.any(2).T)
    keys = {
        "snapshot": sample,
        "station": np.array(data.stations)[station],
        "timestamp": data.timestamp[sample],
        "x": data.position[sample, 0],
        "y": data.position[sample, 1],
    }
    return keys, data.cir[sample, station].astype(complex)


def parts_of(taps, infix=""):
    parts = {"real": taps.real, "imag": taps.imag}
    return {
        f"{part}_{infix}{tap}": column
        for part, values in parts.items()
        for tap, column in enumerate(values.astype(float).T)
    }


@form
def npz(path, data):
    save(path, **arrays_of(data))


@form
def npz_compressed_column_major_big_endian(path, data):
    with path.open("wb") as file:
        np.savez_compressed(
            file, **arrays_of(data) | {"cir": np.asfortranarray(data.cir).astype(">c16")}
        )


@form
def npz_pairs_in_another_order(path, data):
    pairs = np.stack([data.cir.real, data.cir.imag]).transpose(3, 1, 0, 2)
    x, y = data.position.T
    save(path, Signal=pairs.copy(), X=x, Y=y, Time=data.timestamp * 1e3)
    return {"cir_from": "signal", "axes": "tap,sample,pair,station"}


@form
def npz_frequency_responses(path, data):
    response = np.fft.fftshift(np.fft.fft(data.cir.astype(complex)), axes=-1)
    save(path, csi=response, position=data.position, timestamp=data.timestamp)
    return {"domain": "frequency"}


@form
def npy(path, data):
    with path.open("wb") as file:
        np.save(file, data.cir)


@form
def raw_iq(path, data):
    (data.cir.view("f4") / STEP).astype("<i2").tofile(path)
    return {"station_count": data.station_count, "taps": data.cir.shape[2], "divide_by": 1 / STEP}


@form
def matlab_5(path, data):
    names = np.array(data.stations, object)
    survey = arrays_of(data) | {"cir": data.cir.T, "station_names": names}
    scipy.io.savemat(path, {"survey": survey}, appendmat=False, do_compression=True)
    return {"axes": "tap,station,sample"}


@form
def matlab_73(path, data):
    save_matlab_73(path, arrays_of(data) | {"station_names": data.stations, "domain": "taps"})


@form
def hdf5_dense(path, data):
    with h5py.File(path, "w") as file:
        file.update({f"run/{name.upper()}": array for name, array in arrays_of(data).items()})
        file["station_names"] = list(data.stations)
        file.attrs["values"] = "complex"


@form
def hdf5_fraunhofer(path, data):
    keys, taps = links_of(data)
    with h5py.File(path, "w") as file:
        file["A_ID"], file["B_ID"] = keys["station"].astype("S"), keys["snapshot"]
        file["CIR_R"], file["CIR_I"] = taps.real, taps.imag
        file["TD"] = file["TD_OFFSET"] = np.full(len(taps), 40e-9)
        file["POS_X"], file["POS_Y"], file["TIME_STAMP"] = keys["x"], keys["y"], keys["timestamp"]


@form
def csv_wide(path, data):
    columns = {"timestamp": data.timestamp, "x": data.position[:, 0], "y": data.position[:, 1]}
    for index, station in enumerate(data.stations):
        columns |= parts_of(data.cir[:, index], f"{station}_")
    pd.DataFrame(columns).to_csv(path)


@form
def csv_long_by_time(path, data):
    keys, taps = links_of(data)
    del keys["snapshot"]
    cells = {f"CIR{tap}": column for tap, column in enumerate(taps.T)}
    pd.DataFrame(keys | cells).to_csv(path, index=False, sep="\t")


@form
def csv_row_per_tap(path, data):
    keys, taps = links_of(data)
    columns = {name: np.repeat(column, taps.shape[1]) for name, column in keys.items()}
    columns |= {"tap": np.tile(np.arange(taps.shape[1]), len(taps))}
    columns |= {"real": taps.real.ravel(), "imag": taps.imag.ravel()}
    pd.DataFrame(columns).to_csv(path, index=False, sep=";", decimal=",")


@form
def parquet_wide(path, data):
    columns = {
        "cir": np.stack([data.cir.real, data.cir.imag], -1).tolist(),
        "position": data.position.tolist(),
        "time": (data.timestamp * 1e6).astype("M8[us]"),
    }
    pq.write_table(pa.table(columns), path, row_group_size=3)


@form
def parquet_long(path, data):
    keys, taps = links_of(data)
    frame = pd.DataFrame(keys | {"cir_real": list(taps.real), "cir_imag": list(taps.imag)})
    frame.astype({"station": "category"}).to_parquet(path)
