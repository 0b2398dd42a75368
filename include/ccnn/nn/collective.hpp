// Another path to ccnn/backend/collective.hpp.
#pragma once

#include "ccnn/backend/collective.hpp"
