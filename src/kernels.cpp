#include "ccnn/ccnn.hpp"

#if defined(__x86_64__) && !defined(__AVX2__)
#pragma message "ccnn::compiled runs faster with -march=native in CMAKE_CXX_FLAGS"
#endif

namespace ccnn {
bool detail::give_ccnn_compiled_the_same_march_as_this_file() noexcept { return true; }
CCNN_KERNELS(template);
}  // namespace ccnn
