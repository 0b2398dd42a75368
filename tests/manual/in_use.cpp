#include <ccnn/train/report_page.hpp>
#include <cstdio>
#include <grassmann/recipes/classifier.hpp>

int main() {
  ccnn::Cpu backend;
  grassmann::ClassifyOptions const options{.backbone = "weights/dinov2-base.safetensors",
                                           .head = {.name = "fc"}};
  auto const format = grassmann::image_format(options, "photos");
  auto const data = ccnn::survey_dataset("photos");
  ccnn::ImageFiles const images(data.paths, format, data.ids);
  auto const model = grassmann::train_on_pretrained(backend, data, images, format, options);
  model.save("model.safetensors");

  auto const review = ccnn::review_of(model.result(), data, &images);
  ccnn::write_predictions("predictions.csv", review);
  ccnn::write_report_page("report.html", review);

  auto const more = grassmann::extend_classifier(backend, "model.safetensors", "new_birds");
  auto const predictor = more.predictor();
  auto const found = predictor.predict(backend, ccnn::Image("photo.png").pixels());
  for (auto const& [label, score] : predictor.top(found, 3))
    std::printf("%s %.3f\n", label.c_str(), score);
  if (predictor.rejects(found, 0.05)) std::puts("but it may be none of these");
}
