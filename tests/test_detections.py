"""What `Detections` turns into: crops, a notebook's picture, and other libraries' containers."""

import warnings
from dataclasses import replace
from io import BytesIO

import numpy as np
import PIL.Image
import pytest
from helpers import UTM, degrees, write_raster
from PIL import ImageDraw

import aslant
from aslant import geometry
from aslant.cli import main
from aslant.objects import Objects


@pytest.fixture(scope="module")
def scene(drawn, tmp_path_factory):
    return write_raster(tmp_path_factory.mktemp("scene") / "bay.tif", drawn[:512, :512], **UTM)


@pytest.fixture(scope="module")
def found(model, scene):
    found = model.detect(scene)
    assert len(found) > 1
    return found


def placed(model, source, boxes, headings, name="ship"):
    """Detections on `source` at the given places."""
    with warnings.catch_warnings(action="ignore"):  # that these are no aerial photographs
        real = model.detect(source)
    corners = geometry.to_corners(boxes, headings)
    objects = Objects.of(corners, 0, [name], real.images, scores=0.9, headings=headings)
    return aslant.Detections(objects, real.job)


def read(file):
    return np.asarray(PIL.Image.open(file))


@pytest.mark.parametrize("heading", [0, 37, 90, 200, -90])
def test_a_crop_has_its_front_up_and_is_not_mirrored(model, tmp_path, heading):
    upright = PIL.Image.new("RGB", (128, 128), "white")
    for colour, part in ("blue", (49, 24, 78, 103)), ("red", (49, 24, 63, 43)):  # red: port bow
        ImageDraw.Draw(upright).rectangle(part, colour)
    turned = upright.rotate(-heading - 90, PIL.Image.Resampling.BICUBIC)
    box = degrees((64, 64, 80, 30, heading))
    (file,) = placed(model, np.asarray(turned), box, box[:, 4]).save_crops(tmp_path, margin=4)
    expected = np.asarray(upright, int)[20:108, 45:83]
    assert read(file).shape == expected.shape
    assert np.abs(read(file) - expected).mean() < (5 if heading % 90 else 0.1)


def test_a_crop_without_a_front_lies_flat_and_is_black_beyond_the_image(model, tmp_path):
    white = np.full((64, 64), 255, np.uint8)
    boxes = degrees((32, 32, 10, 40, 10), (0, 32, 20, 10, 0))
    files = placed(model, white, geometry.normalise(boxes), [np.nan] * 2).save_crops(tmp_path)
    assert read(files[0]).shape == (10, 40)
    assert not read(files[1])[:, :10].any() and read(files[1])[:, 10:].all()


def test_a_class_name_cannot_lead_crops_out_of_their_folder(found, tmp_path):
    objects = replace(found.objects[:2], labels=np.arange(2), classes=("../x", "<script>"))
    files = aslant.Detections(objects, found.job).save_crops(tmp_path / "crops")
    assert sorted(tmp_path.rglob("*.png")) == sorted(files)
    assert [file.relative_to(tmp_path).as_posix() for file in files] == [
        "crops/%2E.%2Fx/bay_1.png",
        "crops/%3Cscript%3E/bay_2.png",
    ]


def test_the_command_writes_a_crop_for_each_row_and_overwrites_none(scene, tmp_path, capsys):
    command = ["detect", scene, "-o", tmp_path / "found.csv", "--crops", tmp_path / "crops"]
    for status in (0, 1):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, command)))
        assert (stop.value.code or 0) == status
    assert "crops: exists already" in capsys.readouterr().err
    names = [row.split(",")[1] for row in (tmp_path / "found.csv").read_text().splitlines()[1:]]
    files = sorted((tmp_path / "crops").glob("*/*.png"), key=lambda file: file.name)
    assert names and [file.parent.name for file in files] == names


def test_a_notebook_gets_a_picture_with_the_outlines(found, drawn):
    with_objects, without = (read(BytesIO(part._repr_png_())) for part in (found, found[:0]))
    assert np.array_equal(without, drawn[:512, :512])
    x, y = found.corners[0, :2].mean(0).astype(int)
    near = np.s_[max(y - 2, 0) : y + 2, max(x - 2, 0) : x + 2]
    assert (with_objects[near] != without[near]).any()


def test_a_notebook_gets_several_images_together_or_text_for_a_lost_one(model, drawn, tmp_path):
    files = [write_raster(tmp_path / f"{name}.tif", drawn[:512, :512]) for name in "ab"]
    both = model.detect(files)
    sheet = read(BytesIO(both._repr_png_()))
    assert sheet.shape[1] == 1024 and np.array_equal(sheet[30:500, :512], sheet[30:500, 512:])
    files[0].unlink()
    assert both._repr_png_() is None


def test_a_geodataframe_equals_the_map_layer(found, tmp_path):
    geopandas = pytest.importorskip("geopandas")
    found.save(tmp_path / "found.gpkg")
    frame, layer = found.to_geodataframe(), geopandas.read_file(tmp_path / "found.gpkg")
    assert frame.crs == layer.crs and list(frame) == list(layer)
    assert frame["class"].tolist() == layer["class"].tolist()
    assert frame.geom_equals(layer).all()
    numbers = frame.select_dtypes("number")
    assert np.allclose(numbers, layer[list(numbers)], atol=0.051, equal_nan=True)
    assert len(found[:0].to_geodataframe()) == 0


def test_a_geodataframe_of_a_plain_picture_is_in_pixels(model, drawn):
    pytest.importorskip("geopandas")
    found = model.detect(drawn[:512, :512])
    frame = found.to_geodataframe()
    assert frame.crs is None and np.allclose(frame.centroid.x, found.boxes[:, 0])


def test_supervision_draws_the_oriented_boxes(found, model, drawn):
    supervision = pytest.importorskip("supervision")
    theirs = found.to_supervision()
    assert theirs["class_name"].tolist() == found.names.tolist()
    assert np.array_equal(theirs.confidence, found.scores)
    assert np.array_equal(theirs.xyxy[:, 2:], found.corners.max(1))
    canvas = supervision.OrientedBoxAnnotator().annotate(np.zeros((600, 600, 3), np.uint8), theirs)
    x, y = found.corners.reshape(-1, 2)[found.corners.min(2).ravel() > 0].astype(int).T
    assert canvas[y, x].any(1).all()
    assert len(found[:0].to_supervision()) == 0
    with pytest.raises(aslant.AslantError, match="holds one image"):
        model.detect([drawn[:512, :512]] * 2).to_supervision()


def test_keypoints_are_empty_for_a_model_without_them(found):
    assert found.keypoints.shape == (len(found), 0, 2)
