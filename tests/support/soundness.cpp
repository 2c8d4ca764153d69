#include "tests/support/soundness.h"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "lib/dim/dim_table.h"
#include "lib/error.h"
#include "lib/io/model_file.h"
#include "tests/support/exposure.h"
#include "tests/support/text_case.h"

namespace onnxslim::test {
namespace {

struct Mismatch : std::runtime_error {
  using std::runtime_error::runtime_error;
};

using Bindings = std::unordered_map<const Atom*, int64_t>;

/// Calls `visit` on the type, and on what it says of each part of a container.
void for_each_part(const Type& type, const RuntimeValue& actual,
                   const std::function<void(const Type&, const RuntimeValue&)>& visit) {
  visit(type, actual);
  if (type.kind == TypeKind::Optional && type.element && actual.kind != TypeKind::Optional) {
    for_each_part(*type.element, actual, visit);
  }
  if (type.kind != TypeKind::Sequence || actual.kind != TypeKind::Sequence) return;
  for (size_t index = 0; index < actual.items.size(); ++index) {
    if (type.element) for_each_part(*type.element, actual.items[index], visit);
    if (type.items && index < type.items->size()) for_each_part((*type.items)[index], actual.items[index], visit);
  }
}

bool has_elements(const Tensor& tensor) { return tensor.storage && is_numeric(tensor.dtype); }

/// Calls `visit` on each expression in the type with the number that it stands for.
void for_each_claim(const Type& type, const RuntimeValue& actual, const std::function<void(Dim, int64_t)>& visit) {
  if (type.kind == TypeKind::Optional) return visit(type.length, actual.kind == TypeKind::Optional ? 0 : 1);
  if (type.kind == TypeKind::Sequence) return visit(type.length, std::ssize(actual.items));
  if (!type.shape || !actual.tensor || type.shape->size() != actual.tensor->dims.size()) return;
  const Tensor& tensor = *actual.tensor;
  for (size_t axis = 0; axis < tensor.dims.size(); ++axis) visit((*type.shape)[axis], tensor.dims[axis]);
  if (!type.contents || !has_elements(tensor) || is_float(tensor.dtype)) return;
  const Ints numbers = tensor.to_ints();
  for (size_t index = 0; index < std::min(numbers.size(), type.contents->size()); ++index) {
    visit((*type.contents)[index], numbers[index]);
  }
}

/// Checks one run of one graph, whose facts are in force.
class RunChecker {
 public:
  explicit RunChecker(Bindings outer) : bindings_(std::move(outer)) {}

  Bindings check(const GraphRun& run) {
    if (run.graph->always_fails && run.graph->owner) throw Mismatch("a subgraph that can only fail ran");
    for (const auto& [value, actual] : run.observations) {
      for_each_part(value->type, actual, [&](const Type& type, const RuntimeValue& part) { bind(type, part); });
    }
    for (const auto& [value, actual] : run.observations) {
      try {
        if (value->producer && value->producer->contradictory) throw Mismatch("its node is said to fail");
        for_each_part(value->type, actual, [&](const Type& type, const RuntimeValue& part) { compare(type, part); });
      } catch (const Mismatch& mismatch) {
        throw Mismatch(fmt::format("'{}' of {} is inferred as {} and is {}: {}", value->name,
                                   value->producer ? value->producer->describe() : "the inputs", to_string(value->type),
                                   actual.tensor ? to_string(to_shape(actual.tensor->dims)) : "no tensor",
                                   mismatch.what()));
      }
    }
    return bindings_;
  }

 private:
  void bind(const Type& type, const RuntimeValue& actual) {
    for_each_claim(type, actual, [&](Dim dim, int64_t number) {
      const Atom* atom = as_atom(dim);
      if (atom && atom->is_symbol()) bindings_.try_emplace(atom, number);
      if (atom && atom->kind == AtomKind::Either && std::ranges::contains(values_of(atom->operands), Dim(number))) {
        bindings_.try_emplace(atom, number);
      }
    });
  }

  Shape values_of(Shape dims) const {
    for (Dim& dim : dims) dim = value_of(dim);
    return dims;
  }

  /// Unknown where a symbol was not seen, or the arithmetic overflows.
  Dim value_of(Dim dim) const {
    return map_atoms(dim, [&](const Atom& atom) {
      if (const auto bound = bindings_.find(&atom); bound != bindings_.end()) return Dim(bound->second);
      return atom.is_symbol() ? Dim() : apply(atom.kind, values_of(atom.operands));
    });
  }

  void compare(Dim dim, int64_t number) const {
    const Dim value = value_of(dim);
    if (value.known() && value != number) {
      throw Mismatch(fmt::format("{} gives {}, not {}", to_string(dim), to_string(value), number));
    }
    const Atom* atom = as_atom(dim);
    if (atom && atom->kind == AtomKind::Either && !value.known() && constants_of(values_of(atom->operands))) {
      throw Mismatch(fmt::format("{} is not {}", to_string(dim), number));
    }
    if (number < dim.range().low || number > dim.range().high) {
      throw Mismatch(fmt::format("the facts do not allow {} to be {}", to_string(dim), number));
    }
  }

  void compare(const Type& type, const RuntimeValue& actual) const {
    if (type.kind == TypeKind::Unknown) return;
    if (type.kind != TypeKind::Optional && type.kind != actual.kind) throw Mismatch("it is of another kind");
    const Tensor* tensor = type.kind == TypeKind::Map ? actual.items[0].tensor.get() : actual.tensor.get();
    if (tensor && type.dtype != DType::Undefined && type.dtype != tensor->dtype) {
      throw Mismatch(fmt::format("it holds {}", name_of(tensor->dtype)));
    }
    if (type.shape && type.shape->size() != tensor->dims.size()) throw Mismatch("it has another rank");
    for_each_claim(type, actual, [&](Dim dim, int64_t number) { compare(dim, number); });
    if (type.kind == TypeKind::Tensor && has_elements(*tensor)) compare_elements(type, *tensor);
  }

  void compare_elements(const Type& type, const Tensor& tensor) const {
    if (!type.contents && !type.low.known() && !type.high.known()) return;
    const auto low = value_of(type.low).constant();
    const auto high = value_of(type.high).constant();
    const std::vector<double> numbers = tensor.to_doubles();
    for (size_t index = 0; index < numbers.size(); ++index) {
      const double number = numbers[index];
      const bool is_whole = number == std::floor(number) && (number != 0 || !std::signbit(number));
      if ((low && (!is_whole || number < *low)) || (high && (!is_whole || number > *high))) {
        throw Mismatch(fmt::format("{} is not in [{}, {}]", number, to_string(type.low), to_string(type.high)));
      }
      const Dim numerator = type.contents && is_float(tensor.dtype) ? value_of(type.contents->at(index)) : Dim();
      if (!numerator.known()) continue;
      const double exact = static_cast<double>(numerator.offset()) / type.denominator;
      const double rounded = tensor.dtype == DType::Float ? static_cast<float>(exact) : exact;
      if (rounded != number || std::signbit(rounded) != std::signbit(number)) {
        throw Mismatch(fmt::format("element {} is {}, not {}", index, number, rounded));
      }
    }
  }

  Bindings bindings_;
};

/// Checks the first run and those of its subgraphs, which follow it, and takes them off the list.
void check_runs(DimTable& dims, std::span<const GraphRun>& runs, const Bindings& outer) {
  const GraphRun& run = runs.front();
  runs = runs.subspan(1);
  const DimTable::Scope scope(dims, run.graph->id);
  const Bindings bindings = RunChecker(outer).check(run);
  while (!runs.empty() && runs.front().graph->parent() == run.graph) check_runs(dims, runs, bindings);
}

std::string describe(const Feed& feed) {
  std::string text;
  for (const auto& [name, value] : feed) {
    if (!value.tensor) continue;
    text += fmt::format(" {}{}", name, to_string(to_shape(value.tensor->dims)));
    const bool is_small = is_integer(value.tensor->dtype) && value.tensor->count() <= 8;
    if (is_small) text += "=" + to_string(to_shape(value.tensor->to_ints()));
  }
  return text;
}

/// A line for each feed: "+" if it agrees, "-" and the runtime's objection, or "!" and the mismatch.
std::string run_and_compare(Model& model, const Exposure& exposure, const RuntimeSession& session,
                            std::span<const Feed> feeds) {
  std::string lines;
  for (const Feed& feed : feeds) {
    try {
      const std::vector<GraphRun> runs = exposure.read(feed, session.run(feed));
      std::span<const GraphRun> unchecked = runs;
      check_runs(model.dims(), unchecked, {});
      lines += "+\n";
    } catch (const Mismatch& mismatch) {
      lines += fmt::format("!on{}: {}\n", describe(feed), mismatch.what());
    } catch (const Error& error) {
      lines += fmt::format("-{}\n", error.what());
    }
  }
  return lines;
}

bool is_determined(Dim dim) {
  return dim.known() &&
         !any_atom(dim, [](const Atom& atom) { return atom.is_symbol() && atom.kind != AtomKind::InputDim; });
}

}  // namespace

Soundness check_soundness(Model& model, const std::vector<Feed>& feeds, unsigned cpu_seconds) {
  const Exposure exposure(model);
  const std::string exposed = serialize_model(model);
  const auto run_apart = [&](std::span<const Feed> some) {
    return run_isolated([&] {
      const rlimit limit{.rlim_cur = cpu_seconds, .rlim_max = cpu_seconds};
      setrlimit(RLIMIT_CPU, &limit);
      try {
        return run_and_compare(model, exposure, RuntimeSession::from_bytes(exposed), some);
      } catch (const Error& error) {
        return fmt::format("-{}\n", error.what());
      }
    });
  };
  open_runtime();
  std::string lines;
  try {
    lines = run_apart(feeds);
  } catch (const Error&) {  // A kernel crashed or hung on one of them.
    for (const Feed& feed : feeds) {
      try {
        lines += run_apart({&feed, 1});
      } catch (const Error& error) {
        lines += fmt::format("-{}\n", error.what());
      }
    }
  }
  Soundness result;
  for (const std::string& line : split(lines, '\n')) {
    if (line[0] == '-') result.rejection = line.substr(1);
    if (line[0] == '!' && result.mismatch.empty()) result.mismatch = line.substr(1);
    if (line[0] != '-') ++result.runs;
  }
  return result;
}

Coverage coverage_of(Model& model) {
  Coverage coverage;
  for_each_graph(model.graph(), [&](Graph& graph) {
    for (const Node* node : graph.sorted_nodes()) {
      for (const Value* value : node->outputs) {
        if (!value) continue;
        const Type& type = value->type.element ? *value->type.element : value->type;
        const bool determined = type.shape && std::ranges::all_of(*type.shape, is_determined);
        ++coverage.values;
        coverage.typed += type.dtype != DType::Undefined ? 1 : 0;
        coverage.determined += determined ? 1 : 0;
        if (determined || !coverage.first_gap.empty()) continue;
        coverage.first_gap = fmt::format("'{}' of {} is {}", value->name, node->describe(), to_string(value->type));
      }
    }
  });
  return coverage;
}

}  // namespace onnxslim::test
