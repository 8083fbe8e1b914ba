// Gray and resize on vectors of either width in lanes.h.
#pragma once

#include <algorithm>

#include "lanes.h"

namespace framestep {

template <typename Lanes>
class VectorArithmetic {
  using Ints = typename Lanes::Ints;
  using Floats = typename Lanes::Floats;
  using Doubles = typename Lanes::Doubles;
  static constexpr size_t kLanes = Lanes::kCount;
  static constexpr std::int32_t kHalf = 1 << (kWeightBits - 1);

  template <typename Vector>
  AVX2 static Vector load(const void* from) {
    Vector vector;
    std::memcpy(&vector, from, sizeof vector);
    return vector;
  }
  AVX2 static void store(float* to, Floats values) { std::memcpy(to, &values, sizeof values); }
  AVX2 static Floats to_floats(Ints values) { return __builtin_convertvector(values, Floats); }

  // Gray.

  AVX2 static Ints load_pixels(const u8* rgb) {
    constexpr std::int32_t kOffsets[] = {0, 12};
    return Lanes::windows(rgb, kOffsets);
  }

  // Channel `low` of each pixel in its low 16 bits and channel `high`, unless negative, in its high 16.
  template <int low, int high = -128>
  AVX2 static Ints channels(Ints pixels) {
    const __m128i order = _mm_setr_epi8(low, -1, high, -1, low + 3, -1, high + 3, -1, low + 6, -1, high + 6, -1,
                                        low + 9, -1, high + 9, -1);
    return Lanes::shuffle(pixels, Lanes::in_each_group(order));
  }

  AVX2 static Ints weigh(Ints pixels, int red, int green, int blue) {
    return Lanes::dot(channels<0, 1>(pixels), Ints{} + (green << 16 | red)) +
           Lanes::dot(channels<2>(pixels), Ints{} + blue);
  }

  // floor((sum + offset) / divisor). The extra half keeps the quotient clear of whole numbers.
  AVX2 static Ints divide(Ints sum, float offset, float divisor) {
    return __builtin_convertvector((to_floats(sum) + (offset + 0.5f)) * (1 / divisor), Ints);
  }

  AVX2 static Doubles in_doubles(Doubles r, Doubles g, Doubles b) {
    return (r * 0.299 + g * 0.587) + b * (1 - (0.299 + 0.587));
  }

  // Rounding errors can only matter where the true value is a whole number, so only then are doubles used.
  AVX2 static Ints gray_float64(Ints pixels) {
    const Ints sum = weigh(pixels, 299, 587, 114), quotient = divide(sum, 0, 1000);
    return Lanes::share_a_bit(Lanes::dot(quotient, Ints{} + 1000) == sum, sum) ? truncated<in_doubles>(pixels)
                                                                               : quotient;
  }

  AVX2 static Doubles in_bt709(Doubles r, Doubles g, Doubles b) { return (r * 0.2125 + g * 0.7154) + b * 0.0721; }

  template <Doubles (*formula)(Doubles, Doubles, Doubles)>
  AVX2 static Ints truncated(Ints pixels) {
    const Ints r = channels<0>(pixels), g = channels<1>(pixels), b = channels<2>(pixels);
    return Lanes::truncated(formula(Lanes::low_half(r), Lanes::low_half(g), Lanes::low_half(b)),
                            formula(Lanes::high_half(r), Lanes::high_half(g), Lanes::high_half(b)));
  }

  AVX2 static Ints gray_fixed_point(Ints pixels) { return (weigh(pixels, 9798, 19235, 3735) + 16384) >> 15; }
  AVX2 static Ints gray_emulator(Ints pixels) { return divide(weigh(pixels, 2989, 5870, 1140), 5000, 10000); }

  template <Ints (*formula)(Ints)>
  AVX2 static void gray_bytes(const u8* rgb, size_t pixels, void* out) {
    for (size_t i = 0; i < pixels; i += 2 * kLanes) {
      const Ints first = formula(load_pixels(rgb + 3 * i)), second = formula(load_pixels(rgb + 3 * (i + kLanes)));
      Lanes::store_bytes(static_cast<u8*>(out) + i, first, second);
    }
  }

  AVX2 static void gray_floats(const u8* rgb, size_t pixels, void* out) {
    for (size_t i = 0; i < pixels; i += kLanes) {
      const Ints some = load_pixels(rgb + 3 * i);
      const Floats r = to_floats(channels<0>(some)), g = to_floats(channels<1>(some)), b = to_floats(channels<2>(some));
      store(static_cast<float*>(out) + i, (r * 0.299f + g * 0.587f) + b * 0.114f);
    }
  }

  AVX2 static void gray(Gray method, const u8* rgb, size_t pixels, void* out) {
    switch (method) {
      case Gray::kFloat64: return gray_bytes<gray_float64>(rgb, pixels, out);
      case Gray::kFixedPoint: return gray_bytes<gray_fixed_point>(rgb, pixels, out);
      case Gray::kEmulator: return gray_bytes<gray_emulator>(rgb, pixels, out);
      case Gray::kFloat32: return gray_floats(rgb, pixels, out);
      case Gray::kBt709: return gray_bytes<truncated<in_bt709>>(rgb, pixels, out);
      case Gray::kNone: return;
    }
  }

  // Resize. A `fixed_` count unrolls the usual case, and 0 stands for the count in `taps`.

  template <size_t fixed_pairs>
  AVX2 static void bilinear_lanes(const Taps& taps, const u8* row, u8* out) {
    const size_t pairs = fixed_pairs ? fixed_pairs : (taps.most + 1) / 2, step = 2 * taps.channels;
    const std::int32_t* windows = taps.lanes.window.data();
    const std::int8_t* shuffles = taps.lanes.shuffle.data();
    const std::int16_t* split_weights = taps.lanes.split_weights.data();
    for (size_t i = 0, end = taps.size() * taps.channels; i < end; i += 2 * kLanes) {
      Ints results[2];
      for (size_t part = 0, at = i; part < 2; ++part, at += kLanes) {
        const std::int16_t* weights = split_weights + at / 8 * pairs * 32 + at % 8 * 2;
        Ints coarse{}, fine = Ints{} + kHalf;
        for (size_t pair = 0; pair < pairs; ++pair, weights += 32) {
          const Ints values =
              Lanes::shuffle(Lanes::windows(row + pair * step, windows + at / 4), load<Ints>(shuffles + 4 * at));
          coarse += Lanes::dot(values, load<Ints>(weights));
          fine += Lanes::dot(values, load<Ints>(weights + 16));
        }
        results[part] = ((coarse << 8) + fine) >> kWeightBits;
      }
      Lanes::store_bytes(out + i, results[0], results[1]);
    }
  }

  // With many taps, the lanes hold one gray pixel's taps instead. Whole numbers may be summed in any order.
  AVX2 static void bilinear_wide(const Taps& taps, const u8* row, u8* out) {
    const std::int32_t *weights = taps.padded_weights.data(), *first = taps.first.data(), *count = taps.count.data();
    for (size_t i = 0, end = taps.size(); i < end; ++i) {
      const size_t padded = (count[i] + 7) / 8 * 8;
      Ints sums{};
      for (size_t tap = 0; tap < padded; tap += kLanes, weights += kLanes) {
        sums += Lanes::load_bytes(row + first[i] + tap) * load<Ints>(weights);
      }
      out[i] = static_cast<u8>(std::min((Lanes::total(sums) + kHalf) >> kWeightBits, 255));
    }
  }

  AVX2 static void bilinear_across(const Taps& taps, const u8* row, u8* out) {
    if (taps.lanes.window.empty()) {
      return (taps.channels == 1 ? bilinear_wide : kPortable.arithmetic.bilinear_across)(taps, row, out);
    }
    taps.most == 4 ? bilinear_lanes<2>(taps, row, out) : bilinear_lanes<0>(taps, row, out);
  }

  AVX2 static void bilinear_down(const u8* rows, size_t stride, const std::int32_t* weights, size_t num_rows,
                                 size_t size, u8* out) {
    for (size_t i = 0; i < size; i += 4 * kLanes) {
      Ints sums[4];
      for (Ints& sum : sums) sum = Ints{} + kHalf;
      for (size_t row = 0; row < num_rows; ++row) {
        for (size_t part = 0; part < 4; ++part) {
          sums[part] += Lanes::load_bytes(rows + row * stride + i + part * kLanes) * weights[row];
        }
      }
      Lanes::store_bytes(out + i, sums[0] >> kWeightBits, sums[1] >> kWeightBits);
      Lanes::store_bytes(out + i + 2 * kLanes, sums[2] >> kWeightBits, sums[3] >> kWeightBits);
    }
  }

  template <size_t fixed_taps>
  AVX2 static void area_lanes(const Taps& taps, const u8* row, float* out) {
    const size_t most = fixed_taps ? fixed_taps : taps.most, step = taps.channels;
    const std::int32_t* windows = taps.lanes.window.data();
    const std::int8_t* shuffles = taps.lanes.shuffle.data();
    const float* all_weights = taps.lanes.weights.data();
    for (size_t i = 0, end = taps.size() * taps.channels; i < end; i += kLanes) {
      const float* weights = all_weights + i / 8 * most * 8 + i % 8;
      const Ints one_tap = load<Ints>(shuffles + 4 * i) | -256;
      Floats sum{};
      for (size_t tap = 0; tap < most; ++tap, weights += 8) {
        const Ints values = Lanes::shuffle(Lanes::windows(row + tap * step, windows + i / 4), one_tap);
        sum += to_floats(values) * load<Floats>(weights);
      }
      store(out + i, sum);
    }
  }

  AVX2 static void area_across(const Taps& taps, const u8* row, float* out) {
    if (taps.lanes.window.empty()) return kPortable.arithmetic.area_across(taps, row, out);
    (taps.most == 3 ? area_lanes<3> : taps.most == 2 ? area_lanes<2> : area_lanes<0>)(taps, row, out);
  }

  // Four outputs of three taps each, at either width: their sources are loaded one by one, which takes the time.
  AVX2 static void area_across_floats(const Taps& taps, const float* row, float* out) {
    if (taps.lanes.window.empty() || taps.most != 3 || taps.channels != 1) {
      return kPortable.arithmetic.area_across_floats(taps, row, out);
    }
    for (size_t i = 0, end = taps.size(); i < end; i += 4) {
      const float *window = row + taps.lanes.window[i / 4], *weights = &taps.lanes.weights[i / 8 * 24 + i % 8];
      __m128 values[4];
      for (size_t lane = 0; lane < 4; ++lane) values[lane] = _mm_loadu_ps(window + taps.lanes.shuffle[4 * (i + lane)]);
      _MM_TRANSPOSE4_PS(values[0], values[1], values[2], values[3]);
      __m128 sum = values[0] * _mm_loadu_ps(weights);
      for (size_t tap = 1; tap < 3; ++tap) {
        // A padding tap is left out, not multiplied by 0: its source may be infinite.
        const __m128 weight = _mm_loadu_ps(weights + 8 * tap);
        sum = _mm_blendv_ps(sum + values[tap] * weight, sum, _mm_cmpeq_ps(weight, __m128{}));
      }
      _mm_storeu_ps(out + i, sum);
    }
  }

  AVX2 static void area_down(const float* rows, size_t stride, const float* weights, size_t num_rows, size_t size,
                             float* out) {
    for (size_t i = 0; i < size; i += kLanes) {
      Floats sum = load<Floats>(rows + i) * weights[0];
      for (size_t row = 1; row < num_rows; ++row) sum += load<Floats>(rows + row * stride + i) * weights[row];
      store(out + i, sum);
    }
  }

  AVX2 static Ints linear_part(const float* sums, std::int32_t weight) {
    return Lanes::dot(Lanes::rounded(load<Floats>(sums)) >> 4, Ints{} + weight) >> 16;
  }

  AVX2 static void linear_down(const float* upper, const float* lower, const std::int32_t* weights, size_t size,
                               u8* out) {
    for (size_t i = 0; i < size; i += 2 * kLanes) {
      Ints results[2];
      for (size_t part = 0, at = i; part < 2; ++part, at += kLanes) {
        results[part] = (linear_part(upper + at, weights[0]) + linear_part(lower + at, weights[1]) + 2) >> 2;
      }
      Lanes::store_bytes(out + i, results[0], results[1]);
    }
  }

  AVX2 static void round(const float* values, size_t size, u8* out) {
    for (size_t i = 0; i < size; i += 2 * kLanes) {
      Lanes::store_bytes(out + i, Lanes::rounded(load<Floats>(values + i)),
                         Lanes::rounded(load<Floats>(values + i + kLanes)));
    }
  }

 public:
  static constexpr Arithmetic kTable = {gray,      bilinear_across, bilinear_down, area_across, area_across_floats,
                                        area_down, linear_down,     round};
};

}  // namespace framestep
