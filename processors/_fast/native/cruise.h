// A whole usual step in one call: the checks, the frames, the counting and the pictures. After the emulator has run,
// the interpreter's own code is out of the CPU's caches, and that costs more than the pixels do.
// environments/_fast/cruising.py says what the parts of a plan mean.
#pragma once

#include "tail.h"

namespace framestep {

class Cruise {
  using Attribute = std::tuple<Object, py::str>;
  using Setting = std::tuple<Object, py::str, Object>;

 public:
  explicit Cruise(const Object& plan)
      : plan_(plan),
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
        tail_(plan.attr("tail").cast<Tail&>()),
        action_types_(plan.attr("action_types").cast<std::vector<Object>>()) {
    require(count_ >= 1 && kept_ >= 1, "a step needs frames");
    require(PyType_Check(screens_type_.ptr()), "screens need a type");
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
    return tail_.finish(tail_.from_indices(run.indices, colors_), reward, one_,
                        [&] { return screens(run.indices, palette_); });
  }

  auto references() const {
    return std::tie(plan_, guards_, constants_, holders_, same_lives_, countdowns_, game_, history_, note_played_, rgb_,
                    palette_);
  }

 private:
  bool is_usual(long lives) const {
    for (const auto& [owner, name, expected] : guards_) {
      if (!owned(PyObject_GetAttr(owner.ptr(), name.ptr())).equal(expected)) return false;
    }
    for (const auto& [owner, name] : same_lives_) {
      if (!owned(PyObject_GetAttr(owner.ptr(), name.ptr())).equal(py::int_(lives))) return false;
    }
    for (const auto& [owner, name] : countdowns_) {
      const Object left = owner.attr(name);
      int overflow = 0;  // A number that does not fit gives -1, and is left to Python.
      if (!PyLong_Check(left.ptr()) || PyLong_AsLongAndOverflow(left.ptr(), &overflow) <= count_) return false;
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

  // Fills in a new object directly, since its constructor is written in Python.
  Object screens(const py::tuple& indices, const Object& palette) const {
    Object result = owned(PyType_GenericAlloc(type(screens_type_), 0));
    py::setattr(result, indices_name_, indices);
    py::setattr(result, palette_name_, palette);
    return result;
  }

  const Object plan_;  // Keeps the player and the tail alive.
  Player& player_;
  const long count_, unread_;
  const size_t kept_;
  const std::vector<u8> buttons_;
  const std::vector<Setting> guards_, constants_, holders_;
  const std::vector<Attribute> same_lives_, countdowns_;
  Tail& tail_;
  const std::vector<Object> action_types_;
  const Object game_ = plan_.attr("game"), history_ = plan_.attr("history"), note_played_ = plan_.attr("note_played"),
               rgb_ = plan_.attr("rgb"), palette_ = plan_.attr("palette"), colors_ = palette_.attr("colors"),
               mid_ = plan_.attr("mid"), screens_type_ = plan_.attr("screens_type"), one_ = py::float_(1.0);
  const py::str lives_name_ = name("lives"), buttons_name_ = name("buttons"), interval_name_ = name("mark_interval"),
                tally_name_ = name("tally"), score_name_ = name("score"), frames_name_ = name("frames"),
                latest_name_ = name("latest"), indices_name_ = name("indices"), palette_name_ = name("palette");
};

}  // namespace framestep
