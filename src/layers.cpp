#include "ccnn/ccnn.hpp"

namespace ccnn {
CCNN_LAYERS(template);
}
