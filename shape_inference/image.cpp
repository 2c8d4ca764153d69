#include <algorithm>
#include <cmath>
#include <numeric>

#include "lib/ops/parameters.h"
#include "shape_inference/registry.h"
#include "shape_inference/rule_support.h"

namespace onnxslim {
namespace {

constexpr int64_t kExactInFloat = int64_t{1} << 24;

/// The elements of a small float tensor, with NaN for each that is not a known number.
std::vector<double> numbers_in(const Value* value) {
  if (!value) return {};
  const Tensor* tensor = value->constant.get();
  if (tensor && is_numeric(tensor->dtype) && tensor->count() <= kMaxContents) return tensor->to_doubles();
  std::vector<double> numbers;
  for (const Dim element : value->type.contents.value_or(Shape())) {
    const auto denominator = static_cast<double>(value->type.denominator);
    numbers.push_back(element.is_constant() ? static_cast<double>(element.offset()) / denominator : NAN);
  }
  return numbers;
}

/// `floor(size * scale)`. Runtimes multiply in float32 and libonnx in double.
Dim scaled_size(Dim size, double scale) {
  if (std::isnan(scale) || scale <= 0 || scale >= kExactInFloat) return {};
  if (scale == std::floor(scale)) return size * static_cast<int64_t>(scale);
  if (size.is_constant()) {
    if (size.offset() >= kExactInFloat) return {};
    const float narrow = static_cast<float>(scale) * static_cast<float>(size.offset());
    return either(static_cast<int64_t>(narrow), static_cast<int64_t>(scale * static_cast<double>(size.offset())));
  }
  const double over_2_to_24 = scale * kExactInFloat;
  if (over_2_to_24 != std::floor(over_2_to_24)) return {};
  const int64_t common = std::gcd(static_cast<int64_t>(over_2_to_24), kExactInFloat);
  const int64_t numerator = static_cast<int64_t>(over_2_to_24) / common;
  if (numerator != 1 && !provably_le(size * numerator, kExactInFloat)) return {};
  return floor_div(size * numerator, kExactInFloat / common);
}

template <typename Real>
Ints fitted_sizes(const Ints& sizes, const Ints& bounds, bool not_larger) {
  std::vector<Real> ratios;
  ratios.reserve(sizes.size());
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    ratios.push_back(static_cast<Real>(bounds[axis]) / static_cast<Real>(sizes[axis]));
  }
  const Real scale = not_larger ? std::ranges::min(ratios) : std::ranges::max(ratios);
  Ints fitted;
  for (const int64_t size : sizes) fitted.push_back(std::llround(scale * static_cast<Real>(size)));
  return fitted;
}

/// The sizes under a policy that keeps the aspect ratio, or none.
Shape sizes_keeping_ratio(const Shape& present, const Shape& wanted, bool not_larger) {
  const auto sizes = constants_of(present);
  const auto bounds = constants_of(wanted);
  if (!sizes || !bounds || sizes->empty() || sizes->size() != bounds->size()) return {};
  if (std::ranges::min(*sizes) < 1) return {};
  const Ints fitted = fitted_sizes<float>(*sizes, *bounds, not_larger);
  return fitted == fitted_sizes<double>(*sizes, *bounds, not_larger) ? to_shape(fitted) : Shape();
}

Shape sizes_from_scales(const Context& context, const Shape& present, const std::vector<double>& scales) {
  if (scales.size() != present.size()) return {};
  const bool crops = context.node.string_or("coordinate_transformation_mode", "") == "tf_crop_and_resize";
  const std::vector<double> region = crops ? numbers_in(context.node.input(1)) : std::vector<double>();
  const size_t count = present.size();
  Shape sizes(count);
  for (size_t axis = 0; axis < count; ++axis) {
    // The spec scales the region, and runtimes the whole axis.
    const bool whole = !crops || (region.size() == 2 * count && region[count + axis] - region[axis] == 1);
    if (whole) sizes[axis] = scaled_size(present[axis], scales[axis]);
  }
  return sizes;
}

/// The new sizes of the resized axes; any other number of them means that they are unknown.
Shape resized(const Context& context, const Shape& present) {
  const Node& node = context.node;
  if (const auto* scales = node.find<std::vector<float>>("scales")) {
    return sizes_from_scales(context, present, {scales->begin(), scales->end()});
  }
  const size_t scales_input = node.op == Op::Upsample || context.opset() < 11 ? 1 : 2;
  const Shape sizes = dims_in(node.input(3)).value_or(Shape());
  if (sizes.empty()) return sizes_from_scales(context, present, numbers_in(node.input(scales_input)));
  const std::string_view policy = node.string_or("keep_aspect_ratio_policy", "stretch");
  return policy == "stretch" ? sizes : sizes_keeping_ratio(present, sizes, policy == "not_larger");
}

/// Input 0 with new sizes on the axes that its `axes` attribute names, or on all.
void set_sizes_on_axes(Context& context, Shape (*new_sizes)(const Context&, const Shape&)) {
  std::optional<Shape> shape = context.input(0).shape;
  Ints written = context.node.ints_or("axes", {});
  if (written.empty()) {
    if (!shape && context.node.op == Op::Resize) shape = dims_in(context.node.input(3));
    if (!context.shape(0) && shape) shape = shape->empty() ? std::nullopt : std::optional(Shape(shape->size()));
    written.resize(shape ? shape->size() : 0);
    std::ranges::iota(written, 0);
  }
  const auto axes = shape ? normalized_axes(written, std::ssize(*shape)) : std::nullopt;
  if (!axes) return context.set(0, context.dtype(0), std::nullopt);

  Shape present;
  for (const int64_t axis : *axes) present.push_back((*shape)[axis]);
  Shape sizes = new_sizes(context, present);
  if (sizes.size() != present.size()) sizes = Shape(present.size());
  for (size_t index = 0; index < sizes.size(); ++index) {
    (*shape)[(*axes)[index]] = sizes[index];
  }
  context.set(0, context.dtype(0), shape);
}

void resize(Context& context) {
  // Once libonnx knows the input's rank, it rejects a list of sizes whose length it does not know.
  const Value* scales = context.node.input(2);
  const bool takes_sizes = context.rank(3) == 1 && (!scales || (scales->constant && scales->constant->count() == 0));
  const Ints axes = context.node.ints_or("axes", {});
  if (takes_sizes && context.shape(0))
    context.require_equal(context.dim(3, 0), axes.empty() ? context.rank(0) : std::ssize(axes));
  set_sizes_on_axes(context, resized);
}

void center_crop_pad(Context& context) {
  set_sizes_on_axes(context,
                    [](const Context& crop, const Shape&) { return dims_in(crop.node.input(1)).value_or(Shape()); });
}

Dim block_size(const Context& context) {
  const int64_t size = context.node.int_or("blocksize", 0);
  return size > 0 ? size : Dim();
}

void depth_to_space(Context& context) {
  const Shape x = shape_of_rank(context, 0, 4);
  const Dim block = block_size(context);
  context.set(0, context.dtype(0),
              Shape{x[0], require_multiple(context, x[1], block * block), x[2] * block, x[3] * block});
}

void space_to_depth(Context& context) {
  const Shape x = shape_of_rank(context, 0, 4);
  const Dim block = block_size(context);
  const Dim height = require_multiple(context, x[2], block);
  context.set(0, context.dtype(0), Shape{x[0], x[1] * block * block, height, require_multiple(context, x[3], block)});
}

void grid_sample(Context& context) {
  require_rank_at_least(context, 0, 3);
  require_rank_at_least(context, 1, 3);
  const int64_t rank = std::max(context.rank(0), context.rank(1));
  if (rank < 0) return context.set(0, context.dtype(0), std::nullopt);
  const Shape image = shape_of_rank(context, 0, rank);
  const Shape grid = shape_of_rank(context, 1, rank);
  Shape shape{context.require_equal(image[0], grid[0]), image[1]};
  shape.insert(shape.end(), grid.begin() + 1, grid.end() - 1);
  context.set(0, context.dtype(0), shape);
}

void affine_grid(Context& context) {
  std::optional<Shape> shape = dims_in(context.node.input(1));
  if (!shape || shape->size() < 4) return context.set(0, context.dtype(0), std::nullopt);
  shape->erase(shape->begin() + 1);
  shape->emplace_back(std::ssize(*shape) - 1);
  context.set(0, context.dtype(0), shape);
}

void roi_align(Context& context) {
  const Node& node = context.node;
  context.set(0, context.dtype(0),
              Shape{shape_of_rank(context, 1, 2)[0], shape_of_rank(context, 0, 4)[1], node.int_or("output_height", 1),
                    node.int_or("output_width", 1)});
}

void col2im(Context& context) {
  const Shape columns = shape_of_rank(context, 0, 3);
  std::optional<Shape> shape = dims_in(context.node.input(1));
  const auto block = dims_in(context.node.input(2));
  if (shape) shape->insert(shape->begin(), {columns[0], block ? floor_div(columns[1], product(*block)) : Dim()});
  context.set(0, context.dtype(0), shape);
}

}  // namespace

Rules image_rules() {
  return {
      {"AffineGrid", affine_grid}, {"CenterCropPad", center_crop_pad},
      {"Col2Im", col2im},          {"DepthToSpace", depth_to_space},
      {"GridSample", grid_sample}, {"Resize", resize},
      {"RoiAlign", roi_align},     {"SpaceToDepth", space_to_depth},
      {"Upsample", resize},        {"GridSample", grid_sample, kMicrosoftDomain},
  };
}

}  // namespace onnxslim
