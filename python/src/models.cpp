// The module that applies, opens and writes model files, and trains the tree.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "bind_network.hpp"
#include "ccnn/data/batches.hpp"
#include "ccnn/io/image_file.hpp"
#include "common.hpp"
#include "grassmann/io/load.hpp"
#include "grassmann/io/trained_head.hpp"

namespace binding {
namespace {

using Predictor = ccnn::Predictor<ccnn::Cpu>;
using Image = std::variant<nb::bytes, Path, HostArray<std::uint8_t const, 3>>;

/// (n, size, size, channels), in the model's format.
ccnn::Tensor<std::uint8_t, 4> prepared(ccnn::Cpu& backend, ccnn::ImageFormat const& format,
                                       std::vector<Image> const& images) {
  ccnn::Tensor<std::uint8_t, 4> batch({images.size(), format.size, format.size, format.channels});
  auto const prepare = [&](Image const& image, ccnn::View<std::uint8_t, 3> target) {
    if (auto const* const path = std::get_if<Path>(&image))
      return ccnn::read_image(*path, format, target);
    if (auto const* const bytes = std::get_if<nb::bytes>(&image))
      return ccnn::decode_image({bytes->c_str(), bytes->size()}, format, target);
    ccnn::preprocess(view_of(std::get<2>(image)), format, target);
  };
  ccnn::detail::on_thread_backends(backend, batch.extent(0), [&](auto&, Index begin, Index end) {
    for (Index n = begin; n < end; ++n) prepare(images.data()[n], batch.view()[n]);
  });
  return batch;
}

nb::object array_from(std::vector<float> const& values) {
  return nb::ndarray<nb::numpy, float>(const_cast<float*>(values.data()), {values.size()})
      .cast(nb::rv_policy::copy);
}

/// Calls predict(backend) without the interpreter's lock. Each tuple has a Prediction's fields.
nb::list predictions(int threads, auto const& predict) {
  std::vector<ccnn::Prediction> found;
  {
    nb::gil_scoped_release const released;
    found = predict(backend_with(threads));
  }
  nb::list tuples;
  for (auto const& one : found) {
    tuples.append(nb::make_tuple(text_from(one.label), one.score, array_from(one.scores),
                                 array_from(one.embedding), nb::tuple(nb::cast(one.route)),
                                 one.typicality));
  }
  return tuples;
}

void bind_predictor(nb::module_& module) {
  nb::class_<Predictor>(module, "Predictor", nb::is_final())
      .def("__init__",
           [](Predictor* self, Path const& path) {
             new (self) Predictor(grassmann::load_predictor(backend_with(1), path));
           })
      .def_prop_ro("channels_last", [](Predictor const& self) { return self.info().channels_last; })
      .def_prop_ro("classes", [](Predictor const& self) { return names_of(self.info()); })
      .def_prop_ro("takes_pairs", [](Predictor const& self) { return self.info().pairs; })
      .def_prop_ro("takes_maps", [](Predictor const& self) { return self.info().maps.has_value(); })
      .def_prop_ro("batch",
                   [](Predictor const& self) {
                     auto const shape = self.info().sample_shape();
                     return ccnn::detail::inference_batch({shape[1], shape[2], shape[3]});
                   })
      .def("predict",
           [](Predictor const& self, int threads, std::vector<Image> const& images) {
             return predictions(threads, [&](ccnn::Cpu& on) {
               auto const batch = prepared(on, self.info().format, images);
               return self.predict_batch(on, batch);
             });
           })
      .def("compare",
           [](Predictor const& self, int threads, std::vector<Image> const& two) {
             return predictions(threads, [&](ccnn::Cpu& on) {
               auto const both = prepared(on, self.info().format, two);
               return self.compare_batch(on, both.view().slice(0, 0, 1),
                                         both.view().slice(0, 1, 1));
             });
           })
      .def("predict_maps",
           [](Predictor const& self, int threads, HostArray<float const, 3> const& maps) {
             return predictions(
                 threads, [&](ccnn::Cpu& on) { return self.predict_maps(on, view_of(maps)); });
           })
      .def("rejects",
           [](Predictor const& self, float typicality, double fraction) {
             return self.rejects({.label = {}, .typicality = typicality}, fraction);
           })
      .def("calibrate", [](Predictor& self, std::vector<float> const& typicalities) {
        std::vector<ccnn::Prediction> known;
        known.reserve(typicalities.size());
        for (float const one : typicalities) known.push_back({.label = {}, .typicality = one});
        self.calibrate(known);
      });
}

void save_head(Path const& path, std::vector<nb::bytes> const& classes,
               std::optional<HostArray<float const, 2>> const& projection,
               HostArray<float const, 3> const& class_bases, double scale, bool has_class_token,
               bool channels_last) {
  grassmann::TrainedHead head{.classes = names_from(classes),
                              .class_bases = view_of(class_bases),
                              .scale = scale,
                              .has_class_token = has_class_token,
                              .channels_last = channels_last};
  if (projection) head.projection = view_of(*projection);
  grassmann::save_head(path, backend_with(1), head);
}

/// The architecture as JSON, the classes, the metadata, and each array and switch by its name.
nb::tuple open_model(Path const& path) {
  ccnn::ModelFile file(path);
  auto const model = file.build(backend_with(1), grassmann::all_layers<ccnn::Cpu>());
  auto const& info = file.info();
  nb::dict about;
  about["format"] = nb::make_tuple(info.format.size, info.format.crop, info.format.channels,
                                   info.format.all_16_bits);
  about["takes_images"] = !info.maps && !info.pairs;
  about["map_channels"] = info.maps ? (*info.maps)[1] : 0;
  about["channels_last"] = info.channels_last;
  return nb::make_tuple(ccnn::detail::to_json(file.blueprint()).dump(), names_of(info), about,
                        state_of(model->parameters()));
}

}  // namespace
}  // namespace binding

NB_MODULE(models, module) {
  namespace nb = nanobind;
  nb::set_leak_warnings(false);  // A model that is alive at exit is no leak.
  binding::translate_errors();
  binding::bind_predictor(module);
  binding::bind_network<float>(module, "Network32");
  binding::bind_network<double>(module, "Network64");
  module.def("new_tree", binding::new_tree);
  module.def("open_model", binding::open_model);
  module.def("save_head", binding::save_head, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
             nb::arg(), nb::arg(), nb::arg());
}
