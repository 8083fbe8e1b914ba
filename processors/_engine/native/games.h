// The fast form of each kind of game: it plays the frames of one repeat, for as long as they are quiet.
// environments/_engine/stepping.py says what the parts of a plan mean.
#pragma once

#include "screen_reader.h"
#include "step.h"

namespace framestep {

struct Frame {
  Object picture;  // None if it cannot reach the output.
  double reward;
  long count = 1;  // Of the emulator's frames, since a user's wrapper may play an extra one.
};
using Frames = std::vector<Frame>;

class Game : public Keeper {
 public:
  explicit Game(Handle plan)
      : num_frames_(plan.attr("num_frames").cast<size_t>()),
        num_unread_(plan.attr("num_unread").cast<size_t>()),
        watches_lives_(plan.attr("watches_lives").cast<bool>()),
        hand_back_(keep(plan.attr("hand_back"))) {}

  // False if the step is left to the definitions, which then get any frames that were played. Updates `lives`.
  virtual bool play(Handle action, long& lives, Frames& played) = 0;
  // Is called once the pipeline has taken the frames.
  virtual void finish(const Frames&, const Object& /* last pictures */) {}

 protected:
  static Object in_python(const Frames& played) {
    return tuple_of(played.size(),
                    [&](size_t i) { return py::make_tuple(played[i].picture, played[i].reward, played[i].count); });
  }

  const size_t num_frames_, num_unread_;
  const bool watches_lives_;
  const Handle hand_back_;
};

// GymAtari. Its pictures are palette indices.
class Console : public Game {
 public:
  explicit Console(Handle plan)
      : Game(plan),
        reader_(keep_native<ScreenReader>(plan.attr("reader"))),
        act_(keep(plan.attr("act"))),
        read_lives_(keep(plan.attr("ale").attr("lives"))),
        game_over_(keep(plan.attr("ale").attr("game_over"))),
        mark_(keep(plan.attr("history").attr("mark"))),
        buttons_(attribute(plan.attr("game"), "buttons")),
        latest_(attribute(plan.attr("game"), "latest")),
        record_(attribute(plan.attr("history"), "buttons")),
        mark_interval_(attribute(plan.attr("history"), "mark_interval")) {}

  bool play(Handle action, long& lives, Frames& played) override {
    const long button = button_of(action);
    if (button < 0 || button > 255 || !PyByteArray_Check(record_.get().ptr())) return false;
    if (PyByteArray_GET_SIZE(record_.get().ptr()) >= count_of(mark_interval_.get())) call(mark_);
    const py::int_ pressed(button);
    while (played.size() < num_frames_) {
      record(button);
      const double reward = whole(call(act_, pressed));
      if (call(game_over_).ptr() == Py_True || (watches_lives_ && whole(call(read_lives_)) != lives)) {
        hand_back_(in_python(played), lives, reward);
        return false;
      }
      played.push_back({played.size() < num_unread_ ? py::none() : reader_.read(), reward});
    }
    if (!watches_lives_) lives = whole(call(read_lives_));
    latest_.set(py::make_tuple(constants().mid, played.back().reward, constants().one_float));
    return true;
  }

  void finish(const Frames& played, const Object& last) override {
    for (size_t i = 0; last_screens_ && i < length(last_screens_); ++i) ScreenReader::offer(item(last_screens_, i));
    for (size_t i = num_unread_; i + length(last) < played.size(); ++i) ScreenReader::offer(played[i].picture);
    last_screens_ = last;
  }

 private:
  long button_of(Handle action) const {
    const Object index = py::reinterpret_steal<Object>(PyNumber_Index(action.ptr()));
    if (!index) return PyErr_Clear(), -1;
    const Handle buttons = buttons_.get();
    PyObject* found = PyDict_Check(buttons.ptr()) ? PyDict_GetItem(buttons.ptr(), index.ptr()) : nullptr;
    return found ? count_of(found) : -1;
  }

  void record(long button) const {
    PyObject* record = record_.get().ptr();
    require(PyByteArray_Check(record), "buttons are recorded in a bytearray");
    const py::ssize_t size = PyByteArray_GET_SIZE(record);
    if (PyByteArray_Resize(record, size + 1) < 0) throw py::error_already_set();
    PyByteArray_AS_STRING(record)[size] = static_cast<char>(button);
  }

  ScreenReader& reader_;
  const Handle act_, read_lives_, game_over_, mark_;
  const Attribute buttons_, latest_, record_, mark_interval_;
  Object last_screens_;
};

// FromGymnasium and AtariFrames. The user's environment plays every frame, and its pictures are taken as they are.
class GymnasiumGame : public Game {
 public:
  explicit GymnasiumGame(Handle plan)
      : Game(plan),
        form_(Form::of(plan.attr("blank"))),
        take_action_(keep(plan.attr("game").attr("take_action"))),
        lives_in_(keep(plan.attr("game").attr("lives_in"))),
        frame_number_(keep(plan.attr("frame_number"))),
        read_screen_(keep(plan.attr("read_screen"))),
        screen_(keep(plan.attr("screen"))),
        with_gray_(keep(plan.attr("with_gray"))),
        fresh_memory_(keep(plan.attr("fresh_memory"))),
        screen_form_(Form::of(screen_)),
        env_(attribute(plan.attr("game"), "env")),
        actions_(attribute(plan.attr("game"), "actions")),
        info_(attribute(plan.attr("game"), "info")),
        latest_frame_(attribute(plan.attr("game"), "latest_frame")) {}

  bool play(Handle action, long& lives, Frames& played) override {
    const long lives_before = lives;
    Object given, result;
    long count = 0;
    try {
      for (long number = frame_number(); played.size() < num_frames_;) {
        result = Object();
        given = take(action, given);
        result = owned(PyObject_CallMethodOneArg(borrowed(env_.get()).ptr(), step_.ptr(), given.ptr()));
        const long before = std::exchange(number, frame_number());
        count = std::max(number - before, 1L);
        if (!is_quiet(result, lives)) break;
        const double reward = real(item(result, 1));
        played.push_back({played.size() < num_unread_ ? py::none() : picture_in(result), reward, count});
      }
    } catch (const py::error_already_set& error) {
      if (error.trace()) PyException_SetTraceback(error.value().ptr(), error.trace().ptr());
      result = error.value();
    }
    if (played.size() < num_frames_) return hand_back_(in_python(played), lives_before, result, count), false;
    info_.set(item(result, 4));
    latest_frame_.set(played.back().picture);
    return true;
  }

 private:
  long frame_number() const { return frame_number_.is_none() ? 0 : whole(call(frame_number_)); }

  // What `take_action` gives and notes. A number that it has given once needs no second check.
  Object take(Handle action, const Object& before) const {
    if (!before || !PyLong_CheckExact(before.ptr())) return call(take_action_, action);
    const Handle actions = actions_.get();
    if (PyList_Check(actions.ptr()) && PyList_Append(actions.ptr(), before.ptr()) < 0) throw py::error_already_set();
    return before;
  }

  bool is_quiet(Handle result, long& lives) const {
    if (!is_tuple(result) || length(result) != 5 || !form_.memory_of(item(result, 0))) return false;
    const Handle reward = item(result, 1), info = item(result, 4);
    if (!PyNumber_Check(reward.ptr()) || is_array(reward)) return false;
    if (py::bool_(borrowed(item(result, 2))) || py::bool_(borrowed(item(result, 3)))) return false;
    PyObject* stated = PyDict_CheckExact(info.ptr()) ? PyDict_GetItem(info.ptr(), lives_.ptr()) : nullptr;
    const long now = count_of(stated && PyLong_CheckExact(stated) ? borrowed(stated) : call(lives_in_, info));
    if (now < 0 || (watches_lives_ && now != lives)) return false;
    lives = now;
    return true;
  }

  // A picture that will not change, though a game may draw its next frame in the same array.
  Object picture_in(Handle result) const {
    Object picture = borrowed(item(result, 0));
    const bool ours_alone = result.ref_count() == 1 && picture.ref_count() == 2 && has_own_memory(picture);
    if (!ours_alone) picture = form_.copy(data_of(picture));
    return !read_screen_.is_none() && shows_odd_index() ? call(with_gray_, picture) : picture;
  }

  bool has_own_memory(Handle picture) const {
    const auto* array = py::detail::array_proxy(picture.ptr());
    if (!array->base) return array->flags & py::detail::npy_api::NPY_ARRAY_OWNDATA_;
    const Handle owner = PyMemoryView_Check(array->base) ? PyMemoryView_GET_BASE(array->base) : array->base;
    return owner && Py_REFCNT(array->base) == 1 && owner.ref_count() == 1 &&
           py::type::handle_of(owner).is(fresh_memory_);
  }

  bool shows_odd_index() const {
    call(read_screen_, screen_);
    const u8* indices = screen_form_.memory_of(screen_);
    require(indices, "the screen must keep its shape");
    u8 bits = 0;
    for (size_t i = 0, size = screen_form_.bytes; i < size; ++i) bits |= indices[i];
    return bits & 1;
  }

  const Form form_;
  const Handle take_action_, lives_in_, frame_number_, read_screen_, screen_, with_gray_, fresh_memory_;
  const Form screen_form_;
  const Attribute env_, actions_, info_, latest_frame_;
  const Handle step_ = name("step"), lives_ = name("lives");
};

}  // namespace framestep
