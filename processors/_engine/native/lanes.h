// Vectors of four or eight 32-bit lanes behind one interface, so that avx2_arithmetic.h is written once.
// Only the marked functions use AVX2, so the module loads on any x86-64 CPU.
#pragma once

#include <immintrin.h>

#include <cstring>

#include "kernels.h"

#define AVX2 __attribute__((target("avx2")))

namespace framestep {

struct FourLanes {
  static constexpr size_t kCount = 4;
  using Ints = std::int32_t __attribute__((vector_size(16)));
  using Floats = __m128;
  using Doubles = __m128d;

  // Each group of four lanes holds 16 bytes, from its own offset into `row`.
  AVX2 static Ints windows(const u8* row, const std::int32_t* offsets) {
    return Ints(_mm_loadu_si128(reinterpret_cast<const __m128i*>(row + offsets[0])));
  }
  AVX2 static Ints in_each_group(__m128i bytes) { return Ints(bytes); }
  AVX2 static Ints shuffle(Ints bytes, Ints order) { return Ints(_mm_shuffle_epi8(__m128i(bytes), __m128i(order))); }
  // Multiplies 16-bit words, and adds the two products of each lane.
  AVX2 static Ints dot(Ints a, Ints b) { return Ints(_mm_madd_epi16(__m128i(a), __m128i(b))); }
  AVX2 static std::int32_t total(Ints values) {
    values += Ints(_mm_unpackhi_epi64(__m128i(values), __m128i(values)));
    return values[0] + values[1];
  }
  AVX2 static bool share_a_bit(Ints a, Ints b) { return !_mm_testz_si128(__m128i(a), __m128i(b)); }
  AVX2 static Ints rounded(Floats values) { return Ints(_mm_cvtps_epi32(values)); }
  AVX2 static Doubles low_half(Ints values) { return _mm_cvtepi32_pd(__m128i(values)); }
  AVX2 static Doubles high_half(Ints values) { return _mm_cvtepi32_pd(_mm_srli_si128(__m128i(values), 8)); }
  AVX2 static Ints truncated(Doubles low, Doubles high) {
    return Ints(_mm_unpacklo_epi64(_mm_cvttpd_epi32(low), _mm_cvttpd_epi32(high)));
  }
  AVX2 static Ints load_bytes(const u8* from) {
    std::int32_t four;
    std::memcpy(&four, from, sizeof four);
    return Ints(_mm_cvtepu8_epi32(_mm_cvtsi32_si128(four)));
  }
  // Two vectors, saturated.
  AVX2 static void store_bytes(u8* to, Ints first, Ints second) {
    const __m128i words = _mm_packs_epi32(__m128i(first), __m128i(second));
    _mm_storel_epi64(reinterpret_cast<__m128i*>(to), _mm_packus_epi16(words, words));
  }
};

struct EightLanes {
  static constexpr size_t kCount = 8;
  using Ints = std::int32_t __attribute__((vector_size(32)));
  using Floats = __m256;
  using Doubles = __m256d;

  AVX2 static __m128i low(Ints values) { return _mm256_castsi256_si128(__m256i(values)); }
  AVX2 static __m128i high(Ints values) { return _mm256_extracti128_si256(__m256i(values), 1); }
  AVX2 static Ints windows(const u8* row, const std::int32_t* offsets) {
    return Ints(
        _mm256_setr_m128i(__m128i(FourLanes::windows(row, offsets)), __m128i(FourLanes::windows(row, offsets + 1))));
  }
  AVX2 static Ints in_each_group(__m128i bytes) { return Ints(_mm256_setr_m128i(bytes, bytes)); }
  AVX2 static Ints shuffle(Ints bytes, Ints order) { return Ints(_mm256_shuffle_epi8(__m256i(bytes), __m256i(order))); }
  AVX2 static Ints dot(Ints a, Ints b) { return Ints(_mm256_madd_epi16(__m256i(a), __m256i(b))); }
  AVX2 static std::int32_t total(Ints values) {
    return FourLanes::total(FourLanes::Ints(_mm_add_epi32(low(values), high(values))));
  }
  AVX2 static bool share_a_bit(Ints a, Ints b) { return !_mm256_testz_si256(__m256i(a), __m256i(b)); }
  AVX2 static Ints rounded(Floats values) { return Ints(_mm256_cvtps_epi32(values)); }
  AVX2 static Doubles low_half(Ints values) { return _mm256_cvtepi32_pd(low(values)); }
  AVX2 static Doubles high_half(Ints values) { return _mm256_cvtepi32_pd(high(values)); }
  AVX2 static Ints truncated(Doubles low, Doubles high) {
    return Ints(_mm256_setr_m128i(_mm256_cvttpd_epi32(low), _mm256_cvttpd_epi32(high)));
  }
  AVX2 static Ints load_bytes(const u8* from) {
    return Ints(_mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(from))));
  }
  AVX2 static void store_bytes(u8* to, Ints first, Ints second) {
    const __m256i words = _mm256_packs_epi32(__m256i(first), __m256i(second));
    const __m128i bytes = _mm_packus_epi16(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm_shuffle_epi32(bytes, _MM_SHUFFLE(3, 1, 2, 0)));
  }
};

}  // namespace framestep
