// The AVX2 variants, and their kernels that move and compare bytes.
#include "kernels.h"

#if defined(__x86_64__) && defined(__GNUC__)

#include "avx2_arithmetic.h"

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

AVX2 void find_changes(const u8* now, const u8* before, size_t size, u8* changed) {
  size_t i = 0;
  // Branches cost most here, so five blocks, one Atari row, share one.
  for (; i + 5 * kBlock <= size; i += 5 * kBlock) {
    __m256i differences[5], all = _mm256_setzero_si256();
    for (size_t b = 0; b < 5; ++b) {
      differences[b] = _mm256_xor_si256(load(now + i + b * kBlock), load(before + i + b * kBlock));
      all = _mm256_or_si256(all, differences[b]);
    }
    if (!any(all)) continue;
    for (size_t b = 0; b < 5; ++b) changed[i / kBlock + b] |= any(differences[b]);
  }
  kPortable.find_changes(now + i, before + i, size - i, changed + i / kBlock);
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
  // Five vectors are one Atari row, and most rows repeat the one above.
  for (__m256i row[5] = {}; i + 160 <= size; i += 160) {
    __m256i difference = _mm256_setzero_si256();
    for (size_t v = 0; v < 5; ++v) {
      const __m256i above = row[v];
      row[v] = load(indices + i + 32 * v);
      difference = _mm256_or_si256(difference, _mm256_xor_si256(row[v], above));
    }
    if (i > 0 && !any(difference)) continue;
    for (const __m256i index : row) {
      // A shuffle gives 0 where the top bit of its index is set, which picks the right half.
      const __m256i column =
          _mm256_or_si256(_mm256_shuffle_epi8(unknown[0], index),
                          _mm256_shuffle_epi8(unknown[1], _mm256_xor_si256(index, _mm256_set1_epi8(-128))));
      const __m256i high = _mm256_and_si256(_mm256_srli_epi16(index, 4), _mm256_set1_epi8(15));
      found = _mm256_or_si256(found, _mm256_and_si256(column, _mm256_shuffle_epi8(bits, high)));
    }
  }
  return !any(found) && kPortable.all_known(indices + i, size - i, known);
}

// Not a gather, which some CPUs' microcode makes very slow.
AVX2 inline __m256i eight_colors(const u8* at, const std::uint32_t* colors) {
  return _mm256_setr_epi32(colors[at[0]], colors[at[1]], colors[at[2]], colors[at[3]], colors[at[4]], colors[at[5]],
                           colors[at[6]], colors[at[7]]);
}

AVX2 void look_up(const u8* const* frames, size_t num_frames, size_t offset, const std::uint32_t* colors,
                  size_t channels, u8* out) {
  const __m256i three_of_four =
      _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, -1, -1, -1, -1));
  for (size_t i = 0; i < kBlock; i += 8) {
    __m256i maximum = eight_colors(frames[0] + offset + i, colors);
    for (size_t f = 1; f < num_frames; ++f) {
      maximum = _mm256_max_epu8(maximum, eight_colors(frames[f] + offset + i, colors));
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

constexpr Arithmetic kWide = VectorArithmetic<EightLanes>::kTable, kNarrow = VectorArithmetic<FourLanes>::kTable;
const Kernels kAvx2 = {"avx2", pool, find_changes, all_known, look_up, interleave, kWide, kWide};
const Kernels kAvx2Light = {"avx2_light", pool, find_changes, all_known, look_up, interleave, kWide, kNarrow};

// Skylake and Cascade Lake Xeons lower their clock for a while after a 256-bit multiplication.
bool wide_arithmetic_slows_the_clock() {
  return __builtin_cpu_is("intel") && __builtin_cpu_supports("avx512f") && !__builtin_cpu_supports("avx512vbmi");
}

}  // namespace

std::vector<const Kernels*> avx2_kernels() {
  if (!__builtin_cpu_supports("avx2")) return {};
  if (wide_arithmetic_slows_the_clock()) return {&kAvx2Light, &kAvx2};
  return {&kAvx2, &kAvx2Light};
}

}  // namespace framestep

#else

std::vector<const framestep::Kernels*> framestep::avx2_kernels() { return {}; }

#endif
