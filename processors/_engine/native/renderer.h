// Pool, recolour, gray, resize and arrange in one pass that redoes only the rows that changed since the last call.
// The result depends on the last input alone: everything kept here is a cache.
#pragma once

#include <array>
#include <new>
#include <optional>
#include <vector>

#include "arranger.h"
#include "kernels.h"

namespace framestep {

constexpr size_t kMaxSide = 8192;

// kBlocks is the area resize of bytes by whole factors, which has a rounding rule of its own.
enum class Resize { kNone, kBilinear, kArea, kBlocks, kLinear };

struct Recolor {
  std::array<u8, 3> color, replacement;
  int tolerance;
};

struct Plan {
  size_t height, width, channels;
  bool floats;  // Whether the input is float32 rather than bytes.
  std::optional<Recolor> recolor;
  Gray gray;
  Resize resize;
  Taps across, down;
  Arrangement arrangement;
};

// A vector that straddles two cache lines loads at half the speed.
constexpr size_t kCacheLine = 64;

template <typename Value>
struct LineAligned {
  using value_type = Value;
  LineAligned() = default;
  template <typename Other>
  LineAligned(const LineAligned<Other>&) {}
  Value* allocate(size_t count) {
    return static_cast<Value*>(::operator new(count * sizeof(Value), std::align_val_t{kCacheLine}));
  }
  void deallocate(Value* memory, size_t) { ::operator delete(memory, std::align_val_t{kCacheLine}); }
  bool operator==(const LineAligned&) const { return true; }
  bool operator!=(const LineAligned&) const { return false; }
};

// Floats may also be read as bytes; the reverse would break aliasing rules.
using Buffer = std::vector<float, LineAligned<float>>;

class Renderer {
 public:
  // Throws std::invalid_argument for a plan whose parts do not fit together.
  Renderer(const Kernels& kernels, Plan plan);

  // Each frame is height * width * channels contiguous values. Floats come one frame at a time.
  void take_pixels(const std::vector<const u8*>& frames);
  // Each frame is height * width indices into `table`, which is 256 * channels bytes. `before` is empty,
  // or the frames of the call just before this one, unchanged.
  void take_indices(const std::vector<const u8*>& frames, const std::vector<const u8*>& before, const u8* table);
  // Writes contiguous values in the format of `result`. Returns false if one cannot be truncated to a byte.
  bool finish(u8* out);
  const Format& result() const { return arranger_.result; }

  const Plan plan;

 private:
  void expand_block(const std::vector<const u8*>& frames, size_t block);
  void prepare_row(size_t y, const Arithmetic& arithmetic);
  void resize_row(size_t y, const Arithmetic& arithmetic);
  void average_blocks(const u8* rows, u8* out) const;
  const u8* recolored(const u8* row);

  const Kernels& kernels_;
  const Format sized_;  // The picture after the resize.
  Arranger arranger_;
  const size_t in_row_bytes_;
  size_t prepared_stride_;
  Buffer pooled_, prepared_, gray_row_, sum_row_, resized_row_;
  std::vector<u8> color_row_, dirty_rows_, changed_blocks_;
  std::array<std::uint32_t, 256> colors_{};
  std::vector<u8> table_;
};

}  // namespace framestep
