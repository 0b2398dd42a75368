// A finished checkpoint may leave weights to the model file beside it, so that a run's folder holds
// a backbone once. Its metadata then has their digest, by which the right ones are known.
#pragma once

#include "ccnn/io/arrays/safetensors.hpp"
#include "ccnn/io/images/image_id.hpp"

namespace ccnn::detail {

inline constexpr char const* model_file_name = "model.safetensors";
inline constexpr char const* shared_weights_key = "shared_weights";

/// Of tensors in any order. Checkpoints keep its values, so it must never change.
class WeightsDigest {
 public:
  template <Real T>
  void add(std::string const& name, Tensor<T, 1> const& values) {
    std::vector<float> const floats(values.data(), values.data() + values.size());
    sum_ += hash_more(hash_more(0, name), {reinterpret_cast<char const*>(floats.data()),
                                           floats.size() * sizeof(float)});
  }

  [[nodiscard]] std::string hex() const { return text(std::hex, sum_); }

 private:
  std::uint64_t sum_ = 0;
};

/// Writes the checkpoint again, without the tensors of `part` that the model beside it has alike.
inline void share_weights_with_model(std::filesystem::path const& path, std::string const& part) {
  SafetensorsFile checkpoint(path);
  if (checkpoint.metadata().contains(shared_weights_key)) return;
  SafetensorsFile model(path.parent_path() / model_file_name);
  WeightsDigest digest;
  std::vector<NamedTensor> kept;
  for (auto const& entry : checkpoint.entries()) {
    std::string const& name = entry.first;
    if (name.starts_with(part + '.') && model.has(name)) {
      auto const own = checkpoint.read<float>(name);
      auto const other = model.read<float>(name);
      if (std::equal(own.data(), own.data() + own.size(), other.data(),
                     other.data() + other.size())) {
        digest.add(name, other);
        continue;
      }
    }
    kept.push_back({name, entry.second.shape, sizeof(float), [&](void* target) {
                      auto const values = checkpoint.read<float>(name);
                      std::copy_n(values.data(), values.size(), static_cast<float*>(target));
                    }});
  }
  if (kept.size() == checkpoint.entries().size()) return;
  Settings metadata = checkpoint.metadata();
  metadata[shared_weights_key] = digest.hex();
  write_safetensors(path, kept, metadata);
}

}  // namespace ccnn::detail
