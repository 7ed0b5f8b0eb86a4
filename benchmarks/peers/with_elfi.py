"""Socks rejection in ELFI, with a vectorised simulator."""

import json
import time

import elfi
import numpy as np

PICKED, BATCH, DRAWS = 11, 50_000, 50_000


def pick(n_socks, share, batch_size=1, random_state=None):
    whole = np.minimum(np.rint(n_socks * share / 2), n_socks // 2)
    partners, pairs = np.zeros((2, batch_size))
    for drawn in range(PICKED):
        sock = random_state.random_sample(batch_size) * np.maximum(n_socks - drawn, 0)
        closes = sock < partners
        opens = ~closes & (sock < partners + 2 * whole)
        whole, partners, pairs = whole - opens, partners + opens - closes, pairs + closes
    return np.column_stack([np.minimum(n_socks, PICKED) - 2 * pairs, pairs])


if __name__ == "__main__":
    start = time.perf_counter()
    n_socks = elfi.Prior("nbinom", 30**2 / (15**2 - 30), 30 / 15**2, name="n_socks")
    share = elfi.Prior("beta", 15, 2, name="share")
    hand = elfi.Simulator(pick, n_socks, share, observed=np.array([[PICKED, 0]]), name="hand")
    distance = elfi.Distance("euclidean", hand, name="distance")
    rejection = elfi.Rejection(distance, batch_size=BATCH, seed=1)
    sample = rejection.sample(DRAWS, threshold=0, bar=False)
    seconds = time.perf_counter() - start
    print(json.dumps([seconds, [sample.samples["n_socks"].tolist(), sample.n_sim]]))
