// Which source pixels, with which weights, make each output pixel along one axis.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace framestep {

struct Taps {
  Taps() = default;
  // `weights` has one row for each output pixel, padded to equal length. Bilinear weights are whole
  // numbers. Throws std::invalid_argument unless every tap lies inside the source.
  Taps(std::size_t source_size, std::size_t channels, std::vector<std::int32_t> first, std::vector<std::int32_t> count,
       std::vector<float> weights);

  std::size_t size() const { return first.size(); }

  std::size_t channels = 1;
  std::size_t most = 0;  // The length of a row of weights.
  std::vector<std::int32_t> first, count;
  std::vector<float> weights;
  std::vector<std::int32_t> whole_weights;

  // The same, laid out for vectors of eight output values. Four values pick the bytes for two of their
  // taps, as 16-bit words, out of one 16-byte window. Empty where the scale is too large for that.
  struct Lanes {
    std::vector<std::int32_t> window;
    std::vector<std::int8_t> shuffle;
    std::vector<float> weights;
    // For each pair of taps: the high 15 bits of its whole weights, and then their low 8.
    std::vector<std::int16_t> split_weights;
  } lanes;

  // For larger scales: each pixel's whole weights, padded with zeros to a multiple of eight.
  std::vector<std::int32_t> padded_weights;
};

}  // namespace framestep
