// The version of ccnn. CMake, pkg-config, the programs and the Python package take it from here.
#pragma once

#define CCNN_VERSION_MAJOR 0
#define CCNN_VERSION_MINOR 2
#define CCNN_VERSION_PATCH 0
