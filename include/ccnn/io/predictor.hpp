// Another path to ccnn/eval/predictor.hpp.
#pragma once

#include "ccnn/eval/predictor.hpp"
