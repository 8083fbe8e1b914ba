// The Python module `_native`. _native.pyi describes it.
#include <map>
#include <memory>

#include "collected.h"
#include "cruise.h"

using namespace py::literals;

namespace framestep {
namespace {

using TapLists = std::tuple<std::vector<std::int32_t>, std::vector<std::int32_t>, std::vector<float>>;
using RecolorValues = std::tuple<std::array<u8, 3>, std::array<u8, 3>, int>;

template <typename Value>
Value named(const std::map<std::string, Value>& values, const std::string& name) {
  const auto found = values.find(name);
  if (found == values.end()) throw std::invalid_argument("unknown method: " + name);
  return found->second;
}

std::unique_ptr<BoundRenderer> make_renderer(const Kernels& kernels, const Shape& shape, bool floats,
                                             const std::optional<RecolorValues>& recolor, const std::string& gray,
                                             const std::string& resize, const std::optional<TapLists>& across,
                                             const std::optional<TapLists>& down,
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
  plan.resize = named<Resize>(
      {{"none", Resize::kNone}, {"bilinear", Resize::kBilinear}, {"area", Resize::kArea}, {"blocks", Resize::kBlocks}},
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
  return std::make_unique<BoundRenderer>(kernels, shape, std::move(plan));
}

}  // namespace
}  // namespace framestep

PYBIND11_MODULE(_native, module) {
  using namespace framestep;
  py::class_<BoundRenderer>(module, "Renderer", "Its methods return None for frames that it was not made for.")
      .def("pixels", &BoundRenderer::pixels)
      .def("indices", &BoundRenderer::indices);
  py::class_<Player>(module, "Player", collected<Player>()).def("play", &Player::play).def("read", &Player::read);
  py::class_<Tail>(module, "Tail", collected<Tail>()).def("call", &Tail::call);
  py::class_<Cruise>(module, "Cruise", collected<Cruise>()).def("play", &Cruise::play);
  py::class_<Kernels>(module, "Kernels")
      .def("tail",
           [](const Kernels& kernels, std::vector<Object> processors, size_t num_passes, bool pools, Object stack,
              Object scalars, Object mid, Object timestep_type) {
             return std::make_unique<Tail>(kernels, std::move(processors), num_passes, pools, stack, scalars, mid,
                                           timestep_type);
           })
      .def("cruise", [](const Kernels&, const Object& plan) { return std::make_unique<Cruise>(plan); })
      .def("renderer", &make_renderer, "shape"_a, "floats"_a, "recolor"_a = py::none(), "gray"_a = "none",
           "resize"_a = "none", "across"_a = py::none(), "down"_a = py::none(), "crop"_a = py::none(),
           "truncate"_a = false, "filled_rows"_a = py::tuple(), "fill_value"_a = 0, "values"_a = py::none(),
           "axes"_a = "upright")
      .def("stack", &stack, "Like numpy.stack, or None unless the frames are equal-shaped contiguous bytes or float32.")
      .def("player", [](const Kernels& kernels, py::object game, py::object known, py::object learn) {
        return Player(kernels, game, std::move(known), std::move(learn));
      });

  std::vector<const Kernels*> best_first = avx2_kernels();
  best_first.push_back(&kPortable);
  py::dict variants;
  for (const Kernels* kernels : best_first) {
    variants[kernels->name] = py::cast(kernels, py::return_value_policy::reference);
  }
  module.attr("VARIANTS") = variants;
}
