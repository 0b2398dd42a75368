// The generic conditional CNN: convolution blocks in series. Each filter has a Bernoulli gate,
// Eq. (1) of the tree paper, whose probability p depends on the block's input and on all the gates
// below, its Eq. (2).
#pragma once

#include "ccnn/nn/conv_block.hpp"
#include "ccnn/nn/cross_entropy.hpp"
#include "ccnn/nn/dropout.hpp"
#include "ccnn/nn/embedding.hpp"
#include "ccnn/nn/factory.hpp"
#include "ccnn/nn/linear.hpp"
#include "ccnn/tree/detail/gate_kernels.hpp"

namespace ccnn {

/// ConvBlocks in series whose filters are switched on or off for each sample. It takes images
/// (n, height, width, channels), and its output has the shape that the same ConvBlocks would give.
template <Backend B, Real T = float>
class GatedBlocks final : public Layer<B, T> {
  using Features = In<B, T, 4>;

 public:
  /// How many filters to have on, and the weights of the losses that see to it.
  struct Options {
    double budget = 0.5;  ///< The fraction of each block's filters to have on.
    double spend = 10;    ///< The weight of a sample's (mean p − budget)².
    /// The weight of mean p (1 − p). It drives p to 0 or 1, so that inference, which takes the
    /// gates with p > ½, agrees with training, which draws them.
    double doubt = 0.1;
    bool soft = false;   ///< Multiplies by p itself, and so skips nothing.
    double dropout = 0;  ///< Between the blocks.

    void fields(auto&& visit) {
      visit("budget", budget, "spend", spend, "doubt", doubt, "soft", soft, "dropout", dropout);
    }
  };

  GatedBlocks(std::vector<ConvOptions> const& convolutions, Options const& options,
              Norm norm = Norm::none)
      : options_(options) {
    detail::require(!convolutions.empty() && 0 < options.budget && options.budget <= 1 &&
                        options.spend >= 0 && options.doubt >= 0,
                    "GatedBlocks: needs a convolution, a budget (", options.budget,
                    ") over 0 and at most 1, and no negative spend or doubt");
    for (auto const& convolution : convolutions) {
      detail::require(convolution.stride == 1, "GatedBlocks: the stride must be 1");
      Index const inputs = layout({1, 1, 1, convolution.from}, gate_count_).size();
      blocks_.push_back({ConvBlock<B, T>(convolution, norm),
                         Linear<B, T>({.from = inputs, .to = convolution.to}),
                         Dropout<B, T>({options.dropout}), gate_count_});
      gate_count_ += convolution.to;
    }
  }

  static GatedBlocks rebuild(Blueprint const& blueprint, LayerFactory<B, T> const& factory) {
    std::vector<ConvOptions> convolutions;
    convolutions.reserve(blueprint.parts.size());
    Norm norm = Norm::none;
    for (auto const& part : blueprint.parts) {
      auto const block = ConvBlock<B, T>::rebuild(part, factory);
      convolutions.push_back(block.options());
      if (block.is_normalised()) norm = Norm::batch;
    }
    return {convolutions, blueprint.read<Options>(), norm};
  }

  [[nodiscard]] std::string_view kind() const override { return "GatedBlocks"; }

  [[nodiscard]] Blueprint blueprint() const override {
    auto whole = Blueprint::of(kind(), options_);
    for (auto const& block : blocks_) whole.add_part(name_of(block), block.conv.blueprint());
    return whole;
  }

  [[nodiscard]] Shape<4> output_shape(Shape<4> shape) const override {
    for (auto const& block : blocks_) shape = block.conv.output_shape(shape);
    return shape;
  }

  /// For a sample that meets the budget.
  [[nodiscard]] Index multiply_adds(Shape<4> shape) const override {
    double const on = options_.soft ? 1 : options_.budget;
    Index count = 0;
    for (auto const& block : blocks_) {
      double const share = block.first_gate == 0 ? on : on * on;
      count += block.gate.multiply_adds(shape) +
               std::llround(share * static_cast<double>(block.conv.multiply_adds(shape)));
      shape = block.conv.output_shape(shape);
    }
    return count;
  }

 private:
  struct Block {
    ConvBlock<B, T> conv;
    Linear<B, T> gate;
    Dropout<B, T> dropout;  ///< Of the convolution's input, unless that is the image.
    Index first_gate;       ///< Among those of all the blocks.
    Random draws{};
  };

  struct Record {
    Shape<4> input;
    Out<B, T, 2> probabilities;
    Out<B, T, 2> gates;
    Features ungated{};
    T* cost_derivatives = nullptr;
  };

  /// An image's few channels say little by their means alone, so they get a finer grid.
  static detail::GateInputLayout layout(Shape<4> input, Index gates_below) {
    return {static_cast<int>(input[1]), static_cast<int>(input[2]), static_cast<int>(input[3]),
            input[3] < 8    ? 4
            : input[3] < 32 ? 2
                            : 1,
            gates_below};
  }

  [[nodiscard]] std::string name_of(Block const& block) const {
    return detail::text("block", &block - blocks_.data() + 1);
  }

  void set_up(B& backend, Random random) override {
    for (auto& block : blocks_) {
      Random const own = random.fork(name_of(block));
      block.conv.initialise(backend, own);
      block.gate.initialise(backend, own.fork("gate"));
      block.dropout.initialise(backend, own.fork("dropout"));
      block.draws = own.fork("draws");
    }
  }

  void list_parameters(ParameterList<B, T>& list) override {
    for (auto& block : blocks_) {
      list.add(name_of(block), block.conv.parameters());
      list.add(name_of(block) + ".gate", block.gate.parameters());
    }
  }

  /// Also enters the gates in `all_gates`, for the blocks above.
  Record open_gates(Block const& block, Features input, Out<B, T, 2> all_gates,
                    Pass<B>& pass) const {
    B& backend = pass.backend();
    Index const count = input.extent(0);
    Index const filters = block.conv.options().to;
    auto const parts = layout(input.shape(), block.first_gate);
    auto const summary = pass.template take<T>(count, 1, 1, parts.size());
    backend.for_each_team({count, 128},
                          detail::MeansOverGrid<T>{parts, input.data(), summary.data()});
    assign(backend, summary.rows().slice(1, parts.means(), block.first_gate),
           all_gates.slice(1, 0, block.first_gate));
    Record const record{input.shape(), pass.template take<T>(count, filters),
                        pass.template take<T>(count, filters)};
    using detail::Gating;
    T const* const logits = block.gate.forward(summary, pass).data();
    backend.for_each(
        count, filters,
        detail::OpenGates<T>{logits, record.probabilities.data(), record.gates.data(), filters,
                             options_.soft        ? Gating::soft
                             : pass.is_learning() ? Gating::drawn
                                                  : Gating::likeliest,
                             pass.samples(), block.draws.fork(pass.step())});
    assign(backend, all_gates.slice(1, block.first_gate, filters), record.gates);
    if (Trace* const trace = pass.trace())
      trace->gates.push_back(detail::download_floats(backend, record.gates));
    return record;
  }

  void add_cost(Record& record, Pass<B>& pass) const {
    auto const p = record.probabilities;
    double const weight = 1 / static_cast<double>(std::max<Index>(pass.global_batch(), 1));
    double* const costs = pass.template take<double>(p.extent(0)).data();
    record.cost_derivatives = pass.template take<T>(p.shape()).data();
    pass.backend().for_each_team(
        {p.extent(0), 64},
        detail::GateCost<T>{p.data(), p.extent(1), static_cast<T>(options_.budget),
                            static_cast<T>(weight * options_.spend),
                            static_cast<T>(options_.soft ? 0 : weight * options_.doubt), costs,
                            record.cost_derivatives});
    pass.backend().reduce(1, p.extent(0), detail::AddToLoss{costs, pass.loss_sum()});
  }

  static Features apply_gates(Features source, Record const& record, Pass<B>& pass) {
    auto const target = pass.template take<T>(source.shape());
    pass.backend().for_each_team(
        {source.extent(0), 256},
        detail::ApplyGates<T>{source.data(), record.gates.data(), target.data(),
                              static_cast<int>(source.extent(1) * source.extent(2)),
                              static_cast<int>(source.extent(3))});
    return target;
  }

  static Features convolve_open_kernels(Block const& block, Features input, T const* input_gates,
                                        T const* gates, Pass<B>& pass) {
    auto const output = pass.template take<T>(block.conv.output_shape(input.shape()));
    auto const call = block.conv.gated_call(input, input_gates, gates, output.data());
    if constexpr (requires { tuned_gated_block(pass.backend(), call); }) {
      tuned_gated_block(pass.backend(), call);
    } else {
      pass.backend().for_each(input.extent(0), output.rows().extent(1), detail::GatedCell<T>{call});
    }
    return output;
  }

  Features compute(Features features, Pass<B>& pass) const override {
    auto const all_gates = pass.template take<T>(features.extent(0), gate_count_);
    T const* input_gates = nullptr;
    for (auto const& block : blocks_) {
      Record record = open_gates(block, features, all_gates, pass);
      if (!pass.is_training() && !options_.soft && !block.conv.is_normalised()) {
        features = convolve_open_kernels(block, features, input_gates, record.gates.data(), pass);
        input_gates = record.gates.data();
        continue;
      }
      if (pass.is_learning()) add_cost(record, pass);
      if (block.first_gate > 0) features = block.dropout.forward(features, pass);
      record.ungated = block.conv.forward(features, pass);
      features = apply_gates(record.ungated, record, pass);
      pass.save(record);
    }
    return features;
  }

  Features differentiate(Backward<B, T> const& call, Pass<B>& pass) override {
    B& backend = pass.backend();
    Index const count = call.input.extent(0);
    auto const all_gates_gradient = pass.template take<T>(count, gate_count_);
    assign(backend, all_gates_gradient, 0);
    Features gradient = call.gradient;
    for (auto block = blocks_.rbegin(); block != blocks_.rend(); ++block) {
      auto const record = pass.template restore<Record>();
      Index const filters = record.gates.extent(1);
      auto const logit_gradient = pass.template take<T>(count, 1, 1, filters);
      backend.for_each(
          count, filters,
          detail::GateGradient<T>{record.ungated.data(), gradient.data(),
                                  record.probabilities.data(), record.cost_derivatives,
                                  all_gates_gradient.slice(1, block->first_gate, filters).data(),
                                  gate_count_, logit_gradient.data(),
                                  gradient.extent(1) * gradient.extent(2), filters});
      // Frozen gates that switch are constant near the input.
      if (!pass.is_learning() && !options_.soft) assign(backend, logit_gradient, 0);
      bool const goes_on = block->first_gate > 0 || call.wants_input_gradient;
      gradient = block->conv.backward(apply_gates(gradient, record, pass), pass, goes_on);
      if (block->first_gate > 0) gradient = block->dropout.backward_to_input(gradient, pass);
      auto const summary_gradient = block->gate.backward(logit_gradient, pass, goes_on);
      if (!goes_on) break;
      auto const parts = layout(record.input, block->first_gate);
      auto const below = all_gates_gradient.slice(1, 0, block->first_gate);
      assign(backend, below,
             below + summary_gradient.rows().slice(1, parts.means(), block->first_gate));
      auto const whole = pass.template take<T>(record.input);
      backend.for_each_team({count, 256}, detail::SpreadOverGrid<T>{parts, summary_gradient.data(),
                                                                    gradient.data(), whole.data()});
      gradient = whole;
    }
    return gradient;
  }

  Options options_;
  std::vector<Block> blocks_;
  Index gate_count_ = 0;
};

}  // namespace ccnn
