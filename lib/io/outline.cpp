#include "lib/io/outline.h"

#include <sys/mman.h>

#include <algorithm>
#include <new>

#include "lib/io/tags.h"

namespace onnxslim::io {
namespace {

constexpr uint64_t kLeastReadAhead = 512;
constexpr uint64_t kMostReadAhead = 256 << 10;

bool is_weight(Message kind, wire::Tag tag) {
  return kind == Message::Tensor &&
         (tag == tag::tensor::kRaw || tag == tag::tensor::kFloats || tag == tag::tensor::kDoubles);
}

}  // namespace

Outline::Outline(const SourceFile& file) : file_(file) {
  const size_t size = file.size();
  void* image = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (image == MAP_FAILED) throw std::bad_alloc();
  image_ = {static_cast<char*>(image), [size](char* start) { munmap(start, size); }};
  madvise(image, size, MADV_NOHUGEPAGE);
  load_message(bytes(), Message::Model, 0);
}

void Outline::load_message(std::string_view message, Message kind, int depth) {
  while (!message.empty()) {
    load(message.substr(0, wire::kMaxHeader));
    const wire::Field field = wire::take_field(message);
    const bool is_large = field.bytes.size() >= wire::kLazyBytes;
    if (const auto nested = is_large ? nested_message(kind, field.tag) : std::nullopt) {
      try {
        load_message(field.bytes, *nested, depth_within(kind, *nested, depth));
      } catch (const wire::Malformed&) {
        throw wire::Malformed();  // What is missing is not the end of the file.
      }
    } else if (!is_large || !is_weight(kind, field.tag)) {
      load(field.whole);
    }
  }
}

// Parts come in order. The longer the stretch without a weight, the further it reads ahead.
void Outline::load(std::string_view part) {
  const uint64_t start = offset_of(part);
  if (start + part.size() <= run_end_) return;
  if (start > run_end_) run_start_ = run_end_ = start;
  const uint64_t ahead = std::clamp(run_end_ - run_start_, kLeastReadAhead, kMostReadAhead);
  const uint64_t end = std::min(file_.size(), start + part.size() + ahead);
  file_.read(run_end_, std::as_writable_bytes(std::span(image_.get() + run_end_, end - run_end_)));
  run_end_ = end;
}

}  // namespace onnxslim::io
