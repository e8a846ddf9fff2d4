import json

import numpy as np
import pyarrow.parquet as pq
import pyogrio
import pyproj
import pytest
import shapely
from helpers import UTM

from aslant.errors import OutputError
from aslant.labels.formats import geoparquet


def test_it_holds_what_a_geopackage_does(model, archive, monkeypatch):
    monkeypatch.setattr(geoparquet, "_ROWS_A_GROUP", 10)
    found = model.detect(archive, output="s3:é.parquet")
    found.save("a.gpkg")
    meta, _, shapes, columns = pyogrio.raw.read("a.gpkg")
    file = pq.ParquetFile((archive.parent / "s3:é.parquet").absolute())
    table, about = file.read(), json.loads(file.metadata.metadata[b"geo"])

    assert table.column_names == [*meta["fields"], "geometry", "bbox"] and file.num_row_groups > 1
    for name, values in zip(meta["fields"], columns, strict=True):
        np.testing.assert_array_equal(table[name].to_numpy(), values)
    assert table["heading"].null_count == np.isnan(found.headings).sum() > 0
    polygons = shapely.from_wkb(table["geometry"].to_numpy())
    assert shapely.equals_exact(polygons, shapely.from_wkb(shapes)).all()
    assert shapely.is_ccw(shapely.get_exterior_ring(polygons)).all()
    bounds = [list(box.values()) for box in table["bbox"].to_pylist()]
    assert bounds == shapely.bounds(polygons).tolist()
    geometry = about["columns"][about["primary_column"]]
    assert pyproj.CRS(geometry["crs"]) == UTM["crs"]
    assert geometry["bbox"] == shapely.total_bounds(polygons).tolist()


def test_what_is_missing_is_said(model, archive, drawn, monkeypatch):
    with pytest.raises(OutputError, match="not georeferenced"):
        model.detect(drawn[:64]).save("a.parquet")
    monkeypatch.setattr(geoparquet, "find_spec", lambda name: None)
    with pytest.raises(OutputError, match=r"\[parquet\] extra"):
        model.detect(archive, output="a.parquet")
    assert [path.name for path in archive.parent.iterdir()] == ["archive"]
