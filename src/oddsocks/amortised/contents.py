"""What the file of a posterior network holds. docs/networks.md describes the format."""

from __future__ import annotations

import os
from dataclasses import dataclass

import numpy as np

from oddsocks.amortised.saved_priors import Parameter, Probes, TableMap, parameters_of
from oddsocks.amortised.training import Simulated, Trained
from oddsocks.core.columns import Columns
from oddsocks.data.header import write_form
from oddsocks.files.archive import checksum, write_archive
from oddsocks.files.records import encode
from oddsocks.priors.description import describe

ROLE = "posterior"
SEALED = "layout", "distributions", "seed", "contents"  # the entries that the checksum covers


@dataclass(frozen=True, eq=False)
class Origin:
    """What is known of the model, which no file can hold."""

    digest: str | None
    derived: tuple[str, ...]  # the names of the values that it adds to a posterior


@dataclass(frozen=True, eq=False)
class Contents:
    """It has either `probes` or `table`."""

    origin: Origin
    parameters: tuple[Parameter, ...]
    latent: np.ndarray
    outputs: np.ndarray
    trained: Trained
    probes: Probes | None
    table: TableMap | None


def write_network(
    path: str | os.PathLike[str],
    simulated: Simulated,
    trained: Trained,
    origin: Origin,
    columns: Columns,
) -> None:
    probes, table, distributions = None, None, {}
    if isinstance(source := simulated.source, TableMap):
        table = source
    else:
        probes = Probes.of(source)
        distributions = {name: describe(marginal) for name, marginal in source.marginals.items()}
    parameters, latent = parameters_of(columns), simulated.points.latent
    contents = Contents(origin, parameters, latent, simulated.outputs, trained, probes, table)

    arrays: dict[str, np.ndarray] = {}
    header = {
        "role": ROLE,
        "layout": write_form(simulated.form),
        "distributions": distributions,
        "seed": simulated.seed,
        "contents": encode(contents, "contents", arrays),
    }
    header["checksum"] = checksum([header[key] for key in SEALED], arrays)
    write_archive(path, "network", header, arrays)
