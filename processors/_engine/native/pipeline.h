// A Sequential's operations, for as long as the guard holds. After that, `replan` takes the timestep.
#pragma once

#include "guard.h"
#include "operations.h"

namespace framestep {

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
