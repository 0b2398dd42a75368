// Recognises and clusters sets of images. The images of one matte object under changing light lie
// near a subspace, so each set becomes a subspace, and sets of any sizes can be compared.
// The objects are simulated: bumpy surfaces that differ a little, seen with noise.
#include <cstdio>
#include <grassmann/grassmann.hpp>
#include <random>
#include <vector>

namespace {

using Eigen::Index;
using Eigen::MatrixXd;

constexpr Index pixels = Index{20} * 20;
constexpr int objects = 8;
constexpr int sets_of_each = 10;

class Studio {
 public:
  explicit Studio(unsigned seed) : engine_(seed) {
    MatrixXd const common = noise(pixels, 3);
    for (int object = 0; object < objects; ++object) {
      MatrixXd normals = common + 0.3 * noise(pixels, 3);
      normals.col(2).array() = 1 + normals.col(2).array().abs();  // They face the camera.
      normals_.emplace_back(normals.rowwise().normalized());
    }
  }

  /// An image in each column, each under a light of its own.
  MatrixXd photograph(int object, Index count) {
    MatrixXd lights = 0.6 * noise(3, count);
    lights.row(2).setOnes();
    return (normals_.data()[object] * lights).cwiseMax(0) + 0.1 * noise(pixels, count);
  }

 private:
  MatrixXd noise(Index rows, Index columns) {
    return MatrixXd::NullaryExpr(rows, columns, [&] { return normal_(engine_); });
  }

  std::mt19937 engine_;
  std::normal_distribution<double> normal_;
  std::vector<MatrixXd> normals_;  // (pixels, 3) for each object.
};

}  // namespace

int main() try {
  Studio studio(/*seed=*/1);
  std::vector<MatrixXd> gallery;  // Many images of each object.
  std::vector<MatrixXd> probes;   // A few images of an object that is to be named.
  for (int object = 0; object < objects; ++object) {
    gallery.push_back(studio.photograph(object, 40));
    for (int set = 0; set < sets_of_each; ++set)
      probes.push_back(studio.photograph(object, 5 + set));
  }

  // A large set supports a higher rank than a small one, and the two can still be compared.
  auto const known = grassmann::top_subspace(gallery, 5);
  auto const unknown = grassmann::top_subspace(probes, 3);
  MatrixXd const distances = grassmann::pairwise_projection_distances(unknown, known);
  int recognised = 0;
  for (Index probe = 0; probe < distances.rows(); ++probe) {
    Index nearest = 0;
    distances.row(probe).minCoeff(&nearest);
    recognised += nearest == probe / sets_of_each ? 1 : 0;
  }
  std::printf("recognised %d of %zu sets\n", recognised, probes.size());

  // Without the gallery. Clusters are numbered by their first members, as the objects are here.
  auto const clusters = grassmann::k_means(unknown, objects);
  int grouped = 0;
  for (int probe = 0; int const label : clusters.labels)
    grouped += label == probe++ / sets_of_each ? 1 : 0;
  std::printf("clustered %d of %zu sets with their own object\n", grouped, probes.size());

  // A video whose object changes. The tracker remembers about the last 10 frames.
  grassmann::SubspaceTracker tracker(pixels, 3, 0.9);
  for (int const object : {2, 6}) {
    for (int frame = 0; frame < 50; ++frame) tracker.update(studio.photograph(object, 1));
    Index nearest = 0;
    grassmann::pairwise_geodesic_distances(std::vector{tracker.basis()}, known)
        .row(0)
        .minCoeff(&nearest);
    std::printf("the video shows object %d, and seems to show %td\n", object, nearest);
  }
} catch (std::exception const& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
