#include "lib/io/contents.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <span>

#include "lib/io/source_file.h"

namespace onnxslim::io {
namespace {

constexpr uint64_t kBlockBytes = 256 << 10;
/// What a thread takes at a time.
constexpr uint64_t kStretchBytes = 4 << 20;
/// One file is written by one thread at a time, so more only help to read and compute.
constexpr int kMaxThreads = 4;

/// Writes whole, aligned blocks that fit the processor's cache. The kernel then takes large pages for them, which
/// beats copy_file_range by half, since weights move to offsets that are not aligned with their old ones.
class BlockWriter {
 public:
  explicit BlockWriter(AtomicFile& file) : file_(file) {}

  void write(std::span<const Piece> pieces) {
    start_ = end_ = pieces.front().offset;
    for (const Piece& piece : pieces) {
      fill(piece.offset - end_, [](uint64_t, std::span<std::byte> into) { std::ranges::fill(into, std::byte{}); });
      append(std::as_bytes(std::span(piece.bytes)));
      if (piece.weight) append(*piece.weight->storage, piece.weight->byte_size());
    }
    flush();
  }

 private:
  template <typename Read>
  void fill(uint64_t size, Read read) {
    for (uint64_t done = 0; done < size;) {
      const uint64_t count = std::min(size - done, kBlockBytes - (end_ % kBlockBytes));
      read(done, std::span(block_).subspan(end_ - start_, count));
      done += count;
      end_ += count;
      if (end_ % kBlockBytes == 0) flush();
    }
  }

  void append(std::span<const std::byte> bytes) {
    fill(bytes.size(),
         [&](uint64_t done, std::span<std::byte> into) { std::copy_n(&bytes[done], into.size(), into.data()); });
  }

  void append(const Storage& storage, uint64_t size) {
    if (const auto* range = dynamic_cast<const FileRange*>(&storage)) {
      return fill(size, [&](uint64_t done, std::span<std::byte> into) { range->read(done, into); });
    }
    // A recipe computes whole elements into aligned memory, and a block may begin or end within one.
    computed_.resize(kBlockBytes);
    for (uint64_t done = 0; done < size; done += kBlockBytes) {
      const auto chunk = std::span(computed_).first(std::min(kBlockBytes, size - done));
      storage.read(done, chunk);
      append(chunk);
    }
  }

  void flush() {
    file_.write(start_, {reinterpret_cast<const char*>(block_.data()), end_ - start_});
    start_ = end_;
  }

  AtomicFile& file_;
  std::vector<std::byte> block_ = std::vector<std::byte>(kBlockBytes);
  std::vector<std::byte> computed_;
  uint64_t start_ = 0;  // The offsets in the file of what `block_` holds.
  uint64_t end_ = 0;
};

std::vector<std::span<const Piece>> stretches_of(std::span<const Piece> pieces) {
  std::vector<std::span<const Piece>> stretches;
  while (!pieces.empty()) {
    const auto next = std::ranges::lower_bound(pieces, pieces.front().offset + kStretchBytes, {}, &Piece::offset);
    stretches.emplace_back(pieces.begin(), next);
    pieces = {next, pieces.end()};
  }
  return stretches;
}

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : kMaxThreads;
}

}  // namespace

Contents contents_of(const wire::Encoder& message) {
  Contents contents;
  size_t done = 0;
  for (const wire::Gap& gap : message.gaps()) {
    contents.push_back({size_of(contents), message.bytes().substr(done, gap.position - done), gap.tensor});
    done = gap.position;
  }
  contents.push_back({size_of(contents), message.bytes().substr(done)});
  return contents;
}

uint64_t size_of(const Contents& contents) {
  if (contents.empty()) return 0;
  const Piece& last = contents.back();
  return last.offset + last.bytes.size() + (last.weight ? last.weight->byte_size() : 0);
}

void write_contents(const Contents& contents, AtomicFile& file) {
  file.reserve(size_of(contents));
  const auto stretches = stretches_of(contents);
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    BlockWriter writer(file);
    try {
      for (size_t index = next++; index < stretches.size(); index = next++) writer.write(stretches[index]);
    } catch (...) {
      next = stretches.size();
      throw;
    }
  };
  const int64_t threads =
      file.is_stream() ? 1 : std::min<int64_t>({kMaxThreads, usable_cores(), std::ssize(stretches)});
  std::vector<std::future<void>> helpers;
  while (std::ssize(helpers) + 1 < threads) helpers.push_back(std::async(work));
  work();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace onnxslim::io
