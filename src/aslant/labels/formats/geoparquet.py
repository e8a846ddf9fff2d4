"""Objects as GeoParquet 1.1, for results of millions of rows."""

import json
from collections.abc import Sequence
from importlib.util import find_spec

import numpy as np

from aslant.errors import OutputError
from aslant.geometry import upright_bounds
from aslant.imagery import Image
from aslant.labels.destination import Destination
from aslant.labels.formats.map_output import common_crs, map_layer
from aslant.labels.wkb import as_wkb
from aslant.objects import Objects

_ROWS_A_GROUP = 65_536  # a query by place skips whole groups, by their bounds
_BOUNDS = "xmin", "ymin", "xmax", "ymax"


def check(images: Sequence[Image]) -> None:
    if not find_spec("pyarrow"):
        raise OutputError("GeoParquet needs pyarrow; install Aslant's [parquet] extra")
    common_crs(images)


def write(objects: Objects, destination: Destination) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq
    import pyproj

    crs, rings, fields = map_layer(objects, destination.target)
    geometry = {
        "encoding": "WKB",
        "geometry_types": ["Polygon"],
        "crs": crs and pyproj.CRS(crs).to_json_dict(),
        "orientation": "counterclockwise",
        "covering": {"bbox": {name: ["bbox", name] for name in _BOUNDS}},
    }
    bounds = upright_bounds(rings[:, :4]).T.copy()
    if len(rings) and np.isfinite(bounds).all():
        geometry["bbox"] = [*bounds[:2].min(1).tolist(), *bounds[2:].max(1).tolist()]
    about = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": geometry}}
    texts = [name for name, values in fields.items() if values.dtype == object]
    schema = pa.schema(
        [
            *((name, pa.string() if name in texts else pa.float64()) for name in fields),
            ("geometry", pa.binary()),
            ("bbox", pa.struct([(name, pa.float64()) for name in _BOUNDS])),
        ],
        {"geo": json.dumps(about)},
    )
    with (
        destination.draft.open("wb") as file,  # pyarrow would take some names for addresses
        pq.ParquetWriter(file, schema, compression="zstd", use_dictionary=texts) as writer,
    ):
        for first in range(0, len(rings), _ROWS_A_GROUP):
            rows = slice(first, first + _ROWS_A_GROUP)
            columns = [
                *(pa.array(values[rows], from_pandas=True) for values in fields.values()),
                pa.array(as_wkb(rings[rows]), pa.binary()),
                pa.StructArray.from_arrays(list(bounds[:, rows]), _BOUNDS),
            ]
            writer.write_table(pa.table(columns, schema=schema))
