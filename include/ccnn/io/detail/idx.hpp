// The IDX files of MNIST and Fashion-MNIST, compressed or not.
#pragma once

#include <zlib.h>  // On Debian or Ubuntu: sudo apt install zlib1g-dev

#include "ccnn/data/image_set.hpp"
#include "ccnn/data/preprocess.hpp"
#include "ccnn/io/files/detail/file.hpp"
#include "ccnn/io/files/detail/memory_limit.hpp"

namespace ccnn::detail {

inline std::filesystem::path idx_path(std::filesystem::path const& folder,
                                      std::string const& name) {
  std::error_code error;
  return exists(folder / name, error) ? folder / name : folder / (name + ".gz");
}

template <int Rank>
struct IdxArray {
  Shape<Rank> shape;
  std::vector<std::uint8_t> bytes;
};

template <int Rank>
IdxArray<Rank> read_idx(std::filesystem::path const& path) {
  std::unique_ptr<gzFile_s, int (*)(gzFile)> const file(gzopen(path.string().c_str(), "rb"),
                                                        gzclose);
  require_of_file(file != nullptr, path, "cannot be read: ", last_system_error());
  auto const read = [&](void* target, Index count) {
    require_of_file(gzread(file.get(), target, static_cast<unsigned>(count)) == count, path,
                    "the file is damaged or cut short; download it again");
  };
  std::string header(4 + 4 * Rank, '\0');
  read(header.data(), std::ssize(header));
  require_of_file(integer_at(header, 0, 4) == 0x800 + Rank, path,
                  "this is not an IDX file of bytes with ", Rank, " axes");
  IdxArray<Rank> array;
  double size = 1;
  for (int axis = 0; axis < Rank; ++axis) {
    array.shape[axis] =
        static_cast<Index>(integer_at(header, 4 + 4 * static_cast<std::size_t>(axis), 4));
    size *= static_cast<double>(array.shape[axis]);
  }
  require_of_file(0 < size && size < 0x1p36, path, "the shape ", array.shape,
                  " is empty or past the limit of 64 GiB");
  // The array grows as bytes arrive, so a header that lies allocates nothing.
  for (Index done = 0; done < array.shape.size(); done = std::ssize(array.bytes)) {
    array.bytes.resize(static_cast<std::size_t>(std::min(array.shape.size(), done + (1 << 20))));
    read(array.bytes.data() + done, std::ssize(array.bytes) - done);
  }
  require_of_file(gzgetc(file.get()) == -1 && gzeof(file.get()) != 0, path,
                  "the file is damaged; download it again");
  return array;
}

/// The part "train" of such a folder, and then the part "t10k". Returns the size of the first too.
inline std::pair<ImageSet, Index> read_idx_images(std::filesystem::path const& folder,
                                                  ImageFormat const& format) {
  std::string const parts[] = {"train", "t10k"};
  std::vector<IdxArray<1>> labels;
  for (auto const& part : parts)
    labels.push_back(read_idx<1>(idx_path(folder, part + "-labels-idx1-ubyte")));
  Index const total = labels[0].shape[0] + labels[1].shape[0];
  auto const shape = format.shape();
  require_memory_for_images(2 * total, shape.size());  // The splits are copied from these.
  ImageSet set{Tensor<std::uint8_t, 4>({total, shape[0], shape[1], shape[2]}), {}};
  for (auto label = labels.begin(); auto const& part : parts) {
    auto const images = read_idx<3>(idx_path(folder, part + "-images-idx3-ubyte"));
    Index const count = images.shape[0];
    require_of_file(label->shape[0] == count, folder, part, " has ", count, " images but ",
                    label->shape[0], " labels");
    View<std::uint8_t const, 4> const source(images.bytes.data(),
                                             {count, images.shape[1], images.shape[2], 1});
    for (Index n = 0; std::uint8_t const byte : label++->bytes) {
      preprocess(source[n++], format, set.pixels.view()[std::ssize(set.labels)]);
      set.labels.push_back(byte);
    }
  }
  return {std::move(set), labels[0].shape[0]};
}

}  // namespace ccnn::detail
