// NumPy's arrays through the buffer protocol, which for a small one is several times as quick as
// nanobind's conversion.
#pragma once

#include <string_view>

#include "common.hpp"

namespace binding {

/// Of one matrix, or of a batch of them.
class Buffer {
 public:
  explicit Buffer(nb::handle array) {
    if (PyObject_GetBuffer(array.ptr(), &buffer_, PyBUF_RECORDS_RO) != 0) PyErr_Clear();
  }
  Buffer(Buffer const&) = delete;
  Buffer& operator=(Buffer const&) = delete;
  ~Buffer() { PyBuffer_Release(&buffer_); }

  /// An array that is misaligned, or in the other byte order, has another format.
  template <ccnn::Real T>
  [[nodiscard]] bool holds() const {
    return buffer_.obj != nullptr && buffer_.ndim <= 3 &&
           std::string_view(buffer_.format) == (std::same_as<T, float> ? "f" : "d");
  }

  template <ccnn::Real T>
  [[nodiscard]] bool holds_matrices_of() const {
    return holds<T>() && buffer_.ndim >= 2;
  }

  [[nodiscard]] bool is_batch() const { return buffer_.ndim == 3; }
  [[nodiscard]] void* data() const { return buffer_.buf; }

  /// One matrix is a batch of one.
  template <ccnn::Real T>
  [[nodiscard]] ccnn::View<T const, 3> view() const {
    ccnn::Shape<3> shape{1, 1, 1};
    ccnn::Shape<3> strides;
    for (int axis = 0; axis < buffer_.ndim; ++axis) {
      shape[axis + 3 - buffer_.ndim] = buffer_.shape[axis];
      strides[axis + 3 - buffer_.ndim] = buffer_.strides[axis] / Index{sizeof(T)};
    }
    return {static_cast<T const*>(buffer_.buf), shape, strides};
  }

 private:
  Py_buffer buffer_{};
};

/// A new array, with nothing written in it.
template <ccnn::Real T>
class NewArray {
 public:
  explicit NewArray(std::span<Index const> extents)
      : array_(empty(extents)),
        data_(static_cast<T*>(Buffer(array_).data())),
        has_axes_(!extents.empty()) {}

  [[nodiscard]] T* data() const { return data_; }

  /// An array of no axes becomes a number.
  [[nodiscard]] nb::object result() const { return has_axes_ ? array_ : array_[nb::tuple()]; }

 private:
  static nb::object empty(std::span<Index const> extents) {
    // These are never released, since the interpreter is gone before a static's end.
    static nb::handle const function =
        nb::getattr(nb::module_::import_("numpy"), "empty").release();
    static nb::handle const type =
        nb::module_::import_("numpy").attr("dtype")(std::same_as<T, float> ? "f" : "d").release();
    auto const shape = nb::steal(PyTuple_New(std::ssize(extents)));
    for (Index axis = 0; Index const extent : extents)
      PyTuple_SetItem(shape.ptr(), axis++, PyLong_FromLongLong(extent));
    return function(shape, type);
  }

  nb::object array_;
  T* data_;
  bool has_axes_;
};

/// Returns action(views...) if all the arrays hold matrices of as many rows, in float or in double.
nb::object with_views(auto const& action, Buffer const& first, auto const&... others) {
  auto const in = [&]<ccnn::Real T>(T /*type*/) -> nb::object {
    if (!(first.holds_matrices_of<T>() && ... && others.template holds_matrices_of<T>()) ||
        ((others.template view<T>().extent(1) != first.view<T>().extent(1)) || ...))
      return nb::none();
    return action(first.view<T>(), others.template view<T>()...);
  };
  return first.holds_matrices_of<float>() ? in(0.0F) : in(0.0);
}

}  // namespace binding
