// The options that were given, as text: to check them against a table, and against a checkpoint.
#pragma once

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <vector>

#include "ccnn/data/image_set.hpp"
#include "ccnn/train/options.hpp"

namespace ccnn::detail {

class Given {
 public:
  template <class Value>
  Given& operator()(char const* name, Value const& value) {
    if constexpr (std::same_as<Value, bool>) {
      if (value) settings_[name] = "true";
    } else if constexpr (requires { value.has_value(); }) {
      if (value.has_value()) (*this)(name, *value);
    } else if (auto words = text(std::setprecision(15), value); !words.empty()) {
      settings_[name] = std::move(words);
    }
    return *this;
  }

  /// `words` name the enumerators, in order.
  template <class Enum>
  Given& operator()(char const* name, std::optional<Enum> choice,
                    std::vector<char const*> const& words) {
    return choice ? (*this)(name, words.at(static_cast<std::size_t>(*choice))) : *this;
  }

  Given& operator()(TrainingOptions const& given, ImageFormat const& format) {
    (*this)("recipe", std::optional(given.recipe), {"tuned", "paper"})("steps", given.steps)(
        "epochs", given.epochs);
    (*this)("batch", given.batch)("rate", given.rate)("decay", given.decay);
    (*this)("dropout", given.dropout)("seed", given.seed);
    (*this)("keep_class_frequencies", given.keep_class_frequencies);
    return (*this)("the image", format.shape())("crop", format.crop);
  }

  [[nodiscard]] Settings const& settings() const { return settings_; }

  void add_to(Settings& others) const {
    for (auto const& [name, value] : settings_) {
      require<OptionError>(others.emplace(name, value).second, "`settings`: the recipe keeps \"",
                           name, "\" itself; choose another name");
    }
  }

 private:
  Settings settings_;
};

inline void require_count(char const* option, std::optional<Index> count) {
  require<OptionError>(count.value_or(1) > 0, '`', option, "`: it must be positive, not ",
                       count.value_or(1));
}

inline void require_not_negative(char const* option, std::optional<double> number) {
  require<OptionError>(number.value_or(0) >= 0 && std::isfinite(number.value_or(0)), '`', option,
                       "`: it must be finite and not negative, not ", number.value_or(0));
}

inline void check_training(TrainingOptions const& given) {
  require<OptionError>(!given.steps || !given.epochs, "`steps`: give this or `epochs`, not both");
  require_count("steps", given.steps);
  require_count("epochs", given.epochs);
  require_count("batch", given.batch);
  require_not_negative("rate", given.rate);
  require_not_negative("decay", given.decay);
  double const dropout = given.dropout.value_or(0);
  require<OptionError>(0 <= dropout && dropout < 1,
                       "`dropout`: it must be at least 0 and under 1, not ", dropout);
}

/// By default `usual_epochs`, but at least `least` steps.
inline Index step_count(TrainingOptions const& given, Index steps_per_epoch, Index usual_epochs,
                        Index least) {
  if (given.steps) return *given.steps;
  return given.epochs ? *given.epochs * steps_per_epoch
                      : std::max(least, usual_epochs * steps_per_epoch);
}

/// Whether a recipe has to list its options and its data for the checkpoints.
inline bool wants_settings(SavingOptions const& saving) {
  return !saving.folder.empty() && !saving.settings_are_complete;
}

/// The caller has read the data, so it is too late for `given` to ask for anything else.
inline void require_read_as_given(auto const& data, ImageFormat const& format,
                                  DataOptions const& given) {
  ImageFormat const asked = given.format(format);
  require<OptionError>(asked.shape() == format.shape() && asked.crop == format.crop,
                       "the options ask for images ", asked.shape(), " at `crop` ", asked.crop,
                       ", but they were read as ", format.shape(), " at ", format.crop);
  require<OptionError>(
      !given.train_on_all || data.test.size() + data.validation.size() == 0,
      "`train_on_all`: the data has images held out; give it as you read the data");
  bool const has_none_to_spare = data.train.size() <= std::ssize(data.classes);
  require<OptionError>(
      given.validation == 0 || data.validation.size() > 0 || has_none_to_spare,
      "`validation`: the data has no such split; hold it out as you read the data");
}

/// For data that the caller has read.
inline void require_format(ImageSet const& train, ImageFormat const& format, bool pairs = false) {
  require(train.size() > 0, "there are no training images");
  Shape<3> const wanted = format.shape().with(2, format.channels * (pairs ? 2 : 1));
  require<ShapeError>(train.image_shape() == wanted, "the training images have shape ",
                      train.image_shape(), ", but their format says ", wanted);
}

}  // namespace ccnn::detail
