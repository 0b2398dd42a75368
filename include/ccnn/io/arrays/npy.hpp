// NumPy's .npy files of floating-point arrays: versions 1 to 3, either byte order, C or Fortran
// order.
#pragma once

#include <algorithm>
#include <bit>
#include <charconv>
#include <optional>

#include "ccnn/io/arrays/detail/floats.hpp"
#include "ccnn/io/files/detail/file.hpp"

namespace ccnn {
namespace detail {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

}  // namespace detail

/// Opening checks the header against the file's size. The values are then read whole, or some rows
/// at a time. A row is an entry of the first axis.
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
    values_start_ = file_.size() - file_.remaining();
  }

  [[nodiscard]] std::vector<Index> const& shape() const { return shape_; }
  [[nodiscard]] bool holds_doubles() const { return item_bytes_ == 8; }
  /// Then a row is spread over the whole file, and slow to read by itself.
  [[nodiscard]] bool is_in_fortran_order() const { return fortran_order_; }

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
    read_rows(0, rows(), values.view());
    return values;
  }

  /// The same for `count` rows from `first` on, into a dense array of their size. The memory that
  /// it takes does not depend on the other rows. It throws if the file has been written to since it
  /// was opened, so all that is read is of one array.
  template <Real T>
  void read_rows(Index first, Index count, View<T, 1> target) {
    detail::require_rows(path_.string(), first, count, rows());
    detail::require<ShapeError>(target.size() == count * row_size(), path_.string(), ": ", count,
                                " rows hold ", count * row_size(), " values, not ", target.size());
    if (target.empty()) return;
    if (fortran_order_) {
      gather_rows(first, target.reshaped(count, row_size()));
    } else {
      read_as_stored(first * row_size(), target.size(), target.flat().data());
    }
    file_.require_unchanged();
  }

  /// The first row that holds NaN or infinity once it is converted to T, if any does. It goes
  /// through the file once, in little memory.
  template <Real T>
  [[nodiscard]] std::optional<Index> first_non_finite_row() {
    Tensor<T, 1> block(Shape{std::min(count_, block_items)});
    std::optional<Index> found;
    for (Index start = 0; start < count_; start += block_items) {
      Index const count = std::min(block_items, count_ - start);
      read_as_stored(start, count, block.data());
      for (Index i = 0; i < count; ++i) {
        if (detail::is_finite(block.data()[i])) continue;
        if (!fortran_order_) return (start + i) / row_size();
        found = std::min(found.value_or(rows()), (start + i) % rows());
      }
    }
    return found;
  }

 private:
  static constexpr Index block_items = 1 << 16;

  [[nodiscard]] Index rows() const { return shape_.empty() ? 1 : shape_[0]; }
  [[nodiscard]] Index row_size() const { return count_ / std::max<Index>(rows(), 1); }

  template <Real T>
  [[nodiscard]] T decode(char* item) const {
    if (swapped_) std::reverse(item, item + item_bytes_);
    return static_cast<T>(detail::decode_float(item, item_bytes_));
  }

  template <Real T>
  void read_as_stored(Index first, Index count, T* target) {
    file_.seek(values_start_ + first * item_bytes_);
    if (item_bytes_ == sizeof(T) && !swapped_) return file_.read(target, count * item_bytes_);
    for (Index left = count; left > 0; left -= block_items) {
      std::string bytes = file_.read(std::min(left, block_items) * item_bytes_);
      for (Index at = 0; at < std::ssize(bytes); at += item_bytes_)
        *target++ = decode<T>(bytes.data() + at);
    }
  }

  /// In Fortran order, each column of `target` is a run in the file, and the other rows lie between
  /// the runs. Reading over a gap of less than a page costs less than seeking past it.
  template <Real T>
  void gather_rows(Index first, View<T, 2> target) {
    Index const count = target.extent(0);
    bool const gaps_are_short = (rows() - count) * item_bytes_ < 4096;
    Index const runs_at_once = gaps_are_short ? std::max<Index>(block_items / rows(), 1) : 1;
    for (Index start = 0; start < target.extent(1); start += runs_at_once) {
      Index const runs = std::min(runs_at_once, target.extent(1) - start);
      file_.seek(values_start_ + (start * rows() + first) * item_bytes_);
      std::string bytes = file_.read(((runs - 1) * rows() + count) * item_bytes_);
      for (Index run = 0; run < runs; ++run) {
        Index const column = c_offset_in_row(start + run);
        for (Index row = 0; row < count; ++row)
          target(row, column) = decode<T>(bytes.data() + (run * rows() + row) * item_bytes_);
      }
    }
  }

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

  [[nodiscard]] Index c_offset_in_row(Index fortran_offset) const {
    Index offset = 0;
    for (std::size_t axis = 1; axis < shape_.size(); ++axis) {
      offset = offset * shape_[axis] + fortran_offset % shape_[axis];
      fortran_offset /= shape_[axis];
    }
    return offset;
  }

  std::filesystem::path path_;
  detail::InputFile file_;
  std::vector<Index> shape_;
  Index count_ = 1;
  Index item_bytes_ = 0;
  Index values_start_ = 0;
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

/// Writes an array in portions. The file appears on commit(); until then, and if that is never
/// called, an earlier file stays as it was.
template <Real T>
class NpyWriter {
 public:
  /// Without `flushes`, the system writes the file to the disk in its own time, as suits a cache.
  NpyWriter(std::filesystem::path const& path, std::vector<Index> const& shape, bool flushes = true)
      // A name of its own, since it may be open for as long as another run takes to write there.
      : file_(path, detail::unique_partial_suffix()), flushes_(flushes) {
    for (Index const extent : shape) {
      detail::require<ShapeError>(extent >= 0 && !__builtin_mul_overflow(left_, extent, &left_),
                                  "NpyWriter: no array has the shape ", detail::shape_text(shape));
    }
    file_.write([&](std::ostream& stream) { stream << detail::npy_header<T>(shape); });
    if (left_ == 0) file_.close();
  }

  /// The next values in C order. The last of them flush the file to the disk, so that a program
  /// with several outputs learns of a full disk before it commits any.
  void append(View<T const, 1> values) {
    detail::require<ShapeError>(values.size() <= left_, "NpyWriter: the shape has room for ", left_,
                                " more values, not ", values.size());
    if (values.empty()) return;
    auto const* const bytes = reinterpret_cast<char const*>(values.flat().data());
    file_.write(
        [&](std::ostream& stream) { stream.write(bytes, values.size() * Index{sizeof(T)}); });
    left_ -= values.size();
    if (left_ == 0 && flushes_) file_.close();
  }

  /// Gives the file its name. Throws unless all the values were appended.
  void commit() { commit_together({this}); }

  /// The same for several. If one fails, the earlier files of all their names are as they were.
  static void commit_together(std::vector<NpyWriter*> const& writers) {
    std::vector<detail::PartialFile*> files;
    for (NpyWriter* const writer : writers) {
      detail::require<ShapeError>(writer->left_ == 0, "NpyWriter: the shape needs ", writer->left_,
                                  " more values");
      if (!writer->file_.is_committed()) files.push_back(&writer->file_);
    }
    detail::PartialFile::commit_together(files);
  }

 private:
  detail::PartialFile file_;
  bool flushes_;
  Index left_ = 1;
};

}  // namespace ccnn
