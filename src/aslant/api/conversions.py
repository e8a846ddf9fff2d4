"""Objects in the containers of other libraries, which are imported only when asked for."""

from typing import Any

import numpy as np
import shapely

from aslant import geometry
from aslant.errors import OptionError
from aslant.imagery.georeference import LON_LAT
from aslant.labels.formats.map_output import common_crs, numeric_fields
from aslant.objects import Objects


def as_geodataframe(objects: Objects) -> Any:
    import geopandas

    crs, corners = None, objects.corners
    if any(image.georeference for image in objects.images):
        crs = common_crs(objects.images)
        corners = objects.measures.lon_lat if crs == LON_LAT else objects.map_corners()
    fields = {
        "image": np.array([image.name for image in objects.images], object)[objects.image_ids],
        "class": objects.names,
        **{name: values for name, (_, values) in numeric_fields(objects).items()},
    }
    return geopandas.GeoDataFrame(fields, geometry=shapely.polygons(corners), crs=crs)


def as_supervision(objects: Objects) -> Any:
    import supervision

    if (count := len(np.unique(objects.image_ids))) > 1:
        raise OptionError(
            f"supervision.Detections holds one image, and these objects are on {count}; "
            "choose one, as in found[found.image_ids == 0]"
        )
    return supervision.Detections(
        xyxy=geometry.upright_bounds(objects.corners),
        confidence=objects.scores.copy(),
        class_id=objects.labels.copy(),
        data={
            supervision.config.CLASS_NAME_DATA_FIELD: objects.names.astype(str),
            supervision.config.ORIENTED_BOX_COORDINATES: objects.corners.copy(),
        },
    )
