#include "ccnn/ccnn.hpp"

namespace ccnn {
CCNN_TREES_AND_OPTIMISERS(template);
}
