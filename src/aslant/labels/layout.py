"""Where a data set keeps its label files, images, class names and splits."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from aslant.errors import LabelError
from aslant.files import files_under
from aslant.imagery import IMAGE_SUFFIXES
from aslant.labels import description
from aslant.labels.documents import Document
from aslant.labels.pairing import split_named, stem_of
from aslant.labels.problems import Problem
from aslant.labels.text import read_text

MANIFEST = "aslant.json"
_LABEL_SUFFIXES = {".csv", ".geojson", ".gpkg", ".gt", ".json", ".shp", ".txt", ".xml"}
_LABEL_FOLDERS = ("label", "ann", "gt", "xml", "json")  # how their names start
_IMAGE_FOLDERS = ("image", "img", "jpegimages", "allimages")
_CLASS_LISTS = ("classes.txt", "obj.names", "classes.names", "labels.txt")
_SPLIT_LISTS = ("train.txt", "val.txt", "valid.txt", "test.txt", "trainval.txt")
_NOT_LABELS = ("readme.", "license.", "licence.", "notes.", MANIFEST, *_CLASS_LISTS, *_SPLIT_LISTS)


@dataclass
class Layout:
    root: Path
    label_files: list[Path]
    image_files: list[Path]
    whole: bool  # False where one file was named, so that other images are none of its business
    classes: list[str] | None = None  # for formats that number them
    listed: dict[str, str] = field(default_factory=dict)  # an image's path or stem to its split
    problems: list[Problem] = field(default_factory=list)
    side_files: list[Path] = field(default_factory=list)
    _folder_splits: dict[str, str] = field(default_factory=dict)

    def split_of(self, file: Path) -> str:
        """The split that the nearest folder between the root and `file` is named for."""
        folder = str(file).rpartition(os.sep)[0]
        if folder not in self._folder_splits:
            names = Path(os.path.relpath(folder or ".", self.root)).parts[::-1]
            self._folder_splits[folder] = next(filter(None, map(split_named, names)), "")
        return self._folder_splits[folder]

    def manifest_file(self) -> Path | None:
        """In the root, or above it where that is a part of a converted data set."""
        folders = self.root, *_above(self.root)
        return next(filter(Path.is_file, (folder / MANIFEST for folder in folders)), None)

    def assign(self, key: str, split: str, origin: Path) -> None:
        if (first := self.listed.setdefault(key, split)) != split:
            message = f"lists {key} in both {first} and {split}; it counts as {first}"
            self.problems.append(Problem("same image in two splits", origin, 0, message))


def survey(path: Path, images: Path | None) -> Layout:
    """Looks over a folder, a data.yaml or one label file. `images` overrides where images are."""
    for given in filter(None, (path, images)):
        if not given.exists():
            raise LabelError(f"{given}: no such file or folder")
    if path.suffix.lower() == ".zip":
        raise LabelError(f"{path}: is a zip file; unpack it and name the folder")
    is_yaml = path.suffix.lower() in description.SUFFIXES and path.is_file()
    root = path if path.is_dir() else path.parent
    if path.is_dir():
        files = files_under(root, {*_LABEL_SUFFIXES, *IMAGE_SUFFIXES})
        pictures = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
        labels = list(filter(_may_be_labels, files))
        layout = Layout(root, labels, pictures or list(_images_near(root)), whole=True)
        _read_split_lists(layout, files)
    else:
        layout = Layout(root, [path], [] if is_yaml else list(_images_near(root)), whole=is_yaml)
    if images:
        layout.image_files = files_under(images, IMAGE_SUFFIXES) if images.is_dir() else [images]
    for folder in [root, *_above(root), *(file.parent for file in layout.label_files[:1])]:
        beside = (f for f in sorted(folder.glob("*.y*ml")) if f.suffix in description.SUFFIXES)
        for yaml in map(Document, [path] if is_yaml else beside):
            if (classes := description.class_names(yaml)) is not None:
                layout.classes, layout.side_files = classes, [yaml.path]
                if layout.whole and folder == root and not images:
                    _follow(layout, yaml, required=is_yaml)
                return layout
        for file in (folder / name for name in _CLASS_LISTS):
            if file.is_file() and file != path and not is_yaml:
                layout.classes = [line.strip() for line in read_text(file).strip().splitlines()]
                return layout
    if is_yaml:
        raise LabelError(f"{path}: has no `names`, so it does not describe a YOLO data set")
    return layout


def _may_be_labels(file: Path) -> bool:
    name = file.name.lower()
    return (
        name[name.rfind(".") :] in _LABEL_SUFFIXES
        and not name.startswith(_NOT_LABELS)
        and not name.endswith(".aux.xml")
        and "imagesets" not in [part.lower() for part in file.parts[-3:]]
    )


def _split_folder(name: str) -> str:
    """Stricter than `split_named`, as a folder called test_site says nothing of its neighbours."""
    return split_named(name) if name.rstrip("0123456789").isalpha() else ""


def _above(folder: Path) -> list[Path]:
    """The folders above one like labelTxt or labels/train, up to the data set's own."""
    full = folder.absolute()
    if full.name.lower().startswith(_LABEL_FOLDERS):
        return (
            [full.parent, full.parent.parent] if _split_folder(full.parent.name) else [full.parent]
        )
    if _split_folder(full.name):
        return [full.parent, *_above(full.parent)[:1]]
    return []


def _images_near(folder: Path) -> Iterator[Path]:
    """Images in `folder` and the usual places round it; never a search of all that is near."""
    yield from (
        file
        for file in sorted(folder.iterdir())
        if file.suffix.lower() in IMAGE_SUFFIXES and file.name[0] != "."
    )
    split = _split_folder(folder.absolute().name)
    for base in (folder, *_above(folder)):
        found = [
            file
            for child in sorted(base.iterdir())
            if child.is_dir()
            and (
                child.name.lower().startswith(_IMAGE_FOLDERS)
                or (_split_folder(child.name) and not split)
            )
            for file in files_under(child, IMAGE_SUFFIXES)
            if not split or _split_folder(file.parent.name) in ("", split)
        ]
        if found:
            yield from found
            return


def _read_split_lists(layout: Layout, files: list[Path]) -> None:
    """ImageSets/Main/train.txt and its kin. trainval.txt only speaks for what no other lists."""
    lists = [
        file
        for file in files
        if file.name.lower() in _SPLIT_LISTS and "segmentation" not in file.parent.name.lower()
    ]
    for file in sorted(lists, key=lambda file: _SPLIT_LISTS.index(file.name.lower())):
        for stem in filter(None, (stem_of(line.strip()) for line in read_text(file).splitlines())):
            if file.name.lower() != "trainval.txt" or layout.listed.get(stem, "test") == "test":
                layout.assign(stem, split_named(file.stem), file)


def _follow(layout: Layout, yaml: Document, required: bool) -> None:
    """Takes the images and splits from a data.yaml."""
    if found := description.listed_images(yaml, required):
        layout.listed, layout.problems = {}, []
        for image, split in found:
            layout.assign(str(image), split, yaml.path)
        layout.image_files = list(dict.fromkeys(image for image, _ in found))
        paired = list(filter(None, map(description.label_file_of, layout.image_files)))
        layout.label_files = paired or layout.label_files
