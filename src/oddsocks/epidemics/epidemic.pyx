"""The SIR and SEIR simulator, exact in continuous time.

Each person draws their periods and contacts from a stream of their own, relative to their time of
infection. So an outbreak does not depend on the order in which people are taken, nor on when it is
observed or stopped. Time is cut into epochs of constant rates. Contacts are drawn only to the end
of one and, since they are Poisson, drawn afresh in the next for whoever is still infectious.
"""
cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.math cimport INFINITY, exp, log1p, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from oddsocks.core.model cimport Simulator, Watch
from oddsocks.core.random cimport (
    Rng, below, bits, exponential, gamma, mix, normal, stream, uniform,
)
from oddsocks.core.rows cimport Rows
from oddsocks.epidemics.frontier cimport SLICES, Frontier, decode, encode
from oddsocks.epidemics.layers cimport Layer, Layers
from oddsocks.epidemics.recorder cimport Case, Recorder

import numpy as np


cdef extern from "portable.h" nogil:
    void prefetch "od_prefetch"(const void* address)


cpdef enum Period:
    EXPONENTIAL, GAMMA, LOGNORMAL, FIXED

cdef enum:
    CHUNK = 128  # people taken at once, so that their cache misses overlap
    CONTACTS = 512
    RUN = 32  # edges whose weights are also kept summed, to pass over at once
    OUTPUTS_A_WORK_UNIT = 16  # see Watch.spend

cdef Py_ssize_t CASE = sizeof(Case) // sizeof(double)
RUN_LENGTH = RUN
cdef double CONTACTS_A_SLICE = 1.4  # wider slices take more people twice
cdef double CONTACTS_AN_EPOCH = 16

# When the slices run out, they are resized by these counts for each person taken, or each case.
cdef double MANY_WAITING = 4
cdef double MANY_TAKEN = 1.3
cdef double FEW_TAKEN = 1.03

# Limits that keep extreme parameters clear of overflow, and of 0 x inf.
cdef double LARGEST_RATE = 1e300
cdef double LARGEST_HAZARD = 1e150
cdef double LONGEST_WINDOW = 1e306
cdef double EARLIEST_CONTACT = 1e-300  # time 0 is left to the index cases
cdef double LONGEST_SKIP = 4e9  # edges, which is more than anyone has
cdef double LEAST_VARIATION = 1e-30


# Someone whose contacts are being drawn.
ctypedef struct Carrier:
    Rng rng
    double length  # of the infectious period, from the start of the epoch on
    double opens, window, per_arrival
    int64_t edge, last
    int32_t node
    int32_t rank  # of the first layer that it has not drawn for


# What one thread knows of a layer.
ctypedef struct LayerState:
    Py_ssize_t beta  # its place in theta
    double rate  # in the current epoch
    Py_ssize_t rank  # how many layers before it have a rate above 0
    Py_ssize_t present  # how many of the carriers are in it, if the layers are sparse
    uint8_t[CHUNK] carriers  # and which


cdef inline void catch_up(Carrier* carrier, Py_ssize_t rank) noexcept nogil:
    # Saved forecasts replay the streams, in which everyone draws an arrival for each layer with a
    # rate, even one that they are not in. A stream cannot jump, so those are drawn and dropped.
    cdef Rng rng = carrier.rng
    for _ in range(carrier.rank, rank):
        exponential(&rng)
    carrier.rng = rng
    carrier.rank = <int32_t>rank + 1


cdef inline double parameter(const double* theta, Py_ssize_t place, double default) noexcept nogil:
    return theta[place] if place >= 0 else default


@cython.final
@cython.no_gc
cdef class Epidemic(Simulator):
    """`places` say where each parameter lies in theta, as do `betas`. It takes over `recorder`.

    A frontier is as large as the network, so it borrows one from `spare`, and returns it clear.
    """
    cdef Layers layers
    cdef LayerState* states
    cdef Recorder recorder
    cdef Frontier frontier
    cdef list spare
    cdef Rows cases, carried, history
    cdef Period period
    cdef Py_ssize_t gamma, sigma, period_cv, t0, reporting, dispersion  # places in theta, or -1
    cdef Py_ssize_t initial, population
    cdef const int32_t[::1] candidates  # for the index cases; None for everyone
    cdef int32_t[::1] infectors  # None unless a history is kept
    cdef const double[::1] cuts, change_times
    cdef const Py_ssize_t[::1] change_places

    cdef uint64_t key
    cdef double mean_period, mean_latent, variation, reported_share, start, end, horizon
    cdef Py_ssize_t taken, settled
    cdef Carrier[CHUNK] carriers
    cdef int32_t[CHUNK] active
    cdef int64_t[CONTACTS] edges
    cdef double[CONTACTS] times
    cdef int32_t[CONTACTS] nodes, sources, kept

    def __init__(self, *, dict places, Layers layers not None, list betas,
                 Recorder recorder not None, Period period, Py_ssize_t people,
                 const int32_t[::1] immune, Py_ssize_t initial, const int32_t[::1] candidates,
                 const double[::1] change_times, const Py_ssize_t[::1] change_places,
                 list spare not None):
        cdef Py_ssize_t j
        self.layers = layers
        self.states = <LayerState*>PyMem_Malloc(layers.count * sizeof(LayerState))
        if self.states == NULL:
            raise MemoryError
        for j in range(layers.count):
            self.states[j].beta = betas[j]
        self.recorder = recorder
        self.size = recorder.rows * recorder.columns
        self.period = period
        self.population = people - immune.shape[0]
        self.initial = initial
        self.candidates = candidates

        self.gamma = places["gamma"]
        self.sigma = places.get("sigma", -1)
        self.period_cv = places.get("period_cv", -1)
        self.t0 = places.get("t0", -1)
        self.reporting = places.get("reporting", -1)
        self.dispersion = places.get("dispersion", -1)
        self.change_times = change_times
        self.change_places = change_places
        self.cuts = np.array([*sorted(change_times), INFINITY])

        self.cases = Rows(CASE)
        self.carried = Rows(CASE)
        self.infectors = None
        try:
            self.frontier = spare.pop()
        except IndexError:
            self.frontier = Frontier(people, immune)
        self.spare = spare

    def __dealloc__(self):
        PyMem_Free(self.states)
        if self.spare is not None:
            self.frontier.clear()
            self.spare.append(self.frontier)

    cdef int simulate(self, Rng* rng, const double* theta, double* output,
                      Watch watch) except -1 nogil:
        cdef double t0 = parameter(theta, self.t0, 0), contacts = CONTACTS_AN_EPOCH, longest
        cdef Py_ssize_t cut = 0, epoch = 0
        self.key = bits(rng)
        self.mean_period = 1 / theta[self.gamma]
        self.mean_latent = 1 / parameter(theta, self.sigma, INFINITY)
        self.variation = parameter(theta, self.period_cv, 0) ** 2
        self.reported_share = parameter(theta, self.reporting, 1)
        self.recorder.begin(output, t0, parameter(theta, self.dispersion, INFINITY), bits(rng))
        self.frontier.clear()
        self.carried.count = 0
        self.end = 0
        self.horizon = self.recorder.times[self.recorder.rows - 1] - t0

        while epoch == 0 or self.carried.count:
            self.start = self.end
            while self.cuts[cut] - t0 <= self.start:
                cut += 1
            longest = self.set_rates(theta, t0, contacts)
            if longest < INFINITY:
                contacts *= 2
            self.end = min(self.cuts[cut] - t0, self.start + longest)
            if epoch == 0:
                self.seed(rng)
            else:
                self.resume(epoch)
            if self.spread(watch, t0):
                return 0
            epoch += 1
        while self.recorder.closed < self.recorder.rows:
            self.recorder.close_row()
        return watch.spend(self.size // OUTPUTS_A_WORK_UNIT)

    cdef double set_rates(self, const double* theta, double t0, double contacts) noexcept nogil:
        # For the epoch that begins at `start`. Returns how long it should last at most: where a
        # case would have far more than `contacts`, most would come after everyone is infected.
        cdef const Layer* layer
        cdef double rate, total = 0, crowded = 0
        cdef Py_ssize_t j, change, rank = 0
        for j in range(self.layers.count):
            layer = &self.layers.each[j]
            rate = theta[self.states[j].beta]
            for change in range(self.change_times.shape[0]):
                if self.layers.touched[j, change] and self.change_times[change] - t0 <= self.start:
                    rate *= theta[self.change_places[change]]
            self.states[j].rate = rate if layer.starts != NULL else rate / layer.size
            self.states[j].rank = rank
            self.states[j].present = 0
            rank += self.states[j].rate > 0
            total += rate * layer.strength
            if layer.degree > 2 * contacts:
                crowded += rate * layer.strength
        self.frontier.rewind(self.start, 1 / (CONTACTS_A_SLICE * (1 / total + self.mean_latent)))
        if crowded * self.mean_period > 2 * contacts:
            return contacts / min(crowded, LARGEST_RATE)
        return INFINITY

    cdef int seed(self, Rng* rng) except -1 nogil:
        cdef Py_ssize_t count = self.frontier.size, draw = 0
        cdef double time = 0
        cdef int32_t node
        if self.candidates is not None:
            count = self.candidates.shape[0]
        while self.frontier.reached_count < self.initial:
            node = <int32_t>(draw if count == self.initial else below(rng, count))
            if self.candidates is not None:
                node = self.candidates[node]
            self.frontier.offer(&node, &time, 1, INFINITY, self.kept)
            draw += 1
        return 0

    cdef int resume(self, uint64_t epoch) except -1 nogil:
        cdef Case* carried = <Case*>self.carried.data
        cdef Py_ssize_t i, count, first = 0, still = 0
        cdef uint64_t key = mix(self.key + epoch)
        if self.frontier.reached_count == self.population:
            self.carried.count = 0
        while first < self.carried.count:
            count = min(self.carried.count - first, <Py_ssize_t>CHUNK)
            for i in range(count):
                self.carriers[i].rng = stream(key, carried[first + i].node)
                self.carriers[i].length = carried[first + i].removed - max(
                    carried[first + i].infectious, self.start
                )
            self.meet(carried + first, count)
            first += count
        for i in range(self.carried.count):
            carried[still] = carried[i]
            still += carried[i].removed > self.end and self.end < self.horizon
        self.carried.count = still
        return 0

    cdef int spread(self, Watch watch, double t0) except -1 nogil:
        # Runs the epoch slice by slice. Returns 1 if the simulation is lost.
        cdef Py_ssize_t count
        cdef double time
        self.taken = self.settled = 0
        while self.frontier.advance(self.speedup()):
            self.cases.count = 0
            while True:
                count = self.frontier.take(self.nodes, CHUNK)
                if count == 0:
                    break
                self.meet(self.infect(count), count)
                watch.spend(count)
            self.settle()
            while self.recorder.closed < self.recorder.rows:
                time = self.recorder.times[self.recorder.closed] - t0
                if not (time < self.end and self.frontier.passed(time)):
                    break
                self.recorder.close_row()
            if self.recorder.lost(watch):
                return 1
        return 0

    cdef double speedup(self) noexcept nogil:
        # When the slices run out: narrower ones if people were often taken twice, and wider ones
        # if seldom, or if sorting those who wait would cost more than the work that was done.
        cdef double factor = 1
        if self.frontier.occupied:
            return factor
        if self.frontier.queues[<int>SLICES].count > MANY_WAITING * self.taken:
            factor = 0.25
        elif self.taken > MANY_TAKEN * self.settled:
            factor = 2
        elif self.taken < FEW_TAKEN * self.settled:
            factor = 0.5
        self.taken = self.settled = 0
        return factor

    cdef Case* infect(self, Py_ssize_t count) except NULL nogil:
        # The course of each of `nodes`, from its current time of infection.
        cdef Case* cases = <Case*>self.cases.extend(count)
        cdef const int64_t* starts = (
            &self.layers.firsts[0] if self.layers.sparse else self.layers.each[0].starts
        )
        cdef Py_ssize_t i
        cdef double time
        cdef Rng rng
        for i in range(count):
            if starts != NULL:
                prefetch(starts + self.nodes[i])
            rng = stream(self.key, self.nodes[i])
            time = decode(self.frontier.marks[self.nodes[i]])
            cases[i].node = self.nodes[i]
            cases[i].infected = time
            if self.mean_latent > 0 and time > 0:
                time += self.mean_latent * exponential(&rng)
            cases[i].infectious = time
            cases[i].reported = self.reported_share == 1 or uniform(&rng) < self.reported_share
            if self.period == EXPONENTIAL:
                self.carriers[i].length = self.mean_period * exponential(&rng)
                self.carriers[i].rng = rng
            else:
                self.carriers[i].rng = rng
                self.carriers[i].length = self.mean_period * self.relative_period(
                    &self.carriers[i].rng
                )
            cases[i].removed = time + self.carriers[i].length
        return cases

    cdef double relative_period(self, Rng* rng) noexcept nogil:
        cdef double log_variance
        if (self.period == FIXED or self.variation < LEAST_VARIATION
                or self.mean_period == INFINITY):
            return 1
        if self.period == GAMMA:
            return gamma(rng, 1 / self.variation) * self.variation
        log_variance = log1p(self.variation)
        return exp(sqrt(log_variance) * normal(rng) - 0.5 * log_variance)

    cdef int meet(self, const Case* cases, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t i, j
        if self.layers.sparse:
            return self.meet_where_present(cases, count)
        for j in range(self.layers.count):
            if self.states[j].rate > 0:
                for i in range(count):
                    self.active[i] = <int32_t>i
                self.contact(&self.layers.each[j], self.states[j].rate, cases, count)
        return 0

    cdef int meet_where_present(self, const Case* cases, Py_ssize_t count) except -1 nogil:
        # The same contacts in the same order, without a visit to a layer for those not in it.
        cdef Py_ssize_t i, j, k
        cdef LayerState* state
        cdef const int64_t* firsts = &self.layers.firsts[0]
        for i in range(count):
            self.carriers[i].rank = 0
            for k in range(firsts[cases[i].node], firsts[cases[i].node + 1]):
                j = self.layers.attended[k]
                if self.layers.each[j].starts != NULL:
                    prefetch(self.layers.each[j].starts + cases[i].node)
                state = &self.states[j]
                if state.rate > 0:
                    state.carriers[state.present] = <uint8_t>i
                    state.present += 1
        for j in range(self.layers.count):
            state = &self.states[j]
            if state.present:
                for k in range(state.present):
                    self.active[k] = state.carriers[k]
                    catch_up(&self.carriers[state.carriers[k]], state.rank)
                self.contact(&self.layers.each[j], state.rate, cases, state.present)
                state.present = 0
        return 0

    cdef int contact(self, const Layer* layer, double rate, const Case* cases,
                     Py_ssize_t count) except -1 nogil:
        # For the first `count` carriers that are listed in `active`.
        # Lay a person's edges end to end, each as long as its hazard over the infectious window,
        # and run one Poisson process along them. An arrival picks an edge and a time at once; the
        # process then skips to the next edge, since only the first contact matters.
        # Everyone takes one arrival a round, so no branch depends on a person's count of contacts.
        cdef Py_ssize_t i, k, active = count, found = 0
        cdef int64_t edge
        cdef double ahead
        cdef double longest = min(self.end - self.start, LARGEST_HAZARD / rate, LONGEST_WINDOW)
        cdef const double* weights = layer.weights
        cdef double earliest = max(self.start, EARLIEST_CONTACT)
        cdef bint hit
        cdef Carrier* carrier
        for k in range(count):
            i = self.active[k]
            carrier = &self.carriers[i]
            carrier.node = cases[i].node
            carrier.edge = 0
            carrier.last = layer.size
            if layer.starts != NULL:
                carrier.edge = layer.starts[carrier.node]
                carrier.last = layer.starts[carrier.node + 1]
                if carrier.edge < carrier.last:
                    prefetch(&layer.targets[carrier.edge])
            elif layer.mixes != NULL and not layer.mixes[carrier.node]:
                carrier.last = 0
            carrier.opens = max(cases[i].infectious, earliest)
            carrier.window = min(carrier.length, longest)
            carrier.per_arrival = 1 / (rate * carrier.window)
        while active:
            count = active
            active = 0
            for k in range(count):
                i = self.active[k]
                carrier = &self.carriers[i]
                edge = carrier.edge
                ahead = exponential(&carrier.rng) * carrier.per_arrival
                if weights == NULL:
                    ahead = ahead if ahead < LONGEST_SKIP else LONGEST_SKIP
                    edge += <int64_t>ahead
                    ahead -= <int64_t>ahead
                else:
                    while edge < carrier.last and not ahead < weights[edge]:
                        ahead -= weights[edge]
                        edge += 1
                        while (edge % RUN == 0 and edge + RUN <= carrier.last
                               and not ahead < layer.runs[edge // RUN]):
                            ahead -= layer.runs[edge // RUN]
                            edge += RUN
                    ahead = ahead / weights[edge] if edge < carrier.last else 0
                hit = edge < carrier.last
                carrier.edge = edge + 1
                # A miss is written too, and then overwritten.
                self.edges[found] = edge
                self.sources[found] = carrier.node
                self.times[found] = carrier.opens + ahead * carrier.window
                self.active[active] = <int32_t>i
                found += hit
                active += hit
            if found > CONTACTS - CHUNK:
                found = self.transmit(layer, found)
        return self.transmit(layer, found)

    cdef int transmit(self, const Layer* layer, Py_ssize_t count) except -1 nogil:
        cdef const int32_t* targets = layer.targets
        cdef uint64_t* marks = self.frontier.marks
        cdef Py_ssize_t i
        cdef int32_t node
        for i in range(count):
            node = <int32_t>self.edges[i] if targets == NULL else targets[self.edges[i]]
            self.nodes[i] = node
            prefetch(marks + node)
        count = self.frontier.offer(
            self.nodes, self.times, count, min(self.end, self.horizon), self.kept
        )
        if self.infectors is not None:
            for i in range(count):
                self.infectors[self.nodes[self.kept[i]]] = self.sources[self.kept[i]]
        return 0

    cdef int settle(self) except -1 nogil:
        # The slice is over. Of the cases drawn in it, those whose time still stands are real.
        cdef Case* cases = <Case*>self.cases.data
        cdef Case case
        cdef Py_ssize_t i, count = 0
        for i in range(self.cases.count):
            case = cases[i]
            cases[count] = case
            count += encode(case.infected) == (self.frontier.marks[case.node] | 1)
        self.recorder.add(cases, count)
        self.taken += self.cases.count
        self.settled += count
        if self.end < self.horizon:
            for i in range(count):
                if cases[i].removed > self.end:
                    (<Case*>self.carried.extend(1))[0] = cases[i]
        if self.history is not None:
            for i in range(count):
                (<Case*>self.history.extend(1))[0] = cases[i]
        return 0

    def trace(self, theta, uint64_t key, Watch watch):
        """One run, as arrays by name with one entry a case. An index case's infector is -1."""
        cdef Py_ssize_t i
        self.history = Rows(CASE)
        self.infectors = np.full(self.frontier.size, -1, np.int32)
        self.run(theta, key, np.zeros(1, np.int64), watch)

        cdef Case* cases = <Case*>self.history.data
        cdef int32_t[::1] nodes = np.empty(self.history.count, np.int32)
        cdef uint8_t[::1] reported = np.empty(self.history.count, np.uint8)
        for i in range(self.history.count):
            nodes[i] = cases[i].node
            reported[i] = cases[i].reported
        infected, infectious, removed = (self.history.take()[:, :3] + self.recorder.t0).T
        return {
            "node": np.asarray(nodes),
            "infector": np.asarray(self.infectors)[np.asarray(nodes)],
            "infected": infected,
            "infectious": infectious,
            "removed": removed,
            "reported": np.asarray(reported).astype(bool),
        }
