#include "ccnn/ccnn.hpp"

namespace ccnn {
CCNN_KERNELS(template);
}
