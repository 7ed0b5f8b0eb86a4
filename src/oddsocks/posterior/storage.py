"""A posterior's parts, to and from a file. docs/files.md describes the format."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from oddsocks.data.forms import Form, Observation
from oddsocks.distances.scaling import LearnedTolerance, Scaling
from oddsocks.files.archive import write_archive
from oddsocks.files.records import decode, encode
from oddsocks.posterior.provenance import provenance
from oddsocks.posterior.record import About, Context, Matches, Provenance, Support
from oddsocks.posterior.sample import ExactSample, WeightedSample
from oddsocks.posterior.soundness import check_about, check_matches, check_provenance, check_sample
from oddsocks.validation import Range

Json = dict[str, Any]
Arrays = Mapping[str, np.ndarray]

MATCH_MEMBERS = ("tickets", "offsets", "distances", "checksums")  # for the fields of Matches


def write_posterior(
    path: str | os.PathLike[str],
    sample: WeightedSample,
    about: About,
    matches: Matches | None,
    context: Context,
) -> None:
    learned: dict[str, np.ndarray] = {}
    scaling = about.epsilon.scaling if isinstance(about.epsilon, LearnedTolerance) else None
    header = {
        "names": sample.names,
        "learned": encode(scaling, "learned", learned),
        "about": _write_about(about),
        "source": _write_provenance(provenance(context, sample.names)),
    }
    members: dict[str, np.ndarray | None] = {
        **_numbered("values", sample.values, sample.names),
        **_numbered("failed", about.failed, tuple(about.failed)),
        **learned,
        "noise": about.noise,
        "weights": sample.weights,
        "picks": sample.picks,
        "repeats": sample.repeats,
    }
    if isinstance(sample, ExactSample):
        members.update(_numbered("marginal", sample.marginals, sample.names))
    if matches is not None:
        members.update(zip(MATCH_MEMBERS, matches, strict=True))
    if context.observation is not None:
        members["observed"] = context.observation.flat.reshape(context.observation.form.shape)
    present = {key: array for key, array in members.items() if array is not None}
    write_archive(path, "posterior", header, present)


def read_posterior(
    header: Json, arrays: Arrays
) -> tuple[WeightedSample, About, Matches | None, Context]:
    about = _read_about(header["about"], arrays)
    if header.get("learned") is not None:
        scaling = decode(Scaling, header["learned"], arrays)
        about = about._replace(epsilon=LearnedTolerance(header["about"]["epsilon"], scaling))
    sample = _read_sample(header["names"], about, arrays)
    check_sample(sample)
    matches = None
    if "tickets" in arrays:
        matches = Matches(
            arrays["tickets"], arrays["offsets"], arrays.get("distances"), arrays.get("checksums")
        )
        check_matches(matches, sample)
    observation = Observation(Form(arrays["observed"].shape), arrays["observed"].ravel())
    check_about(about, observation)
    source = _read_provenance(header["source"])
    check_provenance(source, sample)
    return sample, about, matches, Context(observation=observation, saved=source)


def _numbered(prefix: str, arrays: Arrays, names: tuple[str, ...]) -> Arrays:
    """Members go by number, because a user's name may be any text."""
    return {f"{prefix}.{names.index(name)}": array for name, array in arrays.items()}


def _named(prefix: str, arrays: Arrays, names: list[str]) -> Arrays:
    return {name: arrays[f"{prefix}.{i}"] for i, name in enumerate(names)}


def _read_sample(names: list[str], about: About, arrays: Arrays) -> WeightedSample:
    values = _named("values", arrays, names)
    weights = arrays.get("weights")
    picks = arrays.get("picks")
    if about.method != "exact":
        return WeightedSample(values, weights, picks, arrays.get("repeats"), about.chains)
    marginals = {
        name: arrays[f"marginal.{i}"] for i, name in enumerate(names) if f"marginal.{i}" in arrays
    }
    return ExactSample(values, weights, picks, marginals)


def _write_about(about: About) -> Json:
    return _plain(about._asdict()) | {
        "history": [_plain(stage) for stage in about.history],
        "failed": list(about.failed),
        "noise": None,
    }


def _read_about(entry: Json, arrays: Arrays) -> About:
    return About(**_with_tolerance(entry))._replace(
        history=[_with_tolerance(stage) for stage in entry["history"]] or (),
        failed=_named("failed", arrays, entry.get("failed", [])),
        noise=arrays.get("noise"),
        warnings=tuple(entry.get("warnings", ())),
    )


def _plain(entry: Mapping[str, Any]) -> Json:
    return {
        key: value.tolist() if isinstance(value, np.ndarray | np.generic) else value
        for key, value in entry.items()
    }


def _with_tolerance(entry: Json) -> Json:
    """JSON holds a tolerance for each summary as a list."""
    if isinstance(entry["epsilon"], list):
        return entry | {"epsilon": np.array(entry["epsilon"], float)}
    return entry


def _write_provenance(source: Provenance) -> Json:
    free = {name: [*support.bounds, support.simplex] for name, support in source.free.items()}
    return source._asdict() | {"free": free}


def _read_provenance(entry: Json) -> Provenance:
    free = {
        name: Support(Range(*bounds), simplex) for name, (*bounds, simplex) in entry["free"].items()
    }
    return Provenance(
        entry["model"], free, entry["needs_prior"], entry["needs_model"], entry.get("form")
    )
