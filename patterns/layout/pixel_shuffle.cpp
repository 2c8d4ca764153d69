// DepthToSpace and SpaceToDepth, from their definitions.
#include <algorithm>

#include "patterns/layout/chain.h"

namespace onnxslim {
namespace {

// Whether the chain reorders elements as the Transpose of these factors does.
bool reorders_like(const Reordering& reordering, const Shape& factors, const Ints& perm) {
  Reordering wanted;
  return std::ranges::all_of(factors, &Dim::known) && wanted.transpose(factors, perm) && wanted == reordering;
}

struct Shuffle {
  Value* x = nullptr;
  Reordering reordering;
  int64_t block = 0;  // How much each side of the picture grows, or shrinks.
};

std::optional<Shuffle> match_shuffle(const Node& root, bool grows) {
  const Node* transpose = root.output()->rank() == 4 ? layout_maker(root.input(0)) : nullptr;
  const Node* first = transpose && transpose->op == Op::Transpose ? layout_maker(transpose->input(0)) : nullptr;
  if (!first || !is_view(*first) || first->input(0)->rank() != 4) return std::nullopt;
  Value* x = first->input(0);
  const Shape& deep = *(grows ? x : root.output())->shape();
  const Shape& wide = *(grows ? root.output() : x)->shape();
  const Dim block = exact_div(wide[2], deep[2]);
  const auto reordering = reordering_of({transpose});
  if (!reordering || !block.is_constant() || block.offset() < 2) return std::nullopt;
  if (wide[0] != deep[0] || wide[1] * block * block != deep[1] || wide[3] != deep[3] * block) return std::nullopt;
  if (x->dtype() != DType::Float && x->dtype() != DType::Double && x->dtype() != DType::Float16) return std::nullopt;
  return Shuffle{.x = x, .reordering = *reordering, .block = block.offset()};
}

// Reshape(T(Reshape(x))) = DepthToSpace(x), in either mode
Verdict fuse_depth_to_space(Node& root, Patch& patch) {
  const std::optional<Shuffle> shuffle = match_shuffle(root, true);
  if (!shuffle) return refuse("it does not end a move of channels into blocks of pixels");
  const Shape& in = *shuffle->x->shape();
  const Dim depth = (*root.output()->shape())[1];
  const int64_t block = shuffle->block;
  Attributes attributes{{"blocksize", block}};
  if (!reorders_like(shuffle->reordering, {in[0], block, block, depth, in[2], in[3]}, {0, 3, 4, 1, 5, 2})) {
    if (patch.opset() < 11 ||
        !reorders_like(shuffle->reordering, {in[0], depth, block, block, in[2], in[3]}, {0, 1, 4, 2, 5, 3})) {
      return refuse("no mode of DepthToSpace in this opset orders channels so");
    }
    set_attribute(attributes, "mode", std::string("CRD"));
  }
  return patch.replace_root(patch.add(Op::DepthToSpace, {shuffle->x}, attributes));
}

// Reshape(T(Reshape(x))) = SpaceToDepth(x)
Verdict fuse_space_to_depth(Node& root, Patch& patch) {
  const std::optional<Shuffle> shuffle = match_shuffle(root, false);
  if (!shuffle) return refuse("it does not end a move of blocks of pixels into channels");
  const Shape& out = *root.output()->shape();
  const int64_t block = shuffle->block;
  if (!reorders_like(shuffle->reordering, {out[0], (*shuffle->x->shape())[1], out[2], block, out[3], block},
                     {0, 3, 5, 1, 2, 4})) {
    return refuse("SpaceToDepth orders channels otherwise");
  }
  return patch.replace_root(patch.add(Op::SpaceToDepth, {shuffle->x}, {{"blocksize", block}}));
}

}  // namespace

Patterns pixel_shuffle_patterns() {
  return {
      {"FuseDepthToSpace",
       {Op::Reshape},
       fuse_depth_to_space,
       "Reshape(T(Reshape(x))) = DepthToSpace(x)",
       Gate::Always,
       Op::DepthToSpace},
      {"FuseSpaceToDepth",
       {Op::Reshape},
       fuse_space_to_depth,
       "Reshape(T(Reshape(x))) = SpaceToDepth(x)",
       Gate::Always,
       Op::SpaceToDepth},
  };
}

}  // namespace onnxslim
