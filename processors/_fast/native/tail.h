// The end of a pipeline in one call: its leading passes, then perhaps a stack, and remembered scalars. Whatever they
// do not take goes through the Python processors that they stand for. runs.py describes the arguments.
#pragma once

#include "bound.h"

namespace framestep {

using Object = py::object;

inline PyTypeObject* type(const Object& kind) { return reinterpret_cast<PyTypeObject*>(kind.ptr()); }
inline py::str name(const char* text) { return py::reinterpret_steal<py::str>(PyUnicode_InternFromString(text)); }
inline long number(const Object& owner, const py::str& name) {
  return whole(PyObject_GetAttr(owner.ptr(), name.ptr()));
}

class Tail {
  struct Held {
    Object owner;
    BoundRenderer* pointer = nullptr;
    explicit operator bool() const { return pointer; }
    BoundRenderer* operator->() const { return pointer; }
  };

 public:
  Tail(const Kernels& kernels, std::vector<Object> processors, size_t num_passes, bool pools, Object stack,
       Object scalars, Object mid, Object timestep_type)
      : kernels_(kernels),
        processors_(std::move(processors)),
        num_passes_(num_passes),
        pools_(pools),
        stack_(std::move(stack)),
        scalars_(std::move(scalars)),
        mid_(std::move(mid)),
        timestep_type_(std::move(timestep_type)) {
    require(num_passes_ <= processors_.size() && num_passes_ + !stack_.is_none() <= processors_.size(),
            "the tail is shorter than its native part");
    require(PyType_Check(timestep_type_.ptr()) && PyType_IsSubtype(type(timestep_type_), &PyTuple_Type),
            "a timestep must be a tuple");
  }

  Object call(const py::tuple& given) const {
    require(given.size() == 4, "a timestep has four fields");
    if (PyTuple_GET_ITEM(given.ptr(), 0) != mid_.ptr()) return in_python(0, given);
    const Object observation = given[3];
    Object picture = py::none();
    if (const Held first = renderer(0); first && (!pools_ || PyTuple_CheckExact(observation.ptr()))) {
      picture = first->pixels(pools_ ? py::tuple(observation) : py::tuple(py::make_tuple(observation)));
    }
    return finish(std::move(picture), given[1], given[2], [&] { return observation; });
  }

  // The first pass on palette indices, or None.
  Object from_indices(const py::tuple& indices, const Object& colors) const {
    const Held first = renderer(0);
    return first ? first->indices(indices, colors) : py::none();
  }

  // Goes on from the first pass's `picture`. If that is None, it starts over from `observation()`.
  template <typename Observation>
  Object finish(Object picture, const Object& reward, const Object& discount, Observation observation) const {
    if (picture.is_none()) return in_python(0, timestep(reward, discount, observation()));
    size_t done = 1;
    for (; const Held next = renderer(done); ++done) {
      Object result = next->pixels(py::make_tuple(picture));
      if (result.is_none()) break;
      picture = std::move(result);
    }
    if (done == num_passes_ && !stack_.is_none()) done += push(picture);
    const bool floats = PyFloat_CheckExact(reward.ptr()) && PyFloat_CheckExact(discount.ptr());
    if (done + 1 == processors_.size() && floats && PyDict_Check(scalars_.ptr())) {
      PyObject* known = PyDict_GetItem(scalars_.ptr(), py::make_tuple(reward, discount).ptr());
      if (known && PyTuple_Check(known) && PyTuple_GET_SIZE(known) == 2) {
        return timestep(PyTuple_GET_ITEM(known, 0), PyTuple_GET_ITEM(known, 1), picture);
      }
    }
    return in_python(done, timestep(reward, discount, picture));
  }

  auto references() const { return std::tie(processors_, stack_, scalars_); }

 private:
  // It stays alive even if another thread replaces it while the GIL is released.
  Held renderer(size_t index) const {
    if (index >= num_passes_) return {};
    Object found = processors_[index].attr(renderer_name_);
    BoundRenderer* pointer = found.is_none() ? nullptr : found.cast<BoundRenderer*>();
    return {std::move(found), pointer};
  }

  Object in_python(size_t first, Object result) const {
    for (size_t i = first; i < processors_.size() && !result.is_none(); ++i) {
      result = owned(PyObject_CallOneArg(processors_[i].ptr(), result.ptr()));
    }
    return result;
  }

  // Replaces `picture` by the stack that ends with it, if the FrameStack is full and takes it.
  bool push(Object& picture) const {
    const Object before = stack_.attr(frames_name_);
    const long depth = number(stack_, depth_name_);
    if (!PyTuple_Check(before.ptr()) || depth < 1 || PyTuple_GET_SIZE(before.ptr()) != depth) return false;
    py::tuple frames(depth);
    for (long f = 1; f < depth; ++f) frames[f - 1] = py::handle(PyTuple_GET_ITEM(before.ptr(), f));
    frames[depth - 1] = picture;
    Object stacked = stack(kernels_, frames, number(stack_, axis_name_) == -1);
    if (stacked.is_none()) return false;
    py::setattr(stack_, frames_name_, frames);
    picture = std::move(stacked);
    return true;
  }

  Object timestep(py::handle reward, py::handle discount, py::handle observation) const {
    const py::tuple arguments = py::make_tuple(py::make_tuple(mid_, reward, discount, observation));
    return owned(PyTuple_Type.tp_new(type(timestep_type_), arguments.ptr(), nullptr));
  }

  const Kernels& kernels_;
  const std::vector<Object> processors_;
  const size_t num_passes_;
  const bool pools_;
  const Object stack_, scalars_, mid_, timestep_type_;
  const py::str renderer_name_ = name("whole_renderer"), frames_name_ = name("frames"),
                depth_name_ = name("num_frames"), axis_name_ = name("axis");
};

}  // namespace framestep
