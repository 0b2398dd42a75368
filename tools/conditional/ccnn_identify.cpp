// The command line of ccnn::train_conditional().
#include "ccnn/data/rotate.hpp"
#include "conditional/front_end.hpp"
#include "conditional/train.hpp"
#include "entry_points.hpp"
#include "support/backends.hpp"
#include "support/data.hpp"

namespace tools {

int run_ccnn_identify(int argc, char** argv) {
  CommonOptions common;
  DataSource source;
  ccnn::ConditionalOptions options;
  auto const define = [&](CLI::App& app) {
    app.description(
        "Trains a conditional CNN, whose tree routes each image through its own filters, to "
        "classify\n"
        "small images. If the data has a gallery, it matches people it was not trained on to "
        "that.");
    add_options(app, source, options);
    app.add_flag(
           "--rotate", options.turn,
           "Turn each image by a random multiple of 90 degrees, and report accuracy by angle.\n"
           "A training image gets a new turn in each epoch.")
        ->group("Data");
    add_options(app, common);
  };
  return run_program(argc, argv, define, [&](CLI::App const& app) {
    auto const training = TrainingOptions::of(source, options);
    check_options(options);
    prepare_training(app, training);
    auto data = read_data(training, image_format(options));
    if (options.turn) ccnn::rotate_at_random(data, options.training.seed);

    auto const result = run_on_backend(TrainConditional{data, options}, common);
    auto report = report_of(result, data);
    report["defaults_version"] = result.defaults_version;
    if (data.gallery.size() > 0) report["gallery_images"] = data.gallery.size();
    if (!result.accuracy_by_tree.empty()) report["accuracy_by_tree"] = result.accuracy_by_tree;
    report_routing(report, result);
    draw_leaves(options.saving.folder, data.test, image_format(options), result.routing);
    publish(report, result, ccnn::review_of(result, data, result.routing.leaf_of), training,
            common);
  });
}

}  // namespace tools
