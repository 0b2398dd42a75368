#include <filesystem>
#include <fstream>
#include <utility>
#include <vector>

#include "../model_steps.hpp"
#include "arrays.hpp"
#include "ccnn/io/backbones/pretrained.hpp"
#include "ccnn/io/image_files.hpp"
#include "ccnn/nn/prepared_layer.hpp"

namespace bench {
namespace {

using ccnn::Cpu;

std::vector<std::filesystem::path> paths_listed_in(std::string const& list) {
  std::vector<std::filesystem::path> paths;
  std::ifstream lines(list);
  for (std::string line; std::getline(lines, line);) paths.emplace_back(line);
  if (paths.empty()) throw std::invalid_argument(list + " lists no photos");
  return paths;
}

}  // namespace

void backbone_job(Cpu& backend, Settings const& settings) {
  ccnn::PreparedLayer<Cpu> const net(ccnn::load_backbone(backend, settings.word("given")));
  ccnn::ImageFiles const photos(paths_listed_in(settings.word("photos")),
                                {.size = settings.integer("side"), .channels = 3});
  // Each step must take a whole batch, however few the photos are.
  Index const batch_size = settings.integer("batch");
  auto rows = ccnn::Selection::all(photos.size() * batch_size);
  for (Index& row : rows.rows) row %= photos.size();
  // The next batch is decoded during a step, and on the same cores, so its time is counted.
  ccnn::Stream<Cpu> stream(backend, photos, rows, {.batch = batch_size}, nullptr,
                           backend.threads());
  Index step = 0;
  auto const take_step = [&](auto const& see) {
    auto const batch = stream.batch(step++);
    auto pass = ccnn::inference_pass(backend, batch);
    see(batch.images, net.forward(batch.images, pass));
  };
  take_step([&](auto images, auto features) {
    Record record;
    record.add("images", images);
    record.add("result", features.slice(0, 0, 1));
    record.write(settings);
  });
  serve(backend, [&] { take_step([](auto /*images*/, auto /*features*/) {}); });
}

void reading_job(Cpu& backend, Settings const& settings) {
  auto const paths = paths_listed_in(settings.word("photos"));
  ccnn::ImageFormat const format{.size = settings.integer("side"), .channels = 3};
  ccnn::Tensor<std::uint8_t, 3> pixels(format.shape());
  ccnn::read_image(paths[0], format, pixels.view());
  ccnn::Tensor<float, 3> first(format.shape());
  std::copy_n(pixels.data(), pixels.size(), first.data());
  Record record;
  record.add("result", std::as_const(first).view());
  record.write(settings);
  serve(backend, [&] {
    for (auto const& path : paths) ccnn::read_image(path, format, pixels.view());
  });
}

void fine_tuning_job(Cpu& backend, Settings const& settings) {
  Index const side = settings.integer("side");
  FineTuning<Cpu> tuning(backend, ccnn::load_backbone(backend, settings.word("given")),
                         {settings.integer("batch"), side, side, 3});
  {
    Record record;
    record.add("images", tuning.images());
    record.add_parameters(tuning.head());
    tuning.step([&](auto logits) { record.add("result", logits); });
    record.write(settings);
  }
  serve(backend, [&] { tuning.step(); });
}

}  // namespace bench
