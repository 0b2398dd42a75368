// The header of a safetensors file, to read and to write.
#pragma once

#include <numeric>

#include "ccnn/io/arrays/detail/json_text.hpp"
#include "ccnn/io/arrays/safetensors.hpp"  // NOLINT(misc-header-include-cycle)

namespace ccnn {

namespace detail {

inline SafetensorsFile::Entry tensor_entry(std::filesystem::path const& path,
                                           std::string const& name, nlohmann::json const& json,
                                           Index data_start, Index data_bytes) {
  auto const whole = [&](nlohmann::json const& number, Index most, char const* problem) {
    require_of_file(
        number.is_number_unsigned() && number.get<std::uint64_t>() <= std::uint64_t(most), path,
        "the tensor \"", name, "\" ", problem);
    return number.get<Index>();
  };
  SafetensorsFile::Entry parsed{json.at("dtype").get<std::string>(), {}};
  Index room = Index{1} << 58;
  for (auto const& extent : json.at("shape")) {
    parsed.count *= parsed.shape.emplace_back(whole(extent, room, "has an impossible shape"));
    room /= std::max<Index>(parsed.shape.back(), 1);
  }
  auto const& offsets = json.at("data_offsets");
  Index const end =
      whole(offsets.at(1), data_bytes, "ends past the end of the file, which is cut short");
  parsed.begin = data_start + whole(offsets.at(0), end, "ends before it starts");
  parsed.end = data_start + end;
  return parsed;
}

CCNN_API void write_safetensors(std::filesystem::path const& path,
                                std::vector<NamedTensor> const& tensors, Settings const& metadata) {
  auto const bytes_of = [](NamedTensor const& tensor) {
    return std::accumulate(tensor.shape.begin(), tensor.shape.end(), tensor.value_bytes,
                           std::multiplies());
  };
  nlohmann::json json{{"__metadata__", metadata}};
  for (Index offset = 0; auto const& tensor : tensors) {
    json[tensor.name] = {{"dtype", tensor.value_bytes == 4 ? "F32" : "F64"},
                         {"shape", tensor.shape},
                         {"data_offsets", {offset, offset + bytes_of(tensor)}}};
    offset += bytes_of(tensor);
  }
  std::string header = json.dump();
  header.resize(round_up(header.size(), 8), ' ');
  std::uint64_t const length = header.size();
  write_file(path, [&](std::ostream& stream) {
    stream.write(reinterpret_cast<char const*>(&length), sizeof length) << header;
    for (auto const& tensor : tensors) {
      // Not a Tensor: an aligned allocation for each file fragments glibc's heap, which then grows.
      std::vector<char> values(static_cast<std::size_t>(bytes_of(tensor)));
      tensor.fetch(values.data());
      stream.write(values.data(), std::ssize(values));
    }
  });
}

}  // namespace detail

CCNN_API SafetensorsFile::SafetensorsFile(std::filesystem::path const& path)
    : path_(path), file_(path) {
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
        entries_[item.key()] = detail::tensor_entry(path, item.key(), item.value(),
                                                    8 + std::ssize(header), file_.remaining());
      } else if (!item.value().is_null()) {
        item.value().get_to(metadata_);
      }
    }
  });
}

}  // namespace ccnn
