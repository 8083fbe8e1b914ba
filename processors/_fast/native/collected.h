// Shows Python's garbage collector what a native object holds, so that a cycle through it is freed.
#pragma once

#include "bound.h"

namespace framestep {

struct Traversal {
  visitproc visit;
  void* argument;
  int result = 0;  // The first that is not 0 ends the traversal.

  void add(py::handle object) {
    if (result == 0 && object) result = visit(object.ptr(), argument);
  }

  template <typename... Items>
  void add(const std::tuple<Items...>& items) {
    std::apply([this](const auto&... item) { (add(item), ...); }, items);
  }

  template <typename Item>
  void add(const std::vector<Item>& items) {
    for (const Item& item : items) add(item);
  }
};

// `Owner::references()` names the members that could lead back to the owner. They never change, so the collector
// breaks the cycle at one of its Python objects.
template <typename Owner>
py::custom_type_setup collected() {
  return py::custom_type_setup([](PyHeapTypeObject* heap) {
    heap->ht_type.tp_flags |= Py_TPFLAGS_HAVE_GC;
    heap->ht_type.tp_traverse = [](PyObject* self, visitproc visit, void* argument) {
      Traversal traversal{visit, argument};
      traversal.add(reinterpret_cast<PyObject*>(Py_TYPE(self)));
      // The collector can come while the instance is still empty.
      auto* instance = reinterpret_cast<py::detail::instance*>(self);
      if (instance->simple_layout && instance->simple_holder_constructed) {
        traversal.add(static_cast<const Owner*>(instance->simple_value_holder[0])->references());
      }
      return traversal.result;
    };
  });
}

}  // namespace framestep
