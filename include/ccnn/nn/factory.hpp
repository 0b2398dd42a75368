// Builds layers from their blueprints. Add your own kinds to load models that use them.
#pragma once

#include <functional>

#include "ccnn/nn/layer.hpp"

namespace ccnn {

template <Backend B, Real T = float>
class LayerFactory {
 public:
  using Built = std::unique_ptr<Layer<B, T>>;

  /// A layer that holds layers has a static rebuild(blueprint, factory). Any other is constructed
  /// from its `Options`, if it names such a type.
  template <std::derived_from<Layer<B, T>> Concrete>
  void add(std::string const& kind) {
    builders_[kind] = [](Blueprint const& blueprint, LayerFactory const& factory) -> Built {
      if constexpr (requires { Concrete::rebuild(blueprint, factory); }) {
        return std::make_unique<Concrete>(Concrete::rebuild(blueprint, factory));
      } else if constexpr (requires { typename Concrete::Options; }) {
        return std::make_unique<Concrete>(blueprint.read<typename Concrete::Options>());
      } else {
        return std::make_unique<Concrete>();
      }
    };
  }

  /// The layer is not initialised.
  [[nodiscard]] Built build(Blueprint const& blueprint) const {
    auto const builder = builders_.find(blueprint.kind);
    detail::require(builder != builders_.end(), "there is no layer of the kind \"", blueprint.kind,
                    "\"; a C++ program that has it can add it to the LayerFactory");
    return builder->second(blueprint, *this);
  }

 private:
  std::map<std::string, std::function<Built(Blueprint const&, LayerFactory const&)>> builders_;
};

}  // namespace ccnn
