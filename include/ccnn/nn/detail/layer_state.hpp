// What a layer remembers of how it is to train. It lies on the heap, so that parameters and the
// layers around this one can refer to it wherever the layer moves.
#pragma once

#include "ccnn/backend/concept.hpp"
#include "ccnn/nn/detail/records.hpp"

namespace ccnn::detail {

struct TrainingMode {
  bool frozen = false;
  bool keeps_statistics = false;
};

/// How a pass treats the layer that is at work.
struct LayerContext {
  bool training = false;
  bool repeats = false;        ///< A frozen layer is computed again, now for its input's gradient.
  bool keeps_filters = false;  ///< Convolutions may keep their packed filters for later passes.
  TrainingMode mode{};
  LayerId layer{};
};

/// Where a layer's weights are from, which decides whether initialise() draws new ones.
enum class Origin : std::uint8_t {
  drawn,
  loaded,    ///< From a file.
  kept,      ///< From a file, and since made part of a larger network.
  extended,  ///< From a file, and since given a layer that is still to be initialised.
};

template <class B, Real T>
struct LayerState {
  TrainingMode mode;
  Origin origin = Origin::drawn;
  /// The layers directly inside it, as Layer::parameters() last found them.
  std::vector<std::shared_ptr<LayerState>> parts;
  /// While it is frozen, the gradients of the parameters that belong to no part.
  std::vector<Out<B, T, 3>> idle_gradients;

  void for_all(auto const& change) {
    change(*this);
    for (auto const& part : parts) part->for_all(change);
  }

  void change_origins(Origin from, Origin to) {
    for_all([&](LayerState& state) {
      if (state.origin == from) state.origin = to;
    });
  }

  /// Says whether initialise() is to pass this layer over. If it is for the sake of a new layer in
  /// a loaded model, the rest of that model is kept.
  [[nodiscard]] bool survives_initialising() {
    if (was_extended()) {
      change_origins(Origin::loaded, Origin::kept);
    } else if (origin == Origin::kept || is_wholly_frozen()) {
      return true;
    }
    origin = Origin::drawn;
    return false;
  }

  [[nodiscard]] bool was_extended() const {
    return origin == Origin::extended ||
           std::any_of(parts.begin(), parts.end(),
                       [](auto const& part) { return part->was_extended(); });
  }

  [[nodiscard]] bool is_wholly_frozen() const {
    return mode.frozen && std::all_of(parts.begin(), parts.end(),
                                      [](auto const& part) { return part->is_wholly_frozen(); });
  }
};

}  // namespace ccnn::detail
