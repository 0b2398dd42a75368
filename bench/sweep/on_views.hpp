// What ccnn's batched functions need in order to work on the arrays in place.
#pragma once

#include "ccnn/backend/cpu/cpu.hpp"
#include "work.hpp"

namespace sweep {

/// It outlives a trial, so that its memory is as warm as in a user's loop.
inline ccnn::Cpu& one_thread() {
  static ccnn::Cpu backend({.threads = 1});
  return backend;
}

template <class T>
ccnn::View<T, 3> view_of(Array const& array) {
  return {static_cast<T*>(array.data), {array.count, array.rows, array.columns}};
}

}  // namespace sweep

extern "C" [[gnu::visibility("default"), gnu::used]] inline char const* sweep_instruction_set() {
  static std::string const name(ccnn::Cpu::instruction_set);
  return name.c_str();
}
