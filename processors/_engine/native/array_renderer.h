// The renderer on Python's arrays. Both methods give None for frames that it was not made for.
#pragma once

#include "python.h"
#include "renderer.h"

namespace framestep {

class ArrayRenderer {
 public:
  using Shape = std::vector<py::ssize_t>;

  ArrayRenderer(const Kernels& kernels, Plan plan, const Shape& shape, const Shape& result_shape)
      : renderer_(kernels, std::move(plan)),
        frame_(type_of(renderer_.plan.floats), shape),
        screen_(type_of(false), {shape[0], shape[1]}),
        table_(type_of(false), shape.size() == 3 ? Shape{256, shape[2]} : Shape{256}),
        result_(type_of(renderer_.result().floats), result_shape) {
    require(result_.bytes == renderer_.result().height * renderer_.result().row_bytes(),
            "the result's shape does not fit the plan");
  }

  Object pixels(Handle frames) {
    if (!frame_.memories_of(frames, now_) || (renderer_.plan.floats && now_.size() > 1)) return py::none();
    renderer_.take_pixels(now_);
    last_screens_ = py::none();
    return finish();
  }

  // The screens are kept, to find what the next ones change. So they must never be written to again.
  Object indices(Handle screens, Handle table) {
    const u8* colors = table_.memory_of(table);
    if (!colors || renderer_.plan.floats || !screen_.memories_of(screens, now_)) return py::none();
    if (!screen_.memories_of(last_screens_, before_)) before_.clear();
    renderer_.take_indices(now_, before_, colors);
    last_screens_ = borrowed(screens);
    return finish();
  }

 private:
  static py::dtype type_of(bool floats) { return floats ? py::dtype::of<float>() : py::dtype::of<u8>(); }

  Object finish() {
    Object picture = result_.make();
    return renderer_.finish(data_of(picture)) ? picture : py::none();
  }

  Renderer renderer_;
  const Form frame_, screen_, table_, result_;
  Object last_screens_ = py::none();
  std::vector<const u8*> now_, before_;
};

}  // namespace framestep
