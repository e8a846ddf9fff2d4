import json
import math
import unicodedata

import numpy as np
import pytest
from helpers import degrees
from PIL import Image

import aslant
from aslant import AslantWarning, geometry
from aslant.errors import LabelError

TURNED = degrees((200, 125, 200, 50, 30))


@pytest.fixture
def write(tmp_path):
    """Writes text, JSON or a blank picture of the given size, and returns its path."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, tuple):
            Image.new("RGB", content).save(path, "PNG" if name.endswith("png") else "JPEG")
        else:
            path.write_bytes(
                (content if isinstance(content, str) else json.dumps(content)).encode()
            )
        return path

    return write


def coco(*records, **more):
    return {
        "images": [{"id": 7, "file_name": "a.jpg", "width": 1000, "height": 500}],
        "categories": [{"id": 3, "name": "ship", "keypoints": ["stern", "bow"]}],
        "annotations": [{"image_id": 7, "category_id": 3, **record} for record in records],
        **more,
    }


def studio_region(**value):
    return {"id": "r", "original_width": 1000, "original_height": 500, "value": value}


def voc(inside, size=(1000, 500)):
    sides = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation>{sides}\n<object><name>船 é</name>{inside}</object></annotation>"


def tags(**values):
    return "".join(f"<{name}>{value}</{name}>" for name, value in values.items())


def cvat(inside):
    return (
        f'<annotations><image name="a.jpg" width="1000" height="500">\n'
        f"{inside}</image></annotations>"
    )


def labelme(kind, points):
    return {
        "shapes": [{"label": "ship", "shape_type": kind, "points": points}],
        "imagePath": "a.jpg",
    }


CORNERS = geometry.to_corners(TURNED)[0]
FLAT = CORNERS.ravel().tolist()
UPRIGHT = tags(xmin=100, ymin=100, xmax=300, ymax=150)
ONE_BOX = {
    "cvat.xml": cvat('<box label="s" xtl="100" ytl="100" xbr="300" ybr="150" rotation="30"/>'),
    "ellipse.xml": cvat('<ellipse label="s" cx="200" cy="125" rx="100" ry="25" rotation="30"/>'),
    "video.xml": '<annotations><track label="s"><box frame="0" xtl="100" ytl="100" xbr="300" '
    'ybr="150" rotation="30" outside="0"/><box frame="1" outside="1"/></track></annotations>',
    "cvat.json": coco(
        {"bbox": [100, 100, 200, 50], "segmentation": [], "attributes": {"rotation": 30}}
    ),
    "polygon.json": coco({"bbox": [0, 0, 1, 1], "segmentation": [FLAT]}),
    "detectron2.json": coco({"bbox": [200, 125, 200, 50, -30], "bbox_mode": 4}),
    "mvtec.json": coco({"bbox": [125, 200, 200, 50, -math.pi / 6]}, info={"contributor": "MVTec"}),
    "rolabelimg.xml": voc(tags(robndbox=tags(cx=200, cy=125, w=50, h=200, angle=2 * math.pi / 3))),
    "cvat_voc.xml": voc(
        tags(bndbox=UPRIGHT, attributes=tags(attribute=tags(name="rotation", value=30)))
    ),
    "fair1m.xml": voc(
        tags(points="".join(tags(point=f"{x},{y}") for x, y in CORNERS[[0, 1, 2, 3, 0]]))
    ),
    "anylabeling.json": labelme("rotation", CORNERS.tolist()),
    "five_points.json": labelme("polygon", [*CORNERS.tolist(), [120, 90]]),
    "gt_icdar.txt": ",".join(map(str, FLAT)) + ",1,000 words",
    "gt_quoted.txt": ",".join(f'"{cell}"' for cell in [*FLAT, 2013]),
    "strings.json": coco({"bbox": ["100", "100", "200", "50"], "attributes": {"rotation": "30"}}),
    "titled.csv": "Ships, by image\n\nImage;Class;x1;y1;x2;y2;x3;y3;x4;y4\na;ship;"
    + ";".join(map(str, FLAT)).replace(".", ","),
    "td500.gt": f"0 0 100 100 200 50 {math.pi / 6}",
}


@pytest.mark.parametrize(
    "saved", [lambda text: text, lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n\r\n"]
)
@pytest.mark.parametrize("name", ONE_BOX)
def test_each_dialect_gives_the_same_box(write, name, saved):
    content = ONE_BOX[name]
    path = write(
        name, saved(content if isinstance(content, str) else json.dumps(content, indent=1))
    )
    assert aslant.read_labels(path).boxes == pytest.approx(TURNED)


def test_label_studio_turns_about_the_first_corner_in_pixels(write):
    result = [
        studio_region(x=20, y=20, width=30, height=20, rotation=90),
        studio_region(labels=["ship"]),
    ]
    tasks = [
        {
            "data": {"image": "/data/upload/1/0a1b2c3d-a%20b.jpg"},
            "annotations": [{"result": result}],
        },
        {"data": {"image": "c.jpg"}, "annotations": [{"result": result, "was_cancelled": True}]},
        {"data": {"image": "d.jpg"}, "annotations": [], "predictions": [{"result": result}]},
    ]
    write("images/a b.jpg", (1000, 500))
    with pytest.warns(
        AslantWarning, match=r"record 2: left out: a task that was cancelled.*1 more"
    ):
        objects = aslant.read_labels(write("export.json", tasks))
    assert objects.boxes == pytest.approx(degrees((150, 250, 300, 100, -90)))
    assert objects.names.tolist() == ["ship"] and [image.name for image in objects.images] == [
        "a b"
    ]


def test_five_numbers_without_evidence_need_a_name(write):
    path = write("a.json", coco({"bbox": [200, 125, 200, 50, 30]}))
    with pytest.raises(
        LabelError, match=r"a.json, record 1: .*--format coco-radians, coco-degrees"
    ):
        aslant.read_labels(path)
    assert aslant.read_labels(path, format="coco-degrees").boxes == pytest.approx(TURNED)
    rows_first = write("b.json", coco(*[{"bbox": [125, 900, 20, 10, 0]}] * 3))
    assert aslant.read_labels(rows_first).boxes[0] == pytest.approx([900, 125, 20, 10, 0])


def test_coco_keypoints_give_a_heading(write):
    records = [{"bbox": [100, 100, 200, 50], "keypoints": [0, 0, 0, 101, 120, v]} for v in (2, 0)]
    objects = aslant.read_labels(write("a.json", coco(*records)))
    assert objects.headings == pytest.approx([-math.pi, np.nan], nan_ok=True)
    assert objects.keypoints[0].ravel() == pytest.approx([np.nan, np.nan, 101, 120], nan_ok=True)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xml", voc(tags(bndbox=UPRIGHT, angle=30)), "line 2: .*would drop the rotation"),
        (
            "a.xml",
            voc(tags(robndbox=tags(cx=1, cy=1, w=1, h=1, angle=30))),
            "line 2: .*looks like degrees",
        ),
        ("a.xml", voc(tags(bndbox=tags(xmin=1))), "line 2: 'ymin' is missing"),
        ("a.xml", voc("<open>"), "line 2: not XML"),
        ("a.json", '{"shapes":\n[', "line 2: not JSON"),
        ("a.json", labelme("polygon", [[1, math.nan]] * 4), "record 1: .*finite"),
        ("a.txt", "0 0.1 0.1 0.2 0.2\n0 10 10 90 10 90 50 10 50", "line 2: .*look like pixels"),
        ("a.txt", "0.1 0.1 0.9 0.1 0.9 0.5 0.1 0.5 ship 0", "line 1: .*look like fractions"),
        ("a.txt", "0 0.5 0.5 0.2 0.1 0.7", "line 1: expected a class number, then 4"),
        ("gt_a.txt", "1,1,9,1,9,5,1,5,a\n1,2,3", "line 2: .*eight coordinates"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(write, name, content, cause):
    write("a.jpg", (1000, 500))
    with pytest.raises(LabelError, match=f"{name}, {cause}"):
        aslant.read_labels(write(name, content))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "a.xml",
            '<!DOCTYPE a [<!ENTITY e SYSTEM "secret.txt">]>'
            + voc(tags(bndbox=UPRIGHT)).replace("é", "&e;"),
        ),
        (
            "a.xml",
            "<!DOCTYPE a [<!ENTITY e0 'ha'>"
            + "".join(f"<!ENTITY e{n + 1} '{f'&e{n};' * 10}'>" for n in range(12))
            + "]><annotation>&e12;</annotation>",
        ),
        ("a.xml", "<annotation>" * 100_000),
        ("a.json", "[" * 100_000),
        ("a.json", "1" * 100_000),
        ("data.yaml", "names: " + "[" * 5_000),
        ("data.yaml", "names: !!python/object/apply:os.mkdir {made: [by, yaml]}"),
        (
            "data.yaml",
            "a0: &a0 [x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30))
            + "names: *a30",
        ),
        (
            "a.geojson",
            "<OGRVRTDataSource><OGRVRTLayer name='a'><SrcDataSource>"
            "secret.txt</SrcDataSource></OGRVRTLayer></OGRVRTDataSource>",
        ),
        (
            "a.geojson",
            {
                "type": "FeatureCollection",
                "crs": {"type": "link", "properties": {"href": "secret.txt"}},
                "features": [],
            },
        ),
    ],
    ids=range(10),
)
def test_hostile_files_are_refused(write, name, content):
    write("secret.txt", "password")
    with pytest.raises(LabelError, match=name) as refusal:
        aslant.read_labels(write(name, content))
    assert "password" not in str(refusal.value) and len(str(refusal.value)) < 500


def test_yolo_as_ultralytics_and_roboflow_lay_it_out(write, tmp_path):
    obb = " ".join(map(str, (CORNERS / (1000, 500)).ravel()))
    rows = f"1 {obb}\n0 0.5 0.5 0.2 0.1\n0 0 0 0.1 0 0.1 0.1 0.05 0.1 0 0.1\n"
    for root, folder, description in [
        (
            "u",
            "{kind}/{split}",
            "path: /gone\ntrain: images/train\nval: images/valid\ntest:\nnames:\n  0: no\n  1: 船",
        ),
        (
            "r",
            "{split}/{kind}",
            "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnames: ['no', 船]",
        ),
    ]:
        for split in ("train", "valid"):
            write(f"{root}/{folder.format(kind='images', split=split)}/a.JPG", (1000, 500))
            write(f"{root}/{folder.format(kind='labels', split=split)}/a.txt", rows)
        write(f"{root}/{folder.format(kind='images', split='train')}/empty.jpg", (10, 10))
        write(f"{root}/README.roboflow.txt", "1 2 3 4 5")
        for given in (write(f"{root}/data.yaml", description), tmp_path / root):
            with pytest.warns(AslantWarning, match="empty.jpg: has no label file"):
                objects = aslant.read_labels(given)
            assert [(i.name, i.split) for i in objects.images] == [
                ("a", "train"),
                ("a", "val"),
                ("empty", "train"),
            ]
            assert objects.names.tolist() == ["船", "no", "no"] * 2
            assert objects.boxes[:3] == pytest.approx(
                np.r_[TURNED, [[500, 250, 200, 50, 0], [50, 25, 100, 50, 0]]]
            )


def test_pairing_ignores_case_accents_and_litter(write, tmp_path):
    line = "0 0 10 0 10 5 0 5 ship 0"
    write("港口/labelTxt/café.txt", line)
    write("港口/labelTxt/empty.txt", "")
    write("港口/labelTxt/.DS_Store", "\0")
    write(unicodedata.normalize("NFD", "港口/images/CAFÉ.JPG"), (20, 20))
    write("港口/images/empty.png", (20, 20))
    for given in ("港口", "港口/labelTxt"):
        objects = aslant.read_labels(tmp_path / given)
        assert len(objects) == 1 and [image.path.suffix for image in objects.images] == [
            ".JPG",
            ".png",
        ]


def test_two_formats_in_a_folder_are_not_chosen_between(write, tmp_path):
    write("a.xml", ONE_BOX["rolabelimg.xml"])
    write("a.txt", "0 0 10 0 10 5 0 5 ship 0")
    with pytest.raises(LabelError, match=r"voc .* and dota .*--format"):
        aslant.read_labels(tmp_path)
    assert aslant.read_labels(tmp_path, format="voc").names.tolist() == ["船 é"]


def test_labels_made_on_stored_pixels_follow_the_exif_orientation(write, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # shown a quarter turn clockwise
    Image.new("RGB", (1000, 500)).save(tmp_path / "a.jpg", exif=exif)
    with pytest.warns(AslantWarning, match="turned by the image's EXIF orientation"):
        turned = aslant.read_labels(write("a.xml", voc(tags(bndbox=UPRIGHT))))
    assert turned.boxes == pytest.approx(degrees((375, 200, 200, 50, -90)))
    as_shown = aslant.read_labels(write("a.xml", voc(tags(bndbox=UPRIGHT), (500, 1000))))
    assert as_shown.boxes == pytest.approx(degrees((200, 125, 200, 50, 0)))


@pytest.mark.parametrize(
    ("name", "count", "first"),
    [
        ("rolabelimg/demo2.xml", 2, (256.60, 155.19, 185.36, 77.57, 85.95)),
        ("dior_r_xml", 1, (408.5, 454.5, 551, 435, 0)),
        ("fair1m_xml_torchgeo", 2, (0.5, 0.5, 1, 1, 0)),
        ("cvat_xml", 24, (2865.33, 2069.16, 780.63, 90.95, 0)),
        ("coco_rotated_mvtec_screws", 647, (876.31, 184.5, 62.56, 55, -90)),
        ("label_studio/data_obb.json", 25, (127.69, 607.74, 113.70, 62.46, -31.67)),
        ("label_studio/export_with_rotation.csv", 4, (129.17, 368.39, 67.10, 22.76, 0.65)),
    ],
)
def test_real_exports(data, name, count, first):
    objects = aslant.read_labels(data / "label-samples" / name)
    assert len(objects) == count and objects.boxes[:1] == pytest.approx(degrees(first), abs=0.02)


def test_hrsc_faces_its_bow_and_fills_its_own_upright_box(data):
    ship = aslant.read_labels(data / "label-samples/hrsc_xml")
    assert ship.headings[0] == pytest.approx(math.pi - 1.122944)
    assert geometry.upright_bounds(ship.corners)[0] == pytest.approx([119, 75, 587, 789], abs=45)


def test_classes_that_look_the_same_are_one(write):
    shapes = [labelme("Rectangle", [[0, 0], [9, 9]])["shapes"][0] for _ in range(3)]
    for shape, name in zip(shapes, ["big café", " big\xa0café", "big cafe\u0301"], strict=True):
        shape["label"] = name
    with pytest.warns(AslantWarning, match="record 2: two spellings"):
        assert aslant.read_labels(write("a.json", {"shapes": shapes})).classes == ("big café",)


def test_a_file_of_no_known_format_among_labels_is_reported(write, tmp_path):
    write("a.json", ONE_BOX["anylabeling.json"])
    write("b.json", {"shape": []})
    with pytest.warns(AslantWarning, match="b.json: left out: it is not labelme"):
        assert len(aslant.read_labels(tmp_path)) == 1


def test_a_row_of_totals_is_no_object(write):
    rows = "image,class,x1,y1,x2,y2,x3,y3,x4,y4", "a,3,0,0,9,0,9,5,0,5", "Total,3,0,0,9,0,9,5,0,5"
    with pytest.warns(AslantWarning, match="line 3: left out: a row of totals"):
        assert len(aslant.read_labels(write("a.csv", "\n".join(rows)))) == 1


def test_icdar_boxes_are_told_by_their_quoted_text(write):
    objects = aslant.read_labels(write("gt_a.txt", '"9","5","1","2","1 2 3 4"\n1, 2, 9, 5, "###"'))
    assert objects.boxes.tolist() == [[5, 3.5, 8, 3, 0]] * 2
    assert objects.difficult.tolist() == [False, True]
