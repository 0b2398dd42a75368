// The images of classes that are to be added to a trained model.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ccnn/io/splits/catalogue.hpp"

namespace grassmann {

/// The catalogue's classes are `known`, and then the listing's others in order of name. Its
/// training split has just the images of those others, and nothing is held out. Any images that the
/// listing has in a val or test split, of whichever class, make its test split.
[[nodiscard]] inline ccnn::Catalogue catalogue_of_new_classes(
    ccnn::Listing listing, std::vector<std::string> const& known) {
  using namespace ccnn::detail;
  using ccnn::Split;
  auto const key_of = [](std::string const& label) { return respelt(label, Spelling::composed); };
  ccnn::Catalogue data;
  data.classes = known;
  data.notes = std::move(listing.notes);
  std::map<std::string, std::int32_t> labels;
  for (std::int32_t label = 0; auto const& name : known) labels.emplace(key_of(name), label++);
  std::vector<std::string> names;
  labels_in(listing.images, Split::train, names);
  for (auto const& name : names) {
    if (labels.emplace(key_of(name), static_cast<std::int32_t>(data.classes.size())).second)
      data.classes.push_back(name);
  }
  require_of_file(data.classes.size() > known.size(), listing.source,
                  "there is no training image of a class that the model lacks");
  warn_of_like_names(data.classes, data.notes);

  for (auto const& image : listing.images) {
    auto const label = labels.find(key_of(image.label));
    if (label == labels.end()) {
      fail<ccnn::FileError>(image.path.string(), ": its class \"", image.label,
                            "\" is not in the model and has no training image; add one, or ",
                            spelling_advice(image.label, data.classes));
    }
    data.paths.push_back(image.path);
    if (image.split == Split::train && label->second < std::ssize(known)) {
      data.notes.leave_out("of a class that the model has", image.path.string());
      continue;
    }
    ccnn::Selection& set = image.split == Split::train ? data.train : data.test;
    set.rows.push_back(std::ssize(data.paths) - 1);
    set.labels.push_back(label->second);
  }
  data.notes.understood.push_back(
      text("Adding ", some_of({data.classes.begin() + std::ssize(known), data.classes.end()}),
           " from ", counted(data.train.size(), "image"), '.'));
  return data;
}

}  // namespace grassmann
