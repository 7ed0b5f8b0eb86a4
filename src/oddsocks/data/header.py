"""A form as plain data, for the header of a file."""

from __future__ import annotations

import datetime
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from oddsocks.data.axes import Axis, Labels
from oddsocks.data.forms import Form, Keyed, PandasForm
from oddsocks.data.moments import DATE, Calendar, Moments
from oddsocks.data.timeline import Timeline
from oddsocks.data.values import is_pandas

Json = Any


def write_form(form: Form) -> dict[str, Json]:
    timeline = form.timeline
    if timeline is None:
        return {"form": _write_part(form)}
    return {
        "form": {"shape": form.shape, "whole": form.whole},
        "times": timeline.times.tolist(),
        **_write_calendar(timeline.calendar),
        "columns": _write_axis(form.axes[1]) if len(form.axes) > 1 else None,
        "labels": form.titles,
    }


def read_form(entry: Mapping[str, Json]) -> Form:
    form = _read_part(entry["form"])
    if "times" not in entry:
        return form
    axes: list[Axis] = [Timeline(np.array(entry["times"], float), _read_calendar(entry))]
    if entry["columns"] is not None:
        axes.append(Labels(_read_labels(entry["columns"]), "columns"))
    if tuple(axis.size for axis in axes) != form.shape:
        raise ValueError("the times and columns do not agree with the shape")
    return Form(axes, form.whole, entry["labels"])


def _write_calendar(calendar: Calendar | None) -> dict[str, Json]:
    if calendar is None:
        return {"origin": None}
    entry: dict[str, Json] = {"origin": str(calendar.origin)}
    if calendar.zoned is not None:
        entry["clock"] = calendar.zoned.ends.astype(str).tolist()
        entry["utc"] = calendar.zoned.instants.astype(str).tolist()
    return entry


def _read_calendar(entry: Mapping[str, Json]) -> Calendar | None:
    if entry["origin"] is None:
        return None
    zoned = None
    if "clock" in entry:
        clock, utc = np.array([entry["clock"], entry["utc"]], DATE)
        zoned = Moments(clock, offsets=clock - utc)
    return Calendar(np.datetime64(entry["origin"]), zoned)


def _write_part(form: Form) -> dict[str, Json]:
    if isinstance(form, Keyed):
        return {"parts": [[_write_label(k), _write_part(part)] for k, part in form.parts.items()]}
    labels = [_write_axis(axis) for axis in form.axes]
    if isinstance(form, PandasForm):
        return {"axes": labels, "whole": form.whole, "name": _write_label(form.name)}
    entry: dict[str, Json] = {"shape": form.shape, "whole": form.whole}
    if any(labels):
        entry["labels"] = labels
    if form.dims is not None:
        entry["dims"] = _write_label(form.dims)
    return entry


def _read_part(entry: Mapping[str, Json]) -> Form:
    if "parts" in entry:
        return Keyed({_read_label(key): _read_part(part) for key, part in entry["parts"]})
    if "axes" in entry:
        import pandas as pd

        indexes = [pd.Index(_read_labels(labels)) for labels in entry["axes"]]
        return PandasForm(indexes, entry["whole"], _read_label(entry["name"]))
    axes = list(entry["shape"])
    for dimension, labels in enumerate(entry.get("labels", ())):
        if labels is not None:
            axes[dimension] = Labels(_read_labels(labels))
    form = Form(axes, entry["whole"])
    if "dims" in entry:
        form.dims = tuple(_read_labels(entry["dims"]))
    return form


def _write_axis(axis: Axis) -> list[Json] | None:
    return [_write_label(label) for label in axis.labels] if isinstance(axis, Labels) else None


def _read_labels(entries: list[Json]) -> list[Hashable]:
    return [_read_label(entry) for entry in entries]


def _write_label(label: Any) -> Json:
    if isinstance(label, tuple):
        return [_write_label(part) for part in label]
    if isinstance(label, datetime.datetime):
        zone = None if label.tzinfo is None else str(label.tzinfo)
        return {"time": label.isoformat(), "zone": zone}
    if isinstance(label, datetime.date):
        return {"date": label.isoformat()}
    if isinstance(label, datetime.timedelta):
        return {"seconds": label.total_seconds()}
    if is_pandas(label, "Period"):
        return {"period": str(label.start_time), "frequency": label.freqstr}
    if is_pandas(label, "Interval"):
        return {"ends": _write_label((label.left, label.right)), "closed": label.closed}
    plain = label.item() if isinstance(label, np.number | np.bool_) else label
    if not isinstance(plain, str | int | float | None):
        raise TypeError(f"a saved label must be text, a number, a date or a tuple, not {label!r}")
    return plain


def _read_label(entry: Json) -> Hashable:
    if isinstance(entry, list):
        return tuple(_read_labels(entry))
    if not isinstance(entry, dict):
        return entry
    if "date" in entry:
        return datetime.date.fromisoformat(entry["date"])
    if "seconds" in entry:
        return datetime.timedelta(seconds=entry["seconds"])
    import pandas as pd

    if "period" in entry:
        return pd.Period(entry["period"], entry["frequency"])
    if "ends" in entry:
        return pd.Interval(*_read_labels(entry["ends"]), closed=entry["closed"])
    time = pd.Timestamp(entry["time"])
    return time.tz_convert(entry["zone"]) if entry["zone"] else time
