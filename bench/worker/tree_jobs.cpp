#include "../model_steps.hpp"
#include "../tree_step.hpp"
#include "arrays.hpp"
#include "ccnn/nn/prepared_layer.hpp"

namespace bench {
namespace {

using ccnn::Cpu;

Record model_and_images(TreeStep<Cpu, float>& tree) {
  Record record;
  record.add_parameters(tree.model);
  record.add("images", tree.images());
  return record;
}

void train(Cpu& backend, Settings const& settings, TreeCase const& chosen) {
  {
    // No peer could draw the same dropout masks, so the recorded step has none.
    Cpu own_workspace;
    TreeCase plain = chosen;
    plain.dropout = 0;
    TreeStep<Cpu, float> tree(own_workspace, plain);
    Record record = model_and_images(tree);
    auto const gradient = tree.root_gradient();
    record.add("result", gradient.view());
    record.write(settings);
  }
  TreeStep<Cpu, float> tree(backend, chosen);
  auto sgd = tree.make_sgd();
  serve(backend, [&] { tree.train(&sgd); });
}

void infer(Cpu& backend, Settings const& settings, TreeCase const& chosen) {
  TreeStep<Cpu, float> tree(backend, chosen);
  Record record = model_and_images(tree);
  ccnn::Tensor<float, 4> logits(tree.model.output_shape(tree.images().shape()));
  ccnn::PreparedLayer<Cpu> const model(std::move(tree.model));
  auto const step = [&] {
    auto pass = ccnn::inference_pass(backend, chosen.batch);
    ccnn::assign(backend, logits, model.forward(tree.images(), pass));
  };
  step();
  record.add("result", logits.view());
  record.write(settings);
  serve(backend, step);
}

}  // namespace

void tree_job(Cpu& backend, Settings const& settings) {
  using enum ccnn::RoutingStrategy;
  TreeCase chosen{static_cast<int>(settings.integer("depth")),
                  settings.choice<ccnn::RoutingStrategy>(
                      "strategy", {{"fused", fused}, {"gather", gather}, {"masked", masked}}),
                  settings.integer("batch")};
  if (settings.has("imbalance")) chosen.imbalance = std::stod(settings.word("imbalance"));
  (settings.integer("training") != 0 ? train : infer)(backend, settings, chosen);
}

void gates_job(Cpu& backend, Settings const& settings) {
  ccnn::PreparedLayer<Cpu> const net(gated_network(backend, settings.integer("half") != 0));
  ccnn::Tensor<float, 4> images(gated_input);
  ccnn::fill_normal(backend, images.view(), ccnn::Random(1));
  serve(backend, [&] {
    auto pass = ccnn::inference_pass(backend, images.extent(0));
    net.forward(images, pass);
  });
}

}  // namespace bench
