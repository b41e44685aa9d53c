"""Connected components of anything that pairs of indices link."""

import numpy as np
from scipy import sparse

from mechanobio.core.arrays import Indices


def connected_components(count: int, first: Indices, second: Indices) -> Indices:
    """A label for each of `count` items, shared by those that a chain of pairs links."""
    links = sparse.coo_array((np.ones(first.size, bool), (first, second)), shape=(count, count))
    return sparse.csgraph.connected_components(links, directed=False)[1].astype(np.int64)
