// The usual steps of a vector's members in one call, from their actions to their rows in the shared arrays.
// environments/_engine/sharing.py says what the parts of a plan mean.
#pragma once

#include "stepper.h"

namespace framestep {

// The columns that a usual step writes. sharing.py checks that a row of outcomes starts so.
struct Outcome {
  bool needs_reset, terminated, truncated, game_over, has_columns;
  double reward;
  std::int64_t game_steps, lives;
  double discount, raw_reward;
};

// What an array of a member's observation shows. All but the first come from an Observe. sharing.py has this order.
enum class Leaf { kPicture, kAction, kReward, kLives, kRam };

// Stands for the `step` of a ToGymnasium, of any Observe inside it, and of the ProcessedEnvironment inside those.
// The guard covers all that the stepper rests on, too.
class Member : public Keeper {
 public:
  Member(Handle guard, Handle stepper, Handle adapter, Handle processed, Handle observe, const std::vector<int>& leaves)
      : stepper_(keep_native<Stepper>(stepper)),
        guard_(keep_native<Guard>(guard)),
        read_ram_(keep(adapter.attr("ale").attr("getRAM"))),
        adapter_runs_(attribute(adapter, "running")),
        game_steps_(attribute(adapter, "game_steps")),
        processed_runs_(attribute(processed, "running")),
        latest_(attribute(processed, "latest")) {
    for (int leaf : leaves) leaves_.push_back(static_cast<Leaf>(leaf));
    if (std::count(leaves_.begin(), leaves_.end(), Leaf::kAction)) {
      observed_action_ = attribute(observe, "action");
      action_type_ = keep(py::type::handle_of(observed_action_.get()));
    }
  }

  // The arrays of the observation, or null if the step is left to Python.
  Object play(Handle action, Outcome& outcome) {
    const long steps = count_of(game_steps_.get());
    const bool running = adapter_runs_.get().ptr() == Py_True && processed_runs_.get().ptr() == Py_True;
    Step step;
    if (!running || steps < 0 || !guard_.holds() || !stepper_.play(action, step)) return {};
    require(!step.waiting && step.is_mid(), "a member's pipeline must give a MID for quiet frames");
    const Object timestep = step.in_python();
    latest_.set(timestep);
    game_steps_.set(py::int_(steps + 1));
    outcome = {false,
               false,
               false,
               false,
               true,
               real(step.reward),
               steps + 1,
               stepper_.lives,
               real(step.discount),
               stepper_.raw_reward};
    return tuple_of(leaves_.size(), [&](size_t i) { return array_of(leaves_[i], action, item(timestep, 3), outcome); });
  }

  Object ram() const { return call(read_ram_); }

 private:
  Object array_of(Leaf leaf, Handle action, Handle picture, const Outcome& outcome) const {
    switch (leaf) {
      case Leaf::kAction: observed_action_.set(call(action_type_, action)); return scalar<std::int64_t>(whole(action));
      case Leaf::kReward: return scalar<double>(outcome.reward);
      case Leaf::kLives: return scalar<std::int32_t>(outcome.lives);
      case Leaf::kRam: return ram();
      default: return borrowed(picture);
    }
  }

  template <typename Number>
  static Object scalar(Number number) {
    static const auto* form = new Form(py::dtype::of<Number>(), {});  // Never freed, since Python ends before C++ does.
    return form->copy(reinterpret_cast<const u8*>(&number));
  }

  Stepper& stepper_;
  const Guard& guard_;
  const Handle read_ram_;
  const Attribute adapter_runs_, game_steps_, processed_runs_, latest_;
  std::vector<Leaf> leaves_;
  Attribute observed_action_;
  Handle action_type_;
};

class Share : public Keeper {
 public:
  // Each array has a row for each member of the vector, and a page has one for each of the observation's.
  // `latest` gets the arrays of each member that is played.
  Share(const py::array& outcomes, const py::array& actions, const std::vector<std::vector<py::array>>& pages,
        const py::dict& latest)
      : size_(outcomes.size()), row_bytes_(outcomes.itemsize()), latest_(keep(latest)), slots_(keep(py::dict())) {
    const int writable = py::array::c_style | py::detail::npy_api::NPY_ARRAY_WRITEABLE_;
    require(outcomes.ndim() == 1 && (outcomes.flags() & writable) == writable &&
                (row_bytes_ == sizeof(Outcome) || row_bytes_ == sizeof(Outcome) + ram_.bytes),
            "the outcomes do not have the known columns");
    outcomes_ = data_of(keep(outcomes));
    actions_ = Form(py::dtype::of<std::int64_t>(), {outcomes.size()}).memory_of(keep(actions));
    require(actions_ && !pages.empty(), "a share needs a page, and an int64 action for each member");
    pages_.resize(pages.size());
    for (size_t leaf = 0; leaf < pages[0].size(); ++leaf) {
      const Form rows = Form::of(pages[0][leaf]);
      require(!rows.shape.empty() && rows.shape[0] == outcomes.size(), "a page needs a row for each member");
      leaves_.emplace_back(rows.dtype, std::vector<py::ssize_t>(rows.shape.begin() + 1, rows.shape.end()));
      for (size_t page = 0; page < pages.size(); ++page) {
        pages_[page].push_back(rows.memory_of(keep(pages[page].at(leaf))));
        require(pages_[page].back() && pages[page][leaf].writeable(), "the pages must be alike and writable");
      }
    }
    members_.resize(size_);
  }

  // None takes a member out.
  void place(size_t index, Handle member) {
    require(index < size_, "the vector has no such member");
    members_[index] = member.is_none() ? nullptr : &member.cast<Member&>();
    slots_[py::int_(index)] = member;
  }

  // Takes (indices, page). Gives the members whose step is left to Python.
  Object step(Handle order) {
    require(is_tuple(order) && length(order) == 2, "an order is the members and a page");
    const size_t page = count_of(item(order, 1));
    require(page < pages_.size(), "the vector has no such page");
    const Object indices = owned(PySequence_Tuple(item(order, 0).ptr()));
    py::list left;
    for (size_t i = 0; i < length(indices); ++i) {
      if (!play(item(indices, i), pages_[page])) left.append(item(indices, i));
      if (PyErr_CheckSignals() < 0) throw py::error_already_set();
    }
    return std::move(left);
  }

  size_t current = 0;  // The member that is played, or that has raised an error.

 private:
  bool play(Handle number, const std::vector<u8*>& page) {
    const size_t index = count_of(number);
    if (index >= size_ || !members_[index]) return false;
    Member& member = *members_[current = index];
    u8* const row = outcomes_ + index * row_bytes_;
    if (row[offsetof(Outcome, needs_reset)]) return false;
    std::int64_t action;
    std::memcpy(&action, actions_ + index * sizeof action, sizeof action);
    Outcome outcome;
    const Object arrays = member.play(py::int_(action), outcome);
    if (!arrays) return false;
    require(length(arrays) == leaves_.size(), "the observation does not have the parts of its space");
    for (size_t i = 0; i < leaves_.size(); ++i) write(leaves_[i], item(arrays, i), page[i] + index * leaves_[i].bytes);
    std::memcpy(row, &outcome, sizeof outcome);
    if (row_bytes_ > sizeof outcome) write(ram_, member.ram(), row + sizeof outcome);
    Attribute{latest_, number}.set(arrays);
    return true;
  }

  static void write(const Form& form, Handle array, u8* out) {
    const u8* memory = form.memory_of(array);
    require(memory, "the array does not have the type and shape of its space");
    std::memcpy(out, memory, form.bytes);
  }

  const size_t size_, row_bytes_;
  const Handle latest_, slots_;
  const Form ram_{py::dtype::of<u8>(), {128}};
  std::vector<Form> leaves_;
  u8 *outcomes_, *actions_;
  std::vector<std::vector<u8*>> pages_;
  std::vector<Member*> members_;
};

}  // namespace framestep
