#pragma once

#include <array>

#include "lib/ir/op.h"

namespace onnxslim {

/// `op(x) = outer(ReduceSum(inner(x)))`, for fusing and for expanding. Identity stands for no step, Mul for `x * x`.
struct ReductionDefinition {
  Op op;
  Op inner;
  Op outer;
};

inline constexpr auto kReductionDefinitions = std::to_array<ReductionDefinition>({
    {Op::ReduceSumSquare, Op::Mul, Op::Identity},
    {Op::ReduceL1, Op::Abs, Op::Identity},
    {Op::ReduceL2, Op::Mul, Op::Sqrt},
    {Op::ReduceLogSum, Op::Identity, Op::Log},
    {Op::ReduceLogSumExp, Op::Exp, Op::Log},
});

}  // namespace onnxslim
