// The options that were given, as text: to check them against a table, and against a checkpoint.
#pragma once

#include <iomanip>
#include <type_traits>

#include "ccnn/io/image_set.hpp"
#include "ccnn/train/options.hpp"

namespace ccnn::detail {

class Given {
 public:
  template <class Value>
  Given& operator()(char const* name, Value const& value) {
    if constexpr (std::same_as<Value, bool>) {
      if (value) settings_[name] = "true";
    } else if constexpr (std::is_enum_v<Value>) {
      settings_[name] = text("choice ", static_cast<int>(value) + 1);
    } else if constexpr (requires { value.has_value(); }) {
      if (value.has_value()) (*this)(name, *value);
    } else if (auto words = text(std::setprecision(15), value); !words.empty()) {
      settings_[name] = std::move(words);
    }
    return *this;
  }

  Given& operator()(TrainingOptions const& given, ImageFormat const& format) {
    (*this)("recipe", given.recipe)("steps", given.steps)("epochs", given.epochs);
    (*this)("batch", given.batch)("rate", given.rate)("decay", given.decay);
    (*this)("dropout", given.dropout)("seed", given.seed);
    return (*this)("the image", format.shape())("crop", format.crop);
  }

  [[nodiscard]] Settings const& settings() const { return settings_; }

 private:
  Settings settings_;
};

inline void require_count(char const* option, std::optional<Index> count) {
  require<OptionError>(count.value_or(1) > 0, '`', option, "`: it must be positive, not ",
                       count.value_or(1));
}

inline void check_training(TrainingOptions const& given) {
  require<OptionError>(!given.steps || !given.epochs, "`steps`: give this or `epochs`, not both");
  require_count("steps", given.steps);
  require_count("epochs", given.epochs);
  require_count("batch", given.batch);
}

/// For data that the caller has read.
inline void require_format(ImageSet const& train, ImageFormat const& format, bool pairs = false) {
  require(train.size() > 0, "there are no training images");
  Shape<3> const wanted = format.shape().with(2, format.channels * (pairs ? 2 : 1));
  require<ShapeError>(train.image_shape() == wanted, "the training images have shape ",
                      train.image_shape(), ", but their format says ", wanted);
}

}  // namespace ccnn::detail
