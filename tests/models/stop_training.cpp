// Leaves a checkpoint in run/, as a C++ program that trains on photos/ does; see README.md.
#include <ccnn/recipes/conditional.hpp>

int main() {
  ccnn::Cpu backend({.threads = 1});
  try {
    (void)ccnn::train_conditional(backend, "photos",
                                  {.data = {.size = 20},
                                   .training = {.steps = 20, .batch = 4, .rate = 1e-3},
                                   .saving = {.folder = "run", .stop_after = 8},
                                   .filters = {{4, 4, 4}}});
  } catch (ccnn::Stopped const&) {
  }
}
