// The kernels on Python's arrays. Every array is checked here before a kernel sees its memory.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <tuple>

#include "renderer.h"

namespace py = pybind11;

namespace framestep {

using Shape = std::vector<py::ssize_t>;

inline py::object owned(PyObject* result) {
  if (!result) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

inline long whole(PyObject* result) {
  const long value = PyLong_AsLong(owned(result).ptr());
  if (value == -1 && PyErr_Occurred()) throw py::error_already_set();
  return value;
}

// The memory of `object` if it is a C-contiguous array of this type and shape, and otherwise null.
template <typename Value>
const u8* memory_of(py::handle object, const py::ssize_t* shape, size_t ndim) {
  if (!py::array_t<Value, py::array::c_style>::check_(object)) return nullptr;
  const auto array = py::reinterpret_borrow<py::array>(object);
  if (static_cast<size_t>(array.ndim()) != ndim || !std::equal(shape, shape + ndim, array.shape())) return nullptr;
  return static_cast<const u8*>(array.data());
}

// The same for every frame; empty if any does not fit. The tuple keeps them alive without the GIL.
template <typename Value>
std::vector<const u8*> memories_of(const py::tuple& frames, const py::ssize_t* shape, size_t ndim) {
  std::vector<const u8*> memories;
  memories.reserve(frames.size());
  for (py::handle frame : frames) {
    memories.push_back(memory_of<Value>(frame, shape, ndim));
    if (!memories.back()) return {};
  }
  return memories;
}

class BoundRenderer {
 public:
  BoundRenderer(const Kernels& kernels, Shape shape, Plan plan)
      : renderer_(kernels, std::move(plan)), shape_(std::move(shape)) {
    const Format& result = renderer_.result();
    out_shape_ = {static_cast<py::ssize_t>(result.height), static_cast<py::ssize_t>(result.width)};
    if (shape_.size() == 3 && renderer_.plan.gray == Gray::kNone) {
      const bool first = renderer_.plan.arrangement.axes == Axes::kChannelsFirst;
      out_shape_.insert(first ? out_shape_.begin() : out_shape_.end(), shape_[2]);
    }
  }

  py::object pixels(const py::tuple& frames) {
    const auto memories = renderer_.plan.floats ? memories_of<float>(frames, shape_.data(), shape_.size())
                                                : memories_of<u8>(frames, shape_.data(), shape_.size());
    if (memories.empty()) return py::none();
    return render([&] { renderer_.take_pixels(memories); });
  }

  py::object indices(const py::tuple& frames, py::handle table) {
    const py::ssize_t table_shape[] = {256, shape_.back()};
    const u8* colors = memory_of<u8>(table, table_shape, shape_.size() - 1);
    const auto memories = memories_of<u8>(frames, shape_.data(), 2);
    if (!colors || memories.empty() || renderer_.plan.floats) return py::none();
    return render([&] { renderer_.take_indices(memories, colors); });
  }

 private:
  template <typename Take>
  py::object render(Take take) {
    py::array out(renderer_.result().floats ? py::dtype::of<float>() : py::dtype::of<u8>(), out_shape_);
    u8* memory = static_cast<u8*>(out.mutable_data());
    bool in_range;
    {
      py::gil_scoped_release release;
      std::lock_guard<std::mutex> lock(mutex_);
      take();
      in_range = renderer_.finish(memory);
    }
    return in_range ? py::object(std::move(out)) : py::none();
  }

  Renderer renderer_;
  Shape shape_, out_shape_;
  std::mutex mutex_;
};

template <typename Value>
py::object stack_of(const Kernels& kernels, const py::tuple& frames, const py::array& first, bool last_axis) {
  const auto memories = memories_of<Value>(frames, first.shape(), first.ndim());
  if (memories.empty()) return py::none();
  const size_t size = first.size(), depth = memories.size();
  Shape shape;
  shape.reserve(first.ndim() + 1);
  shape.assign(first.shape(), first.shape() + first.ndim());
  shape.insert(last_axis ? shape.end() : shape.begin(), depth);
  py::array_t<Value> out(std::move(shape));
  u8* memory = reinterpret_cast<u8*>(out.mutable_data());
  const size_t bytes = size * sizeof(Value);
  {
    py::gil_scoped_release release;
    if (!last_axis) {
      for (size_t f = 0; f < depth; ++f) std::memcpy(memory + f * bytes, memories[f], bytes);
    } else if (sizeof(Value) == 1) {
      kernels.interleave(memories.data(), depth, size, memory);
    } else {
      interleave_floats(memories.data(), depth, size, reinterpret_cast<float*>(memory));
    }
  }
  return std::move(out);
}

inline py::object stack(const Kernels& kernels, const py::tuple& frames, bool last_axis) {
  if (frames.empty() || !py::isinstance<py::array>(frames[0])) return py::none();
  const auto first = py::reinterpret_borrow<py::array>(frames[0]);
  return (first.itemsize() == 1 ? stack_of<u8> : stack_of<float>)(kernels, frames, first, last_axis);
}

// Plays frames through ale-py's Python interface, and so keeps the GIL.
class Player {
 public:
  Player(const Kernels& kernels, const py::object& game, py::object known, py::object learn)
      : kernels_(kernels),
        act_(game.attr("act")),
        lives_(game.attr("lives")),
        game_over_(game.attr("game_over")),
        screen_(game.attr("getScreen")),
        known_(std::move(known)),
        learn_(std::move(learn)),
        shape_(game.attr("getScreenDims")().cast<std::array<py::ssize_t, 2>>()) {}

  struct Run {
    py::tuple indices;  // Of the last `kept` quiet frames, but for the first `unread`.
    long quiet;
    double sum, last;  // The reward of the quiet frames, and that of the last frame played.

    py::tuple as_tuple() const { return py::make_tuple(indices, quiet, sum, last); }
  };

  py::tuple play(py::handle button, long count, long unread, size_t kept, long lives) {
    return run(button, count, unread, kept, lives).as_tuple();
  }

  // Plays up to `count` frames, and stops after one that is not quiet: it ends the game or leaves other `lives`.
  Run run(py::handle button, long count, long unread, size_t kept, long lives) {
    std::vector<py::object> frames;
    double sum = 0, reward = 0;
    long quiet = 0;
    for (; quiet < count; ++quiet) {
      reward = whole(PyObject_CallOneArg(act_.ptr(), button.ptr()));
      if (whole(PyObject_CallNoArgs(lives_.ptr())) != lives || whole(PyObject_CallNoArgs(game_over_.ptr()))) break;
      sum += reward;
      if (quiet < unread || kept == 0) continue;
      if (frames.size() == kept) frames.erase(frames.begin());
      frames.push_back(read());
    }
    py::tuple indices(frames.size());
    for (size_t f = 0; f < frames.size(); ++f) PyTuple_SET_ITEM(indices.ptr(), f, frames[f].release().ptr());
    return {std::move(indices), quiet, sum, reward};
  }

  // The screen's indices. `learn` is called first if any of them is not `known`.
  py::object read() {
    py::object screen = spare_screen();
    const py::ssize_t known_shape[] = {256};
    owned(PyObject_CallOneArg(screen_.ptr(), screen.ptr()));
    const u8 *indices = memory_of<u8>(screen, shape_.data(), 2), *known = memory_of<u8>(known_, known_shape, 1);
    if (!indices || !known) throw std::invalid_argument("a player needs uint8 screens, and 256 uint8 flags");
    if (!kernels_.all_known(indices, shape_[0] * shape_[1], known)) learn_(screen);
    return screen;
  }

  auto references() const { return std::tie(act_, lives_, game_over_, screen_, known_, learn_); }

 private:
  // Screens that nobody else holds any more are used again: they are still in the CPU's cache.
  py::object spare_screen() {
    for (const py::object& screen : screens_) {
      if (screen.ref_count() == 1) return screen;
    }
    const py::array_t<u8> memory(shape_[0] * shape_[1] + kCacheLine);
    const size_t padding = -reinterpret_cast<std::uintptr_t>(memory.data()) % kCacheLine;
    py::array_t<u8> screen(shape_, memory.data() + padding, memory);
    if (screens_.size() < 8) screens_.push_back(screen);
    return std::move(screen);
  }

  const Kernels& kernels_;
  py::object act_, lives_, game_over_, screen_, known_, learn_;
  std::array<py::ssize_t, 2> shape_;
  std::vector<py::object> screens_;
};

}  // namespace framestep
