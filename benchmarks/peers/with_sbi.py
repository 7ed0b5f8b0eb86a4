"""A task of sbibm by the default of sbi: neural posterior estimation with a flow, in one round."""

import contextlib
import json
import sys
import tempfile
import time

import numpy as np
import torch
from problems import TASKS
from sbi.inference import NPE
from sbi.utils import BoxUniform

if __name__ == "__main__":
    name, simulations, draws, observed = sys.argv[1], *map(json.loads, sys.argv[2:])
    simulate, scale, centre = TASKS[name]
    scale = torch.tensor(scale, dtype=torch.float32)
    prior = BoxUniform(-scale, scale)
    if centre is not None:
        parts = torch.distributions.LogNormal(torch.tensor(centre, dtype=torch.float32), scale)
        prior = torch.distributions.Independent(parts, 1)
    torch.manual_seed(1)
    with tempfile.TemporaryDirectory() as logs, contextlib.chdir(logs):
        start = time.process_time()
        theta = prior.sample((simulations,))
        x = torch.tensor(simulate(np.random.default_rng(1), theta.double().numpy())).float()
        inference = NPE(prior, show_progress_bars=False)
        inference.append_simulations(theta, x).train()
        posterior = inference.build_posterior()
        found = posterior.sample((draws,), x=torch.tensor(observed), show_progress_bars=False)
        seconds = time.process_time() - start
    print("\n" + json.dumps([seconds, found.tolist()]))
