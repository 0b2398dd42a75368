#include "models.hpp"

namespace {

/// Registers infer/ and train/PLACE/resnet50/batch:N, at 224 pixels.
void add_resnet50(std::string const& place, ccnn::CudaOptions const& options) {
  using ccnn::Cuda;
  auto const make_backend = [=] { return Cuda(options); };
  for (ccnn::Index const batch : {8, 64}) {
    ccnn::Shape<4> const shape{batch, 224, 224, 3};
    auto const name = bench::text(place, "/resnet50/batch:", batch);
    bench::add("infer/" + name, make_backend, [=](benchmark::State& state, Cuda& backend) {
      auto net = ccnn::resnet<Cuda>(ccnn::resnet50);
      net.initialise(backend, 0);
      bench::time_inference(state, backend, net, shape);
    });
    bench::add("train/" + name, make_backend, [=](benchmark::State& state, Cuda& backend) {
      bench::time_training(state, backend, ccnn::resnet<Cuda>(ccnn::resnet50), shape);
    });
  }
}

}  // namespace

int main(int argc, char** argv) {
  return bench::run(argc, argv, bench::Program::models, [](bench::Options const& /*options*/) {
    benchmark::AddCustomContext("gpu", ccnn::Cuda().vendor().device_name());
    bench::add_models("cuda", [] { return ccnn::Cuda(); });
    add_resnet50("cuda", {});
    add_resnet50("tf32", {.tf32 = true});
  });
}
