// Operators that move elements.

#include <limits>
#include <utility>

#include "tests/fuzz/sketch.h"

namespace onnxslim::fuzz {
namespace {

constexpr int64_t kEnd = std::numeric_limits<int64_t>::max();

Var transpose(Sketch& s, const Var& x) {
  require(x.rank() > 1);
  return s.random.percent(6) ? s.op("Transpose", {x})
                             : s.op("Transpose", {x}, {{"perm", s.random.permutation(x.rank())}});
}

/// A step between a Transpose and its inverse, as in a converted channels-last model.
Var between_transposes(Sketch& s, const Var& x) {
  static const std::vector kFamilies{layout_recipes(), math_recipes()};
  require(x.rank() > 1);
  const Ints perm = s.random.permutation(x.rank());
  Ints inverse(perm.size());
  for (int64_t axis = 0; axis < x.rank(); ++axis) inverse[perm[axis]] = axis;
  const Var inner = s.random.pick(s.random.pick(kFamilies))(s, s.op("Transpose", {x}, {{"perm", perm}}));
  return inner.rank() == x.rank() ? s.op("Transpose", {inner}, {{"perm", inverse}}) : transpose(s, inner);
}

Var reshape(Sketch& s, const Var& x) {
  Ints target = regrouped(s.random, x.dims);
  bool has_wildcard = false;
  for (int64_t axis = 0; axis < std::ssize(target); ++axis) {
    if (!s.random.percent(looks_dynamic(target[axis]) ? 95 : 15)) continue;
    if (axis < x.rank() && x.dims[axis] == target[axis] && s.random.percent(70)) {
      target[axis] = 0;
    } else if (!std::exchange(has_wildcard, true)) {
      target[axis] = -1;
    }
  }
  if (std::ranges::contains(target, 0) || s.random.percent(70)) return s.op("Reshape", {x, s.ints(target)});
  return s.op("Reshape", {x, s.ints(target)}, {{"allowzero", 1}});
}

Var flatten(Sketch& s, const Var& x) {
  const int64_t axis = s.random.between(0, x.rank());
  return s.op("Flatten", {x}, {{"axis", axis == x.rank() ? axis : s.spelled(axis, x.rank())}});
}

Var squeeze(Sketch& s, const Var& x) {
  if (s.random.percent(12)) return s.op("Squeeze", {x});
  Ints axes;
  for (const int64_t axis : s.random.permutation(x.rank())) {
    if (x.dims[axis] == 1 && s.random.percent(75)) axes.push_back(s.spelled(axis, x.rank()));
  }
  require(!axes.empty());
  return s.op("Squeeze", {x}, {{"axes", axes}});
}

Var unsqueeze(Sketch& s, const Var& x) {
  const int64_t added = s.random.one_of({1, 1, 2});
  Ints axes = s.random.permutation(x.rank() + added);
  axes.resize(added);
  for (int64_t& axis : axes) axis = s.spelled(axis, x.rank() + added);
  return s.op("Unsqueeze", {x}, {{"axes", axes}});
}

Var slice(Sketch& s, const Var& x) {
  Ints axes = s.random.permutation(x.rank());
  axes.resize(s.random.between(1, std::min<int64_t>(2, x.rank())));
  Ints starts;
  Ints ends;
  Ints steps;
  for (int64_t& axis : axes) {
    const int64_t size = x.dims[axis];
    steps.push_back(s.opset < 10 ? 1 : s.random.one_of({1, 1, 1, 1, 1, 2, 3, -1, -1, -2}));
    starts.push_back(s.random.one_of<int64_t>({0, 0, 0, 1, -1, -2, size / 2, -size, -kEnd}));
    ends.push_back(s.random.one_of<int64_t>({kEnd, kEnd, 2147483647, size, size + 1, -1, 1, 2, (size + 1) / 2}));
    if (steps.back() < 0) std::swap(starts.back(), ends.back());
    axis = s.spelled(axis, x.rank());
  }
  std::vector<Parameter> parameters{{"starts", starts}, {"ends", ends}, {"axes", axes}};
  if (steps != Ints(steps.size(), 1) || s.random.percent(50)) parameters.push_back({"steps", steps});
  return s.op("Slice", {x}, parameters);
}

Var concat(Sketch& s, const Var& x) {
  const int64_t axis = s.random.below(x.rank());
  std::vector parts{x};
  for (int more = s.random.one_of({0, 1, 1, 1, 2}); more > 0; --more) {
    Ints dims = x.dims;
    if (s.random.percent(40)) dims[axis] = s.random.below(4);
    const Var part = s.random.percent(20) ? s.weights(x.dtype, dims) : s.operand(x.dtype, dims);
    parts.insert(s.random.percent(50) ? parts.begin() : parts.end(), part);
  }
  return s.op("Concat", parts, {{"axis", s.spelled(axis, x.rank())}});
}

/// Cuts an axis by Split, Slices or Gathers, and perhaps joins the pieces again.
Var pieces(Sketch& s, const Var& x) {
  const int64_t axis = s.random.below(x.rank());
  const int64_t size = x.dims[axis];
  const int64_t cut = s.random.between(0, size);
  const Parameter along{"axis", s.spelled(axis, x.rank())};
  const auto range = [&](int64_t start, int64_t end) {
    return s.op("Slice", {x}, {{"starts", Ints{start}}, {"ends", Ints{end}}, {"axes", Ints{axis}}});
  };
  std::vector<Var> parts;
  if (const int how = s.random.below(4); how == 0) {
    parts = s.ops(2, "Split", {x}, {along, {"split", Ints{cut, size - cut}}});
  } else if (how == 1) {
    const int count = s.random.one_of({1, 2, 2, 3});
    parts = s.ops(count, "Split", {x}, {along, {"num_outputs", count}});
  } else if (how == 2) {
    parts = {range(0, cut), range(cut, s.random.one_of({size, kEnd}))};
  } else {
    require(size <= 4);
    const bool keep_axis = s.random.percent(50);
    for (int64_t at = 0; at < size; ++at)
      parts.push_back(s.op("Gather", {x, keep_axis ? s.ints({at}) : s.index(at)}, {along}));
  }
  if (s.random.percent(25)) std::ranges::reverse(parts);
  return s.random.percent(50) ? s.random.pick(parts) : s.op("Concat", parts, {along});
}

Var gather(Sketch& s, const Var& x) {
  const int64_t axis = s.random.below(x.rank());
  const int64_t size = x.dims[axis];
  const Ints dims = s.random.one_of<Ints>({{}, {}, {1}, {2}, {size}, {2, 1}});
  Ints indices(product(dims));
  for (int64_t& index : indices) index = s.spelled(s.random.below(size), size);
  if (s.random.percent(30)) std::ranges::iota(indices, 0);
  const Var chosen = s.random.percent(10) ? s.input(DType::Int64, dims) : s.constant(make_ints(dims, indices));
  return s.op("Gather", {x, chosen}, {{"axis", s.spelled(axis, x.rank())}});
}

Var pad(Sketch& s, const Var& x) {
  require(x.rank() > 0);
  Ints pads(2 * x.rank());
  for (int64_t& amount : pads) amount = s.random.one_of({0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 2, -1});
  std::vector<Parameter> parameters{{"pads", pads}};
  if (s.random.percent(20)) parameters.push_back({"mode", s.random.one_of({"edge", "reflect"})});
  if (s.random.percent(40)) parameters.push_back({"value", s.random.one_of({0.0, 1.0})});
  return s.op("Pad", {x}, parameters);
}

Var expand(Sketch& s, const Var& x) {
  Ints target = x.dims;
  for (int64_t& size : target) size = size == 1 ? s.random.between(1, 3) : (s.random.percent(60) ? 1 : size);
  if (s.random.percent(30)) target.insert(target.begin(), s.random.between(1, 2));
  return s.op("Expand", {x, s.ints(target)});
}

Var tile(Sketch& s, const Var& x) {
  Ints repeats(x.rank());
  for (int64_t& count : repeats) count = s.random.one_of({1, 1, 1, 2, 3});
  return s.op("Tile", {x, s.ints(repeats)});
}

Var blocks(Sketch& s, const Var& x) {
  require(x.rank() == 4);
  if (x.dims[1] % 4 != 0) return s.op("SpaceToDepth", {x}, {{"blocksize", s.random.between(1, 2)}});
  return s.op("DepthToSpace", {x}, {{"blocksize", 2}, {"mode", s.random.one_of({"DCR", "CRD"})}});
}

Var scatter(Sketch& s, const Var& x) {
  require(x.rank() > 0);
  Ints rows = s.random.permutation(x.dims[0]);
  if (s.random.percent(60)) std::ranges::sort(rows);
  if (s.random.percent(30)) rows.resize(rows.size() / 2);
  const Var indices = s.constant(make_ints({std::ssize(rows), 1}, rows));
  if (s.random.percent(30)) return s.op("GatherND", {x, indices});
  Ints dims = x.dims;
  dims[0] = std::ssize(rows);
  return s.op("ScatterND", {x, indices, s.operand(x.dtype, dims)},
              {{"reduction", s.random.one_of({"none", "none", "add"})}});
}

Var triangle(Sketch& s, const Var& x) {
  return s.op("Trilu", {x, s.index(s.random.between(-1, 1))}, {{"upper", s.random.below(2)}});
}

}  // namespace

Ints regrouped(Random& random, Ints dims) {
  for (int edits = random.between(0, 3); edits > 0; --edits) {
    const auto at = dims.begin() + random.between(0, std::ssize(dims));
    const int64_t factor = random.one_of({2, 2, 3});
    if (at == dims.end() || random.percent(10)) {
      dims.insert(at, 1);
    } else if (*at % factor == 0 && *at > factor && random.percent(70)) {
      *at /= factor;
      dims.insert(at + random.below(2), factor);
    } else if (at + 1 != dims.end() && random.percent(90)) {
      *at *= at[1];
      dims.erase(at + 1);
    } else {
      std::iter_swap(at, dims.begin());
    }
  }
  return dims;
}

Recipes layout_recipes() {
  return {transpose,
          transpose,
          transpose,
          transpose,
          between_transposes,
          between_transposes,
          between_transposes,
          reshape,
          reshape,
          reshape,
          reshape,
          flatten,
          squeeze,
          squeeze,
          unsqueeze,
          unsqueeze,
          slice,
          slice,
          slice,
          concat,
          concat,
          pieces,
          pieces,
          gather,
          gather,
          pad,
          expand,
          expand,
          tile,
          blocks,
          scatter,
          triangle};
}

}  // namespace onnxslim::fuzz
