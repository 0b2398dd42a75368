// What every module needs: arrays without a copy, a backend, and the library's errors as Python's.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <optional>
#include <string>

#include "ccnn/backend/cpu/cpu.hpp"

namespace binding {

namespace nb = nanobind;
using ccnn::Index;
using ccnn::detail::require;

template <int Rank>
ccnn::Shape<Rank> shape_from(std::int64_t const* extents) {
  ccnn::Shape<Rank> shape;
  for (int axis = 0; axis < Rank; ++axis) shape[axis] = extents[axis];
  return shape;
}

template <class T, int Rank>
using HostArray = nb::ndarray<T, nb::ndim<Rank>, nb::device::cpu>;

template <class T, auto... Extents, int Rank = sizeof...(Extents)>
auto view_of(nb::ndarray<T, nb::shape<Extents...>, nb::device::cpu> const& array) {
  return ccnn::View<T, Rank>(array.data(), shape_from<Rank>(array.shape_ptr()),
                             shape_from<Rank>(array.stride_ptr()));
}

/// The calling thread's own backend, whose workspace serves its next call too.
inline ccnn::Cpu& backend_with(int threads) {
  thread_local std::optional<ccnn::Cpu> kept;
  ccnn::Cpu wanted({.threads = threads});
  if (!kept || kept->threads() != wanted.threads()) kept.emplace(std::move(wanted));
  return *kept;
}

/// Decoded as Python decodes a file's name, so that bytes which are not UTF-8 survive.
inline nb::str text_from(std::string const& bytes) {
  return nb::steal<nb::str>(
      PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "surrogateescape"));
}

inline void translate_errors() {
  nb::register_exception_translator([](std::exception_ptr const& thrown, void* /*payload*/) {
    auto const raise = [](PyObject* kind, ccnn::Error const& error) {
      PyErr_SetObject(kind, text_from(error.what()).ptr());
    };
    try {
      std::rethrow_exception(thrown);
    } catch (ccnn::FileError const& error) {
      raise(PyExc_OSError, error);
    } catch (ccnn::BackendError const& error) {
      raise(PyExc_RuntimeError, error);
    } catch (ccnn::Error const& error) {
      raise(PyExc_ValueError, error);
    }
  });
}

}  // namespace binding
