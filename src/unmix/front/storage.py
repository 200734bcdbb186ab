"""Results as NetCDF files in ArviZ's layout. docs/saving.md specifies the format."""

import io
import json
import os
import zlib
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

import unmix
from unmix.front.atomic import PathLike, write_atomically
from unmix.results.fit import Fit
from unmix.results.result import Parts, Result
from unmix.results.text import printable

if TYPE_CHECKING:
    import xarray

FORMAT_VERSION = 1

KINDS = {
    "univariate_fit": "UnivariateFit",
    "multivariate_fit": "MultivariateFit",
    "estimate": "Estimate",
    "density": "Density",
    "joint_density": "JointDensity",
}
"""What a file calls each kind of result, and the public name of its class. Files hold only the former."""

_GROUPS = {"posterior": "posterior", "constant_data": "data"}  # ArviZ's names for the fields of `Parts`
_COMPRESSED_FROM = 4096  # bytes; a smaller array gains less than its index of chunks takes

Variables = dict[str, tuple[tuple[str, ...], NDArray[Any]]]


def save(result: Result, path: PathLike) -> None:
    import h5netcdf

    attributes, groups = _layout(result)
    content = io.BytesIO()
    with h5netcdf.File(content, "w") as file:
        # Text of fixed length lies within HDF5's own checksums.
        file.attrs.update({k: np.bytes_(v) if isinstance(v, str) else v for k, v in attributes.items()})
        for name, variables in groups.items():
            _write_group(file.create_group(name), variables)
    write_atomically(path, content.getbuffer())


def to_datatree(result: Result) -> "xarray.DataTree":
    import xarray

    attributes, groups = _layout(result)
    datasets = {name: xarray.Dataset(variables).copy(deep=True) for name, variables in groups.items()}
    return xarray.DataTree.from_dict({"/": xarray.Dataset(attrs=attributes), **datasets})


def load(path: PathLike) -> Any:
    """The result that `save` or `--out` wrote to `path`. Nothing in the file is run as code."""
    name = repr(os.fspath(path))
    damaged = f"{name} is damaged, or was changed after it was saved. Restore a copy, or fit again."
    foreign = f"{name} is not a result that unmix saved. Give a file written by --out or save()."
    with open(os.path.expanduser(path), "rb") as stream:
        if stream.read(4) != b"\x89HDF":
            raise ValueError(foreign)
        try:
            attributes, arrays = _read(stream)
        except (OSError, KeyError, RuntimeError, TypeError, ValueError) as error:
            raise ValueError(damaged) from error
    if attributes.get("format") != "unmix":
        raise ValueError(foreign)
    if not {"format_version", "kind", "settings", "checksum"} <= attributes.keys():
        raise ValueError(damaged)
    if attributes["format_version"] not in range(1, FORMAT_VERSION + 1) or attributes["kind"] not in KINDS:
        writer = printable(str(attributes.get("unmix_version")))
        raise ValueError(
            f"{name} was saved by a newer unmix ({writer}) in a form that this one ({unmix.__version__}) "
            "cannot read. Upgrade unmix."
        )
    if attributes["checksum"] != _checksum(attributes["settings"], arrays):
        raise ValueError(damaged)
    parts = Parts(json.loads(attributes["settings"]), **{_GROUPS[g]: held for g, held in arrays.items()})
    return getattr(unmix, KINDS[attributes["kind"]]).from_parts(parts)


def _layout(result: Result) -> tuple[dict[str, Any], dict[str, Variables]]:
    """The file's attributes, and the variables and coordinates of each group."""
    parts = result.to_parts()
    settings = json.dumps(parts.settings, default=np.generic.item)
    arrays = {
        group: {name: np.asarray(values) for name, values in getattr(parts, field).items()}
        for group, field in _GROUPS.items()
    }
    classes = [ancestor.__name__ for ancestor in type(result).__mro__]
    attributes = {
        "format": "unmix",
        "format_version": FORMAT_VERSION,
        "kind": next(kind for name in classes for kind in KINDS if KINDS[kind] == name),
        "unmix_version": unmix.__version__,
        "settings": settings,
        "checksum": _checksum(settings, arrays),
    }
    groups = {
        "posterior": _posterior(result, arrays["posterior"]),
        "constant_data": {name: (_axes(name, a.ndim), a) for name, a in arrays["constant_data"].items()},
    }
    return attributes, {name: variables for name, variables in groups.items() if variables}


def _posterior(result: Result, draws: dict[str, NDArray[Any]]) -> Variables:
    variables: Variables = {}
    for name, values in draws.items():
        own = _axes(name, values.ndim - 2)
        if isinstance(result, Fit) and values.shape[:3] == draws["weight"].shape:
            own = ("component", "column", "other_column")[: values.ndim - 2]
        variables[name] = (("chain", "draw", *own), values)
    for axis, size in _sizes(variables).items():
        is_named = isinstance(result, Fit) and axis in ("column", "other_column")
        labels = list(map(printable, result.columns)) if is_named else range(size)  # type: ignore[attr-defined]
        variables[axis] = ((axis,), np.array(labels))
    return variables


def _axes(name: str, count: int) -> tuple[str, ...]:
    return tuple(f"{name}_dim_{axis}" for axis in range(count))


def _sizes(variables: Variables) -> dict[str, int]:
    return {axis: size for axes, a in variables.values() for axis, size in zip(axes, a.shape, strict=True)}


def _write_group(group: Any, variables: Variables) -> None:
    import h5py

    group.dimensions = _sizes(variables)
    for name, (axes, values) in variables.items():
        if values.dtype.kind == "U":
            group.create_variable(name, axes, h5py.string_dtype(), data=values.astype(object))
        elif values.dtype == bool:  # NetCDF has no such type, and this is how xarray marks one
            group.create_variable(name, axes, data=values.astype(np.int8)).attrs["dtype"] = np.bytes_("bool")
        elif values.nbytes >= _COMPRESSED_FROM:
            group.create_variable(name, axes, data=values, compression="gzip", compression_opts=1)
        else:
            group.create_variable(name, axes, data=values)


def _read(stream: io.BufferedReader) -> tuple[dict[str, Any], dict[str, dict[str, NDArray[Any]]]]:
    """The attributes, and each group's arrays without their coordinates."""
    import h5py

    with h5py.File(stream, "r") as file:
        attributes = {
            name: np.asarray(value).item() for name, value in file.attrs.items() if np.size(value) == 1
        }
        attributes = {k: v.decode() if isinstance(v, bytes) else v for k, v in attributes.items()}
        if attributes.get("format") != "unmix":
            return attributes, {}
        return attributes, {
            group: {
                name: np.asarray(stored[()], bool if "dtype" in stored.attrs else None)
                for name, stored in file.get(group, {}).items()
                if not stored.is_scale
            }
            for group in _GROUPS
        }


def _checksum(settings: str, arrays: dict[str, dict[str, NDArray[Any]]]) -> str:
    total = zlib.crc32(settings.encode())
    for group in _GROUPS:
        for name, values in sorted(arrays[group].items()):
            total = zlib.crc32(name.encode(), total)
            total = zlib.crc32(np.ascontiguousarray(values, values.dtype.newbyteorder("<")).data, total)
    return f"{total:08x}"
