// The safetensors format: 8 bytes of length, a JSON header, and the tensors' little-endian bytes.
#pragma once

#include <bit>

#include "ccnn/core/table.hpp"
#include "ccnn/io/arrays/detail/floats.hpp"
#include "ccnn/io/files/detail/file.hpp"

namespace ccnn {

static_assert(std::endian::native == std::endian::little, "ccnn: safetensors are little-endian");

/// Opening checks the header against the file's size. Tensors are read one at a time.
class SafetensorsFile {
 public:
  struct Entry {
    std::string type;
    std::vector<Index> shape;
    Index count = 1;
    Index begin = 0;  ///< In bytes, from the start of the file.
    Index end = 0;
  };

  explicit SafetensorsFile(std::filesystem::path const& path);

  [[nodiscard]] std::filesystem::path const& path() const { return path_; }
  [[nodiscard]] Index bytes() const { return file_.size(); }
  [[nodiscard]] Settings const& metadata() const { return metadata_; }
  [[nodiscard]] std::map<std::string, Entry> const& entries() const { return entries_; }
  [[nodiscard]] bool has(std::string const& name) const { return entries_.contains(name); }

  [[nodiscard]] Entry const& entry(std::string const& name) const {
    detail::require_of_file(has(name), path_, "the tensor \"", name, "\" is missing");
    return entries_.at(name);
  }

  /// From now on, each tensor goes by new_name(its name). The file itself stays as it is.
  void rename(std::function<std::string(std::string const&)> const& new_name) {
    std::map<std::string, Entry> renamed;
    for (auto const& [name, tensor] : entries_) {
      detail::require_of_file(renamed.emplace(new_name(name), tensor).second, path_,
                              "the tensor \"", name, "\" and another both stand for \"",
                              new_name(name), "\"; keep one network in the file");
    }
    entries_ = std::move(renamed);
  }

  void require_shape(std::string const& name, std::vector<Index> const& shape) const {
    detail::require_of_file(entry(name).shape == shape, path_, "the tensor \"", name,
                            "\" has shape ", detail::shape_text(entry(name).shape), ", not ",
                            detail::shape_text(shape));
  }

  /// The values of a floating-point tensor, converted to T. They must be finite.
  template <Real T>
  [[nodiscard]] Tensor<T, 1> read(std::string const& name) {
    return read_rows<T>(name, 0, rows_of(entry(name)));
  }

  /// The same for `count` entries of its first axis, from `first` on.
  template <Real T>
  [[nodiscard]] Tensor<T, 1> read_rows(std::string const& name, Index first, Index count) {
    Entry const& found = entry(name);
    detail::require_rows(path_.string(), first, count, rows_of(found));
    Index const bytes = found.type == "F64" ? 8 : found.type == "F32" ? 4 : 2;
    detail::require_of_file(bytes > 2 || found.type == "F16" || found.type == "BF16", path_,
                            "the tensor \"", name, "\" holds ", found.type,
                            ", not F16, BF16, F32 or F64");
    detail::require_of_file(found.end - found.begin == found.count * bytes, path_, "the tensor \"",
                            name, "\" has ", found.end - found.begin, " bytes for ", found.count,
                            " values");
    Index const row_size = found.count / std::max<Index>(rows_of(found), 1);
    file_.seek(found.begin + first * row_size * bytes);
    Tensor<T, 1> values(Shape{count * row_size});
    if (bytes == sizeof(T)) {
      file_.read(values.data(), values.size() * bytes);
    } else {
      std::string const raw = file_.read(values.size() * bytes);
      bool const brain = found.type == "BF16";
      for (Index i = 0; i < values.size(); ++i)
        values(i) = static_cast<T>(detail::decode_float(raw.data() + i * bytes, bytes, brain));
    }
    detail::require_of_file(
        std::all_of(values.data(), values.data() + values.size(), detail::is_finite<T>), path_,
        "the tensor \"", name, "\" holds NaN or infinity");
    return values;
  }

 private:
  static Index rows_of(Entry const& tensor) { return tensor.shape.empty() ? 1 : tensor.shape[0]; }

  std::filesystem::path path_;
  detail::InputFile file_;
  Settings metadata_;
  std::map<std::string, Entry> entries_;
};

namespace detail {

/// A tensor to write. Its values are fetched when their turn comes, so one is in memory at a time.
struct NamedTensor {
  std::string name;
  std::vector<Index> shape;
  Index value_bytes;  ///< 4 or 8.
  std::function<void(void* values)> fetch;
};

/// An earlier file survives if the write fails. Names and metadata must be UTF-8.
CCNN_API void write_safetensors(std::filesystem::path const& path,
                                std::vector<NamedTensor> const& tensors, Settings const& metadata);

}  // namespace detail

}  // namespace ccnn

#ifndef CCNN_COMPILED
#include "ccnn/io/arrays/detail/safetensors-inl.hpp"
#endif
