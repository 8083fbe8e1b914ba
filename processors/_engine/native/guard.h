// Notices when anything changes that a plan was made from. proof.py decides what is watched, and what a change means.
#pragma once

#include "python.h"

namespace framestep {

// The namespaces of some modules and classes. Python itself counts the changes to them.
class Namespaces {
 public:
  // The caller keeps `owner`.
  void watch(Handle owner) {
    PyObject* entries = PyType_Check(owner.ptr()) ? reinterpret_cast<PyTypeObject*>(owner.ptr())->tp_dict : owner.ptr();
    require(entries && PyDict_Check(entries), "only a class or a dict can be watched");
#if PY_VERSION_HEX >= 0x030C0000
    static const int watcher = PyDict_AddWatcher([](PyDict_WatchEvent, PyObject*, PyObject*, PyObject*) {
      ++changes_;
      return 0;
    });
    if (watcher < 0 || PyDict_Watch(watcher, entries) < 0) throw py::error_already_set();
#else
    tags_.push_back(&reinterpret_cast<PyDictObject*>(entries)->ma_version_tag);
#endif
  }

  // A number that grows with each change.
  std::uint64_t version() const {
    std::uint64_t sum = changes_;
    for (const std::uint64_t* tag : tags_) sum += *tag;
    return sum;
  }

 private:
  static inline std::uint64_t changes_ = 0;
  std::vector<const std::uint64_t*> tags_;
};

class Guard : public Keeper {
 public:
  // Each of `parts` is an object, and the names of its attributes that must keep their values.
  Guard(const std::vector<Object>& namespaces, const std::vector<std::pair<Object, std::vector<Object>>>& parts) {
    for (const Object& owner : namespaces) namespaces_.watch(keep(owner));
    version_ = namespaces_.version();
    for (const auto& [part, names] : parts) {
      const Handle entries = attribute(keep(part), "__class__").entries;
      Part& seen = parts_.emplace_back(Part{part, keep(py::type::handle_of(part)), entries});
      PyObject* key;
      for (py::ssize_t next = 0; PyDict_Next(entries.ptr(), &next, &key, nullptr); ++seen.size) {
        seen.last_key = keep(key), seen.last_place = next - 1;
      }
      for (const Object& key : names) {
        const Attribute setting = attribute(part, key);
        settings_.push_back({setting, keep(setting.get())});
      }
    }
  }

  bool holds() const {
    bool same = namespaces_.version() == version_;
    for (const Part& part : parts_) same &= part.is_as_seen();
    for (const auto& [setting, value] : settings_) same &= setting.get().is(value);
    return same;
  }

 private:
  struct Part {
    Handle object, kind, entries;
    Handle last_key = {};
    py::ssize_t size = 0, last_place = 0;

    // A method that is patched on an instance is a new entry at the end of its dict.
    bool is_as_seen() const {
      if (!py::type::handle_of(object).is(kind) || PyDict_GET_SIZE(entries.ptr()) != size) return false;
      PyObject* key = nullptr;
      py::ssize_t place = last_place;
      PyDict_Next(entries.ptr(), &place, &key, nullptr);
      return key == last_key.ptr() && owned(PyObject_GenericGetDict(object.ptr(), nullptr)).is(entries);
    }
  };

  Namespaces namespaces_;
  std::uint64_t version_;
  std::vector<Part> parts_;
  std::vector<std::pair<Attribute, Handle>> settings_;
};

}  // namespace framestep
