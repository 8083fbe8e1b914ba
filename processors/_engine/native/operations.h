// The fast form of each kind of stage. It takes the usual timesteps, and leaves all others to the definitions.
// State stays in the stages themselves, so saving and copying need no help from here.
#pragma once

#include "array_renderer.h"
#include "guard.h"
#include "step.h"

namespace framestep {

// By itself it takes no timestep, and so runs stages as they are written.
class Operation : public Keeper {
 public:
  explicit Operation(Handle definitions) : definitions_(keep(definitions)) {}

  void run(Step& step) {
    if (!take(step)) step = Step::of(call(definitions_, step.in_python()));
  }

  // False for a timestep that is not a usual one, and then nothing has changed.
  virtual bool take(Step&) { return false; }

 protected:
  const Handle definitions_;
};

class Chain {
 public:
  // Whoever holds the chain must keep the tuple.
  explicit Chain(const py::tuple& operations) {
    for (Handle each : operations) list.push_back(&each.cast<Operation&>());
  }

  void run(Step& step) const {
    for (auto each = list.begin(); each != list.end() && !step.waiting; ++each) (*each)->run(step);
  }

  std::vector<Operation*> list;
};

// Takes a timestep only if all of its operations do. None but the last may have state.
class AllOrNothing : public Operation {
 public:
  AllOrNothing(Handle definitions, const py::tuple& operations) : Operation(definitions), chain_(operations) {
    keep(operations);
  }

  bool take(Step& step) override {
    Step trial = step;
    for (Operation* each : chain_.list) {
      if (trial.waiting || !each->take(trial)) return false;
    }
    step = std::move(trial);
    return true;
  }

 private:
  const Chain chain_;
};

inline bool is_pair(const Step& step) {
  return !step.palette && !step.lent && is_tuple(step.observation) && length(step.observation) == 2;
}

// ZeroDiscountOnLifeLoss, while the lives stay as they are.
class SameLives : public Operation {
 public:
  SameLives(Handle definitions, Handle stage) : Operation(definitions), lives_(attribute(stage, "lives")) {}

  bool take(Step& step) override {
    if (!step.is_mid() || !is_pair(step) || !PyIndex_Check(item(step.observation, 1).ptr())) return false;
    const py::ssize_t lives = PyNumber_AsSsize_t(item(step.observation, 1).ptr(), nullptr);
    PyErr_Clear();
    return lives >= 0 && lives == count_of(lives_.get());
  }

 private:
  const Attribute lives_;
};

class SelectPicture : public Operation {
 public:
  using Operation::Operation;

  bool take(Step& step) override {
    if (!is_pair(step)) return false;
    step.observation = borrowed(item(step.observation, 0));
    return true;
  }
};

// ActionRepeat. It copies no frame that cannot reach the output, and lends the output's frames.
class Repeat : public Operation {
 public:
  Repeat(Handle definitions, Handle stage)
      : Operation(definitions),
        num_repeats(stage.attr("num_repeats").cast<size_t>()),
        num_kept(std::min(stage.attr("num_kept_frames").cast<size_t>(), num_repeats)),
        pads(equal(stage.attr("short_repeat"), py::str("black"))),
        form_(attribute(stage, "form")),
        frames_(attribute(stage, "frames")),
        count_(attribute(stage, "count")),
        reward_(attribute(stage, "reward")),
        discount_(attribute(stage, "discount")) {
    require(num_kept >= 1, "a repeat needs frames");
  }

  bool take(Step& step) override {
    const long count = count_of(count_.get());
    if (!step.is_mid() || step.palette || step.reward.is_none() || step.discount.is_none() || count < 0) return false;
    const u8* memory = form().memory_of(step.observation);
    if (!memory) return false;
    Object reward = add(reward_.get(), step.reward);
    Object discount = owned(PyNumber_Multiply(discount_.get().ptr(), step.discount.ptr()));
    const size_t missing = num_repeats - std::min<size_t>(count + 1, num_repeats);
    if (!missing) {
      step.reward = std::move(reward), step.discount = std::move(discount);
      finish(step, ending_with(pads ? step.observation : frame_form_.copy(memory)));
      for (const Attribute& sum : {count_, reward_}) sum.set(constants().zero);
      discount_.set(constants().one);
      return true;
    }
    if (missing < num_kept || !pads) frames_.set(ending_with(frame_form_.copy(memory)));
    count_.set(py::int_(count + 1)), reward_.set(reward), discount_.set(discount);
    return step.waiting = true;
  }

  // Makes `step`, which has the sums of a whole repeat, its output. `frames` are in the step's palette, if any.
  void finish(Step& step, Object frames) const {
    frames_.set(pads ? constants().nothing : step.palette ? step.palette->screens(frames) : frames);
    step.observation = std::move(frames), step.gray_palette = nullptr, step.lent = true;
  }

  const size_t num_repeats, num_kept;
  const bool pads;

 private:
  const Form& form() {
    if (const Handle now = form_.get(); !now.is(known_form_)) {
      const py::sequence parts = now.is_none() ? constants().nothing : borrowed(now);
      frame_form_ = parts.size() == 2 ? Form::of(py::module_::import("numpy").attr("empty")(*parts)) : Form();
      known_form_ = borrowed(now);
    }
    return frame_form_;
  }

  Object ending_with(const Object& frame) const {
    const Object before = owned(PySequence_Tuple(borrowed(frames_.get()).ptr()));
    const size_t earlier = std::min(length(before), num_kept - 1), first = length(before) - earlier;
    return tuple_of(earlier + 1, [&](size_t i) { return i < earlier ? borrowed(item(before, first + i)) : frame; });
  }

  const Attribute form_, frames_, count_, reward_, discount_;
  Object known_form_;
  Form frame_form_;
};

// Whether a picture may carry more than its pixels. See picture_metadata.py.
inline bool may_have_metadata(Handle picture) {
  PyObject* base = is_array(picture) ? py::detail::array_proxy(picture.ptr())->base : nullptr;
  return base && !is_array(base) && numpy().PyArray_Check_(base);
}

// Neighbouring picture stages. `owner.renderer` is set by Python, at the first picture of each form.
class Pass : public Operation {
 public:
  Pass(Handle owner, bool pools, bool emulator_gray)
      : Operation(owner), renderer_(attribute(owner, "renderer")), pools_(pools), emulator_gray_(emulator_gray) {}

  bool take(Step& step) override {
    if (!step.observation) return true;
    if (emulator_gray_ && step.gray_palette) {
      step.palette = step.gray_palette;
      return true;
    }
    if (const Handle now = renderer_.get(); !now.is(known_)) {
      native_ = now.is_none() ? nullptr : &now.cast<ArrayRenderer&>();
      known_ = borrowed(now);
    }
    if (!native_ || may_have_metadata(step.observation)) return false;
    const Object frames = pools_ ? step.observation : tuple_of(1, [&](size_t) { return step.observation; });
    Object picture = step.palette ? native_->indices(frames, step.palette->colors) : native_->pixels(frames);
    if (picture.is_none()) return false;
    step.show(std::move(picture));
    return true;
  }

 private:
  const Attribute renderer_;
  const bool pools_, emulator_gray_;
  Object known_;
  ArrayRenderer* native_ = nullptr;
};

// EachFrame, around built-in picture stages. `separate` takes a tuple's pooled pictures apart, or gives None.
class EachFrame : public Operation {
 public:
  EachFrame(Handle definitions, const py::tuple& operations, Handle separate)
      : Operation(definitions), chain_(operations), separate_(keep(separate)) {
    keep(operations);
  }

  bool take(Step& step) override {
    Object frames = step.observation;
    if (!is_tuple(frames) || length(frames) == 0) return false;
    bool pooled = false;
    for (size_t i = 0; i < length(frames); ++i) {
      if (!is_array(item(frames, i))) return false;
      pooled |= may_have_metadata(item(frames, i));
    }
    if (pooled && !is_tuple(frames = call(separate_, frames))) return false;
    step.show(tuple_of(length(frames), [&](size_t i) {
      Step one = step;
      one.observation = borrowed(item(frames, i));
      chain_.run(one);
      require(!one.waiting && !one.palette && !one.lent, "picture stages must give a picture");
      return one.observation;
    }));
    return true;
  }

 private:
  const Chain chain_;
  const Handle separate_;
};

// FrameStack, once it is full.
class Stack : public Operation {
 public:
  Stack(const Kernels& kernels, Handle definitions, Handle stage)
      : Operation(definitions),
        kernels_(kernels),
        frames_(attribute(stage, "frames")),
        depth_(stage.attr("num_frames").cast<size_t>()),
        last_axis_(stage.attr("axis").cast<int>() == -1),
        newest_first_(stage.attr("newest_first").cast<bool>()) {
    require(depth_ >= 1, "a stack needs frames");
  }

  bool take(Step& step) override {
    const Object before = borrowed(frames_.get());
    const bool goes_on = step.kind.is(constants().timestep) && !equal(step.step_type, constants().first);
    if (!goes_on || step.palette || !is_tuple(before) || length(before) != depth_) return false;
    const u8* newest = picture_.memory_of(step.observation);
    if (!newest) newest = adopt_form(Form::of(step.observation)).memory_of(step.observation);
    if (!newest || !picture_.memories_of(before, memories_)) return false;

    const bool ours_alone = step.observation.ref_count() == 1 && !py::detail::array_proxy(step.observation.ptr())->base;
    const Object picture = ours_alone ? step.observation : picture_.copy(newest);
    memories_.erase(memories_.begin());
    memories_.push_back(newest);
    Object stack = stack_.make();
    write(data_of(stack));
    frames_.set(tuple_of(depth_, [&](size_t i) { return i + 1 < depth_ ? borrowed(item(before, i + 1)) : picture; }));
    step.show(std::move(stack));
    return true;
  }

 private:
  const Form& adopt_form(Form form) {
    const size_t item_size = form.dtype ? py::dtype(form.dtype).itemsize() : 0;
    if (item_size != 1 && item_size != sizeof(float)) return picture_ = Form();
    std::vector<py::ssize_t> shape = form.shape;
    shape.insert(last_axis_ ? shape.end() : shape.begin(), depth_);
    stack_ = Form(form.dtype, shape), floats_ = item_size > 1;
    return picture_ = std::move(form);
  }

  void write(u8* out) {
    const size_t bytes = picture_.bytes;
    if (newest_first_) std::reverse(memories_.begin(), memories_.end());
    if (!last_axis_) {
      for (size_t f = 0; f < depth_; ++f) std::memcpy(out + f * bytes, memories_[f], bytes);
    } else if (floats_) {
      interleave_floats(memories_.data(), depth_, bytes / sizeof(float), reinterpret_cast<float*>(out));
    } else {
      kernels_.interleave(memories_.data(), depth_, bytes, out);
    }
  }

  const Kernels& kernels_;
  const Attribute frames_;
  const size_t depth_;
  const bool last_axis_, newest_first_;
  bool floats_ = false;
  Form picture_, stack_;
  std::vector<const u8*> memories_;
};

// Stages that map a reward and a discount to new ones. A game has few of those, so their results are remembered.
class Scalars : public Operation {
 public:
  using Operation::Operation;

  bool take(Step& step) override {
    if (!step.is_mid() || !PyFloat_CheckExact(step.reward.ptr()) || !PyFloat_CheckExact(step.discount.ptr())) {
      return false;
    }
    const Result result = result_for(step);
    step.reward = result.reward, step.discount = result.discount;
    return true;
  }

 private:
  static constexpr size_t kMostRemembered = 64;

  struct Result {
    std::array<double, 2> given;
    Object reward, discount;
  };

  Result result_for(const Step& step) {
    const std::array<double, 2> given = {PyFloat_AS_DOUBLE(step.reward.ptr()), PyFloat_AS_DOUBLE(step.discount.ptr())};
    for (const Result& result : results_) {
      if (std::memcmp(&result.given, &given, sizeof given) == 0) return result;  // By bits, for -0 and NaN.
    }
    const Step numbers = {step.kind, step.step_type, step.reward, step.discount, py::none()};
    const Step mapped = Step::of(call(definitions_, numbers.in_python()));
    require(!mapped.waiting, "reward stages must give a timestep");
    const Result result = {given, mapped.reward, mapped.discount};
    if (results_.size() < kMostRemembered) results_.push_back(result);
    return result;
  }

  std::vector<Result> results_;
};

// A Sequential's operations, for as long as the guard holds. After that, `replan` takes the timestep.
class Pipeline : public Keeper {
 public:
  Pipeline(const py::tuple& operations, Handle guard, Handle replan)
      : chain_(operations), guard_(keep_native<Guard>(guard)), replan_(keep(replan)) {
    keep(operations);
  }

  Object run(Handle timestep) {
    if (!guard_.holds()) return call(replan_, timestep);
    Step step = Step::of(timestep);
    chain_.run(step);
    return step.in_python();
  }

 private:
  const Chain chain_;
  const Guard& guard_;
  const Handle replan_;
};

}  // namespace framestep
