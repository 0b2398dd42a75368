// What a layer remembers of how it is to train. It lies on the heap, so that parameters and the
// layers around this one can refer to it wherever the layer moves.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "ccnn/backend/concept.hpp"

namespace ccnn::detail {

struct TrainingMode {
  bool frozen = false;
  bool keeps_statistics = false;
};

/// How a pass treats the layer that is at work.
struct LayerContext {
  bool training = false;
  bool repeats = false;  ///< A frozen layer is computed again, now for its input's gradient.
  TrainingMode mode{};
};

template <class B, Real T>
struct LayerState {
  TrainingMode mode;
  bool loaded = false;  ///< Its weights came from a file.
  /// The layers directly inside it, as Layer::parameters() last found them.
  std::vector<std::shared_ptr<LayerState>> parts;
  /// While it is frozen, the gradients of the parameters that belong to no part.
  std::vector<Out<B, T, 3>> idle_gradients;

  void for_all(auto const& change) {
    change(*this);
    for (auto const& part : parts) part->for_all(change);
  }

  [[nodiscard]] bool is_wholly_frozen() const {
    return mode.frozen && std::all_of(parts.begin(), parts.end(),
                                      [](auto const& part) { return part->is_wholly_frozen(); });
  }
};

}  // namespace ccnn::detail
