// Plain C++ for any CPU. It must be built without fused multiply-adds (-ffp-contract=off).
#include <algorithm>
#include <cstring>

#include "kernels.h"

namespace framestep {
namespace {

constexpr size_t kRun = 256;  // Values handled at once, so that scratch space fits on the stack.

bool pool(const u8* const* frames, size_t num_frames, size_t offset, size_t size, u8* pooled) {
  bool changed = false;
  for (size_t start = 0; start < size; start += kRun) {
    const size_t run = std::min(kRun, size - start);
    u8 maximum[kRun];
    const u8 *first = frames[0] + offset + start, *last = frames[num_frames - 1] + offset + start;
    for (size_t i = 0; i < run; ++i) maximum[i] = std::max(first[i], last[i]);
    for (size_t f = 1; f + 1 < num_frames; ++f) {
      const u8* frame = frames[f] + offset + start;
      for (size_t i = 0; i < run; ++i) maximum[i] = std::max(maximum[i], frame[i]);
    }
    if (std::memcmp(maximum, pooled + start, run) != 0) {
      std::memcpy(pooled + start, maximum, run);
      changed = true;
    }
  }
  return changed;
}

void find_changes(const u8* now, const u8* before, size_t size, u8* changed) {
  for (size_t start = 0; start < size; start += kBlock) {
    const size_t run = std::min(kBlock, size - start);
    // A constant length lets the compiler inline the comparison.
    changed[start / kBlock] |= (run == kBlock ? std::memcmp(now + start, before + start, kBlock)
                                              : std::memcmp(now + start, before + start, run)) != 0;
  }
}

bool all_known(const u8* indices, size_t size, const u8* known) {
  for (size_t start = 0; start < size; start += 8) {
    const size_t run = std::min<size_t>(8, size - start);
    if (start > 0 && run == 8 && std::memcmp(indices + start, indices + start - 8, 8) == 0) continue;
    for (size_t i = 0; i < run; ++i) {
      if (!known[indices[start + i]]) return false;
    }
  }
  return true;
}

void look_up(const u8* const* frames, size_t num_frames, size_t offset, const std::uint32_t* colors, size_t channels,
             u8* out) {
  u8 maximum[3 * kBlock] = {}, found[3 * kBlock + 1] = {};
  for (size_t f = 0; f < num_frames; ++f) {
    const u8* indices = frames[f] + offset;
    for (size_t i = 0; i < kBlock; ++i) std::memcpy(found + channels * i, &colors[indices[i]], 4);
    for (size_t i = 0; i < 3 * kBlock; ++i) maximum[i] = std::max(maximum[i], found[i]);
  }
  std::memcpy(out, maximum, kBlock * channels);
}

template <typename Value, typename Formula>
void map_pixels(const u8* rgb, size_t pixels, void* out, Formula formula) {
  for (size_t i = 0; i < pixels; ++i, rgb += 3) {
    static_cast<Value*>(out)[i] = static_cast<Value>(formula(rgb[0], rgb[1], rgb[2]));
  }
}

void gray(Gray method, const u8* rgb, size_t pixels, void* out) {
  switch (method) {
    case Gray::kFloat64:
      return map_pixels<u8>(rgb, pixels, out, [](double r, double g, double b) {
        return (r * 0.299 + g * 0.587) + b * (1 - (0.299 + 0.587));
      });
    case Gray::kFloat32:
      return map_pixels<float>(rgb, pixels, out,
                               [](float r, float g, float b) { return (r * 0.299f + g * 0.587f) + b * 0.114f; });
    case Gray::kFixedPoint:
      return map_pixels<u8>(rgb, pixels, out,
                            [](int r, int g, int b) { return (9798 * r + 19235 * g + 3735 * b + 16384) >> 15; });
    case Gray::kEmulator:
      return map_pixels<u8>(rgb, pixels, out,
                            [](int r, int g, int b) { return (2989 * r + 5870 * g + 1140 * b + 5000) / 10000; });
    case Gray::kBt709:
      return map_pixels<u8>(rgb, pixels, out,
                            [](double r, double g, double b) { return (r * 0.2125 + g * 0.7154) + b * 0.0721; });
    case Gray::kNone: return;
  }
}

constexpr std::int32_t kHalf = 1 << (kWeightBits - 1);

u8 descale(std::int32_t sum) { return static_cast<u8>(std::min(sum >> kWeightBits, 255)); }

template <typename Sum, typename Source, typename Store>
void sum_across(const Taps& taps, const Sum* weights, const Source* row, Store store) {
  const size_t channels = taps.channels;
  for (size_t pixel = 0; pixel < taps.size(); ++pixel, weights += taps.most) {
    const size_t count = taps.count[pixel];
    for (size_t channel = 0; channel < channels; ++channel) {
      const Source* source = row + taps.first[pixel] * channels + channel;
      Sum sum = source[0] * weights[0];
      for (size_t tap = 1; tap < count; ++tap) sum += source[tap * channels] * weights[tap];
      store(pixel * channels + channel, sum);
    }
  }
}

void bilinear_across(const Taps& taps, const u8* row, u8* out) {
  sum_across(taps, taps.whole_weights.data(), row,
             [out](size_t i, std::int32_t sum) { out[i] = descale(sum + kHalf); });
}

void bilinear_down(const u8* rows, size_t stride, const std::int32_t* weights, size_t num_rows, size_t size, u8* out) {
  for (size_t start = 0; start < size; start += kRun) {
    const size_t run = std::min(kRun, size - start);
    std::int32_t sums[kRun];
    std::fill_n(sums, run, kHalf);
    for (size_t row = 0; row < num_rows; ++row) {
      for (size_t i = 0; i < run; ++i) sums[i] += rows[row * stride + start + i] * weights[row];
    }
    for (size_t i = 0; i < run; ++i) out[start + i] = descale(sums[i]);
  }
}

template <typename Source>
void area_across(const Taps& taps, const Source* row, float* out) {
  sum_across(taps, taps.weights.data(), row, [out](size_t i, float sum) { out[i] = sum; });
}

void area_down(const float* rows, size_t stride, const float* weights, size_t num_rows, size_t size, float* out) {
  for (size_t i = 0; i < size; ++i) out[i] = rows[i] * weights[0];
  for (size_t row = 1; row < num_rows; ++row) {
    for (size_t i = 0; i < size; ++i) out[i] += rows[row * stride + i] * weights[row];
  }
}

void linear_down(const float* upper, const float* lower, const std::int32_t* weights, size_t size, u8* out) {
  auto part = [](float sum, std::int32_t weight) { return ((static_cast<std::int32_t>(sum) >> 4) * weight) >> 16; };
  for (size_t i = 0; i < size; ++i)
    out[i] = static_cast<u8>((part(upper[i], weights[0]) + part(lower[i], weights[1]) + 2) >> 2);
}

void round(const float* values, size_t size, u8* out) {
  constexpr float kNoFraction = 1 << 23;  // Floats this large are whole, so adding it rounds half to even.
  for (size_t i = 0; i < size; ++i) {
    out[i] = static_cast<u8>(std::min((values[i] + kNoFraction) - kNoFraction, 255.0f));
  }
}

// The frames are read through memcpy, since an array of floats need not be aligned.
template <typename Value>
void interleave(const u8* const* frames, size_t num_frames, size_t size, Value* out) {
  auto at = [](const u8* frame, size_t i) {
    Value value;
    std::memcpy(&value, frame + i * sizeof value, sizeof value);
    return value;
  };
  if (num_frames == 4) {  // The usual depth, spelled out so that it is vectorised.
    const u8 *a = frames[0], *b = frames[1], *c = frames[2], *d = frames[3];
    for (size_t i = 0; i < size; ++i) {
      const Value pixel[4] = {at(a, i), at(b, i), at(c, i), at(d, i)};
      for (size_t f = 0; f < 4; ++f) out[4 * i + f] = pixel[f];
    }
    return;
  }
  for (size_t f = 0; f < num_frames; ++f) {
    const u8* frame = frames[f];
    for (size_t i = 0; i < size; ++i) out[i * num_frames + f] = at(frame, i);
  }
}

constexpr Arithmetic kArithmetic = {gray,      bilinear_across, bilinear_down, area_across<u8>, area_across<float>,
                                    area_down, linear_down,     round};

}  // namespace

void interleave_floats(const u8* const* frames, size_t num_frames, size_t size, float* out) {
  interleave(frames, num_frames, size, out);
}

const Kernels kPortable = {"portable", pool,           find_changes, all_known,
                           look_up,    interleave<u8>, kArithmetic,  kArithmetic};

}  // namespace framestep
