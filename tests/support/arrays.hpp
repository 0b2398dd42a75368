// A whole array as an npy file.
#pragma once

#include "ccnn/io/arrays/npy.hpp"

namespace ccnn::testing {

template <Real T>
void write_npy(std::filesystem::path const& path, View<T const, 1> values,
               std::vector<Index> const& shape) {
  NpyWriter<T> file(path, shape);
  file.append(values);
  file.commit();
}

}  // namespace ccnn::testing
