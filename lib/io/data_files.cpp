#include "lib/io/data_files.h"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <filesystem>

#include "lib/io/atomic_file.h"
#include "lib/io/diagnosis.h"
#include "lib/io/wire.h"

namespace onnxslim::io {
namespace {

namespace fs = std::filesystem;

bool is_within(const fs::path& file, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, file).in1 == folder.end();
}

/// Some exporters write a file for each weight, which is more than the usual soft limit of 1,024.
void allow_many_open_files() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

std::shared_ptr<const SourceFile> DataFiles::open(const std::string& location) const {
  const fs::path relative = location;
  if (location.empty() || location.contains('\0')) throw Error("its external data has no valid location");
  if (relative.is_absolute() || std::ranges::contains(relative, "..")) {
    throw Error(fmt::format("its external data '{}' must be a relative path without '..'", location));
  }
  const fs::path path = fs::path(model_path_).parent_path() / relative;
  std::error_code failure;
  const fs::path target = fs::canonical(path, failure);
  if (failure) throw Error(fmt::format("cannot read its external data '{}': {}", path.string(), failure.message()));
  // In a Hugging Face cache the model and its data are both links into one other folder.
  if (!is_within(target, fs::canonical(folder_of(model_path_), failure)) &&
      !is_within(target, fs::canonical(model_path_, failure).parent_path())) {
    throw Error(fmt::format("its external data '{}' is a link that leads out of the model's folder", location));
  }
  if (!fs::is_regular_file(target, failure)) {
    throw Error(fmt::format("its external data '{}' is not a regular file", location));
  }
  if (files_.size() == 64) allow_many_open_files();
  auto file = std::make_shared<const SourceFile>(path);
  refuse_placeholder(*file);
  return file;
}

StoragePtr DataFiles::storage(const ExternalData& where) {
  auto found = files_.find(where.location);
  if (found == files_.end()) found = files_.emplace(where.location, open(where.location)).first;
  const SourceFile& file = *found->second;
  if (where.offset > file.size() || where.size > file.size() - where.offset) {
    throw Error(fmt::format("its external data '{}' is cut off: it has {} bytes, and {} are needed from byte {}",
                            file.path(), file.size(), where.size, where.offset));
  }
  auto range = std::make_shared<FileRange>(found->second, where.offset);
  if (where.size >= wire::kLazyBytes) return range;
  return std::make_shared<Bytes>(read_all(*range, where.size));
}

void DataFiles::record_in(Model& model) const {
  for (const auto& [location, file] : files_) {
    model.source_files.push_back(file->path());
    model.original_size += file->size();
    model.has_external_data = true;
  }
}

}  // namespace onnxslim::io
