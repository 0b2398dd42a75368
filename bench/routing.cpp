#include "routing.hpp"

int main(int argc, char** argv) {
  return bench::run(argc, argv, bench::Program::routing, [](bench::Options const& options) {
    options.in_precision([&]<class T>() {
      bench::for_each_cpu(
          [&](std::string const& place, auto cpu) { bench::add_routing<T>(place, options, cpu); });
      bench::add_routing<T>("reference", options, [] { return ccnn::Reference(); });
    });
  });
}
