"""A label file, parsed at most once and in a way that its content cannot abuse."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

from aslant.errors import LabelError
from aslant.labels.limits import LARGEST_YAML
from aslant.labels.text import decode, read_bytes


class Document:
    def __init__(self, path: Path) -> None:
        self.path, self.suffix = path, path.suffix.lower()

    @cached_property
    def content(self) -> bytes:
        return read_bytes(self.path)

    @property
    def text(self) -> str:
        return decode(self.content, self.path)

    @cached_property
    def json(self) -> Any:
        try:
            return json.loads(self.text)
        except json.JSONDecodeError as error:
            raise LabelError(f"{self.path}, line {error.lineno}: not JSON: {error.msg}") from error
        except (RecursionError, ValueError) as error:
            raise LabelError(
                f"{self.path}: nested too deeply, or holds an absurd number"
            ) from error

    @cached_property
    def xml(self) -> Any:
        """The root element. libxml2 limits depth, and entities are neither loaded nor expanded."""
        from lxml import etree

        parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True)
        try:
            root = etree.fromstring(self.content.lstrip(), parser)
        except etree.XMLSyntaxError as error:
            if error.code == etree.ErrorTypes.ERR_NO_MEMORY:
                raise MemoryError from error
            raise LabelError(f"{self.path}, line {error.lineno}: not XML: {error.msg}") from error
        declarations = root.getroottree().docinfo.internalDTD
        if declarations is not None and declarations.entities():
            raise LabelError(f"{self.path}: declares XML entities, which labels have no use for")
        return root

    @cached_property
    def yaml(self) -> Any:
        """Lists, mappings and strings only: tags do nothing, and a class called `no` stays text."""
        import yaml

        if len(self.content) > LARGEST_YAML:
            raise LabelError(f"{self.path}: is over 1 MB, too large to describe a data set")
        try:
            return yaml.load(self.text, yaml.BaseLoader)
        except yaml.YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            line = f", line {mark.line + 1}" if mark else ""
            raise LabelError(
                f"{self.path}{line}: not YAML: {getattr(error, 'problem', '')}"
            ) from error
        except RecursionError as error:
            raise LabelError(f"{self.path}: nested too deeply") from error

    @cached_property
    def first_row(self) -> list[str]:
        """The fields of the first line that starts like a number, to tell text formats apart."""
        for line in self.content[:4096].decode("utf-8-sig", "replace").splitlines():
            fields = line.replace(",", " ").replace(";", " ").split()
            if fields and fields[0].removeprefix('"').startswith(tuple("0123456789-+.")):
                return fields
        return []


def leading_numbers(fields: list[str]) -> list[float]:
    numbers = []
    for field in fields:
        try:
            numbers.append(float(field))
        except ValueError:
            break
    return numbers
