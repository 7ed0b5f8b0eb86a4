"""Karl Broman pulled 11 socks from his wash, and no two matched. How many socks were there?"""

import time

import oddsocks as od

sampler = od.Sampler(od.Socks(picked=11), observed={"singles": 11, "pairs": 0}, seed=1)
methods = [
    lambda: sampler.rejection(100_000),
    lambda: sampler.mcmc(100_000),
    lambda: sampler.metropolis(100_000),
    sampler.exact,
]
for method in methods:
    start = time.perf_counter()
    post = method()
    seconds = time.perf_counter() - start
    print(f"{post}\n({seconds:.2f} s)\n")

print("The wash held 21 pairs and 3 odd socks.")
