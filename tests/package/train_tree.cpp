#include <ccnn/ccnn.hpp>
#include <ccnn/io/dataset.hpp>

int main() {
  using B = ccnn::Cpu;
  B backend;
  auto const data = ccnn::read_dataset("photos", {{.size = 32}});
  ccnn::Index const classes = std::ssize(data.classes);

  ccnn::ConditionalCnn<B> model({.classes = classes, .head_dropout = 0.2});
  model.initialise(backend, /*seed=*/1);
  model.tree().train_one_branch();

  ccnn::Loader<B> loader(backend, data.train, {.batch = 16, .shuffle = true});
  ccnn::Index const steps = 8 * loader.steps_per_epoch();
  ccnn::Adam adam(backend, model.parameters(), {.rate = ccnn::Schedule::linear(3e-3, 0, steps)});
  for (ccnn::Index step = 0; step < steps; ++step) {
    if (step == steps / 4) {  // Copy the branch into every node, and fit the splits.
      ccnn::Loader<B> many(backend, data.train, {.batch = 2000, .shuffle = true});
      auto const sample = many.batch(0);
      model.tree().grow(backend, sample.images, {sample.labels, classes});
    }
    auto const batch = loader.batch(step);
    auto pass = ccnn::training_pass(backend, batch);
    auto const logits = model.forward(batch.images, pass);
    model.backward(ccnn::cross_entropy(logits, batch.labels, pass), pass);
    adam.step(pass);
  }
  auto const predicted = ccnn::predict_labels(backend, model, data.test);
  std::printf("%.3f\n", ccnn::score(predicted, data.test).overall.accuracy());
}
