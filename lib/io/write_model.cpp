#include <fcntl.h>
#include <sys/file.h>

#include <filesystem>

#include "lib/io/model_file.h"
#include "lib/io/model_image.h"

namespace onnxslim {

using namespace io;

namespace {

namespace fs = std::filesystem;

std::string name_of(const std::string& path) { return fs::path(path).filename(); }

bool is_present(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

/// Whether putting a new file at `target` changes what `source` leads to.
bool replaces(const std::string& target, const std::string& source) {
  std::error_code failure;
  for (const std::string& place : {source, through_links(source)}) {
    if (name_of(place) == name_of(target) && fs::equivalent(folder_of(place), folder_of(target), failure)) return true;
  }
  return false;
}

/// The input changes only if the model is written over it, and no model is written over its own weights.
void spare_input(const Model& model, const std::string& path, const std::string& data_path) {
  const std::vector<std::string>& sources = model.source_files;
  for (size_t index = 0; index < sources.size(); ++index) {
    if (index > 0 && replaces(path, sources[index])) {
      throw Error("cannot write '" + path + "': it holds the weights of the input");
    }
    if (!data_path.empty() && replaces(data_path, sources[index]) && !replaces(path, sources.front())) {
      throw Error("cannot write '" + data_path + "': it is part of the input; choose another name for the output");
    }
  }
}

/// A file that is removed again unless it is kept.
class Provisional {
 public:
  explicit Provisional(std::string path) : path_(std::move(path)) {}
  Provisional(const Provisional&) = delete;
  Provisional& operator=(const Provisional&) = delete;
  ~Provisional() {
    if (!path_.empty()) unlink(path_.c_str());
  }
  void keep() { path_.clear(); }

 private:
  std::string path_;
};

/// Writes a model and its data file so that `path` opens whole at every moment, as the old model or the new.
class PairWriter {
 public:
  PairWriter(const Model& model, const Plan& plan, const ModelImage& image, const std::string& path)
      : model_(model),
        plan_(plan),
        image_(image),
        path_(path),
        data_path_(path + ".data"),
        file_(path),
        folder_(open(folder_of(path).c_str(), O_RDONLY | O_CLOEXEC)) {}

  void write() {
    if (file_.is_stream()) throw Error("cannot write '" + path_ + "': a model with external data needs a regular file");
    AtomicFile data(data_path_);
    if (data.is_stream()) throw Error("cannot write '" + data_path_ + "': it is not a regular file");
    if (!is_present(data_path_)) data.take_permissions(path_);
    write_contents(image_.data, data);
    write_contents(contents_of(image_.message), file_);

    TEMP_FAILURE_RETRY(flock(folder_.get(), LOCK_EX));  // Two runs onto one path take turns from here on.
    if (is_present(path_)) data.sync();
    if (is_present(path_) && is_present(data_path_)) return replace_both(data);
    data.commit();
    Provisional unreferenced(data_path_);
    if (is_present(path_)) sync_names();
    file_.commit();
    unreferenced.keep();
  }

 private:
  // The old model may refer to the old data, so an interim model that refers to another name stands in meanwhile.
  void replace_both(AtomicFile& data) {
    const std::string interim_path = unique_path(path_, ".data");
    AtomicFile interim(path_);
    write_contents(contents_of(ModelImage(model_, plan_, {.external_data = true}, name_of(interim_path)).message),
                   interim);
    file_.sync();
    Provisional unreferenced(interim_path);
    if (!data.link_as(interim_path)) {
      AtomicFile copy(interim_path);
      write_contents(image_.data, copy);
      copy.commit();
    }
    sync_names();
    interim.commit();
    unreferenced.keep();
    try {
      for (AtomicFile* next : {&data, &file_}) {
        sync_names();
        next->commit();
      }
    } catch (const Error& error) {
      throw Error(std::string(error.what()) + "; the new model is complete, with its weights in '" + interim_path +
                  "'");
    }
    sync_names();
    unlink(interim_path.c_str());
  }

  // So that a power cut keeps the steps in order too.
  void sync_names() const { fsync(folder_.get()); }

  const Model& model_;
  const Plan& plan_;
  const ModelImage& image_;
  std::string path_;
  std::string data_path_;
  AtomicFile file_;
  Descriptor folder_;
};

}  // namespace

uint64_t write_model(Model& model, const std::string& path, const WriteOptions& options) {
  const Plan plan(model);
  const ModelImage image(model, plan, options, name_of(path) + ".data");
  if (image.data.empty()) {
    const std::string target = through_links(path);
    spare_input(model, target, {});
    AtomicFile file(target);
    write_contents(contents_of(image.message), file);
    file.commit();
  } else {
    // A link at `path` is replaced, as runtimes look for the data beside the link and not beside its target.
    spare_input(model, path, path + ".data");
    PairWriter(model, plan, image, path).write();
  }
  return image.size();
}

}  // namespace onnxslim
