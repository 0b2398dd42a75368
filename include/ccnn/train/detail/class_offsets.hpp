// Keeps the many images of one class from wiping out the few of another.
//
// Drawing the classes equally often is not enough once a model fits every training image. It learns
// a rare class's few images by heart, and new ones of that class fall on the other side. So after
// training, the logits of the rarer classes are raised. The training images cannot tell by how
// much, so three trials each train on two thirds of them, and score the rest.
#pragma once

#include <numbers>

#include "ccnn/data/image_set.hpp"
#include "ccnn/metrics/guesses.hpp"
#include "ccnn/train/callbacks.hpp"
#include "ccnn/train/options.hpp"

namespace ccnn::detail {

/// How far the guesses lead, on average, counting a wrong one against. Offsets are in this unit, so
/// that they carry over from one model to another.
inline float usual_margin(std::span<Guess const> guesses, std::span<std::int32_t const> labels) {
  float sum = 0;
  for (std::size_t i = 0; i < guesses.size(); ++i)
    sum += guesses[i].label == labels[i] ? guesses[i].lead : -guesses[i].lead;
  return std::max(sum / static_cast<float>(guesses.size()), 0.0F);
}

/// For images that a trial did not train on, how far the right class leads under each gain.
class HeldOutMargins {
 public:
  static constexpr Index gains = 25;
  static constexpr float usual_gain = 0.6F;  ///< On photos of similar birds.
  static float gain_at(Index step) { return 0.05F * static_cast<float>(step); }

  /// The offsets are the gain times `unit` times `rarity`.
  void add(View<float const, 1> logits, std::int32_t label, float unit,
           std::vector<float> const& rarity) {
    auto& margins = by_class_[label].emplace_back();
    for (Index step = 0; step < gains; ++step) {
      auto const logit = [&](Index c) {
        return logits(c) / unit + gain_at(step) * rarity.data()[c];
      };
      float rival = -std::numeric_limits<float>::infinity();
      for (Index c = 0; c < logits.size(); ++c)
        rival = c == label ? rival : std::max(rival, logit(c));
      margins.push_back(logit(label) - rival);
    }
  }

  /// That with the least sum of the classes' squared error rates: unsquared, two classes that can
  /// hardly be told apart would do as well with one wiped out. A rare class has but a few margins,
  /// so each is blurred by a part of their spread within a class.
  [[nodiscard]] float best_gain() const {
    double squares = 0;
    double count = 0;
    for (auto const& [label, images] : by_class_) {
      double mean = 0;
      for (auto const& margins : images) mean += margins[0] / static_cast<double>(images.size());
      for (auto const& margins : images) squares += (margins[0] - mean) * (margins[0] - mean);
      count += static_cast<double>(images.size() - 1);
    }
    double const blur = 0.7 * std::sqrt(squares / std::max(count, 1.0)) + 0.02;
    std::vector<double> costs(gains);
    for (std::size_t step = 0; step < costs.size(); ++step) {
      for (auto const& [label, images] : by_class_) {
        double errors = 0;
        for (auto const& margins : images)
          errors += std::erfc(margins[step] / blur / std::numbers::sqrt2) / 2;
        costs[step] += std::pow(errors / static_cast<double>(images.size()), 2);
      }
    }
    // Where no gain does well, a few unlucky images must not decide against the rare classes.
    double const doubt = std::min(*std::min_element(costs.begin(), costs.end()), 1.0);
    for (Index step = 0; double& cost : costs)
      cost += doubt * std::pow(gain_at(step++) - usual_gain, 2);
    return gain_at(std::min_element(costs.begin(), costs.end()) - costs.begin());
  }

 private:
  std::map<std::int32_t, std::vector<std::vector<float>>> by_class_;
};

/// A recipe's options as its trials take them, which save nothing and hold nothing out.
template <class Options>
Options for_a_trial(Options options) {
  options.data.validation = 0;
  options.data.train_on_all = false;
  options.saving = SavingOptions();
  options.callbacks.on_message = nullptr;
  options.callbacks.on_stepping = nullptr;
  options.callbacks.before_saving = nullptr;
  return options;
}

/// `Data` is a Dataset or a Catalogue, which must outlive this.
template <class Data>
class ClassOffsets {
  using Set = decltype(Data::train);

 public:
  /// Trains a new model, with no offsets, and gives its logits for the test split.
  using Trial = std::function<Tensor<float, 2>(Data const& part)>;

  ClassOffsets(Data const& data, Trial trial, Callbacks const& callbacks)
      : data_(data),
        trial_(std::move(trial)),
        on_message_(callbacks.on_message),
        pictures_(data.classes.size()) {
    for (Index at = 0; auto const label : data.train.labels) {
      auto const picture = std::ssize(data.training_pictures) == data.train.size()
                               ? data.training_pictures.data()[at]
                               : static_cast<std::uint64_t>(at);
      pictures_.at(static_cast<std::size_t>(label))[picture].push_back(at++);
    }
    // Well past a hundred images, more of them no longer move a class's boundary.
    auto const lack_of = [](std::size_t count) {
      return std::log1p(100 / static_cast<float>(count));
    };
    std::size_t most = 1;
    for (auto const& some : pictures_) most = std::max(most, some.size());
    for (auto const& some : pictures_)
      rarity_.push_back(some.empty() ? 0 : lack_of(some.size()) - lack_of(most));
    float const rarest = *std::max_element(rarity_.begin(), rarity_.end());
    if (rarest < std::log(1.5F)) rarity_.clear();
    for (float& rarity : rarity_) rarity /= rarest;
  }

  /// What to add to each logit of a trained model, or nothing if the classes are of about one size.
  /// guess(set) gives its Guess for each image. The first call runs the trials.
  [[nodiscard]] std::vector<float> of(auto const& guess) {
    if (rarity_.empty()) return {};
    if (!gain_) gain_ = cross_validated_gain();
    Set const sample = data_.train.select(sample_of(Selection::all(data_.train.size()).rows));
    float const unit = usual_margin(guess(sample), sample.labels);
    auto offsets = rarity_;
    for (float& offset : offsets) offset *= gain_.value_or(0) * unit;
    return offsets;
  }

 private:
  static constexpr std::size_t trials = 3;

  /// So few that their logits take little memory.
  [[nodiscard]] Index most_scored() const {
    return std::clamp<Index>((1 << 21) / std::ssize(rarity_), 16, 1024);
  }

  [[nodiscard]] std::vector<Index> sample_of(std::vector<Index> positions) const {
    std::vector<std::int32_t> labels(positions.size());
    return evenly_spaced({std::move(positions), std::move(labels)},
                         std::min<Index>(most_scored(), 256))
        .rows;
  }

  /// The positions that a trial trains on, and those that it scores: each class's first, then each
  /// one's second, and so on. Copies stay together, and a class's only picture is trained on.
  [[nodiscard]] std::pair<std::vector<Index>, std::vector<Index>> divided(std::size_t trial) const {
    std::vector<Index> kept;
    std::vector<std::pair<std::size_t, Index>> held;
    for (auto const& some : pictures_) {
      for (std::size_t place = 0; auto const& [picture, copies] : some) {
        if (some.size() > 1 && place % trials == trial) {
          held.emplace_back(place, copies[0]);
        } else {
          kept.insert(kept.end(), copies.begin(), copies.end());
        }
        ++place;
      }
    }
    std::sort(held.begin(), held.end());
    std::vector<Index> scored;
    for (auto const& [place, at] : held) {
      if (std::ssize(scored) < most_scored()) scored.push_back(at);
    }
    return {kept, scored};
  }

  [[nodiscard]] float cross_validated_gain() const {
    // No image of a class of one can be held out, so it gets a gain that suits most data.
    bool can_tell = false;
    for (std::size_t label = 0; label < rarity_.size(); ++label)
      can_tell = can_tell || (pictures_[label].size() > 1 && rarity_[label] > 0.3F);
    if (!can_tell) return HeldOutMargins::usual_gain;

    HeldOutMargins margins;
    for (std::size_t trial = 0; trial < trials; ++trial) {
      if (on_message_) {
        on_message_(text("Trial ", trial + 1, " of ", trials,
                         ", to measure how far the rare classes fall behind"));
      }
      auto const [kept, held] = divided(trial);
      auto scored = sample_of(kept);
      auto const seen = scored.size();
      scored.insert(scored.end(), held.begin(), held.end());
      Data part;
      part.classes = data_.classes;
      part.train = data_.train.select(kept);
      part.test = data_.train.select(scored);
      auto const logits = trial_(part);
      auto const guesses = guesses_from(logits);
      float const unit = usual_margin(std::span(guesses).first(seen), part.test.labels);
      for (auto n = static_cast<Index>(seen); unit > 0 && n < part.test.size(); ++n)
        margins.add(logits.view()[n], part.test.labels.data()[n], unit, rarity_);
    }
    return margins.best_gain();
  }

  Data const& data_;
  Trial trial_;
  std::function<void(std::string const&)> on_message_;
  /// For each class, the positions of each distinct picture's copies.
  std::vector<std::map<std::uint64_t, std::vector<Index>>> pictures_;
  std::vector<float> rarity_;  ///< From 0 for the commonest class to 1 for the rarest.
  std::optional<float> gain_;
};

}  // namespace ccnn::detail
