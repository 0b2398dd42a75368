// ccnn's side of ./run bench: one job, repeated whenever bench/parties.py asks.
#include <chrono>
#include <iostream>
#include <span>

#include "job.hpp"

void bench::serve(ccnn::Cpu& backend, std::function<void()> const& step) {
  using Clock = std::chrono::steady_clock;
  for (Index count = 0; std::cin >> count;) {
    auto const start = Clock::now();
    for (Index i = 0; i < count; ++i) step();
    std::chrono::duration<double> const seconds = Clock::now() - start;
    std::cout << seconds.count() << ' ' << backend.arenas().idle_bytes() << '\n' << std::flush;
  }
}

int main(int argc, char** argv) try {
  bench::Settings settings;
  for (std::string const word : std::span(argv, static_cast<std::size_t>(argc)).subspan(1)) {
    if (word == "--instruction-set") {
      std::cout << ccnn::Cpu::instruction_set << '\n';
      return 0;
    }
    auto const sign = word.find('=');
    if (sign == std::string::npos)
      throw std::invalid_argument(word + " is not NAME=VALUE; this program serves ./run bench");
    settings.values[word.substr(0, sign)] = word.substr(sign + 1);
  }
  auto const job = settings.choice<bench::Job>("job", {{"pooling", bench::pooling_job},
                                                       {"manifold", bench::manifold_job},
                                                       {"tree", bench::tree_job},
                                                       {"gates", bench::gates_job},
                                                       {"backbone", bench::backbone_job},
                                                       {"reading", bench::reading_job},
                                                       {"fine_tuning", bench::fine_tuning_job}});
  ccnn::Cpu backend;
  job(backend, settings);
} catch (std::exception const& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
