// Network as a class of Python's, which writes into tensors that Python made.
#pragma once

#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "network.hpp"

namespace binding {

using Path = std::filesystem::path;

inline nb::list names_of(ccnn::ModelInfo const& info) {
  nb::list names;
  for (auto const& name : info.classes) names.append(text_from(name));
  return names;
}

inline std::vector<std::string> names_from(std::vector<nb::bytes> const& classes) {
  std::vector<std::string> names;
  names.reserve(classes.size());
  for (auto const& name : classes) names.emplace_back(name.c_str(), name.size());
  return names;
}

/// By name: a copy of each array, with whether it learns; and then each switch.
template <ccnn::Real T>
nb::dict state_of(ccnn::ParameterList<ccnn::Cpu, T> const& parameters) {
  nb::dict state;
  for (auto const& one : parameters) {
    std::vector<std::size_t> const shape(one.shape.begin(), one.shape.end());
    auto const values = nb::ndarray<nb::numpy, T>(one.value.data(), shape.size(), shape.data())
                            .cast(nb::rv_policy::reference);
    state[one.name.c_str()] =
        nb::make_tuple(values / nb::float_(unit_of(one)), one.role != ccnn::Role::statistic);
  }
  for (auto const& [name, is_on] : ccnn::detail::ListInternals::switches(parameters))
    state[name.c_str()] = nb::make_tuple(*is_on, false);
  return state;
}

/// The architecture, as JSON, that the tuned recipe gives a tree on enough images.
inline std::string new_tree(Index channels, Index classes, Index size, unsigned leaves,
                            std::optional<std::array<Index, 3>> const& filters, bool standardises) {
  ccnn::ConditionalCnnOptions options{.image = {size, size, channels},
                                      .classes = classes,
                                      .filters = filters.value_or(ccnn::detail::wide_filters),
                                      .depth = leaves == 1 ? 1 : 3,
                                      .split = {.noise = ccnn::detail::usual_route_noise},
                                      .norm = ccnn::Norm::batch,
                                      .cosine = true,
                                      .standardises = standardises};
  if (leaves > 1) {
    options.wide = {.splits = ccnn::detail::splits_for(leaves),
                    .difference_rate = ccnn::detail::usual_difference_rate};
  }
  return ccnn::detail::to_json(ccnn::ConditionalCnn<ccnn::Cpu>(options).blueprint()).dump();
}

template <ccnn::Real T>
using Tensors = std::vector<std::optional<nb::ndarray<T const, nb::c_contig, nb::device::cpu>>>;

template <ccnn::Real T>
typename Network<T>::Arrays spans_of(Tensors<T> const& tensors) {
  typename Network<T>::Arrays arrays;
  for (auto const& one : tensors)
    arrays.push_back(one ? std::span(const_cast<T*>(one->data()), one->size()) : std::span<T>());
  return arrays;
}

template <ccnn::Real T>
void bind_network(nb::module_& module, char const* name) {
  using Self = Network<T>;
  using Images = HostArray<T const, 4>;
  using Released = nb::call_guard<nb::gil_scoped_release>;
  nb::class_<Self>(module, name, nb::is_final())
      .def("__init__",
           [](Self* self, std::string const& architecture, int threads, std::uint64_t seed) {
             new (self) Self(ccnn::detail::blueprint_from(nlohmann::json::parse(architecture)),
                             threads, seed);
           })
      .def("state", [](Self const& self) { return state_of(self.parameters()); })
      .def(
          "take",
          [](Self& self, Tensors<T> const& values, std::vector<bool> const& switches) {
            self.take_values(spans_of(values));
            self.take_switches(switches);
          },
          Released())
      .def(
          "give", [](Self& self, Tensors<T> const& values) { self.give_values(spans_of(values)); },
          Released())
      .def(
          "forward",
          [](Self& self, Images const& images, HostArray<T, 2> const& logits, bool for_backward,
             bool learning, Index step) {
            self.forward(view_of(images), view_of(logits), for_backward, learning, step);
          },
          Released())
      .def(
          "backward",
          [](Self& self, HostArray<T const, 2> const& of_logits, Tensors<T> const& of_values,
             std::optional<HostArray<T, 4>> const& of_images) {
            self.backward(view_of(of_logits), of_images ? view_of(*of_images) : ccnn::View<T, 4>(),
                          spans_of(of_values));
          },
          nb::arg(), nb::arg(), nb::arg().none(), Released())
      .def(
          "leaves",
          [](Self& self, Images const& images) {
            std::vector<std::vector<int>> leaves;
            for (auto const& of_tree : self.leaves(view_of(images)))
              leaves.emplace_back(of_tree.data(), of_tree.data() + of_tree.size());
            return leaves;
          },
          Released())
      .def(
          "grow",
          [](Self& self, Images const& images, HostArray<std::int32_t const, 1> const& labels,
             Index classes) { self.grow(view_of(images), {view_of(labels), classes}); },
          Released())
      .def("save", [](Self& self, Path const& path, std::vector<nb::bytes> const& classes,
                      std::tuple<Index, double, Index, bool> const& format) {
        auto const [size, crop, channels, all_16_bits] = format;
        ccnn::ModelInfo const info{names_from(classes), {size, crop, channels, all_16_bits}};
        static_cast<void>(info.sample_shape());  // It checks the format.
        self.save(path, info);
      });
}

}  // namespace binding
