// What may follow the resize, in this order: crop, truncate to bytes, fill rows, map bytes to floats, and
// reorder the axes.
// It takes only the rows that changed, and keeps the rest.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "kernels.h"

namespace framestep {

// kSwapped exchanges height and width. kChannelsFirst gives (channels, height, width).
enum class Axes { kUpright, kSwapped, kChannelsFirst };

struct Arrangement {
  std::optional<std::array<size_t, 4>> crop;  // Top, bottom, left, right; the ends are exclusive.
  bool truncate = false;
  std::vector<size_t> filled_rows;
  u8 fill_value = 0;
  std::optional<std::array<float, 256>> values;
  Axes axes = Axes::kUpright;
};

struct Format {
  size_t height, width, channels;
  bool floats;

  size_t pixel_bytes() const { return channels * (floats ? sizeof(float) : 1); }
  size_t row_bytes() const { return width * pixel_bytes(); }
};

class Arranger {
 public:
  // Throws std::invalid_argument for an arrangement that does not fit the source.
  Arranger(const Format& source, const Arrangement& arrangement);

  void take_row(size_t source_y, const u8* row);
  // Writes contiguous values. Returns false if one cannot be truncated to a byte.
  bool finish(u8* out) const;

  Format result;

 private:
  template <typename Value>
  void place_row(size_t y, const u8* row);

  const bool truncate_;
  const Axes axes_;
  const std::optional<std::array<float, 256>> values_;
  const u8 fill_value_;
  size_t top_ = 0, left_bytes_ = 0;
  Format upright_;
  std::vector<u8> filled_, out_of_range_, row_, picture_;
  std::vector<float> mapped_row_;
};

}  // namespace framestep
