// One trip of one batch through a model, and back. The pass supplies the backend and owns every
// activation, so that a layer holds nothing but its parameters.
#pragma once

#include <algorithm>
#include <cstring>
#include <functional>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "ccnn/backend/collective.hpp"
#include "ccnn/backend/operations.hpp"
#include "ccnn/nn/detail/kept_filters.hpp"
#include "ccnn/nn/detail/layer_state.hpp"
#include "ccnn/nn/detail/records.hpp"
#include "ccnn/nn/detail/samples.hpp"

namespace ccnn {

template <Backend B, Real T>
class Layer;

/// What layers note of a pass beside its output, in the order that they run. It is on the host.
struct Trace {
  std::vector<Tensor<float, 2>> embeddings;     ///< (n, length), from each Embedding layer
  std::vector<Tensor<std::int32_t, 1>> leaves;  ///< (n), from each layer that routes
  std::vector<Tensor<float, 2>> gates;          ///< (n, filters), from each gated convolution
  /// Each gives the embedding of a Grassmann pooling, for a model that has no Embedding layer.
  std::vector<std::function<Tensor<float, 2>()>> pooled{};
};

/// Labelled images in a backend's memory.
template <Backend B, Real T = float>
struct Batch {
  In<B, T, 4> images;             ///< (n, height, width, channels)
  In<B, std::int32_t, 1> labels;  ///< (n), each a class from 0
  Index step;                     ///< Count it up: it keys dropout and the schedules.
  In<B, Index, 1> ids;            ///< (n), to key random draws and to name a bad sample; or empty
  Index global_size = 0;          ///< With the portions of the other processes, if there are any.
  Collective<B>* collective = nullptr;

  Batch(In<B, T, 4> batch_images, In<B, std::int32_t, 1> batch_labels, Index batch_step,
        In<B, Index, 1> sample_ids = {})
      : images(batch_images), labels(batch_labels), step(batch_step), ids(sample_ids) {}
};

namespace detail {

template <Backend B>
class KeepingFilters;

/// What the host needs to know of a pass, in one piece so that it takes one copy.
inline Index report_bytes(Index samples) { return Index{sizeof(double)} + samples; }

inline std::string_view message_for(Fault fault) {
  switch (fault) {
    case detail::Fault::non_finite_features:
      return "its feature map holds NaN or infinity, or the eigensolver failed on it; check the "
             "input, or lower the learning rate";
    case detail::Fault::bad_label:
      return "its label is not one of the model's classes";
    case detail::Fault::non_finite_output:
      return "its output is NaN or infinite; check the input and the weights";
    case detail::Fault::non_finite_gradient:
      return "the gradient of its loss is NaN or infinite; check the loss, or lower the learning "
             "rate";
    default:
      return "its loss is NaN or infinite; check the input, or lower the learning rate";
  }
}

}  // namespace detail

/// Make one for each batch, with training_pass() or inference_pass(). Views from take(), and so
/// from a layer's forward(), are valid until the pass is destroyed. But in inference a Sequential
/// reuses the memory of its inner layers. The backward pass reuses arrays that pass between the
/// library's own layers, but none that a layer of yours takes, is given or returns.
template <Backend B>
class Pass : public Workspace<B> {
 public:
  struct Options {
    Index samples = 0;
    bool training = false;
    Index step = 0;  ///< Keys the random draws and the optimiser's schedules.
    In<B, Index, 1> ids =
        In<B, Index, 1>(nullptr, {0});    ///< One for each sample; by default 0, 1, 2, …
    Index global_batch = 0;               ///< The samples of all processes; by default `samples`.
    Collective<B>* collective = nullptr;  ///< By default there is one process.
    /// Makes a training pass compute what inference does, so that this can be differentiated.
    bool as_in_inference = false;
  };

  Pass(B& backend, Options const& options)
      : Workspace<B>(backend), options_(options), context_{options.training} {
    detail::require(options.samples >= 0 && options.step >= 0, "Pass: samples (", options.samples,
                    ") and step (", options.step, ") must not be negative");
    detail::require<ShapeError>(options.ids.empty() || options.ids.size() == options.samples,
                                "Pass: ids has shape ", options.ids.shape(), ", but there are ",
                                options.samples, " samples");
    auto const report = this->template take<std::uint8_t>(detail::report_bytes(options.samples));
    assign(backend, report, 0);
    loss_sum_ = reinterpret_cast<double*>(report.data());
    samples_ = {options.samples, options.ids.empty() ? nullptr : options.ids.flat().data(),
                reinterpret_cast<detail::Fault*>(loss_sum_ + 1)};
  }

  /// Whether the layer at work must save what its backward pass needs.
  [[nodiscard]] bool is_training() const { return context_.training; }
  /// Whether it may also draw at random and add to the loss, which a frozen layer must not.
  [[nodiscard]] bool is_learning() const {
    return is_training() && !context_.mode.frozen && !options_.as_in_inference;
  }
  /// Whether it takes the batch's statistics, and moves its running ones towards them.
  [[nodiscard]] bool uses_batch_statistics() const {
    return is_learning() && !context_.mode.keeps_statistics;
  }
  [[nodiscard]] Index step() const { return options_.step; }
  [[nodiscard]] Index sample_count() const { return samples_.count; }
  /// The samples of all processes together.
  [[nodiscard]] Index global_batch() const {
    return std::max(options_.global_batch, options_.samples);
  }

  /// From now on, layers add their notes to this trace.
  void record(Trace& trace) { trace_ = &trace; }

  /// Null if none is recorded, and for a layer that sees only one node's samples.
  [[nodiscard]] Trace* trace() const {
    return samples_.rows == nullptr && !context_.repeats ? trace_ : nullptr;
  }

  [[nodiscard]] int process_count() const {
    return options_.collective != nullptr ? options_.collective->count() : 1;
  }
  [[nodiscard]] Collective<B>* collective() const { return options_.collective; }

  void sum_across_processes(Out<B, double, 1> values) const {
    if (options_.collective != nullptr) options_.collective->sum(this->backend(), values);
  }

  /// For a kernel that needs ids or reports faults.
  [[nodiscard]] detail::Samples samples() {
    checked_ = false;
    return samples_;
  }

  /// For a kernel that adds to the loss: one double in the backend's memory.
  [[nodiscard]] double* loss_sum() {
    checked_ = false;
    return loss_sum_;
  }

  /// Waits for the backend, and throws if a kernel reported a sample or the loss is not finite.
  /// An optimiser calls this before it updates, and a model before inference returns.
  void check() {
    if (checked_) return;
    auto& report = this->arena().readback;
    report.resize(static_cast<std::size_t>(detail::report_bytes(options_.samples)));
    this->backend().download(report.data(), loss_sum_, std::ssize(report));
    std::memcpy(&loss_, report.data(), sizeof loss_);
    for (Index row = 0; row < options_.samples; ++row) {
      auto const fault = static_cast<detail::Fault>(report.data()[detail::report_bytes(row)]);
      if (fault != detail::Fault::none) raise(fault, row);
    }
    detail::require<NumericError>(detail::is_finite(loss_), "the loss is ", loss_, " at step ",
                                  step(), "; lower the learning rate");
    checked_ = true;
  }

  /// The sum of this pass's losses, those that layers add included. Calls check().
  [[nodiscard]] double loss() {
    check();
    return loss_;
  }

  /// Keeps a plain value for the backward pass; in inference it does nothing. For each save() in a
  /// layer's compute(), its differentiate() calls restore() with the same type, in reverse order.
  /// The forward() and backward() of the layers inside it take their turn in that order too.
  template <class Record>
  void save(Record const& record) {
    static_assert(std::is_trivially_copyable_v<Record>,
                  "ccnn: a record holds only views and values");
    if (is_training()) records().push(record, context_.layer);
  }

  /// Throws unless the latest value is of this type, and was saved by the layer at work. A view
  /// that was saved as writable may come back as read-only.
  template <class Record>
  [[nodiscard]] Record restore() {
    return records().template pop<Record>(context_.layer);
  }

  /// Marks the time spent inside a layer, during which the layer sees only `samples`.
  class Scope {
   public:
    Scope(Pass& pass, detail::Samples samples)
        : pass_(pass), outer_(std::exchange(pass.samples_, samples)), context_(pass.context_) {
      ++pass.depth_;
    }
    explicit Scope(Pass& pass) : Scope(pass, pass.samples_) {}
    Scope(Scope const&) = delete;
    Scope& operator=(Scope const&) = delete;
    ~Scope() {
      pass_.samples_ = outer_;
      pass_.context_ = context_;
      --pass_.depth_;
    }

    [[nodiscard]] bool is_outermost() const { return pass_.depth_ == 1; }

   private:
    Pass& pass_;
    detail::Samples outer_;
    detail::LayerContext context_;
  };

 private:
  template <Backend, Real>
  friend class Layer;
  friend class detail::KeepingFilters<B>;

  [[nodiscard]] detail::Records records() const { return detail::Records(this->arena().records); }

  [[noreturn]] void raise(detail::Fault fault, Index row) const {
    Index id = row;
    if (!options_.ids.empty()) this->backend().download(&id, options_.ids.data() + row, sizeof id);
    auto const message =
        detail::text("sample ", id, options_.training ? detail::text(" at step ", step()) : "",
                     ": ", detail::message_for(fault));
    if (fault == detail::Fault::bad_label) throw Error(message);
    throw NumericError(message);
  }

  Options options_;
  detail::LayerContext context_;
  detail::Samples samples_;
  double* loss_sum_ = nullptr;
  Trace* trace_ = nullptr;
  detail::KeptFilters<B>* kept_filters_ = nullptr;
  double loss_ = 0;
  bool checked_ = true;
  int depth_ = 0;
};

namespace detail {

/// While it lives, the convolutions in a pass keep their packed filters here, unless it is null.
template <Backend B>
class KeepingFilters {
 public:
  KeepingFilters(Pass<B>& pass, KeptFilters<B>* filters)
      : pass_(pass),
        outer_(std::exchange(pass.kept_filters_, filters)),
        outer_keeps_(std::exchange(pass.context_.keeps_filters, true)) {}
  KeepingFilters(KeepingFilters const&) = delete;
  KeepingFilters& operator=(KeepingFilters const&) = delete;
  ~KeepingFilters() {
    pass_.kept_filters_ = outer_;
    pass_.context_.keeps_filters = outer_keeps_;
  }

  static KeptFilters<B>* in(Pass<B> const& pass) {
    return pass.context_.keeps_filters ? pass.kept_filters_ : nullptr;
  }

 private:
  Pass<B>& pass_;
  KeptFilters<B>* outer_;
  bool outer_keeps_;
};

}  // namespace detail

/// A pass in which the layers save what backward() needs.
template <Backend B, Real T>
[[nodiscard]] Pass<B> training_pass(B& backend, Batch<B, T> const& batch) {
  return {backend,
          {.samples = batch.images.extent(0),
           .training = true,
           .step = batch.step,
           .ids = batch.ids,
           .global_batch = batch.global_size,
           .collective = batch.collective}};
}

/// A pass with no backward() to follow. Dropout is off, and batch norm uses its running statistics.
template <Backend B, Real T>
[[nodiscard]] Pass<B> inference_pass(B& backend, Batch<B, T> const& batch) {
  return {backend, {.samples = batch.images.extent(0), .ids = batch.ids}};
}

/// The same for a batch of this many samples.
template <Backend B>
[[nodiscard]] Pass<B> inference_pass(B& backend, Index samples) {
  return {backend, {.samples = samples}};
}

}  // namespace ccnn
