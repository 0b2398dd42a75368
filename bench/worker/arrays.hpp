// The arrays that pass between the worker and Python, in safetensors files.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "ccnn/io/arrays/safetensors.hpp"
#include "job.hpp"

namespace bench {

inline ccnn::Tensor<float, 3> read_given(Settings const& settings, std::string name) {
  if (settings.has("prefix")) name.insert(0, settings.word("prefix"));
  ccnn::SafetensorsFile file(settings.word("given"));
  auto const values = file.read<float>(name);
  auto const& shape = file.entries().at(name).shape;
  ccnn::Tensor<float, 3> array({shape.at(0), shape.at(1), shape.at(2)});
  std::copy_n(values.data(), array.size(), array.data());
  return array;
}

/// What a job computed, as "result", with whatever a peer needs to compute the same.
class Record {
 public:
  void add(std::string const& name, ccnn::View<float const, 1> values, std::vector<Index> shape) {
    auto const fetch = [kept =
                            std::vector(values.data(), values.data() + values.size())](void* into) {
      std::copy(kept.begin(), kept.end(), static_cast<float*>(into));
    };
    arrays_.push_back({name, std::move(shape), sizeof(float), fetch});
  }

  template <class T, int Rank>
  void add(std::string const& name, ccnn::View<T, Rank> array) {
    std::vector<Index> shape(Rank);
    for (int axis = 0; axis < Rank; ++axis) shape.data()[axis] = array.extent(axis);
    add(name, array.flat(), shape);
  }

  void add_parameters(ccnn::Layer<ccnn::Cpu>& layer) {
    for (auto const& parameter : layer.parameters())
      add(parameter.name, parameter.value.flat(), parameter.shape);
  }

  void write(Settings const& settings) const {
    ccnn::detail::write_safetensors(settings.word("record"), arrays_, {});
  }

 private:
  std::vector<ccnn::detail::NamedTensor> arrays_;
};

template <class T, int Rank>
void record_result(Settings const& settings, ccnn::View<T, Rank> result) {
  Record record;
  record.add("result", result);
  record.write(settings);
}

}  // namespace bench
