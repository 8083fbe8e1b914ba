// A whole usual step in one call: the checks, the frames, the counting and the pictures.
// environments/_engine/stepping.py says what the parts of a plan mean.
#pragma once

#include "games.h"
#include "operations.h"

namespace framestep {

class Stepper : public Keeper {
 public:
  explicit Stepper(Handle plan)
      : game_(keep_native<Game>(plan.attr("native_game")())),
        repeat_(dynamic_cast<Repeat&>(keep_native<Operation>(plan.attr("repeat")))),
        before_repeat_(borrowed(keep(plan.attr("before_repeat")))),
        after_repeat_(borrowed(keep(plan.attr("after_repeat")))),
        num_last_(plan.attr("num_last").cast<size_t>()),
        played_ahead_(keep(plan.attr("played_ahead"))),
        lives_(attribute(plan.attr("game"), "lives")),
        tally_(attribute(plan.attr("game"), "tally")),
        rgb_(palette(plan, plan.attr("rgb"))),
        gray_(palette(plan, plan.attr("gray"))) {
    require(repeat_.num_kept <= num_last_ && num_last_ <= repeat_.num_repeats &&
                plan.attr("num_unread").cast<size_t>() <= repeat_.num_repeats - num_last_,
            "the last frames must be read");
    for (const py::tuple& entry : entries(plan, "expected")) expected_.push_back({at(entry), entry[2]});
    for (const py::tuple& entry : entries(plan, "same_lives")) same_lives_.push_back(at(entry));
    for (const py::tuple& entry : entries(plan, "least_lives")) least_lives_.push_back(at(entry));
    for (const py::tuple& entry : entries(plan, "countdowns")) countdowns_.push_back(at(entry));
    for (const py::tuple& entry : entries(plan, "cleared")) cleared_.push_back(at(entry));
    for (const py::tuple& entry : entries(plan, "last_frames")) {
      last_frames_.push_back({at(entry), palette(plan, entry[2]), entry[3].cast<size_t>()});
      require(last_frames_.back().count <= num_last_, "more frames are kept than read");
    }
  }

  // False if the step is left to the definitions. The plan's guard must hold.
  bool play(Handle action, Step& step) {
    Frames played;  // Local, since a user's stage may call this again.
    played.reserve(repeat_.num_repeats);
    if (!is_usual() || !game_.play(action, lives, played)) return false;
    require(played.size() == repeat_.num_repeats, "a game must play a whole repeat");

    const size_t first = played.size() - num_last_;
    const Object pictures = tuple_of(num_last_, [&](size_t i) { return played[first + i].picture; });
    count_frames(played, pictures);
    feed_repeat(played, step);
    after_repeat_.run(step);
    game_.finish(played, pictures);
    return true;
  }

  // Of the last step that was played.
  double raw_reward = 0;
  long lives = 0;

 private:
  struct LastFrames {
    Attribute attribute;
    Palette palette;
    size_t count;
  };

  static std::vector<py::tuple> entries(Handle plan, const char* list) {
    return plan.attr(list).cast<std::vector<py::tuple>>();
  }
  Attribute at(const py::tuple& entry) { return attribute(entry[0], Object(entry[1])); }
  Palette palette(Handle plan, Handle object) {
    const Handle screens_type = keep(plan.attr("screens_type"));
    require(PyType_Check(screens_type.ptr()), "screens need a type");
    return {keep(object), keep(py::getattr(object, "colors", py::none())), screens_type};
  }

  bool is_usual() {
    for (auto& [attribute, value] : expected_) {
      const Object now = borrowed(attribute.get());
      if (!equal(now, value)) return false;
      value = now;  // The same object is quicker to compare.
    }
    lives = count_of(lives_.get());
    for (const Attribute& attribute : same_lives_) {
      if (count_of(attribute.get()) != lives) return false;
    }
    for (const Attribute& attribute : least_lives_) {
      if (count_of(attribute.get()) > lives) return false;
    }
    for (const Attribute& attribute : countdowns_) {
      if (count_of(attribute.get()) <= static_cast<long>(repeat_.num_repeats)) return false;
    }
    return lives >= 0 && py::len(played_ahead_) == 0;
  }

  // All that the game and its wrappers would have done with quiet frames.
  void count_frames(const Frames& played, const Object& pictures) {
    const Object tally = borrowed(tally_.get());
    long emulated = 0;
    raw_reward = 0;
    for (const Frame& frame : played) {
      if (frame.reward != 0) tally.attr(add_)(frame.reward);
      raw_reward += frame.reward, emulated += frame.count;
    }
    py::setattr(tally, frames_, add(py::getattr(tally, frames_), py::int_(emulated)));
    lives_.set(py::int_(lives));
    const long count = played.size();
    for (const Attribute& attribute : countdowns_) attribute.set(py::int_(count_of(attribute.get()) - count));
    for (const Attribute& attribute : cleared_) attribute.set(Py_None);
    for (const auto& [attribute, palette, kept] : last_frames_) attribute.set(palette.screens(last(pictures, kept)));
  }

  // Takes each frame through the stages before the repeat, and makes `step` the repeat's output.
  void feed_repeat(const Frames& played, Step& step) {
    const size_t first_kept = played.size() - repeat_.num_kept;
    Object reward = constants().zero, discount = constants().one;
    auto feed = [&](size_t i) {
      step = Step::mid(py::float_(played[i].reward), i < first_kept ? Object() : played[i].picture);
      if (!rgb_.object.is_none()) step.palette = &rgb_, step.gray_palette = &gray_;
      before_repeat_.run(step);
      require(!step.waiting && (i < first_kept || step.observation), "the stages before the repeat must give a frame");
      reward = add(reward, step.reward), discount = owned(PyNumber_Multiply(discount.ptr(), step.discount.ptr()));
      return step.observation;
    };
    for (size_t i = 0; i < first_kept; ++i) feed(i);
    Object frames = tuple_of(repeat_.num_kept, [&](size_t i) { return feed(first_kept + i); });
    step.reward = std::move(reward), step.discount = std::move(discount);
    repeat_.finish(step, std::move(frames));
  }

  static Object last(const Object& tuple, size_t count) {
    return owned(PyTuple_GetSlice(tuple.ptr(), length(tuple) - count, length(tuple)));
  }

  Game& game_;
  const Repeat& repeat_;
  const Chain before_repeat_, after_repeat_;
  const size_t num_last_;
  const Handle played_ahead_;
  const Attribute lives_, tally_;
  const Palette rgb_, gray_;
  const Handle add_ = name("add"), frames_ = name("frames");
  std::vector<std::pair<Attribute, Object>> expected_;
  std::vector<Attribute> same_lives_, least_lives_, countdowns_, cleared_;
  std::vector<LastFrames> last_frames_;
};

// An environment's stepper, if it has one, for as long as the guard holds. After that, `replan` takes the action.
class Player : public Keeper {
 public:
  Player(Handle stepper, Handle guard, Handle replan)
      : stepper_(stepper.is_none() ? nullptr : &keep_native<Stepper>(stepper)),
        guard_(keep_native<Guard>(guard)),
        replan_(keep(replan)) {}

  // What the pipeline gives after the next repeat, or None if the next frame must go through the definitions.
  Object play_repeat(Handle action) {
    // Without a stepper the definitions run, so it can wait to learn that a patch has been taken back.
    if ((stepper_ || ++calls_ % kCallsBetweenChecks == 0) && !guard_.holds()) return call(replan_, action);
    Step step;
    return stepper_ && stepper_->play(action, step) ? step.in_python() : py::none();
  }

 private:
  static constexpr unsigned kCallsBetweenChecks = 16;

  unsigned calls_ = 0;
  Stepper* const stepper_;
  const Guard& guard_;
  const Handle replan_;
};

}  // namespace framestep
