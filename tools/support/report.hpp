// A program's report: one JSON object, printed as it is or as a short table.
#pragma once

#include <nlohmann/json.hpp>

#include "ccnn/io/splits/describe.hpp"
#include "ccnn/train/detail/chart.hpp"
#include "ccnn/train/review.hpp"
#include "support/training_options.hpp"

namespace tools {

using Report = nlohmann::ordered_json;

Report report_of(ccnn::TrainingResult const& result, Index train_images, Index test_images,
                 Index classes);

template <class Set>
Report report_of(ccnn::TrainingResult const& result, ccnn::Splits<Set> const& data) {
  auto report = report_of(result, data.train.size(), data.test.size(), std::ssize(data.classes));
  auto const [label, images] = ccnn::smallest_class(data);
  report["smallest_class"] = {{"label", label}, {"train_images", images}};
  return report;
}

/// Adds what was left out and suspected. Only JSON shows it, since standard error has had it.
void report_notes(Report& report, ccnn::DataNotes const& notes, bool skips_bad_images);

/// Saves a training's report, the loss curve and the review in --out, which completes the run, and
/// prints the report.
void publish(Report report, ccnn::TrainingResult const& result, ccnn::Review const& review,
             TrainingOptions const& training, CommonOptions const& options);

void write_svg(std::filesystem::path const& path, ccnn::Chart const& chart);

void print(Report const& report, CommonOptions const& options);

}  // namespace tools
