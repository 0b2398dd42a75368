#include "predict/answers.hpp"

#include <iostream>

#include "ccnn/io/files/detail/unicode.hpp"
#include "ccnn/io/listings/detail/csv.hpp"

namespace tools {
namespace {

std::string as_field(Report const& text) { return printable(text.get<std::string>()); }

std::string as_cell(Report const& value) {
  if (value.is_null()) return "";
  if (value.is_string()) return csv_cell(value.get<std::string>());
  if (value.is_boolean()) return value.get<bool>() ? "1" : "0";
  return value.is_number_float() ? text(value.get<double>()) : value.dump();
}

/// The first columns are those of a training's predictions.csv, where `label` is the true one.
Report row_of(Report const& entry) {
  Report row{{"path", entry["path"]}};
  if (entry.contains("true_label")) row["label"] = entry["true_label"];
  row["predicted"] = entry["label"];
  row["score"] = entry[entry.contains("score") ? "score" : "cosine"];
  for (char const* const key : {"correct", "match", "cosine", "typicality"}) {
    if (entry.contains(key)) row[key] = entry[key];
  }
  for (int place = 0; auto const& one : entry.value("top", Report::array())) {
    row[text("top", ++place)] = one["label"];
    row[text("top", place, "_score")] = one["score"];
  }
  auto const route = entry.value("route", Report::array());
  for (std::size_t tree = 0; tree < route.size(); ++tree)
    row[route.size() == 1 ? "leaf" : text("leaf", tree + 1)] = route[tree];
  return row;
}

std::string comparable(std::string const& label) {
  return normalised_name(label, NormalForm::composed);
}

}  // namespace

Report image_reports(Predict const& program, Inputs const& inputs, Predict::Answers const& answers,
                     std::vector<std::string> const& identities) {
  auto entries = Report::array();
  for (std::size_t i = 0; i < answers.images.size(); ++i) {
    ccnn::Prediction const& found = answers.images[i];
    Report entry{{"path", inputs.paths[i].string()}};
    if (!answers.matches.empty()) {
      auto const [row, cosine] = answers.matches[i];
      entry["label"] = identities.data()[row];
      if (answers.of_pairs) entry["score"] = answers.match_scores[i];
      entry.update({{"match", program.gallery.data()[row].string()}, {"cosine", cosine}});
    } else if (!answers.of_pairs) {
      entry.update({{"label", found.label}, {"score", found.score}});
    }
    if (program.reject) {
      if (answers.rejected[i]) entry["label"] = nullptr;
      entry["typicality"] = found.typicality;
    }
    for (std::size_t place = 0; program.top && place < answers.top[i].size(); ++place)
      entry["top"].push_back(
          {{"label", answers.top[i][place].label}, {"score", answers.top[i][place].score}});
    if (!found.route.empty()) entry["route"] = found.route;
    entries.push_back(std::move(entry));
  }
  return entries;
}

Report pair_report(Inputs const& inputs, Predict::Answers const& answers) {
  Report pair{{"paths", {inputs.paths[0].string(), inputs.paths[1].string()}}};
  if (answers.pair)
    pair.update({{"label", answers.pair->label}, {"score", answers.pair->scores.back()}});
  auto const both = ccnn::embeddings_of(answers.images);
  pair["cosine"] = std::inner_product(&both(0, 0), &both(1, 0), &both(1, 0), 0.0);
  return pair;
}

void print_line(Report const& entry) {
  for (char const* gap = ""; auto const& item : entry.items()) {
    if (item.key() == "true_label" || item.key() == "correct") continue;
    std::cout << std::exchange(gap, "\t") << std::fixed << std::setprecision(3);
    if (item.key() == "error") {
      std::cout << "(error)";
    } else if (item.value().is_string()) {
      std::cout << as_field(item.value());
    } else if (item.value().is_number()) {
      std::cout << item.key() << ' ' << item.value().get<double>();
    } else if (item.value().is_null()) {
      std::cout << "(rejected)";
    } else if (item.key() == "top") {
      std::cout << "top";
      for (auto const& one : item.value())
        std::cout << '\t' << as_field(one["label"]) << '\t' << one["score"].get<double>();
    } else if (item.key() == "paths") {
      std::cout << as_field(item.value()[0]) << '\t' << as_field(item.value()[1]);
    } else {
      std::cout << item.key() << ' ' << item.value();
    }
  }
  std::cout << '\n';
}

void PredictionTable::write(std::ostream& csv, Report const& entry) {
  Report row = row_of(entry);
  std::filesystem::path const path = entry["path"].get<std::string>();
  // A manifest's paths start from its own folder.
  if (has_file(path) && !folder_.empty()) row["path"] = absolute(path).string();
  if (!std::exchange(has_header_, true)) {
    for (auto const& column : row.items()) csv << column.key() << ',';
    csv << "relative_path\n";
  }
  for (auto const& value : row) csv << as_cell(value) << ',';
  csv << (has_file(path) ? relative_path_cell(path, folder_) : "") << '\n';
}

void PredictionTable::finish(std::ostream& csv) const {
  if (!has_header_) csv << "path,predicted,score,relative_path\n";
}

Report score_answers(Report& entries, Inputs const& inputs, std::vector<std::string> const& classes,
                     ccnn::ModelInfo const& model, ccnn::DataNotes& notes) {
  using Score = ccnn::Scores::Score;
  std::map<std::string, std::int32_t> numbers;
  for (std::int32_t number = 0; auto const& name : classes)
    numbers.emplace(comparable(name), number++);
  auto const is_known = [&](auto const& label) { return numbers.contains(comparable(label)); };
  if (std::none_of(inputs.labels.begin(), inputs.labels.end(), is_known)) {
    std::set labels(inputs.labels.begin(), inputs.labels.end());
    labels.erase("");
    if (labels.size() > 1)  // A flat folder gives its own name.
      notes.understood.emplace_back("No input is labelled with a known class, so none is scored.");
    return Report::object();
  }

  auto const ids = image_ids(inputs.paths);
  ccnn::Scores tally;
  Score& all = tally.overall;
  Score unseen;
  std::set<std::string> strange_labels;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    std::string const& label = inputs.labels[i];
    Report& entry = entries[i];
    entry.update({{"true_label", label.empty() ? Report() : Report(label)}, {"correct", nullptr}});
    if (!is_known(label)) {
      if (!label.empty()) strange_labels.insert(label);
      continue;
    }
    bool const is_right = entry["label"].is_string() &&
                          comparable(entry["label"].get<std::string>()) == comparable(label);
    entry["correct"] = is_right;
    bool const is_seen =
        model.was_trained_on(ids[i]) ||
        (entry.contains("match") && ccnn::image_id(entry["match"].get<std::string>()) == ids[i]);
    for (Score* const score : {&all, &tally.by_class[numbers.at(comparable(label))], &unseen}) {
      if (score == &unseen && is_seen) continue;
      score->right += is_right ? 1 : 0;
      ++score->count;
    }
  }
  Report scores{{"accuracy", all.accuracy()},
                {"mean_class_accuracy", tally.mean_class_accuracy()},
                {"scored_images", all.count}};
  if (!strange_labels.empty()) {
    notes.warnings.push_back("the accuracy leaves out the labels that are no known class: " +
                             some_of({strange_labels.begin(), strange_labels.end()}));
  }
  if (unseen.count == all.count) return scores;
  notes.warnings.push_back(text("the accuracy flatters the model, since it was trained on ",
                                all.count - unseen.count, " of these images",
                                entries[0].contains("match") ? " or has them in its gallery" : ""));
  if (unseen.count > 0)
    scores.update({{"unseen_accuracy", unseen.accuracy()}, {"unseen_images", unseen.count}});
  return scores;
}

}  // namespace tools
