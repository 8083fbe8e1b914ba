// A timestep on its way through native code.
#pragma once

#include "python.h"

namespace framestep {

// Python's own values, which live as long as the process.
struct Constants {
  const Object dm_env = py::module_::import("dm_env");
  const Object timestep = dm_env.attr("TimeStep"), mid = dm_env.attr("StepType").attr("MID"),
               first = dm_env.attr("StepType").attr("FIRST"), zero = py::int_(0), one = py::int_(1),
               one_float = py::float_(1.0), nothing = py::tuple();
  const Handle indices = name("indices"), palette = name("palette"), look_up = name("look_up"), copy = name("copy");

  static inline const Constants* loaded = nullptr;
};
inline const Constants& constants() { return *Constants::loaded; }

// A `Palette` of screens.py, or anything else that can look up indices. None stands for pictures that need no look-up.
struct Palette {
  Handle object, colors, screens_type;

  // A `Screens`, filled in directly, since its constructor is written in Python.
  Object screens(Handle indices) const {
    if (object.is_none()) return borrowed(indices);
    Object result = owned(PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(screens_type.ptr()), 0));
    py::setattr(result, constants().indices, indices);
    py::setattr(result, constants().palette, object);
    return result;
  }
};

struct Step {
  Object kind, step_type, reward, discount;
  Object observation;  // Null for a frame that cannot reach the output.

  const Palette* palette = nullptr;       // If set, the observation is screens of indices into it, one or a tuple.
  const Palette* gray_palette = nullptr;  // ALE's own gray, while the screen comes straight from the emulator.
  bool lent = false;                      // Whether others hold the frames, so that Python may only get copies.
  bool waiting = false;                   // Whether a stage has given None.
  Object original = {};                   // A subclass's instance, which may have attributes of its own.

  static Step mid(Object reward, Object observation) {
    const Constants& given = constants();
    return {given.timestep, given.mid, std::move(reward), given.one_float, std::move(observation)};
  }

  static Step of(Handle timestep) {
    if (timestep.is_none()) {
      Step none;
      none.waiting = true;
      return none;
    }
    const auto base = reinterpret_cast<PyTypeObject*>(constants().timestep.ptr());
    require(PyObject_TypeCheck(timestep.ptr(), base) && length(timestep) == 4, "a stage must give a TimeStep or None");
    auto field = [&](size_t index) { return borrowed(item(timestep, index)); };
    Step step = {borrowed(py::type::handle_of(timestep)), field(0), field(1), field(2), field(3)};
    if (!step.kind.is(constants().timestep)) step.original = borrowed(timestep);
    return step;
  }

  bool is_mid() const { return step_type.is(constants().mid) && kind.is(constants().timestep); }

  void show(Object picture) { observation = std::move(picture), palette = gray_palette = nullptr, lent = false; }

  // What the definitions would have here: a TimeStep of ordinary arrays, or None.
  Object in_python() const {
    if (waiting) return py::none();
    const Object arrays = ordinary_observation();
    if (original && reward.is(item(original, 1)) && discount.is(item(original, 2)) && arrays.is(item(original, 3))) {
      return original;
    }
    const auto type = reinterpret_cast<PyTypeObject*>(kind.ptr());
    Object timestep = owned(type->tp_alloc(type, 4));
#if PY_VERSION_HEX >= 0x030E0000
    reinterpret_cast<PyTupleObject*>(timestep.ptr())->ob_hash = -1;  // Not yet computed.
#endif
    size_t index = 0;
    for (const Object* field : {&step_type, &reward, &discount, &arrays}) {
      PyTuple_SET_ITEM(timestep.ptr(), index++, field->inc_ref().ptr());
    }
    return timestep;
  }

 private:
  Object ordinary_observation() const {
    if (!observation) return py::none();
    if (!palette && !lent) return observation;
    auto own = [&](Handle frame) -> Object {
      return palette ? palette->object.attr(constants().look_up)(frame) : frame.attr(constants().copy)();
    };
    if (!is_tuple(observation)) return own(observation);
    return tuple_of(length(observation), [&](size_t i) { return own(item(observation, i)); });
  }
};

}  // namespace framestep
