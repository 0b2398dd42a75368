// The safetensors format: 8 bytes of length, a JSON header, and the tensors' little-endian bytes.
#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "ccnn/io/arrays/detail/floats.hpp"
#include "ccnn/io/files/detail/file.hpp"

namespace ccnn {

static_assert(std::endian::native == std::endian::little, "ccnn: safetensors are little-endian");

using Metadata = std::map<std::string, std::string>;

namespace detail {

/// Nesting is limited, because whatever walks the result recurses.
inline nlohmann::json parse_json(std::string const& text) {
  return nlohmann::json::parse(text, [](int depth, auto /*event*/, nlohmann::json& /*value*/) {
    if (depth >= 100) throw std::length_error("it is nested more than 100 deep");
    return true;
  });
}

/// Runs read(), and blames the file for JSON that is malformed or lacks what is asked of it.
inline auto reading_json(std::filesystem::path const& path, std::string_view what,
                         auto const& read) {
  try {
    return read();
  } catch (nlohmann::json::exception const& error) {
    fail<FileError>(path.string(), ": ", what, " is malformed: ", error.what());
  } catch (std::length_error const& error) {
    fail<FileError>(path.string(), ": ", what, " is malformed: ", error.what());
  }
}

}  // namespace detail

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

  explicit SafetensorsFile(std::filesystem::path const& path) : path_(path), file_(path) {
    constexpr std::uint64_t most_header_bytes = 16 << 20;
    std::string const start = file_.read(std::min<Index>(9, file_.remaining()));
    detail::require_of_file(
        start.size() == 9 && start[8] == '{', path,
        "this is not a safetensors file; convert a .pt or .pth file with safetensors.torch");
    std::uint64_t length = 0;
    std::memcpy(&length, start.data(), sizeof length);
    detail::require_of_file(length <= most_header_bytes, path, "the header has ", length,
                            " bytes, past the limit of 16 MiB");
    file_.seek(8);
    std::string const header = file_.read(static_cast<Index>(length));
    detail::reading_json(path, "the header", [&] {
      auto const json = detail::parse_json(header);
      for (auto const& item : json.items()) {
        if (item.key() != "__metadata__") {
          entries_[item.key()] = parse_entry(item.key(), item.value(), 8 + std::ssize(header));
        } else if (!item.value().is_null()) {
          item.value().get_to(metadata_);
        }
      }
    });
  }

  [[nodiscard]] std::filesystem::path const& path() const { return path_; }
  [[nodiscard]] Index bytes() const { return file_.size(); }
  [[nodiscard]] Metadata const& metadata() const { return metadata_; }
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

  [[nodiscard]] Entry parse_entry(std::string const& name, nlohmann::json const& json,
                                  Index data_start) const {
    auto const whole = [&](nlohmann::json const& number, Index most, char const* problem) {
      detail::require_of_file(
          number.is_number_unsigned() && number.get<std::uint64_t>() <= std::uint64_t(most), path_,
          "the tensor \"", name, "\" ", problem);
      return number.get<Index>();
    };
    Entry parsed{json.at("dtype").get<std::string>(), {}};
    Index room = Index{1} << 58;
    for (auto const& extent : json.at("shape")) {
      parsed.count *= parsed.shape.emplace_back(whole(extent, room, "has an impossible shape"));
      room /= std::max<Index>(parsed.shape.back(), 1);
    }
    auto const& offsets = json.at("data_offsets");
    Index const end = whole(offsets.at(1), file_.remaining(),
                            "ends past the end of the file, which is cut short");
    parsed.begin = data_start + whole(offsets.at(0), end, "ends before it starts");
    parsed.end = data_start + end;
    return parsed;
  }

  std::filesystem::path path_;
  detail::InputFile file_;
  Metadata metadata_;
  std::map<std::string, Entry> entries_;
};

/// A tensor to write. Its values are fetched when their turn comes, so one is in memory at a time.
template <Real T>
struct NamedTensor {
  std::string name;
  std::vector<Index> shape;
  std::function<Tensor<T, 1>()> values;
};

namespace detail {

/// All that comes before the values.
template <Real T>
std::string safetensors_header(std::vector<NamedTensor<T>> const& tensors,
                               Metadata const& metadata) {
  nlohmann::json json{{"__metadata__", metadata}};
  Index offset = 0;
  for (auto const& tensor : tensors) {
    Index bytes = sizeof(T);
    for (Index const extent : tensor.shape) bytes *= extent;
    json[tensor.name] = {{"dtype", sizeof(T) == 4 ? "F32" : "F64"},
                         {"shape", tensor.shape},
                         {"data_offsets", {offset, offset + bytes}}};
    offset += bytes;
  }
  std::string header = json.dump();
  header.resize(round_up(header.size(), 8), ' ');
  std::uint64_t const length = header.size();
  return std::string(reinterpret_cast<char const*>(&length), sizeof length) + header;
}

}  // namespace detail

/// An earlier file survives if the write fails. Names and metadata must be UTF-8.
template <Real T>
void write_safetensors(std::filesystem::path const& path,
                       std::vector<NamedTensor<T>> const& tensors, Metadata const& metadata) {
  std::string const header = detail::safetensors_header(tensors, metadata);
  detail::replace_file(path, [&](std::ostream& stream) {
    stream << header;
    for (auto const& tensor : tensors) {
      auto const values = tensor.values();
      stream.write(reinterpret_cast<char const*>(values.data()), values.size() * Index{sizeof(T)});
    }
  });
}

}  // namespace ccnn
