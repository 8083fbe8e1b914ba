// A whole usual step in one call: the checks, the frames, the counting and the pictures. After the emulator has run,
// the interpreter's own code is out of the CPU's caches, and that costs more than the pixels do.
// environments/_fast/cruising.py says what the parts of a plan mean.
#pragma once

#include "bound.h"

namespace framestep {

class Cruise {
  using Object = py::object;
  using Attribute = std::pair<Object, py::str>;
  using Setting = std::tuple<Object, py::str, Object>;

 public:
  Cruise(const Kernels& kernels, const Object& plan)
      : kernels_(kernels),
        plan_(plan),
        player_(plan.attr("player").cast<Player&>()),
        count_(plan.attr("count").cast<long>()),
        unread_(plan.attr("unread").cast<long>()),
        kept_(plan.attr("kept").cast<size_t>()),
        buttons_(plan.attr("buttons").cast<std::vector<u8>>()),
        guards_(plan.attr("guards").cast<std::vector<Setting>>()),
        constants_(plan.attr("constants").cast<std::vector<Setting>>()),
        holders_(plan.attr("holders").cast<std::vector<Setting>>()),
        same_lives_(plan.attr("same_lives").cast<std::vector<Attribute>>()),
        countdowns_(plan.attr("countdowns").cast<std::vector<Attribute>>()),
        renderers_(plan.attr("renderers").cast<std::vector<BoundRenderer*>>()),
        tail_(plan.attr("tail").cast<std::vector<Object>>()),
        action_types_(plan.attr("action_types").cast<std::vector<Object>>()) {
    require(count_ >= 1 && kept_ >= 1, "a step needs frames");
    require(renderers_.size() + !stack_.is_none() <= tail_.size(), "the tail is shorter than its native part");
    require(std::count(renderers_.begin(), renderers_.end(), nullptr) == 0, "a renderer is missing");
    require(PyType_Check(timestep_type_.ptr()) && PyType_IsSubtype(type(timestep_type_), &PyTuple_Type) &&
                PyType_Check(screens_type_.ptr()),
            "timesteps and screens need types");
  }

  // Gives False if the step is not a usual one, and then nothing has happened. Gives a list of the button, the count
  // and the player's result if a frame was not quiet. Otherwise it gives what the pipeline gives.
  Object play(py::handle action) {
    const auto is_its_type = [&](const Object& kind) { return Py_TYPE(action.ptr()) == type(kind); };
    if (std::none_of(action_types_.begin(), action_types_.end(), is_its_type)) return py::bool_(false);
    const auto index = static_cast<size_t>(PyNumber_AsSsize_t(action.ptr(), nullptr));
    const long lives = number(game_, lives_name_);
    const Object record = history_.attr(buttons_name_);
    if (index >= buttons_.size() || !PyByteArray_Check(record.ptr()) || !is_usual(lives) ||
        PyByteArray_GET_SIZE(record.ptr()) >= number(history_, interval_name_)) {
      return py::bool_(false);
    }

    const py::int_ button(buttons_[index]);
    const Player::Run run = player_.run(button, count_, unread_, kept_, lives);
    if (run.quiet < count_) return py::list(py::make_tuple(button, count_, run.as_tuple()));
    const py::ssize_t recorded = PyByteArray_GET_SIZE(record.ptr());
    if (PyByteArray_Resize(record.ptr(), recorded + count_) < 0) throw py::error_already_set();
    std::memset(PyByteArray_AS_STRING(record.ptr()) + recorded, buttons_[index], count_);
    const py::float_ reward(run.sum);
    count_frames(run, reward);
    return process(run.indices, reward);
  }

 private:
  static PyTypeObject* type(const Object& kind) { return reinterpret_cast<PyTypeObject*>(kind.ptr()); }
  static py::str name(const char* text) { return py::reinterpret_steal<py::str>(PyUnicode_InternFromString(text)); }
  static long number(const Object& owner, const py::str& name) {
    return whole(PyObject_GetAttr(owner.ptr(), name.ptr()));
  }

  bool is_usual(long lives) const {
    for (const auto& [owner, name, expected] : guards_) {
      if (!owned(PyObject_GetAttr(owner.ptr(), name.ptr())).equal(expected)) return false;
    }
    for (const auto& [owner, name] : same_lives_) {
      if (!owned(PyObject_GetAttr(owner.ptr(), name.ptr())).equal(py::int_(lives))) return false;
    }
    for (const auto& [owner, name] : countdowns_) {
      if (number(owner, name) <= count_) return false;
    }
    return true;
  }

  void count_frames(const Player::Run& run, const Object& reward) const {
    const Object tally = game_.attr(tally_name_);
    if (run.sum != 0) py::setattr(tally, score_name_, Object(tally.attr(score_name_)) + reward);
    py::setattr(tally, frames_name_, py::int_(number(tally, frames_name_) + count_));
    py::setattr(game_, latest_name_, py::make_tuple(mid_, run.last, one_));
    for (const auto& [owner, name] : countdowns_) py::setattr(owner, name, py::int_(number(owner, name) - count_));
    for (const auto& [owner, name, value] : constants_) py::setattr(owner, name, value);
    for (const auto& [owner, name, palette] : holders_) py::setattr(owner, name, screens(run.indices, palette));
    owned(PyObject_CallOneArg(note_played_.ptr(), screens(run.indices, rgb_).ptr()));
  }

  // The native part of the tail, for as long as it takes the pictures, and then the rest.
  Object process(const py::tuple& indices, const Object& reward) const {
    Object picture;
    size_t done = 0;
    for (BoundRenderer* renderer : renderers_) {
      Object next = done ? renderer->pixels(py::make_tuple(picture)) : renderer->indices(indices, colors_);
      if (next.is_none()) break;
      picture = std::move(next), ++done;
    }
    if (done && done == renderers_.size() && !stack_.is_none()) done += push(picture);
    if (done && done + 1 == tail_.size() && PyDict_Check(scalars_.ptr())) {
      PyObject* known = PyDict_GetItem(scalars_.ptr(), py::make_tuple(reward, one_).ptr());
      if (known && PyTuple_Check(known) && PyTuple_GET_SIZE(known) == 2) {
        return timestep(PyTuple_GET_ITEM(known, 0), PyTuple_GET_ITEM(known, 1), picture);
      }
    }
    Object result = timestep(reward, one_, done ? picture : screens(indices, palette_));
    for (; done < tail_.size() && !result.is_none(); ++done) result = tail_[done](result);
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

  // These two fill in new objects directly, since their constructors are written in Python.
  Object screens(const py::tuple& indices, const Object& palette) const {
    Object result = owned(PyType_GenericAlloc(type(screens_type_), 0));
    py::setattr(result, indices_name_, indices);
    py::setattr(result, palette_name_, palette);
    return result;
  }

  Object timestep(py::handle reward, py::handle discount, py::handle observation) const {
    const py::tuple arguments = py::make_tuple(py::make_tuple(mid_, reward, discount, observation));
    return owned(PyTuple_Type.tp_new(type(timestep_type_), arguments.ptr(), nullptr));
  }

  const Kernels& kernels_;
  const Object plan_;  // Keeps the player and the renderers alive.
  Player& player_;
  const long count_, unread_;
  const size_t kept_;
  const std::vector<u8> buttons_;
  const std::vector<Setting> guards_, constants_, holders_;
  const std::vector<Attribute> same_lives_, countdowns_;
  const std::vector<BoundRenderer*> renderers_;
  const std::vector<Object> tail_, action_types_;
  const Object game_ = plan_.attr("game"), history_ = plan_.attr("history"), note_played_ = plan_.attr("note_played"),
               rgb_ = plan_.attr("rgb"), palette_ = plan_.attr("palette"), colors_ = palette_.attr("colors"),
               stack_ = plan_.attr("stack"), scalars_ = plan_.attr("scalars"), mid_ = plan_.attr("mid"),
               timestep_type_ = plan_.attr("timestep_type"), screens_type_ = plan_.attr("screens_type"),
               one_ = py::float_(1.0);
  const py::str lives_name_ = name("lives"), buttons_name_ = name("buttons"), interval_name_ = name("mark_interval"),
                tally_name_ = name("tally"), score_name_ = name("score"), frames_name_ = name("frames"),
                latest_name_ = name("latest"), depth_name_ = name("num_frames"), axis_name_ = name("axis"),
                indices_name_ = name("indices"), palette_name_ = name("palette");
};

}  // namespace framestep
