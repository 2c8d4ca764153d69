#include "lib/io/contents.h"

#include <algorithm>
#include <string>

#include "lib/io/input_file.h"

namespace onnxslim {
namespace {

constexpr uint64_t kChunkBytes = 1 << 20;

void write_piece(const Piece& piece, AtomicFile& file, std::string& buffer) {
  file.write(piece.offset, piece.bytes);
  if (!piece.weight) return;
  const uint64_t start = piece.offset + piece.bytes.size();
  const uint64_t size = piece.weight->byte_size();
  uint64_t done = 0;
  if (const auto* range = dynamic_cast<const FileRange*>(piece.weight->storage.get())) {
    done = file.copy(start, range->file().descriptor(), range->start(), size);
    range->file().check_unchanged();
  }
  for (; done < size; done += kChunkBytes) {
    buffer.resize(std::min(kChunkBytes, size - done));
    piece.weight->storage->read(done, std::as_writable_bytes(std::span(buffer)));
    file.write(start + done, buffer);
  }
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
  std::string buffer;
  for (const Piece& piece : contents) write_piece(piece, file, buffer);
}

}  // namespace onnxslim
