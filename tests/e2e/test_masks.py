"""A dim name alone proves nothing, also where one input is indexed by the positions of another."""

import numpy as np
import pytest

from equivalence import assert_same
from support import parse, slim

LOOKUPS = {
    "flat": "starts = Mul(r, n)  i = Add(columns, starts)  flat = Reshape(mask, last)  m = Gather(flat, i)",
    "stacked": "re = Expand(r, s)  ce = Expand(columns, s)  ru = Unsqueeze(re, last)  cu = Unsqueeze(ce, last) "
    "i = Concat<axis = -1>(ru, cu)  m = GatherND(mask, i)",
}


@pytest.mark.parametrize("lookup", LOOKUPS.values(), ids=LOOKUPS)
def test_a_mask_may_be_larger_than_what_indexes_it(lookup):
    model = parse(f"""g (float[B,S] x, float[B,S] mask) => (float[B,S] y)
        <int64 zero = {{0}}, int64 one = {{1}}, int64[1] last = {{-1}}> {{
        s = Shape(x)  b = Gather(s, zero)  n = Gather(s, one)  rows = Range(zero, b, one)  columns = Range(zero, n, one)
        r = Unsqueeze(rows, last)  {lookup}  y = Mul(x, m) }}""")
    x = np.ones((2, 3), np.float32)
    masks = [np.arange(rows * 4, dtype=np.float32).reshape(rows, 4) for rows in (2, 5)]
    assert_same(model, slim(model), *({"x": x, "mask": mask} for mask in masks))
