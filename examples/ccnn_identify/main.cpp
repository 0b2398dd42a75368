// Classifies images with a conditional CNN. Where the test images show people that it was not
// trained on, it matches them to a gallery. The training loop is in conditional/train.hpp.
#include "ccnn/io/rotate.hpp"
#include "conditional/front_end.hpp"
#include "support/data.hpp"

namespace {

ccnn::Scores test_scores(examples::Descriptions const& found, ccnn::Dataset const& data) {
  if (data.gallery.size() == 0) return ccnn::score(ccnn::best_labels(found.test.logits), data.test);
  std::vector<std::int32_t> identities;
  for (auto const match : ccnn::match_to_gallery(found.test.embeddings, found.gallery.embeddings))
    identities.push_back(data.gallery.labels.data()[match.row]);
  return ccnn::score(identities, data.test);
}

void identify(examples::Experiment& experiment, bool rotate,
              examples::CommonOptions const& common) {
  experiment.format = examples::format_of(experiment.options, {32, 1, 1});
  auto& data = experiment.data = examples::read_data(experiment.options, experiment.format);
  for (int split = 0;
       auto* const set : {&data.train, &data.validation, &data.test, &data.gallery}) {
    if (rotate)
      ccnn::rotate_at_random(*set,
                             ccnn::Random(experiment.options.seed).fork("rotate").fork(split++));
  }

  auto outcome = examples::run_experiment(experiment, common);
  outcome.training.test = test_scores(outcome.whole, data);
  if (data.validation.size() > 0) {
    outcome.training.validation_accuracy =
        ccnn::score(ccnn::best_labels(outcome.whole.validation.logits), data.validation)
            .overall.accuracy();
  }
  auto report = examples::report_of(outcome.training, data);
  if (data.gallery.size() > 0) report["gallery_images"] = data.gallery.size();
  for (auto const& tree : outcome.trees)
    report["accuracy_by_tree"].push_back(test_scores(tree, data).overall.accuracy());
  examples::report_routing(report, experiment, outcome);
  examples::publish(report, outcome.training, experiment.options, common);
}

}  // namespace

int main(int argc, char** argv) {
  examples::CommonOptions common;
  examples::Experiment experiment;
  bool rotate = false;
  auto const define = [&](CLI::App& app) {
    app.description(
        "Trains a conditional CNN, whose tree routes each image through its own kernels.");
    app.add_flag("--rotate", rotate,
                 "Turn each image by a seeded multiple of 90 degrees, its view");
    examples::add_options(app, experiment);
    examples::add_options(app, common);
  };
  return examples::run_program(argc, argv, define, [&](CLI::App const& app) {
    examples::check_options(app, experiment);
    identify(experiment, rotate, common);
  });
}
