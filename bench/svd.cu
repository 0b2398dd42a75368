#include "svd.hpp"

int main(int argc, char** argv) {
  return bench::run(argc, argv, [] {
    benchmark::AddCustomContext("gpu", ccnn::Cuda().vendor().device_name());
    auto const cuda = [] { return ccnn::Cuda(); };
    for (auto const map : bench::map_shapes) {
      for (ccnn::Index const batch : {8, 64, 256, 1024}) {
        bench::add_pooling<grassmann::TopK>("cuda", "tuned", map, batch, cuda);
        bench::add_pooling<grassmann::GramEigen<double>>("cuda", "gram_eigen_double", map, batch,
                                                         cuda);
        bench::add_pooling<grassmann::GramEigen<float>>("cuda", "gram_eigen", map, batch, cuda);
      }
    }
  });
}
