// Data sets as text, to compare with what a test expects.
#pragma once

#include <string>

#include "ccnn/io/dataset.hpp"
#include "ccnn/io/detail/pair_set.hpp"
#include "ccnn/io/listings/detail/read_listing.hpp"

namespace ccnn::testing {

using detail::list_files;
using detail::read_listing;
using detail::Split;
using detail::split_pairs;

/// Each image as its file's stem and its class.
inline std::string listing(Catalogue const& data, Selection const& set,
                           std::vector<std::string> const& names) {
  std::string text;
  for (std::size_t i = 0; i < set.rows.size(); ++i)
    text +=
        data.paths.data()[set.rows[i]].stem().string() + '=' + names.data()[set.labels[i]] + ' ';
  return text;
}

/// The training images, and then the test images.
inline std::string listing(std::filesystem::path const& path) {
  auto const data = survey_dataset(path);
  return listing(data, data.train, data.classes) + "| " +
         listing(data, data.test, data.test_names());
}

inline std::string all_said(DataNotes const& notes) {
  std::string text;
  for (auto const& line : ccnn::describe(notes)) text += line + '\n';
  return text;
}

}  // namespace ccnn::testing
