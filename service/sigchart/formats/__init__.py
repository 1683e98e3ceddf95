"""Files and request bodies in, validated measurements out, and back again.

pandas, pyarrow, h5py and scipy.io load only when a file needs them.
"""

from sigchart.formats.bodies import decode_body, decode_tensor, encode_body
from sigchart.formats.files import read_dataset
from sigchart.formats.options import ReadOptions
from sigchart.formats.values import link_name, to_cir, to_gains_db
from sigchart.formats.writing import write_arrays, write_dataset, write_table

__all__ = [
    "ReadOptions",
    "decode_body",
    "decode_tensor",
    "encode_body",
    "link_name",
    "read_dataset",
    "to_cir",
    "to_gains_db",
    "write_arrays",
    "write_dataset",
    "write_table",
]
