#include "lib/io/data_files.h"
#include "lib/io/diagnosis.h"
#include "lib/io/import.h"
#include "lib/io/model_file.h"
#include "lib/io/outline.h"

namespace onnxslim {

using namespace io;

namespace {

class FileSource final : public Source {
 public:
  explicit FileSource(const std::shared_ptr<const SourceFile>& file)
      : file_(file), outline_(*file), data_files_(file->path()) {}

  StoragePtr inline_data(std::string_view bytes) override {
    if (bytes.size() < wire::kLazyBytes) return Source::inline_data(bytes);
    return std::make_shared<FileRange>(file_, outline_.offset_of(bytes));
  }
  StoragePtr external_data(const ExternalData& where) override { return data_files_.storage(where); }

  std::unique_ptr<Model> import(const ReadOptions& options) {
    auto model = import_model(outline_.bytes(), *this, options);
    model->source_files = {file_->path()};
    data_files_.record_in(*model);
    // A run that writes this model replaces it before its data, so the data that we opened is this model's.
    if (model->has_external_data) file_->check_not_replaced();
    return model;
  }

 private:
  std::shared_ptr<const SourceFile> file_;
  Outline outline_;
  DataFiles data_files_;
};

}  // namespace

std::unique_ptr<Model> read_model(const std::string& path, const ReadOptions& options) {
  const auto file = std::make_shared<const SourceFile>(path);
  refuse_other_formats(*file);
  std::optional<FileSource> source;
  try {
    source.emplace(file);
    return source->import(options);
  } catch (const wire::Malformed& fault) {
    refuse_malformed(*file, source ? wire::Malformed() : fault);  // With a whole outline, the end is not missing.
  } catch (const FileError&) {
    throw;
  } catch (const Error& error) {
    throw Error("cannot load '" + path + "': " + error.what());
  }
}

}  // namespace onnxslim
