// What predict says of each image: as JSON, as a line of text and as a row of a table; and how
// often it is right.
#pragma once

#include "predict/predict.hpp"
#include "support/report.hpp"

namespace tools {

/// An entry for each image. `identities` are the labels of the gallery's images.
Report image_reports(Predict const& program, Inputs const& inputs, Predict::Answers const& answers,
                     std::vector<std::string> const& identities);

Report pair_report(Inputs const& inputs, Predict::Answers const& answers);

/// With tabs between its values: text by itself, and anything else after its key.
void print_line(Report const& entry);

/// Writes entries as CSV. The first one decides the columns.
class PredictionTable {
 public:
  /// `folder` is where the table is to lie.
  explicit PredictionTable(std::filesystem::path folder) : folder_(std::move(folder)) {}

  void write(std::ostream& csv, Report const& entry);
  /// A table with no row still has its header.
  void finish(std::ostream& csv) const;

 private:
  std::filesystem::path folder_;
  bool has_header_ = false;
};

/// If any input's label is among the `classes`, each entry gains `true_label` and `correct`, and
/// this returns the accuracies. Otherwise it returns an empty object.
Report score_answers(Report& entries, Inputs const& inputs, std::vector<std::string> const& classes,
                     ccnn::ModelInfo const& model, ccnn::DataNotes& notes);

}  // namespace tools
