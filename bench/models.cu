#include "models.hpp"

int main(int argc, char** argv) {
  return bench::run(argc, argv, bench::Program::models, [](bench::Options const& /*options*/) {
    benchmark::AddCustomContext("gpu", ccnn::Cuda().vendor().device_name());
    bench::add_models("cuda", [] { return ccnn::Cuda(); });
  });
}
