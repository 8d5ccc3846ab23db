"""`sweep`: hands the jobs that a folder lacks to a pool, and the results to the C++ library."""

import contextlib
import json
import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from systola import _native, _notebook
from systola._config import PathLike, plain
from systola._errors import InputError, SystolaWarning
from systola._hub import located
from systola._options import text
from systola._pool import LocalPool, Lost, Pool

if TYPE_CHECKING:
    from distributed import Client

Row = dict[str, Any]
Progress = Callable[[int, int], object]


class _Rows(list[Row]):
    def _repr_html_(self) -> str:
        return _notebook.sweep_html(self)


def check_options(client: "Client | None", **counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and (not hasattr(count, "__index__") or count < 1):
            raise InputError(f"{name} must be a whole number of at least 1, not {count!r}")
    if client is not None:
        from systola._cluster import check_client

        check_client(client)


def _with_models_here(keys: dict[str, Any]) -> dict[str, Any]:
    def here(model: Any) -> Any:
        is_entry = isinstance(model, dict) and "file" in model
        return model | {"file": located(model["file"])} if is_entry else located(model)

    if isinstance(keys.get("models"), list):
        keys["models"] = [here(model) for model in keys["models"]]
    return keys


def open_sweep(
    file: PathLike | Mapping[str, Any], folder: PathLike, searched: bool
) -> _native.Sweep:
    # The working folder may change while this runs.
    folder = os.path.join(os.getcwd(), text(folder, "folder"))
    if isinstance(file, Mapping):
        keys = json.dumps(_with_models_here(plain(file, "sweep")), ensure_ascii=False)
        opened = _native.Sweep("<dict>", keys, folder, searched)
    else:
        opened = _native.Sweep(text(file, "file"), None, folder, searched)
    for notice in opened.notices():
        warnings.warn(notice, SystolaWarning, stacklevel=3)
    return opened


@contextlib.contextmanager
def working(opened: _native.Sweep, client: "Client | None", jobs: int | None) -> Iterator[Pool]:
    """Writes the tables however the work ends."""
    if client is None:
        pool: Pool = LocalPool(opened.kit(), jobs or _native.available_cores())
    else:
        from systola._cluster import DaskPool

        pool = DaskPool(opened.kit(), client, jobs)
    try:
        with contextlib.closing(pool):
            yield pool
    finally:
        if opened.points > 0:
            opened.write_tables()


def settle(opened: _native.Sweep, pool: Pool, first_point: int, progress: Progress | None) -> None:
    """Runs what the folder lacks of the points from `first_point` on."""
    count = opened.begin(first_point)
    jobs = ((number, opened.job(number)) for number in range(count))
    for done, (number, result) in enumerate(pool.run(jobs), 1):
        if isinstance(result, Lost):
            opened.fail(number, result.cause)
        else:
            opened.record(number, result)
        if progress is not None:
            progress(done, count)


def rows_of(opened: _native.Sweep) -> list[Row]:
    rows = _Rows(opened.rows())
    if failed := [row for row in rows if row["status"].startswith("failed")]:
        first = failed[0]
        warnings.warn(
            f"{len(failed)} of the rows failed, which the same call tries again; "
            f"point {first['point']}, {first['model']}: {first['status']}",
            SystolaWarning,
            stacklevel=3,
        )
    return rows


def sweep(
    file: PathLike | Mapping[str, Any],
    folder: PathLike,
    *,
    client: "Client | None" = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> list[Row]:
    """Runs a sweep into `folder`, as `systola sweep` does, and gives the rows of results.csv.

    `file` is a sweep file, or a dictionary of its keys. Results that the folder has are reused.
    The rest run on the workers of a Dask `client`, or else in processes on this machine: at most
    `jobs` at once, and by default as many as there are threads or cores. `progress(done, total)` is
    called as each result is stored.
    """
    check_options(client, jobs=jobs)
    opened = open_sweep(file, folder, searched=False)
    opened.add_grid(min(jobs or _native.available_cores(), _native.available_cores()))
    with working(opened, client, jobs) as pool:
        settle(opened, pool, 0, progress)
    return rows_of(opened)
