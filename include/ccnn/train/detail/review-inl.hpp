// The test images' names and pictures, and the table of predictions.
#pragma once

#include "ccnn/data/preprocess.hpp"
#include "ccnn/io/listings/detail/csv.hpp"
#include "ccnn/train/review.hpp"

namespace ccnn {

namespace detail {

inline constexpr Index picture_side = 128;

inline Tensor<std::uint8_t, 3> thumbnail(View<std::uint8_t const, 3> image) {
  ImageFormat const format{std::min(image.extent(0), picture_side), 1, image.extent(2)};
  Tensor<std::uint8_t, 3> small(format.shape());
  preprocess(image, format, small.view());
  return small;
}

/// Two or six channels are a pair, whose images go side by side.
inline Tensor<std::uint8_t, 3> picture_of(View<std::uint8_t const, 3> sample) {
  if (sample.extent(2) % 2 == 1) return thumbnail(sample);
  Index const channels = sample.extent(2) / 2;
  Tensor<std::uint8_t, 3> const halves[] = {thumbnail(sample.slice(2, 0, channels)),
                                            thumbnail(sample.slice(2, channels, channels))};
  Index const side = halves[0].extent(0);
  Tensor<std::uint8_t, 3> both({side, 2 * side, channels});
  for (Index row = 0; row < 2 * side; ++row)
    std::copy_n(&halves[row % 2](row / 2, 0, 0), side * channels,
                both.data() + row * side * channels);
  return both;
}

inline Tensor<std::uint8_t, 3> picture_of(SampleSource const& images, Index row) {
  Tensor<float, 3> levels(images.shape());
  images.read(row, false, levels.data());
  Tensor<std::uint8_t, 3> pixels(levels.shape());
  std::transform(levels.data(), levels.data() + levels.size(), pixels.data(), byte_of);
  return picture_of(pixels);
}

template <class Set>
Review unnamed_review(TrainingResult const& result, Splits<Set> const& data) {
  require<ShapeError>(std::ssize(result.test_guesses) == data.test.size(), "review_of: there are ",
                      result.test_guesses.size(), " guesses for ", data.test.size(),
                      " test images; give the data that was trained on");
  Review review{data.test_names(), {}, result.loss_curve, result.validation_curve};
  for (std::size_t i = 0; i < result.test_guesses.size(); ++i) {
    review.images.push_back({text("test image ", i), data.test.labels.at(i), result.test_guesses[i],
                             data.test.views.empty() ? "" : data.test.views.at(i)});
  }
  return review;
}

CCNN_API Review review_with(TrainingResult const& result, Catalogue const& data,
                            std::shared_ptr<SampleSource const> const& images) {
  auto review = unnamed_review(result, data);
  for (auto row = data.test.rows.begin(); auto& image : review.images) {
    image.name = data.paths.at(static_cast<std::size_t>(*row)).string();
    if (images != nullptr) image.picture = [images, at = *row] { return picture_of(*images, at); };
    ++row;
  }
  return review;
}

}  // namespace detail

CCNN_API Review review_of(TrainingResult const& result, Dataset const& data,
                          std::vector<int> const& leaf_of) {
  auto review = detail::unnamed_review(result, data);
  auto const kept =
      std::make_shared<ImageSet const>(data.test.select(Selection::all(data.test.size()).rows));
  for (std::size_t i = 0; i < review.images.size(); ++i) {
    Review::Image& image = review.images[i];
    if (!data.test.names.empty()) image.name = data.test.names.at(i);
    if (!leaf_of.empty()) image.leaf = leaf_of.at(i);
    image.picture = [kept, i] {
      return detail::picture_of(kept->pixels.view()[static_cast<Index>(i)]);
    };
  }
  return review;
}

CCNN_API void write_predictions(std::filesystem::path const& path, Review const& review) {
  auto const& images = review.images;
  bool const has_views =
      std::any_of(images.begin(), images.end(), [](auto const& one) { return !one.view.empty(); });
  bool const has_leaves =
      std::any_of(images.begin(), images.end(), [](auto const& one) { return one.leaf >= 0; });
  auto const class_cell = [&](std::int32_t label) {
    return detail::csv_cell(review.classes.at(static_cast<std::size_t>(label)));
  };
  detail::write_file(path, [&](std::ostream& csv) {
    csv.imbue(std::locale::classic());
    csv << "path,label,predicted,score,correct" << (has_views ? ",view" : "")
        << (has_leaves ? ",leaf" : "") << ",relative_path\n";
    for (auto const& image : images) {
      // So that the file serves as a manifest wherever it is.
      bool const is_file = detail::has_file(image.name);
      csv << detail::csv_cell(is_file ? std::filesystem::absolute(image.name).string() : image.name)
          << ',' << class_cell(image.label) << ',' << class_cell(image.guess.label) << ','
          << image.guess.score << ',' << (image.is_right() ? 1 : 0);
      if (has_views) csv << ',' << detail::csv_cell(image.view);
      if (has_leaves) csv << ',' << (image.leaf >= 0 ? std::to_string(image.leaf) : "");
      csv << ',' << (is_file ? detail::relative_path_cell(image.name, path.parent_path()) : "")
          << '\n';
    }
  });
}

}  // namespace ccnn
