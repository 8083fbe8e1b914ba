// Runs the portable kernels without Python, so that they can be built for another CPU. check.py feeds it.
#include <cstdio>
#include <cstdlib>

#include "renderer.h"

using namespace framestep;

template <typename Value>
std::vector<Value> read(size_t count) {
  std::vector<Value> values(count);
  if (std::fread(values.data(), sizeof(Value), count, stdin) != count) std::exit(1);
  return values;
}

Taps read_taps(size_t source_size, size_t channels) {
  const auto sizes = read<std::int32_t>(2);
  const auto first = read<std::int32_t>(sizes[0]), count = read<std::int32_t>(sizes[0]);
  return Taps(source_size, channels, first, count, read<float>(sizes[1]));
}

// Input: height, width, gray and resize as numbers; the taps, if resizing; a palette; two frames of indices; two of
// RGB. Output: the picture of each pair, and then those two pictures, twice, interleaved.
int main() {
  const auto header = read<std::int32_t>(4);
  Plan plan{};
  plan.height = header[0], plan.width = header[1], plan.channels = 3;
  plan.gray = static_cast<Gray>(header[2]), plan.resize = static_cast<Resize>(header[3]);
  if (plan.resize != Resize::kNone) {
    plan.across = read_taps(plan.width, plan.gray == Gray::kNone ? 3 : 1);
    plan.down = read_taps(plan.height, 1);
  }
  Renderer renderer(kPortable, plan);
  const size_t pixels = plan.height * plan.width;
  const size_t size = renderer.result().height * renderer.result().row_bytes();
  const auto table = read<u8>(256 * 3), indices = read<u8>(2 * pixels), rgb = read<u8>(6 * pixels);
  std::vector<u8> out(6 * size);
  renderer.take_indices({indices.data(), indices.data() + pixels}, {}, table.data());
  renderer.finish(out.data());
  renderer.take_pixels({rgb.data(), rgb.data() + 3 * pixels});
  renderer.finish(out.data() + size);
  const u8* frames[] = {out.data(), out.data() + size, out.data(), out.data() + size};
  kPortable.interleave(frames, 4, size, out.data() + 2 * size);
  return std::fwrite(out.data(), 1, out.size(), stdout) == out.size() ? 0 : 1;
}
