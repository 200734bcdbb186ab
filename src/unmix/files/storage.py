"""Results as NetCDF files in ArviZ's layout. docs/saving.md specifies the format."""

import io
import json
import os
import posixpath
import zlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import unmix
from unmix.files.atomic import PathLike, write_atomically
from unmix.results.kinds import KINDS, kind_of, opened
from unmix.results.result import Parts, Result
from unmix.results.text import printable

if TYPE_CHECKING:
    import xarray

FORMAT_VERSION = 1

_COLUMN_AXES = ("column", "other_column")
_COMPRESSED_FROM = 4096  # bytes; a smaller array gains less than its index of chunks takes

Variables = dict[str, tuple[tuple[str, ...], NDArray[Any]]]


class _Group(NamedTuple):
    attributes: dict[str, Any]
    variables: Variables


def save(result: Result, path: PathLike) -> None:
    import h5netcdf

    content = io.BytesIO()
    with h5netcdf.File(content, "w") as file:
        for place, group in _layout(result).items():
            _write_group(file if place == "/" else file.create_group(place), group)
    write_atomically(path, content.getbuffer())


def to_datatree(result: Result) -> "xarray.DataTree":
    import xarray

    datasets = {
        place: xarray.Dataset(group.variables, attrs=group.attributes).copy(deep=True)
        for place, group in _layout(result).items()
    }
    return xarray.DataTree.from_dict(datasets)


def load(path: PathLike) -> Any:
    """The result that `save` or `--out` wrote to `path`. Nothing in the file is run as code.

    Parameters
    ----------
    path
        The NetCDF file.

    Returns
    -------
    Result
        A result of the kind that was saved.

    Examples
    --------
    >>> unmix.estimate([1.0, 1.4, 2.1, 2.5], k=1).save("best.nc")
    >>> unmix.load("best.nc").k
    1
    """
    import h5py

    name = repr(os.fspath(path))
    damaged = f"{name} is damaged, or was changed after it was saved. Restore a copy, or fit again."
    foreign = f"{name} is not a result that unmix saved. Give a file written by --out or save()."
    with open(os.path.expanduser(path), "rb") as stream:
        if stream.read(4) != b"\x89HDF":
            raise ValueError(foreign)
        try:
            with h5py.File(stream, "r") as file:
                header = _attributes(file)
                is_ours = header.get("format") == "unmix"
                is_known = is_ours and header["format_version"] <= FORMAT_VERSION and header["kind"] in KINDS
                parts = _read_parts(file) if is_known else None
        except (AttributeError, OSError, KeyError, RuntimeError, TypeError, ValueError) as error:
            raise ValueError(damaged) from error
    if not is_ours:
        raise ValueError(foreign)
    if parts is None:
        raise ValueError(
            f"{name} was saved by a newer unmix ({printable(str(header.get('unmix_version')))}) in a form "
            f"that this one ({unmix.__version__}) cannot read. Upgrade unmix."
        )
    if header.get("checksum") != f"{_checksum(parts):08x}":
        raise ValueError(damaged)
    return opened(header["kind"], parts)


def _layout(result: Result) -> dict[str, _Group]:
    """The file's groups by their paths, each after its parent."""
    parts = result.to_parts()
    header = {
        "format": "unmix",
        "format_version": FORMAT_VERSION,
        "kind": kind_of(result),
        "unmix_version": unmix.__version__,
        "checksum": f"{_checksum(parts):08x}",
    }
    return dict(_groups(parts, "/", header))


def _groups(parts: Parts, place: str, header: dict[str, Any]) -> Iterator[tuple[str, _Group]]:
    yield place, _Group(header | {"settings": _as_json(parts.settings)}, {})
    if parts.posterior:
        yield posixpath.join(place, "posterior"), _Group({}, _posterior(parts))
    if parts.data:
        variables = {name: (_axes(name, np.ndim(a)), np.asarray(a)) for name, a in parts.data.items()}
        yield posixpath.join(place, "constant_data"), _Group({}, variables)
    for number, member in enumerate(parts.members, 1):
        yield from _groups(member, posixpath.join(place, f"member_{number}"), {})


def _as_json(settings: dict[str, Any]) -> str:
    return json.dumps(settings, default=lambda value: value.tolist())


def _posterior(parts: Parts) -> Variables:
    """The draws with their axes named, and a coordinate for each axis."""
    variables: Variables = {}
    for name, values in parts.posterior.items():
        own = _axes(name, values.ndim - 2)
        if name.endswith("theta"):
            own = ("component" if name == "theta" else "curve", "parameter")
        elif name.startswith("component_"):  # the curves that populations are made of
            own = ("curve", *_COLUMN_AXES)[: values.ndim - 2]
        elif "weight" in parts.posterior and values.shape[:3] == parts.posterior["weight"].shape:
            own = ("component", *_COLUMN_AXES)[: values.ndim - 2]
        variables[name] = (("chain", "draw", *own), values)
    for axis, size in _sizes(variables).items():
        labels = map(printable, parts.settings["columns"]) if axis in _COLUMN_AXES else range(size)
        variables[axis] = ((axis,), np.array(list(labels)))
    return variables


def _axes(name: str, count: int) -> tuple[str, ...]:
    return tuple(f"{name}_dim_{axis}" for axis in range(count))


def _sizes(variables: Variables) -> dict[str, int]:
    return {axis: size for axes, a in variables.values() for axis, size in zip(axes, a.shape, strict=True)}


def _write_group(group: Any, content: _Group) -> None:
    import h5py

    for name, value in content.attributes.items():  # text of fixed length lies within HDF5's own checksums
        group.attrs[name] = np.bytes_(value) if isinstance(value, str) else value
    group.dimensions = _sizes(content.variables)
    for name, (axes, values) in content.variables.items():
        if values.dtype.kind == "U":
            group.create_variable(name, axes, h5py.string_dtype(), data=values.astype(object))
        elif values.dtype == bool:  # NetCDF has no such type, and this is how xarray marks one
            group.create_variable(name, axes, data=values.astype(np.int8)).attrs["dtype"] = np.bytes_("bool")
        elif _is_compressible(values):
            group.create_variable(name, axes, data=values, compression="gzip", compression_opts=1)
        else:
            group.create_variable(name, axes, data=values)


def _is_compressible(values: NDArray[Any]) -> bool:
    """Padding and rounded values shrink a lot. Other floats would cost as much time and hardly shrink."""
    sample = values.flat[: _COMPRESSED_FROM // 2].tobytes()
    return values.nbytes >= _COMPRESSED_FROM and len(zlib.compress(sample, 1)) < 0.55 * len(sample)


def _attributes(group: Any) -> dict[str, Any]:
    values = {name: np.asarray(value).item() for name, value in group.attrs.items() if np.size(value) == 1}
    return {name: value.decode() if isinstance(value, bytes) else value for name, value in values.items()}


def _read_parts(group: Any) -> Parts:
    def arrays(name: str) -> dict[str, NDArray[Any]]:
        return {
            key: np.asarray(stored[()], bool if "dtype" in stored.attrs else None)
            for key, stored in group.get(name, {}).items()
            if not stored.is_scale  # an axis
        }

    count = sum(name.startswith("member_") for name in group)
    members = tuple(_read_parts(group[f"member_{number + 1}"]) for number in range(count))
    return Parts(
        json.loads(_attributes(group)["settings"]), arrays("posterior"), arrays("constant_data"), members
    )


def _checksum(parts: Parts, total: int = 0) -> int:
    total = zlib.crc32(_as_json(parts.settings).encode(), total)
    for arrays in (parts.posterior, parts.data):
        for name in sorted(arrays):
            values = np.asarray(arrays[name])
            total = zlib.crc32(name.encode(), total)
            total = zlib.crc32(np.ascontiguousarray(values, values.dtype.newbyteorder("<")).data, total)
    for member in parts.members:
        total = _checksum(member, total)
    return total
