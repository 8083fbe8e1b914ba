// What the engine needs of Python: attributes, arrays, and objects that the garbage collector can see into.
// After the emulator has run, all other code is out of the CPU's caches. So these take the shortest way there is.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "kernels.h"

namespace py = pybind11;

namespace framestep {

using Object = py::object;
using Handle = py::handle;

inline Object owned(PyObject* result) {
  if (!result) throw py::error_already_set();
  return py::reinterpret_steal<Object>(result);
}
inline Object borrowed(Handle object) { return py::reinterpret_borrow<Object>(object); }
inline Object call(Handle function) { return owned(PyObject_CallNoArgs(function.ptr())); }
inline Object call(Handle function, Handle argument) {
  return owned(PyObject_CallOneArg(function.ptr(), argument.ptr()));
}
inline Object add(Handle a, Handle b) { return owned(PyNumber_Add(a.ptr(), b.ptr())); }

inline bool equal(Handle a, Handle b) {
  const int result = a.is(b) ? 1 : PyObject_RichCompareBool(a.ptr(), b.ptr(), Py_EQ);
  if (result < 0) throw py::error_already_set();
  return result;
}

inline long whole(Handle number) {
  const long value = PyLong_AsLong(number.ptr());
  if (value == -1 && PyErr_Occurred()) throw py::error_already_set();
  return value;
}

inline double real(Handle number) {
  const double value = PyFloat_AsDouble(number.ptr());
  if (value == -1 && PyErr_Occurred()) throw py::error_already_set();
  return value;
}

// The value of a Python int, or -1 for anything else and for one that does not fit.
inline long count_of(Handle number) {
  int overflow;
  return PyLong_CheckExact(number.ptr()) ? PyLong_AsLongAndOverflow(number.ptr(), &overflow) : -1;
}

inline bool is_tuple(Handle object) { return PyTuple_CheckExact(object.ptr()); }
inline size_t length(Handle tuple) { return PyTuple_GET_SIZE(tuple.ptr()); }
inline Handle item(Handle tuple, size_t index) { return PyTuple_GET_ITEM(tuple.ptr(), index); }

// A tuple of `size` objects, which `make` gives by their index.
template <typename Make>
Object tuple_of(size_t size, Make make) {
  Object tuple = owned(PyTuple_New(size));
  for (size_t i = 0; i < size; ++i) PyTuple_SET_ITEM(tuple.ptr(), i, Object(make(i)).release().ptr());
  return tuple;
}

// Names live as long as the process.
inline Handle name(const char* text) { return owned(PyUnicode_InternFromString(text)).release(); }

// One entry of an object's `__dict__`.
struct Attribute {
  Handle entries, key;

  // None if it is missing.
  Handle get() const {
    PyObject* value = PyDict_GetItem(entries.ptr(), key.ptr());
    return value ? value : Py_None;
  }
  void set(Handle value) const {
    if (PyDict_SetItem(entries.ptr(), key.ptr(), value.ptr()) < 0) throw py::error_already_set();
  }
};

// The base of native objects that refer to Python's. They hold those in one list, so that a cycle can be freed.
class Keeper {
 public:
  Keeper() = default;
  Keeper(const Keeper&) = delete;
  virtual ~Keeper() = default;

  template <typename Owner>
  static py::custom_type_setup collected() {
    return py::custom_type_setup([](PyHeapTypeObject* heap) {
      heap->ht_type.tp_flags |= Py_TPFLAGS_HAVE_GC;
      heap->ht_type.tp_traverse = [](PyObject* self, visitproc visit, void* arg) {
        Py_VISIT(Py_TYPE(self));
        if (const Keeper* keeper = held_by<Owner>(self)) Py_VISIT(keeper->kept_.ptr());
        return 0;
      };
    });
  }

  // `Owner::method` as a function of one argument or none, without pybind11's matching of overloads.
  template <typename Owner, Object (Owner::*method)(Handle), int arguments = METH_O>
  static Object direct(Handle self) {
    const PyCFunction function = [](PyObject* owner, PyObject* argument) -> PyObject* {
      try {
        return (held_by<Owner>(owner)->*method)(argument).release().ptr();
      } catch (py::error_already_set& error) {
        error.restore();
      } catch (const std::bad_alloc&) {
        PyErr_NoMemory();
      } catch (const std::exception& error) {
        PyErr_SetString(PyExc_ValueError, error.what());
      }
      return nullptr;
    };
    static PyMethodDef definition = {"native", function, arguments, nullptr};
    require(py::isinstance<Owner>(self) && held_by<Owner>(self.ptr()), "the method needs its own object");
    return owned(PyCFunction_New(&definition, self.ptr()));
  }

 protected:
  Handle keep(Handle object) {
    kept_.append(object);
    return object;
  }
  template <typename Native>
  Native& keep_native(Handle object) {
    return keep(object).cast<Native&>();
  }
  Attribute attribute(Handle owner, Handle key) {
    const Object entries = owner.attr("__dict__");
    require(PyDict_Check(entries.ptr()) && PyUnicode_CheckExact(key.ptr()), "an attribute needs a dict and a name");
    return {keep(entries), keep(key)};
  }
  Attribute attribute(Handle owner, const char* key) { return attribute(owner, name(key)); }

 private:
  // Null while the instance is still empty, which is when the collector may come too.
  template <typename Owner>
  static Owner* held_by(PyObject* self) {
    auto* instance = reinterpret_cast<py::detail::instance*>(self);
    const bool ready = instance->simple_layout && instance->simple_holder_constructed;
    return ready ? static_cast<Owner*>(instance->simple_value_holder[0]) : nullptr;
  }

  py::list kept_;
};

inline py::detail::npy_api& numpy() { return py::detail::npy_api::get(); }
inline bool is_array(Handle object) { return Py_TYPE(object.ptr()) == numpy().PyArray_Type_; }
inline u8* data_of(Handle array) { return reinterpret_cast<u8*>(py::detail::array_proxy(array.ptr())->data); }

// An array's type and shape. Every array is checked against one before a kernel sees its memory.
class Form {
 public:
  Form() = default;
  Form(py::dtype type, std::vector<py::ssize_t> sides) : dtype(type), shape(std::move(sides)), bytes(type.itemsize()) {
    require(std::strchr("biuf", type.kind()), "an array must hold plain numbers");
    for (py::ssize_t side : shape) {
      require(side >= 1 && static_cast<size_t>(side) <= (size_t{1} << 40) / bytes, "an array's sides are out of range");
      bytes *= side;
    }
  }

  // The form of an array of plain numbers. Anything else has the form that nothing fits.
  static Form of(Handle object) {
    if (!is_array(object)) return {};
    const auto array = py::reinterpret_borrow<py::array>(object);
    if (array.size() == 0 || !std::strchr("biuf", array.dtype().kind())) return {};
    return {array.dtype(), {array.shape(), array.shape() + array.ndim()}};
  }

  // The memory of `object` if it is a C-contiguous array of this form, and otherwise null.
  u8* memory_of(Handle object) const {
    if (!dtype || !is_array(object)) return nullptr;
    const auto* array = py::detail::array_proxy(object.ptr());
    const bool fits = (array->flags & py::array::c_style) && static_cast<size_t>(array->nd) == shape.size() &&
                      std::equal(shape.begin(), shape.end(), array->dimensions) &&
                      (array->descr == dtype.ptr() || numpy().PyArray_EquivTypes_(array->descr, dtype.ptr()));
    return fits ? data_of(object) : nullptr;
  }

  // Fills `memories` with those of a tuple's arrays. False if it is empty, or any does not fit.
  bool memories_of(Handle tuple, std::vector<const u8*>& memories) const {
    if (!is_tuple(tuple)) return false;
    memories.resize(length(tuple));
    for (size_t i = 0; i < memories.size(); ++i) {
      if (!(memories[i] = memory_of(item(tuple, i)))) return false;
    }
    return !memories.empty();
  }

  Object make() const {
    return owned(numpy().PyArray_NewFromDescr_(numpy().PyArray_Type_, dtype.inc_ref().ptr(), shape.size(), shape.data(),
                                               nullptr, nullptr, 0, nullptr));
  }

  Object copy(const u8* memory) const {
    Object array = make();
    std::memcpy(data_of(array), memory, bytes);
    return array;
  }

  Object dtype;
  std::vector<py::ssize_t> shape;
  size_t bytes = 0;
};

}  // namespace framestep
