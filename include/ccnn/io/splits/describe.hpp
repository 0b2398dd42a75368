// What was understood of a data set, in a few lines to show before training.
#pragma once

#include "ccnn/data/image_set.hpp"
#include "ccnn/io/files/detail/printable.hpp"

namespace ccnn {

/// A line for each thing that was understood, each kind of file left out, and each warning.
[[nodiscard]] inline std::vector<std::string> describe(DataNotes const& notes) {
  std::vector<std::string> lines = notes.understood;
  for (auto const& [reason, files] : notes.left_out) {
    char const* const unit = reason == DataNotes::unscored_pair ? "pair" : "file";
    lines.push_back(detail::text("Left out: ", detail::counted(files.count, unit), " (", reason,
                                 ')', files.count > 1 ? ", such as " : ", ", files.first));
  }
  for (auto const& warning : notes.warnings) lines.push_back("warning: " + warning);
  for (auto& line : lines) line = detail::printable(line);
  return lines;
}

/// The same after two lines on the classes and the splits.
template <class Set>
[[nodiscard]] std::vector<std::string> describe(Splits<Set> const& data) {
  detail::require(!data.classes.empty(), "describe: the data has no classes");
  auto const counts = data.class_sizes();
  auto const least = std::min_element(counts.begin(), counts.end());
  std::string sizes = detail::text(data.classes.size(), " classes (", data.classes.front());
  if (data.classes.size() > 1) sizes += ", " + data.classes[1];
  sizes +=
      detail::text(data.classes.size() > 2 ? ", ...), " : "), ", data.train.size(), " training");
  if (data.validation.size() > 0)
    sizes += detail::text(", ", data.validation.size(), " validation");
  if (data.gallery.size() > 0) sizes += detail::text(", ", data.gallery.size(), " gallery");
  auto lines = describe(data.notes);
  lines.insert(lines.begin(),
               {detail::printable(detail::text(sizes, " and ", data.test.size(), " test images")),
                detail::printable(detail::text(
                    "The smallest class is \"", data.classes.data()[least - counts.begin()],
                    "\", with ", detail::counted(*least, "training image"), '.'))});
  return lines;
}

}  // namespace ccnn
