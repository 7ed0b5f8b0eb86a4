"""What release 0.1.0 saved. See fixtures/format1.py."""

import functools
import json
import shutil

import numpy as np
import pytest
from fixtures import format1, format1_stopped
from harness import assert_expectation, assert_same
from hypothesis import given, settings
from hypothesis import strategies as st
from mutations import mutate, read, write

import oddsocks as od
from oddsocks.checkpoints.format1.identity import witnesses_of
from oddsocks.core.streams import stream_key
from oddsocks.loops import chains, importance
from oddsocks.loops.problem import Problem

STOPPED = [
    (name, stop)
    for name in format1.CALLS
    for stop in ("stopped", "early", "pilots")
    if (format1.FOLDER / f"{name}.{stop}.npz").exists()
]
TICKET, LEAST_TOLERANCE, PROP_PAIRS = 0, 2, 5  # columns of a row


@pytest.fixture
def blocks(monkeypatch):
    """The first index and the simulations of each block that a fit runs."""
    seen = []
    sweep, walk = importance._run_block, chains._run_block

    def run_sweep(problem, watch, stage, origin, span, limits):
        outcome = sweep(problem, watch, stage, origin, span, limits)
        seen.append((span.start, outcome.work))
        return outcome

    def run_walk(problem, watch, stage, chain, stop, last):
        outcome = walk(problem, watch, stage, chain, stop, last)
        spent = outcome.value[0].counts.simulations - chain.counts.simulations
        seen.append((chain.origin + chain.counts.steps, spent))
        return outcome

    monkeypatch.setattr(importance, "_run_block", run_sweep)
    monkeypatch.setattr(chains, "_run_block", run_walk)
    return seen


def copy_of(name, stop, folder):
    return shutil.copyfile(format1.FOLDER / f"{name}.{stop}.npz", folder / "fit")


def old_work(path):
    """The simulations that a file had spent, and the rows of its last stage."""
    with np.load(path) as file:
        stages = json.loads(file["header"].tobytes())["stages"]
        spent = sum(
            stage["done"] if isinstance(stage, dict) else file[f"{number}.counts"][:, 1].sum()
            for number, stage in stages.items()
        )
        return spent, file.get(f"{len(stages)}.rows")


@pytest.mark.parametrize("name", format1.OUTBREAKS)
def test_a_saved_outbreak_gives_the_forecast_that_it_gave(name):
    model, later = format1.outbreak(name)
    forecast = od.load(format1.FOLDER / f"outbreak-{name}.npz", model=model).forecast(later)
    with np.load(format1.FOLDER / "forecasts.npz") as saved:
        np.testing.assert_array_equal(np.concatenate([forecast.past, forecast], 1), saved[name])


@pytest.mark.parametrize("name", format1.CALLS)
def test_a_finished_checkpoint_gives_its_draws_again(name, tmp_path, blocks, monkeypatch):
    monkeypatch.setattr("oddsocks.fitting.check_fit", None)
    path = copy_of(name, "finished", tmp_path)
    content, saved = path.read_bytes(), od.load(format1.FOLDER / f"{name}.posterior.npz")
    if name == "smc-balanced":  # it depended on a proposal that was not saved
        saved.about = saved.about._replace(log_evidence=None)
    for _ in range(2):
        post = format1.fit(name, path)
        assert_same(post, saved)
        assert path.read_bytes() == content
    assert not blocks
    if name != "metropolis":
        np.testing.assert_array_equal(post.matches.offsets, saved.matches.offsets)


@pytest.mark.parametrize(("name", "stop"), STOPPED)
def test_a_stopped_checkpoint_spends_only_what_was_left(name, stop, tmp_path, blocks):
    path = copy_of(name, stop, tmp_path)
    spent, _ = old_work(path)
    post = format1.fit(name, path)
    arguments = format1.CALLS[name][2]
    assert len(post) == arguments["draws"] * max(post.about.chains, 1)
    unused = spent + sum(work for _, work in blocks) - post.simulations
    # Rejection may run a block past its last draw.
    assert 0 <= unused <= (blocks[-1][1] if post.method == "rejection" else 0)
    assert spent < post.simulations <= arguments.get("simulations", np.inf)
    if name != "rejection-table":  # its indices are places in the table
        assert min(first for first, _ in blocks) > 2**40

    blocks.clear()
    assert_same(format1.fit(name, path), post)
    assert not blocks


@pytest.mark.parametrize("name", [name for name in format1.CALLS if name != "rejection-table"])
def test_a_stopped_checkpoint_keeps_its_draws(name, tmp_path):
    path = copy_of(name, "stopped", tmp_path)
    _, rows = old_work(path)
    post, finished = format1.fit(name, path), od.load(format1.FOLDER / f"{name}.posterior.npz")
    if post.about.chains:
        np.testing.assert_array_equal(post.epsilon, finished.epsilon)
        kept = np.isin(rows[:, PROP_PAIRS], post["prop_pairs"]).mean()
        # A budget is now spent to its end, and the draws are spread evenly over the longer chains.
        assert kept > 0.75 if post.about.from_budget else kept == 1
        return
    if "balanced" in name and np.any(finished.epsilon):
        ratios = post.epsilon / finished.epsilon
        np.testing.assert_allclose(ratios, ratios[0])
    kept = np.isin(rows[:, TICKET], post.matches.indices)
    farthest = rows[kept, LEAST_TOLERANCE].max()
    assert kept[rows[:, LEAST_TOLERANCE] < farthest].all()
    assert kept.all() or post.about.from_budget


@functools.cache
def exact_fit(make_sampler, outcome):
    """The evidence for one outcome of the socks, and the mean number of socks given it."""
    fitted = make_sampler()
    prior = fitted.prior.unbound()
    try:
        exact = od.Sampler(fitted.model, outcome, prior).exact()
    except ValueError:  # the prior cannot produce it
        return 0, 0
    return np.exp(exact.log_evidence), exact.mean("n_socks")


def exact_mean(name, post):
    """Under the fit's own target: the exact posteriors of all outcomes, weighted by the kernel."""
    make_sampler = format1.CALLS[name][0]
    sampler = make_sampler()
    picked, metric = sampler.model.picked, sampler.metric
    outcomes = [(odd, n) for n in range(picked // 2 + 1) for odd in range(picked - 2 * n + 1)]
    summaries = metric.summarise(np.array(outcomes, float))
    if hasattr(post.epsilon, "scaling"):
        distances = metric.distances(summaries, post.epsilon.scaling) / float(post.epsilon)
    else:
        units = np.maximum(0 if post.epsilon is None else post.epsilon, 1e-9)
        distances = np.linalg.norm((summaries - metric.observed) / units, axis=1)
    kernel = (
        np.exp(-(distances**2) / 2) if post.about.kernel == "gaussian" else distances < 1 + 1e-9
    )
    near = np.flatnonzero(kernel > 1e-6)
    evidence, means = np.transpose([exact_fit(make_sampler, outcomes[i]) for i in near])
    return np.average(means, weights=evidence * kernel[near])


@pytest.mark.slow
@pytest.mark.parametrize(("name", "stop"), [case for case in STOPPED if "table" not in case[0]])
def test_a_stopped_checkpoint_ends_in_the_right_posterior(name, stop, tmp_path):
    post = format1.fit(name, copy_of(name, stop, tmp_path))
    mean = exact_mean(name, post)
    miss = 9 * post.sd("n_socks") / np.sqrt(post.ess("n_socks"))
    assert miss < post.sd("n_socks")
    assert_expectation(post, post.particles["n_socks"], mean, mean + miss)


def test_a_stopped_table_ends_in_its_nearest_rows(tmp_path):
    post = format1.fit("rejection-table", copy_of("rejection-table", "stopped", tmp_path))
    sampler = format1.table()
    distances = sampler.metric.distances(sampler.model.flat, post.epsilon.scaling)
    nearest = sampler.model.values["mu"][np.argsort(distances)[:100]]
    np.testing.assert_array_equal(np.sort(post["mu"]), np.sort(nearest))


@pytest.mark.filterwarnings("ignore:the chains disagree")  # they are short, to keep the file small
@pytest.mark.parametrize("name", format1_stopped.CALLS)
def test_a_stopped_outbreak_replays_its_old_and_new_draws(name, tmp_path):
    path = shutil.copyfile(format1_stopped.FOLDER / f"{name}.npz", tmp_path / "fit")
    _, rows = old_work(path)
    format1_stopped.fit(name, path).save(tmp_path / "post")
    post = od.load(tmp_path / "post", model=format1_stopped.CALLS[name][0][0])
    assert 0 < np.isin(post.matches.indices, rows[:, TICKET]).mean() < 1
    past = post.forecast(format1_stopped.LATER).past.reshape(len(post), -1)

    arguments, options, _ = format1_stopped.CALLS[name]
    metric = od.Sampler(*arguments, **options).metric
    offsets = metric.offsets(metric.summarise(past.astype(float)))
    np.testing.assert_allclose(offsets, post.sample.for_draws(post.matches.offsets))


@pytest.mark.parametrize("stop", ["finished", "stopped"])
@pytest.mark.parametrize(
    ("name", "changes", "refusal"),
    [
        ("rejection-tolerance", {"draws": 201}, "draws"),
        ("rejection-tolerance", {"epsilon": 2}, "epsilon"),
        ("smc-budget", {"simulations": 7000}, "simulations"),
        ("smc-tolerance", {"kernel": "uniform"}, "kernel"),
        ("mcmc-tolerance", {"thin": 3}, "draws, chains, warmup, thin"),
    ],
)
def test_another_call_is_refused(name, changes, refusal, stop, tmp_path):
    path = copy_of(name, stop, tmp_path)
    content = path.read_bytes()
    with pytest.raises(ValueError, match=f"another {refusal}"):
        format1.fit(name, path, **changes)
    assert path.read_bytes() == content


def test_a_scale_or_seed_makes_another_call(tmp_path):
    path, arguments = copy_of("smc-balanced", "stopped", tmp_path), format1.CALLS["smc-balanced"][2]
    for options, refusal in [({"scale": 1}, "epsilon or scale"), ({"seed": 8}, "seed")]:
        with pytest.raises(ValueError, match=f"another {refusal}"):
            format1.balanced(**options).smc(**arguments, checkpoint=path)
    assert format1.balanced().smc(**arguments, checkpoint=path).seed == format1.SEED


@pytest.mark.parametrize("stop", ["finished", "stopped"])
def test_a_built_in_model_may_use_its_streams_otherwise(stop, tmp_path, monkeypatch):
    """Other streams stand for a release in which the urn draws in another way."""
    path = copy_of("smc-balanced", stop, tmp_path)
    monkeypatch.setattr(Problem, "key", lambda _, purpose: stream_key(99, purpose))
    assert format1.fit("smc-balanced", path).seed == format1.SEED


@pytest.mark.parametrize(("name", "column"), [("rejection-tolerance", 4), ("rejection-table", 5)])
def test_an_impossible_parameter_is_never_simulated(name, column, tmp_path):
    """Here the number of socks, and the number of a table's row."""
    path = copy_of(name, "finished", tmp_path)
    header, arrays = read(path)
    for value in np.inf, -1e12:
        arrays["1.rows"][0, column] = value
        write(path, header, arrays)
        with pytest.raises(ValueError, match="damaged"):
            format1.fit(name, path)


@pytest.mark.parametrize(
    ("name", "member", "edit"),
    [
        ("mcmc-budget", "6.lengths", np.zeros_like),
        ("smc-tolerance", "2.rows", lambda rows: rows.astype(int)),
    ],
)
def test_an_impossible_array_is_refused(name, member, edit, tmp_path):
    path = copy_of(name, "stopped", tmp_path)
    header, arrays = read(path)
    write(path, header, arrays | {member: edit(arrays[member])})
    with pytest.raises(ValueError, match="damaged"):
        format1.fit(name, path)


@pytest.mark.parametrize(("factor", "found"), [(1, True), (1 - 3e-16, True), (0.999, False)])
def test_a_batch_is_found_again_whatever_its_last_digits(factor, found, tmp_path, monkeypatch):
    """Without its batch, a batched simulator cannot be replayed to see that its data changed."""
    path = copy_of("rejection-tolerance", "finished", tmp_path)
    header, arrays = read(path)
    arrays["1.rows"][:, PROP_PAIRS] *= factor
    write(path, header, arrays)
    witnesses = []

    def keep(call, journal):
        witnesses.extend(witnesses_of(call, journal))
        return witnesses

    monkeypatch.setattr("oddsocks.checkpoints.checkpoint.witnesses_of", keep)
    monkeypatch.setattr(Problem, "batch", 256)  # as many candidates as format 1 drew at once
    format1.fit("rejection-tolerance", path)
    assert bool(witnesses) == found


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@settings(max_examples=200)
@given(st.sampled_from([*STOPPED, *((name, "finished") for name in format1.CALLS)]), st.data())
def test_a_damaged_checkpoint_ends_in_an_error_or_a_posterior(tmp_path_factory, case, data):
    """Format 1 has no checksum, so a change that leaves it plausible cannot be noticed."""
    path = copy_of(*case, tmp_path_factory.mktemp("damaged"))
    mutate(path, data)
    try:
        post = format1.fit(case[0], path)
    except (ValueError, RuntimeError):
        return
    assert len(post)
