// The Python module `_native`. _native.pyi describes it.
#include <map>
#include <memory>

#include "share.h"

using namespace py::literals;

namespace framestep {
namespace {

using Shape = ArrayRenderer::Shape;
using TapLists = std::tuple<std::vector<std::int32_t>, std::vector<std::int32_t>, std::vector<float>>;
using RecolorValues = std::tuple<std::array<u8, 3>, std::array<u8, 3>, int>;

template <typename Value>
Value named(const std::map<std::string, Value>& values, const std::string& name) {
  const auto found = values.find(name);
  if (found == values.end()) throw std::invalid_argument("unknown method: " + name);
  return found->second;
}

std::unique_ptr<ArrayRenderer> make_renderer(const Kernels& kernels, const Shape& shape, const Shape& result_shape,
                                             bool floats, const std::optional<RecolorValues>& recolor,
                                             const std::string& gray, const std::string& resize,
                                             const std::optional<TapLists>& across, const std::optional<TapLists>& down,
                                             const std::optional<std::array<size_t, 4>>& crop, bool truncate,
                                             const std::vector<size_t>& filled_rows, u8 fill_value,
                                             const std::optional<std::array<float, 256>>& values,
                                             const std::string& axes) {
  if (shape.size() != 2 && shape.size() != 3) throw std::invalid_argument("frames need 2 or 3 axes");
  Plan plan{};
  plan.height = shape[0], plan.width = shape[1], plan.channels = shape.size() == 3 ? shape[2] : 1;
  if (plan.channels != 1 && plan.channels != 3) throw std::invalid_argument("frames need 1 or 3 channels");
  plan.floats = floats;
  if (recolor) plan.recolor = Recolor{std::get<0>(*recolor), std::get<1>(*recolor), std::get<2>(*recolor)};
  plan.gray = named<Gray>({{"none", Gray::kNone},
                           {"float64", Gray::kFloat64},
                           {"float32", Gray::kFloat32},
                           {"fixed_point", Gray::kFixedPoint},
                           {"emulator", Gray::kEmulator},
                           {"bt709", Gray::kBt709}},
                          gray);
  plan.resize = named<Resize>({{"none", Resize::kNone},
                               {"bilinear", Resize::kBilinear},
                               {"area", Resize::kArea},
                               {"blocks", Resize::kBlocks},
                               {"linear", Resize::kLinear}},
                              resize);
  auto taps = [](size_t source_size, size_t channels, const TapLists& lists) {
    return Taps(source_size, channels, std::get<0>(lists), std::get<1>(lists), std::get<2>(lists));
  };
  if (across) plan.across = taps(plan.width, plan.gray == Gray::kNone ? plan.channels : 1, *across);
  if (down) plan.down = taps(plan.height, 1, *down);
  plan.arrangement = {
      crop,
      truncate,
      filled_rows,
      fill_value,
      values,
      named<Axes>({{"upright", Axes::kUpright}, {"swapped", Axes::kSwapped}, {"channels_first", Axes::kChannelsFirst}},
                  axes)};
  return std::make_unique<ArrayRenderer>(kernels, std::move(plan), shape, result_shape);
}

template <typename Kind, typename... Arguments>
std::unique_ptr<Operation> make_operation(Arguments... arguments) {
  return std::make_unique<Kind>(arguments...);
}

template <typename Kind>
std::unique_ptr<Game> make_game(Handle plan) {
  return std::make_unique<Kind>(plan);
}

// A new `Owner`, as the function that its `method` is.
template <typename Owner, Object (Owner::*method)(Handle), typename... Arguments>
Object make_function(Arguments... arguments) {
  return Keeper::direct<Owner, method>(py::cast(std::make_unique<Owner>(arguments...)));
}

template <typename Owner>
py::class_<Owner> keeper_class(py::module_& module, const char* name) {
  return py::class_<Owner>(module, name, Keeper::collected<Owner>());
}

}  // namespace
}  // namespace framestep

PYBIND11_MODULE(_native, module) {
  using namespace framestep;
  Constants::loaded = new Constants();  // Never freed, since Python ends before C++ does.

  keeper_class<Guard>(module, "Guard")
      .def(py::init<const std::vector<Object>&, const std::vector<std::pair<Object, std::vector<Object>>>&>())
      .def("holds", &Guard::holds);

  keeper_class<Operation>(module, "Operation");
  keeper_class<Pipeline>(module, "Pipeline");
  module.def("as_written", &make_operation<Operation, Handle>)
      .def("all_or_nothing", &make_operation<AllOrNothing, Handle, py::tuple>)
      .def("same_lives", &make_operation<SameLives, Handle, Handle>)
      .def("select_picture", &make_operation<SelectPicture, Handle>)
      .def("repeat", &make_operation<Repeat, Handle, Handle>)
      .def("picture_pass", &make_operation<Pass, Handle, bool, bool>)
      .def("each_frame", &make_operation<EachFrame, Handle, py::tuple, Handle>)
      .def("scalars", &make_operation<Scalars, Handle>)
      .def("pipeline", &make_function<Pipeline, &Pipeline::run, py::tuple, Handle, Handle>);

  keeper_class<ScreenReader>(module, "ScreenReader").def("read", [](ScreenReader& reader) {
    Object screen = reader.read();
    ScreenReader::offer(screen);
    return screen;
  });
  keeper_class<Painter>(module, "Painter").def(py::init<Handle, Handle, Handle, const py::list&, Handle, Handle>());
  module.def("painter_picture", &Keeper::direct<Painter, &Painter::picture, METH_NOARGS>);
  keeper_class<Game>(module, "Game");
  module.def("console", &make_game<Console>).def("gymnasium_game", &make_game<GymnasiumGame>);
  keeper_class<Stepper>(module, "Stepper").def(py::init<Handle>());
  keeper_class<Player>(module, "Player");
  module.def("player", &make_function<Player, &Player::play_repeat, Handle, Handle, Handle>);
  keeper_class<Member>(module, "Member")
      .def(py::init<Handle, Handle, Handle, Handle, Handle, const std::vector<int>&>());
  keeper_class<Share>(module, "Share")
      .def(py::init<const py::array&, const py::array&, const std::vector<std::vector<py::array>>&, const py::dict&>())
      .def("place", &Share::place)
      .def_readonly("current", &Share::current);
  module.def("share_step", &Keeper::direct<Share, &Share::step>);

  py::class_<ArrayRenderer>(module, "Renderer")
      .def("pixels", &ArrayRenderer::pixels)
      .def("indices", &ArrayRenderer::indices);
  py::class_<Kernels>(module, "Kernels")
      .def("renderer", &make_renderer, "shape"_a, "result_shape"_a, "floats"_a, "recolor"_a = py::none(),
           "gray"_a = "none", "resize"_a = "none", "across"_a = py::none(), "down"_a = py::none(),
           "crop"_a = py::none(), "truncate"_a = false, "filled_rows"_a = py::tuple(), "fill_value"_a = 0,
           "values"_a = py::none(), "axes"_a = "upright")
      .def("stack", &make_operation<Stack, const Kernels&, Handle, Handle>)
      .def("screen_reader", [](const Kernels& kernels, Handle ale, Handle known, Handle learn) {
        return std::make_unique<ScreenReader>(kernels, ale, known, learn);
      });

  std::vector<const Kernels*> best_first = avx2_kernels();
  best_first.push_back(&kPortable);
  py::dict variants;
  for (const Kernels* kernels : best_first) {
    variants[kernels->name] = py::cast(kernels, py::return_value_policy::reference);
  }
  module.attr("VARIANTS") = variants;
}
