// The sections of the report page. Each takes time and room in proportion to the images.
#pragma once

#include <iomanip>

#include "ccnn/io/images/detail/decode.hpp"
#include "ccnn/train/detail/chart.hpp"
#include "ccnn/train/report_page.hpp"

namespace ccnn {
namespace detail {

class ReportSections {
  using Score = Scores::Score;

 public:
  ReportSections(std::ostream& html, Review const& review) : html_(html), review_(review) {
    for (auto const& image : review.images) {
      for (Score* const score : {&overall_, &by_class_[image.label]}) {
        score->right += image.is_right() ? 1 : 0;
        ++score->count;
      }
      ++confusions_[{image.label, image.guess.label}];
      if (!image.is_right()) mistakes_.push_back(&image);
      if (image.leaf >= 0) by_leaf_[image.leaf].push_back(&image);
    }
  }

  void summary() const {
    if (overall_.count == 0) {
      html_ << "<p>No image was held out, so there is no accuracy to show.</p>\n";
      return;
    }
    html_ << "<p><b>" << percent(overall_) << "</b> of the " << overall_.count
          << " test images got the right label, and " << mistakes_.size()
          << " did not. The mean of the classes' accuracies is "
          << percent(Scores{{}, {}, by_class_}.mean_class_accuracy()) << ".</p>\n";
  }

  void curves() const {
    if (review_.loss_curve.empty()) return;
    html_ << "<h2>Training</h2>\n<div class=curves>";
    for (auto const& [name, curve] : {std::pair{"training loss", &review_.loss_curve},
                                      {"validation accuracy", &review_.validation_curve}}) {
      if (!curve->empty()) html_ << svg_of({"step", name, {curve->begin(), curve->end()}});
    }
    html_ << "</div>\n";
  }

  void worst_images() {
    constexpr std::size_t most = 48;
    if (mistakes_.empty()) return;
    std::stable_sort(mistakes_.begin(), mistakes_.end(),
                     [](auto* a, auto* b) { return a->guess.score > b->guess.score; });
    html_ << "<h2>The worst mistakes</h2>\n<p>The model was surest of these wrong labels. Some may "
             "be errors in the data. All of them are in predictions.csv.</p>\n<div class=images>";
    for (std::size_t i = 0; i < std::min(most, mistakes_.size()); ++i) figure(*mistakes_[i]);
    html_ << "</div>\n";
  }

  void accuracy_by_class() const {
    if (by_class_.empty()) return;
    std::map<std::int32_t, std::pair<Index, std::int32_t>> commonest;  // A count and a wrong label.
    for (auto const& [labels, count] : confusions_) {
      auto& most = commonest[labels.first];
      if (labels.first != labels.second && count > most.first) most = {count, labels.second};
    }
    std::vector<std::pair<std::int32_t, Score>> rows(by_class_.begin(), by_class_.end());
    std::stable_sort(rows.begin(), rows.end(), [](auto const& a, auto const& b) {
      return a.second.accuracy() < b.second.accuracy();
    });
    html_ << "<h2>Accuracy by class</h2>\n<p>The least accurate come first, and the table "
             "scrolls.</p>\n<div class=scrolls><table><tr><th>Class<th>Images"
             "<th>Accuracy<th><th>Most often taken for\n";
    for (auto const& [label, score] : rows) {
      html_ << "<tr><th>" << name_of(label) << "<td>" << score.count << "<td>" << percent(score)
            << "<td><meter value=" << score.accuracy() << "></meter><th>";
      if (auto const [count, other] = commonest.at(label); count > 0)
        html_ << name_of(other) << " (" << count << ')';
      html_ << '\n';
    }
    html_ << "</table></div>\n";
  }

  /// Only the cells that are not empty are drawn.
  void confusion_matrix() const {
    if (confusions_.empty()) return;
    constexpr int cell = 20;
    Index margin = 0;  // Room for the longest name, within reason.
    for (auto const& name : review_.classes)
      margin = std::max(margin, std::min<Index>(12 + 8 * std::ssize(name), 260));
    Index const side = cell * std::ssize(review_.classes);
    html_ << "<h2>Confusion matrix</h2>\n<p>A row is a true class, and a column the class that the "
             "model gave.</p>\n<div class=wide><svg font-size=12 width="
          << side + margin + 1 << " height=" << side + margin + 1 << "><g transform=\"translate("
          << margin << ' ' << margin << ")\">";
    for (std::int32_t label = 0; label < std::ssize(review_.classes); ++label) {
      Index const at = Index{cell} * label;
      html_ << "<path stroke=#eee d=\"M0 " << at + cell << 'h' << side << 'M' << at + cell << " 0v"
            << side << "\"/><text text-anchor=end x=-6 y=" << at + 14 << '>' << name_of(label)
            << "</text><text transform=rotate(-90) x=6 y=" << at + 14 << '>' << name_of(label)
            << "</text>\n";
    }
    for (auto const& [labels, count] : confusions_) {
      auto const [truth, guess] = labels;
      double const share = Score{count, by_class_.at(truth).count}.accuracy();
      html_ << "<g transform=\"translate(" << cell * guess << ' ' << cell * truth << ")\"><title>"
            << name_of(truth) << " as " << name_of(guess) << ": " << count
            << "</title><rect width=" << cell << " height=" << cell
            << " fill=" << (truth == guess ? "#5aa2e0" : "#f0643c")
            << " opacity=" << 0.2 + 0.8 * share
            << " /><text text-anchor=middle font-size=" << (count > 99 ? 8 : 11) << " x=10 y=14>"
            << count << "</text></g>\n";
    }
    html_ << "</g></svg></div>\n";
  }

  void leaves_by_view() const {
    std::map<std::string, std::map<int, Index>> counts;
    for (auto const& [leaf, images] : by_leaf_) {
      for (auto const* const image : images) ++counts[image->view][leaf];
    }
    if (counts.empty() || (counts.size() == 1 && counts.contains(""))) return;
    std::vector<std::string> views;
    views.reserve(counts.size());
    for (auto const& row : counts) views.push_back(row.first);
    sort_views(views);
    html_ << "<h2>Leaf against view</h2>\n<p>Each cell counts the test images of a view that the "
             "tree sent to a leaf.</p>\n<div class=scrolls><table><tr><th>View";
    for (auto const& leaf : by_leaf_) html_ << "<th>Leaf " << leaf.first;
    for (auto const& view : views) {
      html_ << "\n<tr><th>" << escaped(view);
      for (auto const& leaf : by_leaf_) html_ << "<td>" << counts[view][leaf.first];
    }
    html_ << "</table></div>\n";
  }

  void leaves() {
    constexpr Index most_pictures = 800;
    if (by_leaf_.empty()) return;
    auto const each =
        static_cast<std::size_t>(std::clamp<Index>(most_pictures / std::ssize(by_leaf_), 1, 16));
    html_ << "<h2>The images in each leaf</h2>\n<p>They are drawn at random.</p>\n";
    for (auto& [leaf, images] : by_leaf_) {
      Score const score{
          std::count_if(images.begin(), images.end(), [](auto* one) { return one->is_right(); }),
          std::ssize(images)};
      html_ << "<h3>Leaf " << leaf << ": " << counted(score.count, "image") << ", "
            << percent(score) << " right</h3>\n<div class=images>";
      Random().shuffle(std::span(images));
      for (std::size_t i = 0; i < std::min(each, images.size()); ++i) figure(*images[i]);
      html_ << "</div>\n";
    }
  }

 private:
  static std::string percent(double fraction) {
    return text(std::fixed, std::setprecision(1), 100 * fraction, '%');
  }
  static std::string percent(Score score) { return percent(score.accuracy()); }

  [[nodiscard]] std::string name_of(std::int32_t label) const {
    return escaped(review_.classes.at(static_cast<std::size_t>(label)));
  }

  void figure(Review::Image const& image) const {
    html_ << "<figure title=\"" << escaped(image.name) << "\">";
    if (image.picture) {
      auto const pixels = image.picture();
      html_ << R"(<img alt="" src="data:image/jpeg;base64,)" << base64(encode_jpeg(pixels))
            << "\">";
    }
    html_ << "<figcaption>" << name_of(image.label);
    if (!image.is_right()) {
      html_ << "<br><i>taken for " << name_of(image.guess.label) << " ("
            << text(std::fixed, std::setprecision(2), image.guess.score) << ")</i>";
    }
    if (!image.view.empty()) html_ << "<br>view " << escaped(image.view);
    html_ << "<br><small>" << escaped(std::filesystem::path(image.name).filename().string())
          << "</small></figcaption></figure>\n";
  }

  std::ostream& html_;
  Review const& review_;
  Score overall_;
  std::map<std::int32_t, Score> by_class_;
  std::map<std::pair<std::int32_t, std::int32_t>, Index> confusions_;  ///< By truth and guess.
  std::vector<Review::Image const*> mistakes_;
  std::map<int, std::vector<Review::Image const*>> by_leaf_;
};

}  // namespace detail

CCNN_API void write_report_page(std::filesystem::path const& path, Review const& review) {
  detail::write_file(path, [&](std::ostream& html) {
    html.imbue(std::locale::classic());
    html << R"(<!doctype html>
<html lang=en>
<meta charset=utf-8>
<meta name=viewport content="width=device-width">
<meta http-equiv=Content-Security-Policy content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Training report</title>
<style>
body { font: 15px/1.4 sans-serif; color: #222; background: white; max-width: 86em; margin: 2em auto; padding: 0 1em }
h2 { margin-top: 2em }
.curves svg { width: 32em; max-width: 100% }
.images { display: flex; flex-wrap: wrap; gap: 1em }
figure { margin: 0; width: 140px; font-size: 12px; overflow-wrap: anywhere }
img { width: 100% }
i { color: #b3300c; font-style: normal }
small { color: #666 }
.scrolls { max-height: 30em; overflow: auto }
.wide { overflow-x: auto }
table { border-collapse: collapse }
th, td { padding: .2em .8em; border-bottom: 1px solid #eee }
th { text-align: left; font-weight: normal }
td { text-align: right }
tr:first-child th { font-weight: bold; position: sticky; top: 0; background: white }
</style>
<h1>Training report</h1>
)";
    detail::ReportSections sections(html, review);
    sections.summary();
    sections.curves();
    sections.worst_images();
    sections.accuracy_by_class();
    sections.confusion_matrix();
    sections.leaves_by_view();
    sections.leaves();
  });
}

}  // namespace ccnn
