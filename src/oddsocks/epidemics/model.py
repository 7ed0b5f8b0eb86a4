"""The public model: checks its settings once, and hands arrays to the compiled simulator."""

from __future__ import annotations

import copy
import numbers
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from oddsocks.core.columns import Columns
from oddsocks.core.model import NEVER, Watch
from oddsocks.core.streams import Purpose, stream_key
from oddsocks.data.axes import Axis, Labels
from oddsocks.data.forms import Form, Observation
from oddsocks.data.timeline import Timeline
from oddsocks.data.values import MOST_OUTPUTS, is_pandas
from oddsocks.epidemics.epidemic import Epidemic, Period
from oddsocks.epidemics.frontier import Frontier
from oddsocks.epidemics.graphs.contacts import Weight
from oddsocks.epidemics.layers import Layers, by_person
from oddsocks.epidemics.network import ContactNetwork
from oddsocks.epidemics.recorder import Event, Recorder
from oddsocks.models.protocols import Continues
from oddsocks.priors.base import BasePrior
from oddsocks.validation import (
    Range,
    Seed,
    Signature,
    counts,
    did_you_mean,
    one_of,
    resolve_seed,
    whole_number,
)

EVENTS = {event.name.lower(): event for event in Event}
PERIODS = {period.name.lower(): period for period in Period}
RATE = Range(0)
POSITIVE = Range(0, above=True)
OPTIONAL = {"sigma": POSITIVE, "t0": Range(), "reporting": Range(0, 1), "dispersion": POSITIVE}
RESERVED = "size", "seed", "workers"  # by `simulate`


class Change(NamedTuple):
    time: float
    layers: tuple[str | None, ...]


class Membership(NamedTuple):
    """Person i is in groups[starts[i]:starts[i + 1]]."""

    starts: np.ndarray
    groups: np.ndarray
    group_count: int


class NetworkSIR(Continues):
    """An SIR epidemic on a contact network, or an SEIR one if there is a parameter `sigma`.

    Args:
        graph: a networkx graph, a matrix (row infects column), a data frame of edges, a number or
            set of people who mix freely, or a dict of these as layers.
        times: numbers or dates. Output i counts the events in (times[i - 1], times[i]].
            Output 0 counts all up to a first number, or one interval up to a first date.
        initial: a count of index cases, drawn afresh for each simulation, or a list of nodes.
        observe: "incidence", "onsets", "prevalence" or "removals", or a list of them.
        weight: the edge attribute that multiplies the rate, False for none, or a dict by layer.
        immune: nodes that cannot be infected.
        period: of being infectious: "exponential", "gamma", "lognormal" or "fixed".
        groups: {name: nodes}, each counted in a column of its own.
        changes: {name: time} or {name: (time, layers)}. From then on, the parameter `name`
            multiplies the rates of infection.

    The parameters are `beta` (or `beta_<layer>`) and `gamma`; `period_cv` for a gamma or
    log-normal period; and optionally `sigma`, `t0`, `reporting` and `dispersion`.
    """

    counts = True
    ranges: dict[str, Range]

    def __init__(
        self,
        graph: object,
        times: object,
        *,
        initial: int | Iterable[Hashable] = 1,
        observe: str | Sequence[str] = "incidence",
        weight: Weight | Mapping[str, Weight] = None,
        immune: Iterable[Hashable] = (),
        period: str = "exponential",
        groups: Mapping[Any, Iterable[Hashable]] | None = None,
        changes: Mapping[str, object] | None = None,
    ) -> None:
        timeline = Timeline.read(times)
        self.period = PERIODS[one_of("period", period, PERIODS)]
        kinds = _kinds(observe)
        self.events = np.array([EVENTS[kind] for kind in kinds], np.int32)
        # Measured best over several networks: see docs/benchmarks.md.
        self.default_summary = "sqrt" if "prevalence" in kinds else "cumulative"

        if is_pandas(groups, "Series"):
            groups = dict(groups.items())  # type: ignore[union-attr]
        group_count = len(groups) if isinstance(groups, Mapping) else 1
        whole_number("times x columns", timeline.size * len(kinds) * group_count, 0, MOST_OUTPUTS)

        self.network = ContactNetwork(graph, weight)
        self.immune = np.unique(self.network.find(immune, "immune"))
        self.initial, self.candidates = self._index_cases(initial)
        self.membership = None if groups is None else self._membership(groups)
        self.columns = _columns(kinds, isinstance(observe, list | tuple), groups)
        self.labels = [f"{k}, group {g}" for k in kinds for g in groups] if groups else kinds

        self.betas = {
            name: "beta" if name is None else f"beta_{name}" for name in self.network.layers
        }
        self.ranges = dict.fromkeys([*self.betas.values(), "gamma"], RATE) | OPTIONAL
        if self.period in (Period.GAMMA, Period.LOGNORMAL):
            self.ranges |= {"period_cv": POSITIVE}
        if not isinstance(changes, Mapping | None):
            raise TypeError(f"changes must be a dict from names to times, not {changes!r}")
        self._given_changes = dict(changes or {})
        for name in self._given_changes:
            if not isinstance(name, str) or name in self.ranges or name in RESERVED:
                raise ValueError(
                    f"a change needs a name of its own for its parameter, not {name!r}"
                )
        self.ranges |= dict.fromkeys(self._given_changes, RATE)

        self.frontiers: list[Frontier] = []  # scratch space that simulators borrow
        self.changes = self._read_changes(timeline)
        self._set_timeline(timeline)
        self._warn_of_holes()

    def _set_timeline(self, timeline: Timeline) -> None:
        self.timeline = timeline
        axes: list[Axis] = [timeline]
        if self.columns is not None:
            axes.append(Labels(self.columns, "columns"))
        self.form = Form(axes, whole=True, titles=self.labels)
        whole_number("times x columns", self.form.size, most=MOST_OUTPUTS)

    def _on(self, timeline: Timeline) -> Self:
        other = copy.copy(self)
        other._set_timeline(timeline)
        return other

    def _warn_of_holes(self) -> None:
        if (self.events != Event.PREVALENCE).any():
            self.timeline.warn_of_holes()

    def _index_cases(self, initial: object) -> tuple[int, np.ndarray | None]:
        """How many, and from whom they are drawn."""
        if isinstance(initial, numbers.Real):
            count = whole_number("initial", initial, most=self.network.size - len(self.immune))
            if 2 * len(self.immune) <= self.network.size and count < self.network.size:
                return count, None  # an immune person who is drawn is passed over
            return count, np.delete(np.arange(self.network.size, dtype=np.int32), self.immune)
        nodes = np.unique(self.network.find(initial, "initial"))
        if not len(nodes):
            raise ValueError("initial must list at least one node")
        both = np.intersect1d(nodes, self.immune)
        if len(both):
            raise ValueError(f"{self.network.labels[both[0]]!r} is both in initial and in immune")
        return len(nodes), nodes

    def _membership(self, groups: object) -> Membership:
        if not isinstance(groups, Mapping) or not groups:
            raise TypeError(f"groups must be a dict from names to lists of nodes, not {groups!r}")
        members = [np.unique(self.network.find(v, f"groups[{k!r}]")) for k, v in groups.items()]
        return Membership(*by_person(members, self.network.size), len(members))

    def _read_changes(self, timeline: Timeline) -> dict[str, Change]:
        given = self._given_changes
        return {name: self._change(name, when, timeline) for name, when in given.items()}

    def _change(self, name: str, when: object, timeline: Timeline) -> Change:
        layers: Any = tuple(self.betas)
        if isinstance(when, tuple | list) and len(when) == 2:
            when, layers = when
            layers = tuple(layers) if isinstance(layers, list | tuple | set) else (layers,)
        for layer in layers:
            if layer not in self.betas:
                hint = did_you_mean(layer, self.betas)
                raise ValueError(f"changes[{name!r}] names {layer!r}{hint}, which is no layer")
        if not layers:
            raise ValueError(f"changes[{name!r}] must be a time or (time, layers), not {when!r}")
        time = timeline.time_of(when, f"changes[{name!r}]")
        return Change(time, tuple(layer for layer in self.betas if layer in layers))

    def __repr__(self) -> str:
        return f"NetworkSIR({self.network.size:,} people, {len(self.timeline.times):,} times)"

    def __getstate__(self) -> dict[str, object]:
        state: dict[str, object] = self.__dict__ | {"frontiers": []}
        state.pop("_layers", None)
        return state

    def identity(self) -> object:
        people = self.immune, self.initial, self.candidates, self.membership
        times = self.timeline.identity()
        layers = {name: edges.identity() for name, edges in self.network.layers.items()}
        return layers, people, times, self.events, self.period.name, self.changes

    def earlier_version(self) -> Self | None:
        timeline = self.timeline.with_open_start()
        if timeline is None:
            return None
        earlier = self._on(timeline)
        earlier.changes = self._read_changes(timeline)
        return earlier

    def signature(self) -> Signature:
        return Signature(tuple(n for n in self.ranges if n not in OPTIONAL), tuple(OPTIONAL))

    def observe(self, observed: Any) -> Observation:
        if self.columns is None and is_pandas(observed):
            name = observed.name if observed.ndim == 1 else next(iter(observed.columns), None)
            if name in EVENTS and EVENTS[name] != self.events[0]:
                raise ValueError(
                    f"observed is named {name!r}, but the model observes {self.labels[0]!r}"
                )
        return Observation(self.form, counts("observed", self.form.read(observed)))

    def check_observation(self, observation: Observation, prior: BasePrior) -> None:
        if "dispersion" in prior.columns.places:  # noise can exceed any bound
            return
        room = self.network.size - len(self.immune)
        sizes = np.array([room])
        if self.membership is not None:
            members = np.bincount(self.membership.groups, minlength=self.membership.group_count)
            sizes = np.minimum(members, room)
        series = np.nan_to_num(observation.flat).reshape(-1, len(self.events), len(sizes))
        for event, seen in zip(self.events, series.swapaxes(0, 1), strict=True):
            people = seen.max(axis=0) if event == Event.PREVALENCE else seen.sum(axis=0)
            uncounted = self.initial if event in (Event.INCIDENCE, Event.ONSETS) else 0
            most = np.minimum(sizes, room - uncounted)
            if (people > most).any():
                worst = (people - most).argmax()
                raise ValueError(
                    f"observed {Event(event).name.lower()} needs {people[worst]:,.0f} people, but "
                    f"the network is too small: it can give at most {most[worst]:,}. Are the "
                    "counts cumulative, or do they include the index cases?"
                )

    @cached_property
    def _layers(self) -> Layers:
        changed = [set(change.layers) for change in self.changes.values()]
        touched = np.array([[name in names for names in changed] for name in self.betas], np.uint8)
        return Layers(list(self.network.layers.values()), self.network.size, touched)

    def simulator(self, columns: Columns, form: Form) -> Epidemic:
        places = {name: place.start for name, place in columns.places.items()}
        changes = self.changes.values()
        return Epidemic(
            places=places,
            layers=self._layers,
            betas=[places[name] for name in self.betas.values()],
            recorder=Recorder(
                self.timeline.times, self.timeline.start, self.events, *(self.membership or ())
            ),
            period=self.period,
            people=self.network.size,
            immune=self.immune,
            initial=self.initial,
            candidates=self.candidates,
            change_times=np.array([change.time for change in changes], float),
            change_places=np.array([places[name] for name in self.changes], np.intp),
            spare=self.frontiers,
        )

    def extended(self, times: object) -> tuple[NetworkSIR, Timeline]:
        """This model run on to later `times`. Each stream still gives the same past."""
        joined, future = self.timeline.extended(times)
        longer = self._on(joined)
        longer._warn_of_holes()
        return longer, future

    def outbreak(self, seed: Seed = None, **parameters: float) -> dict[str, np.ndarray]:
        """The run that `simulate` counts with this seed, with one entry a case, in order.

        The keys are "node", "infector" (None for an index case), "infected", "infectious",
        "removed" and "reported". It holds everyone who was infected by the last time.
        """
        columns, theta, shape = self.tabulate(parameters, {})
        if shape:
            raise ValueError("outbreak takes one number for each parameter")
        key = stream_key(resolve_seed(seed), Purpose.SIMULATE)
        cases = self.simulator(columns, self.form).trace(theta, key, Watch(NEVER))
        order = np.argsort(cases["infected"], kind="stable")
        order = order[cases["infected"][order] <= self.timeline.times[-1]]
        cases = {name: column[order] for name, column in cases.items()}
        cases["infector"] = self._labels_of(cases["infector"])
        if isinstance(self.network.labels, range):
            cases["node"] = cases["node"].astype(np.int64)
        else:
            cases["node"] = self._labels_of(cases["node"])
        return cases

    def _labels_of(self, people: np.ndarray) -> np.ndarray:
        labels = (self.network.labels[i] if i >= 0 else None for i in people.tolist())
        return np.fromiter(labels, object, len(people))


def _kinds(observe: object) -> list[str]:
    listed = observe if isinstance(observe, list | tuple) else [observe]
    kinds = [one_of("observe", kind, EVENTS) for kind in listed]
    if not kinds or len(set(kinds)) < len(kinds):
        raise ValueError(f"observe must list different things to count, not {observe!r}")
    return kinds


def _columns(
    kinds: list[str], listed: bool, groups: Iterable[Hashable] | None
) -> list[Hashable] | None:
    """The labels of the outputs' second axis. A single series has none."""
    if groups is None:
        return list(kinds) if listed else None
    if listed:
        return [(kind, name) for kind in kinds for name in groups]
    return list(groups)
