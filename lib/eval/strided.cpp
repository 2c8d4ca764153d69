#include <array>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <list>
#include <mutex>
#include <utility>

#include "lib/eval/arrays.h"

namespace onnxslim {
namespace {

constexpr int64_t kTileBytes = 256 << 10;
constexpr int64_t kBlockBytes = 16 << 20;
constexpr int64_t kCacheBytes = 3 * kBlockBytes;
constexpr int64_t kSampleCount = 256;

struct Axis {
  int64_t size = 0;
  int64_t from = 0;  // The stride in the source.
  int64_t to = 0;    // The stride in the result.
};

template <size_t Width>
void copy_row(const std::byte* from, std::byte* to, const Axis& axis) {
  const auto [size, from_stride, to_stride] = axis;
  if (from_stride == 1 && to_stride == 1) {
    std::memcpy(to, from, size * Width);
  } else if (from_stride == 0 && to_stride == 1) {
    std::array<std::byte, Width> element{};
    std::memcpy(element.data(), from, Width);
    for (int64_t index = 0; index < size; ++index) std::memcpy(to + (index * Width), element.data(), Width);
  } else {
    for (int64_t index = 0; index < size; ++index) {
      std::memcpy(to + (index * to_stride * Width), from + (index * from_stride * int64_t{Width}), Width);
    }
  }
}

void copy_axes(const std::byte* from, std::byte* to, std::span<const Axis> axes, int64_t width) {
  const Axis& axis = axes.front();
  if (axes.size() > 1) {
    for (int64_t index = 0; index < axis.size; ++index) {
      copy_axes(from + (index * axis.from * width), to + (index * axis.to * width), axes.subspan(1), width);
    }
    return;
  }
  constexpr std::array kByWidth{copy_row<1>, copy_row<2>, copy_row<4>, copy_row<8>, copy_row<16>};
  kByWidth.at(std::countr_zero(static_cast<uint64_t>(width)))(from, to, axis);
}

/// Halves the box along its widest stride until the part of the source that it spans is small and dense.
void copy_box(const Tensor& source, int64_t offset, std::vector<Axis>& axes, std::byte* into) {
  const int64_t width = width_of(source.dtype);
  int64_t lowest = offset;
  int64_t extent = 1;
  Axis* widest = nullptr;
  for (Axis& axis : axes) {
    lowest += std::min<int64_t>(axis.from, 0) * (axis.size - 1);
    extent += std::abs(axis.from) * (axis.size - 1);
    if (axis.size > 1 && (!widest || std::abs(axis.from) > std::abs(widest->from))) widest = &axis;
  }
  const bool one_row = std::all_of(axes.begin(), axes.end() - 1, [](const Axis& axis) { return axis.size == 1; });
  if (!widest || (one_row && widest->from == 1)) {
    read_elements(source, offset, extent, into);
    return;
  }
  const int64_t gap = (std::abs(widest->from) * widest->size) - extent;
  if (extent * width <= kTileBytes && gap * width <= kReadCost) {
    const auto tile = read_buffer<std::byte>(source, lowest, extent);
    copy_axes(tile.get() + ((offset - lowest) * width), into, axes, width);
    return;
  }
  const int64_t size = widest->size;
  const int64_t half = size / 2;
  widest->size = half;
  copy_box(source, offset, axes, into);
  widest->size = size - half;
  copy_box(source, offset + (half * widest->from), axes, into + (half * widest->to * width));
  widest->size = size;
}

/// A stretch of a transposed tensor. Any stretch takes a pass over the whole source, so long ones are made and kept.
struct Block {
  uint64_t owner = 0;
  int64_t first = 0;
  int64_t bytes = 0;
  std::shared_ptr<std::byte[]> data;  // NOLINT(*-c-arrays)
};

class BlockCache {
 public:
  /// Takes the block out, so that a reader who has finished with it frees it. Its data is null if it was not here.
  Block take(uint64_t owner, int64_t first) {
    const std::scoped_lock lock(mutex_);
    const auto found =
        std::ranges::find_if(blocks_, [&](const Block& block) { return block.owner == owner && block.first == first; });
    if (found == blocks_.end()) return {.owner = owner, .first = first};
    Block block = *found;
    bytes_ -= block.bytes;
    blocks_.erase(found);
    return block;
  }

  void keep(Block block) {
    const std::scoped_lock lock(mutex_);
    bytes_ += block.bytes;
    blocks_.push_front(std::move(block));
    for (; bytes_ > kCacheBytes; blocks_.pop_back()) bytes_ -= blocks_.back().bytes;
  }

 private:
  std::mutex mutex_;
  std::list<Block> blocks_;
  int64_t bytes_ = 0;
};

BlockCache block_cache;
std::atomic<uint64_t> next_owner;

/// Where each element of a tensor lies in a source.
struct Layout {
  TensorPtr source;
  Ints dims;
  Ints strides;
  int64_t offset = 0;
};

class StridedRecipe final : public Recipe {
 public:
  explicit StridedRecipe(Layout layout) : Recipe(layout.source->dtype, {layout.source}), layout_(std::move(layout)) {
    const Ints result_strides = strides_of(layout_.dims);
    for (size_t index = 0; index < layout_.dims.size(); ++index) {
      Axis axis{layout_.dims[index], layout_.strides[index], result_strides[index]};
      if (axis.size == 1) continue;
      if (!axes_.empty() && axes_.back().from == axis.from * axis.size) {
        axis.size *= axes_.back().size;
        axes_.pop_back();
      }
      axes_.push_back(axis);
    }
    if (axes_.empty()) axes_.push_back({1, 1, 1});
    int64_t narrowest = INT64_MAX;
    for (const Axis& axis : axes_) {
      if (axis.from == 0) continue;
      scattered_ = scattered_ || (std::abs(axis.from) > narrowest && layout_.source->byte_size() > kTileBytes);
      narrowest = std::abs(axis.from);
    }
  }

  const Layout& layout() const { return layout_; }

 protected:
  void compute(int64_t first, int64_t count, std::byte* into) const override {
    const int64_t block_count = kBlockBytes / width();
    const int64_t total = axes_.front().size * axes_.front().to;
    // A few samples are cheaper to fetch singly than a block is to make.
    if (!scattered_ || count == total || (count <= kSampleCount && sampled_.fetch_add(count) < 16 * kSampleCount)) {
      copy_range(first, count, into);
      return;
    }
    for (const int64_t end = first + count; first < end;) {
      Block block = block_cache.take(owner_, first - (first % block_count));
      const int64_t block_end = std::min(block.first + block_count, total);
      if (!block.data) {
        block.bytes = (block_end - block.first) * width();
        block.data = std::make_shared_for_overwrite<std::byte[]>(block.bytes);  // NOLINT(*-c-arrays)
        copy_range(block.first, block_end - block.first, block.data.get());
        sampled_ = 0;
      }
      const int64_t taken = std::min(end, block_end) - first;
      into = std::copy_n(block.data.get() + ((first - block.first) * width()), taken * width(), into);
      first += taken;
      if (first < block_end) block_cache.keep(std::move(block));
    }
  }

 private:
  /// Cuts a range of the result into the largest boxes that fit it.
  void copy_range(int64_t first, int64_t count, std::byte* into) const {
    while (count > 0) {
      std::vector<Axis> box = axes_;
      int64_t offset = layout_.offset;
      int64_t covered = 0;
      for (Axis& axis : box) {
        const int64_t index = first / axis.to % axis.size;
        offset += index * axis.from;
        if (covered > 0) continue;
        const bool fits = first % axis.to == 0 && count >= axis.to;
        axis.size = fits ? std::min(axis.size - index, count / axis.to) : 1;
        if (fits) covered = axis.size * axis.to;
      }
      copy_box(*layout_.source, offset, box, into);
      first += covered;
      count -= covered;
      into += covered * width();
    }
  }

  Layout layout_;
  std::vector<Axis> axes_;  // Those of the layout, merged where they run on.
  bool scattered_ = false;  // Reading in order jumps back and forth in a large source.
  uint64_t owner_ = ++next_owner;
  mutable std::atomic<int64_t> sampled_ = 0;
};

/// Looks through an earlier strided recipe, so that a chain of them stays one.
Layout layout_of(const TensorPtr& tensor) {
  const auto* strided = dynamic_cast<const StridedRecipe*>(tensor->storage.get());
  if (strided && strided->layout().dims == tensor->dims) return strided->layout();
  return {tensor, tensor->dims, strides_of(tensor->dims)};
}

TensorPtr laid_out(const Layout& layout) {
  if (count_of(layout.dims) == 0) return tensor_from_bytes(layout.source->dtype, layout.dims, {});
  const Ints dense = strides_of(layout.dims);
  bool in_order = count_of(layout.dims) == layout.source->count();
  for (size_t axis = 0; axis < dense.size(); ++axis) {
    in_order = in_order && (layout.dims[axis] == 1 || layout.strides[axis] == dense[axis]);
  }
  if (in_order) return reshaped(*layout.source, layout.dims);
  return tensor_from_storage(layout.source->dtype, layout.dims, std::make_shared<StridedRecipe>(layout));
}

}  // namespace

TensorPtr broadcast_to(const TensorPtr& tensor, const Ints& dims) {
  if (tensor->dims == dims) return tensor;
  require(tensor->dims.size() <= dims.size());
  Layout layout = layout_of(tensor);
  const size_t added = dims.size() - layout.dims.size();
  layout.strides.insert(layout.strides.begin(), added, 0);
  for (size_t axis = added; axis < dims.size(); ++axis) {
    const int64_t size = layout.dims[axis - added];
    require(size == 1 || size == dims[axis]);
    if (size == 1) layout.strides[axis] = 0;
  }
  layout.dims = dims;
  return laid_out(layout);
}

TensorPtr transposed(const TensorPtr& tensor, const Ints& perm) {
  const Layout before = layout_of(tensor);
  Layout after = before;
  require(perm.size() == before.dims.size());
  for (size_t axis = 0; axis < perm.size(); ++axis) {
    after.dims[axis] = before.dims[perm[axis]];
    after.strides[axis] = before.strides[perm[axis]];
  }
  return laid_out(after);
}

TensorPtr sliced(const TensorPtr& tensor, int64_t axis, int64_t first, int64_t count, int64_t step) {
  Layout layout = layout_of(tensor);
  const int64_t size = std::exchange(layout.dims[axis], count);
  if (count > 0) {
    if (count == 1) step = 1;
    const int64_t last = first + ((count - 1) * step);
    require(std::min(first, last) >= 0 && std::max(first, last) < size);
    layout.offset += first * layout.strides[axis];
    layout.strides[axis] *= step;
  }
  return laid_out(layout);
}

}  // namespace onnxslim
