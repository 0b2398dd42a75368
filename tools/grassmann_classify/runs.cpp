#include "grassmann_classify/runs.hpp"

#include "grassmann/recipes/extend_files.hpp"
#include "grassmann_classify/train.hpp"
#include "support/backends.hpp"
#include "support/command_line.hpp"
#include "support/data.hpp"
#include "support/output_folder.hpp"
#include "support/processes.hpp"
#include "support/report.hpp"

namespace tools {

void classify(TrainingOptions const& training, grassmann::ClassifyOptions& options,
              CommonOptions const& common) {
  auto const train = [&](auto const& program, auto const*... pictures) {
    options.export_to = with_the_run(options.export_to);
    auto const result = run_on_backend(program, common);
    auto report = report_of(result, program.data);
    if (result.frozen_accuracy) report["frozen_accuracy"] = *result.frozen_accuracy;
    report["features"] = result.features;
    report["head_parameters"] = result.head_parameters;
    report["head_macs_per_image"] = result.head_multiply_adds;
    publish(report, result, ccnn::review_of(result, program.data, pictures...), training, common);
  };
  if (!options.maps.labels.empty()) {
    grassmann::MapSource const maps(data_path(training.source), options.maps.layout);
    return train(OnMaps{list_maps(training, maps, options.maps.labels), maps, options});
  }
  bool const pretrained = is_pretrained(options);
  if (pretrained && !training.source.path)
    throw CLI::ValidationError("--backbone", "a pretrained backbone needs --data with image files");
  auto const format = image_format(options, data_path(training.source));
  if (!pretrained) return train(FromScratch{read_data(training, format), format, options});
  auto const data = list_data(training, format);
  auto const images = open_images(data.paths, format, data.ids);
  train(Pretrained{data, *images, format, options}, images.get());
}

void extend(std::filesystem::path const& model, double bias, TrainingOptions const& training,
            grassmann::ClassifyOptions const& options, CommonOptions const& common) {
  if (processes().count > 1) throw CLI::ValidationError("--extend", "run it as one process");
  training.source.other_files.inputs.push_back(model);
  auto const info = ccnn::ModelFile(model).info();
  grassmann::ExtendOptions given{bias, options.data.skip_bad_images, options.manifest, options.maps,
                                 options.cache};
  auto const opened = grassmann::open_new_classes(data_path(training.source), info, given);
  auto const& data = opened.catalogue;
  claim_output_folder(training, data.paths, Layout::without_checkpoints);
  show(data.notes);
  given.callbacks = training.callbacks;

  auto const result =
      run_on_backend(Extend{model, data, *opened.source, given, options.saving.folder}, common);
  auto report = report_of(result, data.train.size(), data.test.size(), std::ssize(data.classes));
  for (char const* const key : {"final_loss", "ms_per_step", "processes"}) report.erase(key);
  report["added_classes"] =
      std::vector(data.classes.begin() + std::ssize(info.classes), data.classes.end());
  for (auto const& [key, score] :
       {std::pair{"old_class_accuracy_before", result.old_classes_before},
        {"old_class_accuracy", result.old_classes},
        {"new_class_accuracy", result.new_classes}}) {
    if (score.count > 0) report[key] = score.accuracy();
  }
  publish(report, result, ccnn::review_of(result, data, info.maps ? nullptr : opened.source.get()),
          training, common);
}

}  // namespace tools
