// The inner loops, as one table of functions for each instruction set. Every table gives the same bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <vector>

#include "taps.h"

namespace framestep {

using u8 = std::uint8_t;
using std::size_t;

// Vector kernels may read and write this many bytes past the end of a renderer's own rows.
constexpr size_t kSlack = 64;
// Palette indices are compared in blocks of this many pixels.
constexpr size_t kBlock = 32;
constexpr int kWeightBits = 22;

enum class Gray { kNone, kFloat64, kFloat32, kFixedPoint, kEmulator, kBt709 };

struct Arithmetic {
  // `out` holds floats for Gray::kFloat32, and otherwise bytes.
  void (*gray)(Gray method, const u8* rgb, size_t pixels, void* out);
  void (*bilinear_across)(const Taps& taps, const u8* row, u8* out);
  void (*bilinear_down)(const u8* rows, size_t stride, const std::int32_t* weights, size_t num_rows, size_t size,
                        u8* out);
  void (*area_across)(const Taps& taps, const u8* row, float* out);
  void (*area_across_floats)(const Taps& taps, const float* row, float* out);
  void (*area_down)(const float* rows, size_t stride, const float* weights, size_t num_rows, size_t size, float* out);
  // The second half of OpenCV's linear resize. The rows are whole numbers, from `area_across` with weights in 2048ths.
  void (*linear_down)(const float* upper, const float* lower, const std::int32_t* weights, size_t size, u8* out);
  // Rounds values within 0..255, half to even.
  void (*round)(const float* values, size_t size, u8* out);
};

struct Kernels {
  const char* name;
  // Stores the maximum of `frames`, from `offset` on, in `pooled`. Returns whether that changed it.
  bool (*pool)(const u8* const* frames, size_t num_frames, size_t offset, size_t size, u8* pooled);
  // Sets the byte in `changed` of each block in which `now` differs from `before`.
  void (*find_changes)(const u8* now, const u8* before, size_t size, u8* changed);
  // Whether `known`, 256 flags, is set for every index.
  bool (*all_known)(const u8* indices, size_t size, const u8* known);
  // The maximum, over `frames`, of the colours of the block of indices at `offset`. A colour is the
  // first 1 or 3 bytes of its entry in `colors`, whose other bytes are 0. Writes exactly one block.
  void (*look_up)(const u8* const* frames, size_t num_frames, size_t offset, const std::uint32_t* colors,
                  size_t channels, u8* out);
  // out[i * num_frames + f] = frames[f][i]
  void (*interleave)(const u8* const* frames, size_t num_frames, size_t size, u8* out);
  Arithmetic arithmetic;
  // The same for a frame in which few rows changed, where not slowing the emulator down matters more.
  Arithmetic light_arithmetic;
};

// Kernels::interleave for values of four bytes.
void interleave_floats(const u8* const* frames, size_t num_frames, size_t size, float* out);

extern const Kernels kPortable;
// Those that this build and this CPU can run, best first.
std::vector<const Kernels*> avx2_kernels();

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

}  // namespace framestep
