"""What was saved in format 2. See fixtures/format2.py."""

import numpy as np
import pytest
from fixtures.format1 import CALLS, fit
from fixtures.format2 import FOLDER, NAMES
from harness import assert_close

import oddsocks as od

pytestmark = pytest.mark.filterwarnings("ignore::oddsocks.SamplingWarning")


def resumed(name, label, tmp_path):
    (tmp_path / "fit").write_bytes((FOLDER / f"{name}.{label}.npz").read_bytes())
    return fit(name, tmp_path / "fit"), od.load(FOLDER / f"{name}.posterior.npz")


@pytest.mark.parametrize("name", NAMES)
def test_a_finished_checkpoint_gives_its_draws_again(name, tmp_path):
    post, saved = resumed(name, "finished", tmp_path)
    assert post.simulations == saved.simulations
    for parameter in saved.names:
        np.testing.assert_array_equal(post[parameter], saved[parameter], strict=True)


@pytest.mark.parametrize("label", ["early", "stopped"])
@pytest.mark.parametrize("name", NAMES)
def test_a_stopped_checkpoint_goes_on_to_the_same_posterior(name, label, tmp_path):
    post, saved = resumed(name, label, tmp_path)
    assert post.simulations <= CALLS[name][2].get("simulations", np.inf)
    stderr = np.hypot(*(p.sd("n_socks") / np.sqrt(p.ess("n_socks")) for p in (post, saved)))
    assert_close(post.mean("n_socks"), saved.mean("n_socks"), stderr)


def test_a_saved_learned_distance_still_gives_its_target():
    saved = od.load(FOLDER / "rejection-balanced.posterior.npz")
    sampler = CALLS["rejection-balanced"][0](seed=1)
    again = sampler.rejection(400, epsilon=saved.epsilon)
    stderr = np.sqrt(1 / 400 + 1 / len(saved))
    assert_close(again.log_evidence, saved.log_evidence, stderr, near_miss=saved.log_evidence + 1)
