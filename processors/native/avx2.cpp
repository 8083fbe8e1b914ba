// AVX2 versions of the kernels. Only the marked functions use AVX2, so the file loads on any x86-64 CPU.
#include "kernels.h"

#if defined(__x86_64__) && defined(__GNUC__)

#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))

namespace framestep {
namespace {

AVX2 inline __m256i load(const void* from) { return _mm256_loadu_si256(static_cast<const __m256i*>(from)); }
AVX2 inline void store(void* to, __m256i value) { _mm256_storeu_si256(static_cast<__m256i*>(to), value); }
AVX2 inline bool any(__m256i bits) { return !_mm256_testz_si256(bits, bits); }

AVX2 inline __m256i load_halves(const u8* low, const u8* high) {
  return _mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(high), reinterpret_cast<const __m128i*>(low));
}

// Eight 32-bit values as eight bytes, saturated.
AVX2 inline void store_bytes(u8* to, __m256i values) {
  const __m128i words = _mm_packs_epi32(_mm256_castsi256_si128(values), _mm256_extracti128_si256(values, 1));
  _mm_storel_epi64(reinterpret_cast<__m128i*>(to), _mm_packus_epi16(words, words));
}

AVX2 bool pool(const u8* const* frames, size_t num_frames, size_t offset, size_t size, u8* pooled) {
  if (num_frames > 2 || size < 32) return kPortable.pool(frames, num_frames, offset, size, pooled);
  const u8 *a = frames[0] + offset, *b = frames[num_frames - 1] + offset;
  const size_t last = size - 32;  // The last vector overlaps its neighbour rather than pass the end.
  const __m256i tail = _mm256_max_epu8(load(a + last), load(b + last));
  __m256i difference = _mm256_xor_si256(tail, load(pooled + last));
  for (size_t i = 0; i < last; i += 32) {
    const __m256i maximum = _mm256_max_epu8(load(a + i), load(b + i));
    difference = _mm256_or_si256(difference, _mm256_xor_si256(maximum, load(pooled + i)));
  }
  if (!any(difference)) return false;
  for (size_t i = 0; i < last; i += 32) store(pooled + i, _mm256_max_epu8(load(a + i), load(b + i)));
  store(pooled + last, tail);
  return true;
}

AVX2 void find_changes(const u8* now, u8* seen, size_t size, u8* changed) {
  size_t i = 0;
  // Branches cost most here, so five blocks, one Atari row, share one.
  for (; i + 5 * kBlock <= size; i += 5 * kBlock) {
    __m256i differences[5], all = _mm256_setzero_si256();
    for (size_t b = 0; b < 5; ++b) {
      differences[b] = _mm256_xor_si256(load(now + i + b * kBlock), load(seen + i + b * kBlock));
      all = _mm256_or_si256(all, differences[b]);
    }
    if (!any(all)) continue;
    for (size_t b = 0; b < 5; ++b) {
      store(seen + i + b * kBlock, load(now + i + b * kBlock));
      changed[i / kBlock + b] |= any(differences[b]);
    }
  }
  kPortable.find_changes(now + i, seen + i, size - i, changed + i / kBlock);
}

AVX2 bool all_known(const u8* indices, size_t size, const u8* known) {
  // Bit h of byte l in `unknown[0]` stands for index 16h + l, and in `unknown[1]` for 128 + 16h + l.
  __m256i unknown[2] = {_mm256_setzero_si256(), _mm256_setzero_si256()};
  for (int high = 0; high < 16; ++high) {
    const __m256i missing = _mm256_cmpeq_epi8(load_halves(known + 16 * high, known + 16 * high), __m256i{});
    const __m256i bit = _mm256_set1_epi8(static_cast<char>(1 << (high % 8)));
    unknown[high / 8] = _mm256_or_si256(unknown[high / 8], _mm256_and_si256(missing, bit));
  }
  const __m256i bits = _mm256_set1_epi64x(static_cast<long long>(0x8040201008040201ULL));
  __m256i found = _mm256_setzero_si256();
  size_t i = 0;
  for (; i + 32 <= size; i += 32) {
    const __m256i index = load(indices + i);
    // A shuffle gives 0 where the top bit of its index is set, which picks the right half.
    const __m256i column =
        _mm256_or_si256(_mm256_shuffle_epi8(unknown[0], index),
                        _mm256_shuffle_epi8(unknown[1], _mm256_xor_si256(index, _mm256_set1_epi8(-128))));
    const __m256i high = _mm256_and_si256(_mm256_srli_epi16(index, 4), _mm256_set1_epi8(15));
    found = _mm256_or_si256(found, _mm256_and_si256(column, _mm256_shuffle_epi8(bits, high)));
  }
  return !any(found) && kPortable.all_known(indices + i, size - i, known);
}

// Not a gather, which some CPUs' microcode makes very slow.
AVX2 inline __m256i eight_colors(const u8* at, const std::uint32_t* colors) {
  return _mm256_setr_epi32(colors[at[0]], colors[at[1]], colors[at[2]], colors[at[3]], colors[at[4]], colors[at[5]],
                           colors[at[6]], colors[at[7]]);
}

AVX2 void look_up(const u8* indices, size_t stride, size_t num_frames, const std::uint32_t* colors, size_t channels,
                  u8* out) {
  const __m256i three_of_four =
      _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, -1, -1, -1, -1));
  for (size_t i = 0; i < kBlock; i += 8) {
    __m256i maximum = eight_colors(indices + i, colors);
    for (size_t f = 1; f < num_frames; ++f) {
      maximum = _mm256_max_epu8(maximum, eight_colors(indices + f * stride + i, colors));
    }
    if (channels == 1) {
      store_bytes(out + i, maximum);
      continue;
    }
    const __m256i packed = _mm256_permutevar8x32_epi32(_mm256_shuffle_epi8(maximum, three_of_four),
                                                       _mm256_setr_epi32(0, 1, 2, 4, 5, 6, 7, 7));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(out + 3 * i), _mm256_castsi256_si128(packed));
    _mm_storel_epi64(reinterpret_cast<__m128i*>(out + 3 * i + 16), _mm256_extracti128_si256(packed, 1));
  }
}

// Eight pixels, four to each half of a vector.
AVX2 inline __m256i load_pixels(const u8* rgb) { return load_halves(rgb, rgb + 12); }

// Channel `low` of each pixel in its low 16 bits and channel `high`, unless negative, in its high 16.
template <int low, int high = -128>
AVX2 inline __m256i channels(__m256i pixels) {
  return _mm256_shuffle_epi8(
      pixels, _mm256_broadcastsi128_si256(_mm_setr_epi8(low, -1, high, -1, low + 3, -1, high + 3, -1, low + 6, -1,
                                                        high + 6, -1, low + 9, -1, high + 9, -1)));
}

AVX2 inline __m256i weigh(__m256i pixels, int red, int green, int blue) {
  return _mm256_add_epi32(_mm256_madd_epi16(channels<0, 1>(pixels), _mm256_set1_epi32(green << 16 | red)),
                          _mm256_madd_epi16(channels<2>(pixels), _mm256_set1_epi32(blue)));
}

// floor((sum + offset) / divisor). The extra half keeps the quotient clear of whole numbers.
AVX2 inline __m256i divide(__m256i sum, float offset, float divisor) {
  const __m256 shifted = _mm256_add_ps(_mm256_cvtepi32_ps(sum), _mm256_set1_ps(offset + 0.5f));
  return _mm256_cvttps_epi32(_mm256_mul_ps(shifted, _mm256_set1_ps(1 / divisor)));
}

AVX2 inline __m128i gray_in_doubles(__m128i r, __m128i g, __m128i b) {
  const __m256d red = _mm256_mul_pd(_mm256_cvtepi32_pd(r), _mm256_set1_pd(0.299));
  const __m256d green = _mm256_mul_pd(_mm256_cvtepi32_pd(g), _mm256_set1_pd(0.587));
  const __m256d blue = _mm256_mul_pd(_mm256_cvtepi32_pd(b), _mm256_set1_pd(1 - (0.299 + 0.587)));
  return _mm256_cvttpd_epi32(_mm256_add_pd(_mm256_add_pd(red, green), blue));
}

// Rounding errors can only matter where the true value is a whole number, so only then are doubles used.
AVX2 inline __m256i gray_float64(__m256i pixels) {
  const __m256i sum = weigh(pixels, 299, 587, 114);
  const __m256i quotient = divide(sum, 0, 1000);
  const __m256i whole = _mm256_cmpeq_epi32(_mm256_madd_epi16(quotient, _mm256_set1_epi32(1000)), sum);
  if (_mm256_testz_si256(whole, sum)) return quotient;
  const __m256i r = channels<0>(pixels), g = channels<1>(pixels), b = channels<2>(pixels);
  return _mm256_setr_m128i(
      gray_in_doubles(_mm256_castsi256_si128(r), _mm256_castsi256_si128(g), _mm256_castsi256_si128(b)),
      gray_in_doubles(_mm256_extracti128_si256(r, 1), _mm256_extracti128_si256(g, 1),
                      _mm256_extracti128_si256(b, 1)));
}

AVX2 inline __m256i gray_fixed_point(__m256i pixels) {
  return _mm256_srli_epi32(_mm256_add_epi32(weigh(pixels, 9798, 19235, 3735), _mm256_set1_epi32(16384)), 15);
}

AVX2 inline __m256i gray_emulator(__m256i pixels) { return divide(weigh(pixels, 2989, 5870, 1140), 5000, 10000); }

template <__m256i (*formula)(__m256i)>
AVX2 void gray_bytes(const u8* rgb, size_t pixels, u8* out) {
  for (size_t i = 0; i < pixels; i += 16) {
    const __m256i words =
        _mm256_packs_epi32(formula(load_pixels(rgb + 3 * i)), formula(load_pixels(rgb + 3 * i + 24)));
    const __m128i bytes = _mm_packus_epi16(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(out + i), _mm_shuffle_epi32(bytes, _MM_SHUFFLE(3, 1, 2, 0)));
  }
}

AVX2 void gray_floats(const u8* rgb, size_t pixels, float* out) {
  for (size_t i = 0; i < pixels; i += 8) {
    const __m256i eight = load_pixels(rgb + 3 * i);
    const __m256 red = _mm256_mul_ps(_mm256_cvtepi32_ps(channels<0>(eight)), _mm256_set1_ps(0.299f));
    const __m256 green = _mm256_mul_ps(_mm256_cvtepi32_ps(channels<1>(eight)), _mm256_set1_ps(0.587f));
    const __m256 blue = _mm256_mul_ps(_mm256_cvtepi32_ps(channels<2>(eight)), _mm256_set1_ps(0.114f));
    _mm256_storeu_ps(out + i, _mm256_add_ps(_mm256_add_ps(red, green), blue));
  }
}

AVX2 void gray(Gray method, const u8* rgb, size_t pixels, void* out) {
  switch (method) {
    case Gray::kFloat64: return gray_bytes<gray_float64>(rgb, pixels, static_cast<u8*>(out));
    case Gray::kFixedPoint: return gray_bytes<gray_fixed_point>(rgb, pixels, static_cast<u8*>(out));
    case Gray::kEmulator: return gray_bytes<gray_emulator>(rgb, pixels, static_cast<u8*>(out));
    case Gray::kFloat32: return gray_floats(rgb, pixels, static_cast<float*>(out));
    case Gray::kNone: return;
  }
}

// `fixed_taps` unrolls the usual tap count; 0 reads it from `taps`.
template <size_t fixed_taps>
AVX2 void bilinear_lanes(const Taps& taps, const u8* row, u8* out) {
  const size_t most = fixed_taps ? fixed_taps : taps.most, step = taps.channels;
  const std::int32_t *window = taps.lanes.window.data(), *weights = taps.lanes.whole_weights.data();
  const std::int8_t* shuffles = taps.lanes.shuffle.data();
  for (size_t vector = 0, end = taps.lanes.window.size() / 2; vector < end; ++vector) {
    const u8 *low = row + window[2 * vector], *high = row + window[2 * vector + 1];
    const __m256i shuffle = load(shuffles + 32 * vector);
    __m256i sum = _mm256_set1_epi32(1 << (kWeightBits - 1));
    for (size_t tap = 0; tap < most; ++tap, weights += 8) {
      const __m256i values = _mm256_shuffle_epi8(load_halves(low + tap * step, high + tap * step), shuffle);
      sum = _mm256_add_epi32(sum, _mm256_mullo_epi32(values, load(weights)));
    }
    store_bytes(out + 8 * vector, _mm256_srai_epi32(sum, kWeightBits));
  }
}

AVX2 void bilinear_across(const Taps& taps, const u8* row, u8* out) {
  if (taps.lanes.window.empty()) return kPortable.bilinear_across(taps, row, out);
  taps.most == 4 ? bilinear_lanes<4>(taps, row, out) : bilinear_lanes<0>(taps, row, out);
}

AVX2 void bilinear_down(const u8* rows, size_t stride, const std::int32_t* weights, size_t num_rows,
                        size_t size, u8* out) {
  for (size_t i = 0; i < size; i += 32) {
    __m256i sums[4];
    for (auto& sum : sums) sum = _mm256_set1_epi32(1 << (kWeightBits - 1));
    for (size_t row = 0; row < num_rows; ++row) {
      const __m256i weight = _mm256_set1_epi32(weights[row]);
      for (size_t part = 0; part < 4; ++part) {
        const auto* bytes = reinterpret_cast<const __m128i*>(rows + row * stride + i + 8 * part);
        const __m256i values = _mm256_cvtepu8_epi32(_mm_loadl_epi64(bytes));
        sums[part] = _mm256_add_epi32(sums[part], _mm256_mullo_epi32(values, weight));
      }
    }
    for (size_t part = 0; part < 4; ++part) {
      store_bytes(out + i + 8 * part, _mm256_srai_epi32(sums[part], kWeightBits));
    }
  }
}

template <size_t fixed_taps>
AVX2 void area_lanes(const Taps& taps, const u8* row, float* out) {
  const size_t most = fixed_taps ? fixed_taps : taps.most, step = taps.channels;
  const std::int32_t* window = taps.lanes.window.data();
  const std::int8_t* shuffles = taps.lanes.shuffle.data();
  const float* weights = taps.lanes.weights.data();
  for (size_t vector = 0, end = taps.lanes.window.size() / 2; vector < end; ++vector) {
    const u8 *low = row + window[2 * vector], *high = row + window[2 * vector + 1];
    const __m256i shuffle = load(shuffles + 32 * vector);
    __m256 sum = _mm256_setzero_ps();
    for (size_t tap = 0; tap < most; ++tap, weights += 8) {
      const __m256i values = _mm256_shuffle_epi8(load_halves(low + tap * step, high + tap * step), shuffle);
      sum = _mm256_add_ps(sum, _mm256_mul_ps(_mm256_cvtepi32_ps(values), _mm256_loadu_ps(weights)));
    }
    _mm256_storeu_ps(out + 8 * vector, sum);
  }
}

AVX2 void area_across(const Taps& taps, const u8* row, float* out) {
  if (taps.lanes.window.empty()) return kPortable.area_across(taps, row, out);
  taps.most == 3 ? area_lanes<3>(taps, row, out) : area_lanes<0>(taps, row, out);
}

AVX2 void area_down(const float* rows, size_t stride, const float* weights, size_t num_rows, size_t size,
                    float* out) {
  for (size_t i = 0; i < size; i += 8) {
    __m256 sum = _mm256_mul_ps(_mm256_loadu_ps(rows + i), _mm256_set1_ps(weights[0]));
    for (size_t row = 1; row < num_rows; ++row) {
      const __m256 values = _mm256_loadu_ps(rows + row * stride + i);
      sum = _mm256_add_ps(sum, _mm256_mul_ps(values, _mm256_set1_ps(weights[row])));
    }
    _mm256_storeu_ps(out + i, sum);
  }
}

AVX2 void round(const float* values, size_t size, u8* out) {
  for (size_t i = 0; i < size; i += 8) store_bytes(out + i, _mm256_cvtps_epi32(_mm256_loadu_ps(values + i)));
}

AVX2 void interleave(const u8* const* frames, size_t num_frames, size_t size, u8* out) {
  if (num_frames != 4) return kPortable.interleave(frames, num_frames, size, out);
  const u8* rest[4] = {frames[0], frames[1], frames[2], frames[3]};
  // Unpacking works within halves, so deal the groups of four pixels out to the halves first.
  const __m256i deal = _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7);
  for (; size >= 32; size -= 32, out += 128) {
    __m256i in[4];
    for (size_t f = 0; f < 4; rest[f++] += 32) in[f] = _mm256_permutevar8x32_epi32(load(rest[f]), deal);
    const __m256i low01 = _mm256_unpacklo_epi8(in[0], in[1]), high01 = _mm256_unpackhi_epi8(in[0], in[1]);
    const __m256i low23 = _mm256_unpacklo_epi8(in[2], in[3]), high23 = _mm256_unpackhi_epi8(in[2], in[3]);
    store(out, _mm256_unpacklo_epi16(low01, low23));
    store(out + 32, _mm256_unpackhi_epi16(low01, low23));
    store(out + 64, _mm256_unpacklo_epi16(high01, high23));
    store(out + 96, _mm256_unpackhi_epi16(high01, high23));
  }
  kPortable.interleave(rest, 4, size, out);
}

const Kernels kAvx2 = {"avx2", pool, find_changes, all_known, look_up, gray, bilinear_across,
                       bilinear_down, area_across, area_down, round, interleave};

}  // namespace

const Kernels* avx2_kernels() { return __builtin_cpu_supports("avx2") ? &kAvx2 : nullptr; }

}  // namespace framestep

#else

const framestep::Kernels* framestep::avx2_kernels() { return nullptr; }

#endif
