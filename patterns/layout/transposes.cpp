// A Transpose and its direct neighbours.
#include <algorithm>

#include "lib/ops/permutation.h"
#include "patterns/layout/chain.h"

namespace onnxslim {
namespace {

// T(T(x, p), q) = T(x, r) with r[i] = p[q[i]]
Verdict transpose_transpose(Node& root, Patch& patch) {
  const auto inner = as_transposed(root.input(0));
  const auto outer = transpose_perm(root);
  if (!inner || !outer) return refuse("its input is not a Transpose of known rank");
  return patch.replace_root(patch.transpose(inner->x, composed(inner->perm, *outer)));
}

// A Reshape that only merges axes can come after both Transposes, and one that only splits them before.
Verdict transpose_reshape_transpose(Node& root, Patch& patch) {
  const Node* view = layout_maker(root.input(0));
  const Node* first = view && is_view(*view) ? layout_maker(view->input(0)) : nullptr;
  if (!first || first->op != Op::Transpose) return refuse("its input is not a reshaped Transpose");
  return respell({first, view, &root}, patch);
}

// Gather(T(x, p), i, a) = T(Gather(x, i, p[a]), p without a) for a scalar i
Verdict transpose_gather(Node& root, Patch& patch) {
  const auto inner = as_transposed(root.input(0));
  const auto axis = axis_of(root, 0);
  if (!inner || !axis) return refuse("its input is not a Transpose of known rank");
  if (root.input(1)->rank() != 0) return refuse("its index is not a scalar");
  Value* picked = patch.gather(inner->x, root.input(1), inner->perm[*axis]);
  return patch.replace_root(patch.transpose(picked, without_axes(inner->perm, {*axis})));
}

// T(Unsqueeze(x, A), p) = Unsqueeze(T(x, p without A'), A') with A' = {i : p[i] in A}
Verdict swap_unsqueeze_transpose(Node& root, Patch& patch) {
  const Node* unsqueeze = made_by(root.input(0), Op::Unsqueeze);
  const auto added = unsqueeze ? unsqueeze_axes(*unsqueeze) : std::nullopt;
  const auto perm = transpose_perm(root);
  if (!added || !perm) return refuse("its input is not an Unsqueeze of known axes");
  Ints moved = permuted(inverse(*perm), *added);
  std::ranges::sort(moved);
  return patch.replace_root(patch.unsqueeze(patch.transpose(unsqueeze->input(0), without_axes(*perm, moved)), moved));
}

// A Transpose that moves only axes of size 1 is a view.
Verdict transpose_equal_reshape(Node& root, Patch& patch) {
  const auto perm = transpose_perm(root);
  Value* x = root.input(0);
  if (perm && std::ranges::is_sorted(*perm)) return patch.replace_root(x);
  if (!perm || !x->shape() || moves_data(*x->shape(), *perm)) return refuse("it changes the order of elements");
  return patch.replace_root(patch.reshape(x, permuted(*x->shape(), *perm)));
}

// Gemm(T(a), b) = Gemm(a, b, transA), and the same for b and for a MatMul of matrices.
Verdict transpose_into_gemm(Node& root, Patch& patch) {
  Values inputs = root.inputs();
  Attributes attributes = root.attributes;
  for (const size_t side : {0, 1}) {
    const char* flag = side == 0 ? "transA" : "transB";
    if (const auto inner = as_transposed(inputs[side]); inner && inner->perm == Ints{1, 0}) {
      inputs[side] = inner->x;
      set_attribute(attributes, flag, int64_t{root.int_or(flag, 0) == 0});
    }
  }
  if (inputs == root.inputs()) return refuse("neither factor is a transposed matrix");
  const bool is_gemm_like = inputs[0]->rank() == 2 && inputs[1]->rank() == 2 && patch.opset() >= 11 &&
                            (inputs[0]->dtype() == DType::Float || inputs[0]->dtype() == DType::Double);
  if (root.op == Op::MatMul && !is_gemm_like) return refuse("Gemm does not take these factors");
  return patch.replace_root(patch.add(Op::Gemm, inputs, attributes));
}

}  // namespace

Patterns transpose_patterns() {
  return {
      {"TransposeTranspose", {Op::Transpose}, transpose_transpose, "T(T(x, p), q) = T(x, r) with r[i] = p[q[i]]"},
      {"TransposeEqualReshape",
       {Op::Transpose},
       transpose_equal_reshape,
       "T(x, p) = Reshape(x) if p moves only axes of size 1"},
      {"SwapUnsqueezeTranspose",
       {Op::Transpose},
       swap_unsqueeze_transpose,
       "T(Unsqueeze(x, A), p) = Unsqueeze(T(x, p'), A') with A' = {i : p[i] in A}"},
      {"TransposeReshapeTranspose",
       {Op::Transpose},
       transpose_reshape_transpose,
       "T(Reshape(T(x))) = Reshape(T(x)) if the Reshape merges axes, T(Reshape(x)) if it splits them"},
      {"TransposeGather",
       {Op::Gather},
       transpose_gather,
       "Gather(T(x, p), i, a) = T(Gather(x, i, p[a]), p') for a scalar i"},
      {"TransposeIntoGemm", {Op::Gemm, Op::MatMul}, transpose_into_gemm, "T(a) @ b = Gemm(a, b, transA) for matrices"},
  };
}

}  // namespace onnxslim
