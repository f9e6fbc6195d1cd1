# /// script
# dependencies = ["scipy", "numpy"]
#
# [tool.stackmatrix]
# package = "scipy"
# upstream = "https://github.com/scipy/scipy/issues/22655"
# reported = { scipy = "1.15.2" }
# measure = "time"
# tags = ["measure"]
# ///
"""linprog is many times slower on a sparse problem with hundreds of variables."""

import numpy as np
from scipy import optimize, sparse

# Split one unit of demand between two suppliers, once for each order.
orders = 200
prices = np.random.default_rng(0).uniform(1, 2, 2 * orders)
demand = sparse.hstack([sparse.identity(orders)] * 2, format="csc")

for _ in range(2):
    result = optimize.linprog(prices, A_eq=demand, b_eq=np.ones(orders), method="highs")

np.testing.assert_allclose(result.fun, prices.reshape(2, orders).min(axis=0).sum())
