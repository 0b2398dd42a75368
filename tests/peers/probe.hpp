// What the probes share: arrays as npy files in the current folder, and a backbone's features.
#pragma once

#include <string>
#include <vector>

#include "ccnn/io/backbones/pretrained.hpp"
#include "support/arrays.hpp"

namespace ccnn::testing {

template <class T, int Rank, class B>
TensorOn<B, T, Rank> load(B& backend, std::string const& name) {
  NpyFile file(name + ".npy");
  Shape<Rank> shape;
  for (int axis = 0; axis < Rank; ++axis)
    shape[axis] = file.shape().at(static_cast<std::size_t>(axis));
  auto const values = file.read<T>();
  return upload(backend, values.view().reshaped(shape));
}

template <class B, class Array>
void save(B& backend, std::string const& name, Array const& array) {
  auto const values = download(backend, array);
  std::vector<Index> shape(Array::rank);
  for (int axis = 0; axis < Array::rank; ++axis) shape.data()[axis] = values.extent(axis);
  write_npy<std::remove_cvref_t<decltype(*values.data())>>(name + ".npy", values.view().flat(),
                                                           shape);
}

template <class B>
void probe_backbone(B& backend, std::string const& weights) {
  auto const net = load_backbone(backend, weights);
  auto const images = load<float, 4>(backend, "images");
  auto pass = inference_pass(backend, images.extent(0));
  save(backend, "features", net.forward(images, pass));
}

}  // namespace ccnn::testing
