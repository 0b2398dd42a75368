// NumPy's .npy files of floating-point arrays: versions 1 to 3, either byte order, C or Fortran
// order.
#pragma once

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ccnn/io/detail/file.hpp"
#include "ccnn/io/detail/floats.hpp"

namespace ccnn {
namespace detail {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

}  // namespace detail

/// Opening checks the header against the file's size; read() then loads the values, once.
class NpyFile {
 public:
  explicit NpyFile(std::filesystem::path const& path) : path_(path), file_(path) {
    std::string const start = file_.read(std::min<Index>(8, file_.remaining()));
    require(!start.starts_with("PK"),
            "this is a zip archive (.npz or .pt); save one array with numpy.save");
    require(start.size() == 8 && start.starts_with(detail::npy_magic),
            "this is not an npy file; write one with numpy.save");
    require(1 <= start[6] && start[6] <= 3, "npy version ", int{start[6]}, " is not supported");
    Index header_size = 0;
    for (int shift = 0; char const byte : file_.read(start[6] == 1 ? 2 : 4)) {
      header_size |= Index{static_cast<unsigned char>(byte)} << std::exchange(shift, shift + 8);
    }
    require(header_size <= 1 << 20, "the header has ", header_size,
            " bytes, past the limit of 1 MiB");
    parse(file_.read(header_size));
    file_.require_bytes(count_ * item_bytes_);
  }

  [[nodiscard]] std::vector<Index> const& shape() const { return shape_; }
  [[nodiscard]] bool holds_doubles() const { return item_bytes_ == 8; }

  /// Throws a ShapeError unless the array has this shape. `what` names it in the message.
  void require_shape(std::vector<Index> const& wanted, std::string_view what) const {
    detail::require<ShapeError>(shape_ == wanted, path_.string(), ": the array has shape ",
                                detail::shape_text(shape_), ", but ", what, " must have shape ",
                                detail::shape_text(wanted));
  }

  /// The values in C order, converted to T.
  template <Real T>
  [[nodiscard]] Tensor<T, 1> read() {
    Tensor<T, 1> values(Shape{count_});
    if (item_bytes_ == sizeof(T) && !swapped_ && !fortran_order_) {
      file_.read(values.data(), count_ * item_bytes_);
      return values;
    }
    std::string bytes = file_.read(count_ * item_bytes_);
    for (Index i = 0; i < count_; ++i) {
      char* const item = bytes.data() + i * item_bytes_;
      if (swapped_) std::reverse(item, item + item_bytes_);
      values(fortran_order_ ? c_offset(i) : i) =
          static_cast<T>(detail::decode_float(item, item_bytes_));
    }
    return values;
  }

 private:
  template <class... Parts>
  void require(bool holds, Parts const&... parts) const {
    detail::require_of_file(holds, path_, parts...);
  }

  /// What follows `'key':` in the header, which is a Python dictionary with no spaces left.
  [[nodiscard]] std::string_view value_of(std::string_view header, std::string const& key) const {
    auto const at = header.find('\'' + key + "':");
    require(at != std::string_view::npos, "the header has no '", key, "'");
    return header.substr(at + key.size() + 3);
  }

  void parse(std::string header) {
    std::erase(header, ' ');
    std::replace(header.begin(), header.end(), '"', '\'');
    std::string_view const type = value_of(header, "descr").substr(0, 5);
    require(type.size() == 5 && type[2] == 'f' && type[4] == '\'' &&
                (type[3] == '2' || type[3] == '4' || type[3] == '8'),
            "the array's type is ", type,
            ", not float16, float32 or float64; convert it with astype('float32')");
    item_bytes_ = type[3] - '0';
    swapped_ = type[1] == (std::endian::native == std::endian::little ? '>' : '<');
    fortran_order_ = value_of(header, "fortran_order").starts_with("True");

    std::string_view rest = value_of(header, "shape");
    require(rest.starts_with('('), "the header's shape is malformed");
    Index room = Index{1} << 58;
    for (rest.remove_prefix(1); !rest.starts_with(')');) {
      Index extent = -1;
      auto const* const end = std::from_chars(rest.data(), rest.data() + rest.size(), extent).ptr;
      require(0 <= extent && extent <= room && shape_.size() < 64,
              "the header's shape is malformed or too large");
      room /= std::max<Index>(extent, 1);
      count_ *= shape_.emplace_back(extent);
      rest.remove_prefix(static_cast<std::size_t>(end - rest.data()));
      if (rest.starts_with('L')) rest.remove_prefix(1);  // As Python 2 wrote them.
      if (rest.starts_with(',')) rest.remove_prefix(1);
    }
  }

  [[nodiscard]] Index c_offset(Index fortran_offset) const {
    Index offset = 0;
    for (Index const extent : shape_) {
      offset = offset * extent + fortran_offset % extent;
      fortran_offset /= extent;
    }
    return offset;
  }

  std::filesystem::path path_;
  detail::InputFile file_;
  std::vector<Index> shape_;
  Index count_ = 1;
  Index item_bytes_ = 0;
  bool swapped_ = false;
  bool fortran_order_ = false;
};

namespace detail {

/// All that comes before the values.
template <Real T>
std::string npy_header(std::vector<Index> const& shape) {
  std::string header = text("{'descr': '", std::endian::native == std::endian::little ? '<' : '>',
                            'f', sizeof(T), "', 'fortran_order': False, 'shape': (");
  for (Index const extent : shape) header += std::to_string(extent) + ", ";
  header += "), }";
  constexpr std::size_t preamble = 10;
  header.resize(round_up(preamble + header.size() + 1, 64) - preamble, ' ');
  header.back() = '\n';
  return text(npy_magic, '\1', '\0', static_cast<char>(header.size() % 256),
              static_cast<char>(header.size() / 256), header);
}

}  // namespace detail

/// Writes values in C order under this shape. An earlier file survives if the write fails.
template <Real T>
void write_npy(std::filesystem::path const& path, View<T const, 1> values,
               std::vector<Index> const& shape) {
  Index count = 1;
  for (Index const extent : shape) count *= extent;
  detail::require<ShapeError>(count == values.size(), "write_npy: the shape needs ", count,
                              " values, not ", values.size());
  auto const* const bytes = reinterpret_cast<char const*>(values.flat().data());
  detail::replace_file(path, [&](std::ostream& stream) {
    (stream << detail::npy_header<T>(shape)).write(bytes, count * Index{sizeof(T)});
  });
}

}  // namespace ccnn
