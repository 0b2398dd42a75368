#include "support/report.hpp"

#include <iostream>

#include "ccnn/io/files/detail/folders.hpp"
#include "ccnn/train/report_page.hpp"
#include "support/command_line.hpp"
#include "support/output_folder.hpp"
#include "support/processes.hpp"

namespace tools {
namespace {

Report accuracy_by_view(ccnn::Scores const& scores) {
  std::vector<std::string> views;
  views.reserve(scores.by_view.size());
  for (auto const& entry : scores.by_view) views.push_back(entry.first);
  sort_views(views);
  Report report;
  for (auto const& view : views) report[view] = scores.by_view.at(view).accuracy();
  return report;
}

void print_value(std::ostream& out, Report const& value, bool is_fraction) {
  if (value.is_string()) {
    out << printable(value.get<std::string>());
  } else if (!value.is_number_float()) {
    out << value;
  } else if (is_fraction) {
    out << std::fixed << std::setprecision(1) << 100 * value.get<double>() << '%';
  } else {
    out << std::defaultfloat << std::setprecision(4) << value.get<double>();
  }
}

void print_entry(std::ostream& out, std::string label, Report const& value) {
  constexpr int column = 22;
  bool const is_fraction = label.find("accuracy") != std::string::npos || label.ends_with("share");
  std::replace(label.begin(), label.end(), '_', ' ');
  out << std::left << std::setw(value.is_object() ? 0 : column)
      << label + (value.is_object() ? "" : " ");
  for (auto const& item : value.items()) {
    if (value.is_object()) out << "\n  " << std::setw(column - 3) << printable(item.key()) << ' ';
    print_value(out, item.value(), is_fraction);
    if (value.is_array()) out << ' ';
  }
  out << '\n';
}

}  // namespace

Report report_of(ccnn::TrainingResult const& result) {
  auto report = Report::object();
  if (result.test.overall.count > 0) {
    report["accuracy"] = result.test.overall.accuracy();
    report["mean_class_accuracy"] = result.test.mean_class_accuracy();
  }
  if (result.validation_accuracy) report["validation_accuracy"] = *result.validation_accuracy;
  if (!result.test.by_view.empty()) report["accuracy_by_view"] = accuracy_by_view(result.test);
  Index train_images = 0;
  for (auto const& [label, images] : result.class_sizes) train_images += images;
  report["train_images"] = train_images;
  report["test_images"] = result.test.overall.count;
  report["classes"] = result.class_sizes.size();
  report["parameters"] = result.parameters;
  report["macs_per_image"] = result.multiply_adds;
  report["final_loss"] = result.final_loss;
  report["ms_per_step"] = result.ms_per_step;
  report["processes"] = processes().count;
  auto const smallest =
      std::min_element(result.class_sizes.begin(), result.class_sizes.end(),
                       [](auto const& a, auto const& b) { return a.second < b.second; });
  report["smallest_class"] = {{"label", smallest->first}, {"train_images", smallest->second}};
  return report;
}

void report_notes(Report& report, ccnn::DataNotes const& notes, bool skips_bad_images) {
  auto counts = Report::object();
  for (auto const& [reason, files] : notes.left_out) counts[reason] = files.count;
  if (skips_bad_images) report["skipped_images"] = counts.value(ccnn::DataNotes::undecodable, 0);
  if (!counts.empty()) report["files_left_out"] = counts;
  for (auto const& warning : notes.warnings) report["warnings"].push_back(with_flags(warning));
}

void publish(Report report, ccnn::TrainingResult const& result, RunOptions const& run,
             CommonOptions const& options) {
  ccnn::Review const& review = result.review;
  report["warnings"] = Report::array();
  report_notes(report, result.data_notes, run.data.skip_bad_images);
  if (auto const& out = run.saving.folder; !out.empty() && is_first_process()) {
    run.callbacks.before_saving();  // A resumed run may have had no step left to save.
    if (auto const& curve = result.loss_curve; !curve.empty())
      write_svg(out / "loss.svg", {"step", "training loss", {curve.begin(), curve.end()}});
    write_file(out / "report.json", [&](std::ostream& stream) { stream << as_json(report); });
    if (!review.images.empty())
      save_in_run("predictions.csv",
                  [&](auto const& path) { ccnn::write_predictions(path, review); });
    ccnn::write_report_page(out / "report.html", review);
    complete_run();
  }
  print(report, options);
}

void write_svg(std::filesystem::path const& path, Chart const& chart) {
  write_file(path, [&](std::ostream& stream) { stream << svg_of(chart); });
}

std::string as_json(Report const& report, int indent) {
  return report.dump(indent, ' ', false, Report::error_handler_t::replace) + '\n';
}

void print_table(std::ostream& out, Report const& report) {
  for (auto const& entry : report.items()) {
    std::string const& key = entry.key();
    if (key != "smallest_class" && key != "files_left_out" && key != "warnings")
      print_entry(out, key, entry.value());
  }
}

void print(Report const& report, CommonOptions const& options) {
  if (!is_first_process()) return;
  if (options.json) {
    std::cout << as_json(report);
  } else {
    print_table(std::cout, report);
  }
}

}  // namespace tools
